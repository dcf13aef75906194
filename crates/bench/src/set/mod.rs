//! A set of prompts: finding its file, reading it and changing it.

mod document;
mod json;
pub mod prompt;
pub mod ready;
mod table;
mod validate;
mod yaml;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};

use crate::files::{self, Flush};
use crate::{Bench, BenchError, Prompt, Result, text};
use document::Document;

pub(crate) use validate::{Fault, read_prompt};

const STARTER: &str = include_str!("../../data/starter.json");
const USUAL_PATH: &str = "eval-sets/eval-set.json";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Set {
    pub name: String,
    pub description: String,
    /// `None` for the built-in starter set.
    pub path: Option<PathBuf>,
    /// Whether prompts can be saved into it. YAML and CSV files are only read.
    pub is_editable: bool,
    /// Of the prompts as they are written, worked out as cupel does.
    pub hash: String,
    pub warnings: Vec<String>,
    pub prompts: Vec<Prompt>,
}

impl Set {
    /// Its ending says whether it is JSON, JSON Lines, YAML or CSV.
    pub fn load(path: &Path) -> Result<Self> {
        Self::of(&Document::read(path)?, Some(path))
    }

    pub fn starter() -> Result<Self> {
        Self::of(&starter()?, None)
    }

    fn of(document: &Document, path: Option<&Path>) -> Result<Self> {
        let (mut prompts, mut warnings, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
        for (index, value) in document.prompts().iter().enumerate() {
            let refuse = |fault| BenchError::Invalid(document.explain(index, &fault));
            let prompt = read_prompt(value).map_err(refuse)?;
            if let Some(id) = prompt.id.filter(|id| !ids.insert(*id)) {
                return Err(refuse(Fault::new(
                    "id",
                    format!("is {id}, as an earlier prompt's is; give each its own number"),
                )));
            }
            if warnings.is_empty() {
                warnings.extend(validate::slip(&prompt).map(|fault| document.explain(index, &fault)));
            }
            prompts.push(prompt);
        }
        let mut free = (1..).filter(|id| !ids.contains(id));
        for prompt in &mut prompts {
            prompt.id = prompt.id.or_else(|| free.next());
        }
        let written = |key: &str| document.root[key].as_str().map(str::to_owned);
        let stem = || Some(path?.file_stem()?.to_string_lossy().into_owned());
        Ok(Self {
            name: written("name").or_else(stem).unwrap_or_default(),
            description: written("description").unwrap_or_default(),
            path: path.map(Path::to_owned),
            is_editable: document.is_editable(),
            hash: format!("sha256:{}", text::hash(&canonical(document.prompts().iter().cloned()), 16)),
            warnings,
            prompts,
        })
    }
}

fn starter() -> Result<Document> {
    Document::parse(Path::new("starter.json"), STARTER.to_owned())
}

/// A list with sorted keys, no spaces and only ASCII, as Python writes it.
pub(crate) fn canonical(items: impl Iterator<Item = Value>) -> String {
    let mut text = String::from("[");
    for (index, mut item) in items.enumerate() {
        text.extend((index > 0).then_some(','));
        item.sort_all_objects();
        for unit in item.to_string().encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..0x7f) => text.push(byte.into()),
                _ => text.push_str(&format!("\\u{unit:04x}")),
            }
        }
    }
    text + "]"
}

impl Bench {
    /// Where the set is, or would be saved.
    pub fn set_path(&self) -> PathBuf {
        match &self.config().settings.bench.eval_set {
            Some(path) => self.config().bench_path("eval_set", path),
            None => self.config().bench_folder().join(USUAL_PATH),
        }
    }

    /// The set in the settings; the starter set if they name none and there is no file yet.
    pub fn set(&self) -> Result<Set> {
        let path = self.set_path();
        match self.config().settings.bench.eval_set {
            _ if path.exists() => Set::load(&path),
            None => Set::starter(),
            Some(_) => Err(BenchError::NotFound(format!(
                "There is no set at {}; correct `eval_set`, or run `prill bench init` to write the starter set.",
                path.display()
            ))),
        }
    }

    /// Writes the starter set where the set belongs. `false` if a file is there already.
    pub fn write_starter(&self) -> Result<bool> {
        let path = self.set_path();
        if path.exists() {
            return Ok(false);
        }
        if path.extension().is_none_or(|ending| ending != "json") {
            return Err(BenchError::Invalid(format!(
                "The starter set is JSON, so it cannot go in {}; give `eval_set` a name that ends in .json.",
                path.display()
            )));
        }
        files::replace(&path, STARTER, Flush::Now).map(|()| true)
    }

    /// Validates it, then adds it or replaces the one with its id. Returns it as saved.
    /// The first save copies the starter set into a file.
    pub fn save_prompt(&self, prompt: Prompt) -> Result<Prompt> {
        let mut prompt = read_prompt(&json!(prompt))
            .map_err(|fault| BenchError::Invalid(format!("The prompt was not saved: {fault}.")))?;
        self.change_set(|values, ids| {
            let id = *prompt.id.get_or_insert(ids.iter().max().map_or(1, |last| last.saturating_add(1)));
            match ids.iter().position(|own| *own == id) {
                Some(index) => values[index] = json!(prompt),
                None => values.push(json!(prompt)),
            }
            Ok(())
        })?;
        Ok(prompt)
    }

    pub fn delete_prompt(&self, id: u64) -> Result<()> {
        self.change_set(|values, ids| {
            let missing = || BenchError::NotFound(format!("The set has no prompt {id}; load it again."));
            values.remove(ids.iter().position(|own| *own == id).ok_or_else(missing)?);
            Ok(())
        })
    }

    /// `change` gets the prompts as they are written, and their ids.
    fn change_set(&self, change: impl FnOnce(&mut Vec<Value>, &[u64]) -> Result<()>) -> Result<()> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        self.write_starter()?;
        let path = self.set_path();
        let document = Document::read(&path)?;
        if !document.is_editable() {
            return Err(BenchError::Invalid(format!(
                "Saving into {} would lose its comments or layout; edit it by hand, or keep the set as JSON.",
                path.display()
            )));
        }
        let ids: Vec<u64> = Set::of(&document, None)?.prompts.iter().map(Prompt::number).collect();
        let mut values = document.prompts().to_vec();
        // A prompt that is numbered by its place must keep its number when others come and go.
        for (value, id) in values.iter_mut().zip(&ids).filter(|(value, _)| value["id"].is_null()) {
            value["id"] = json!(id);
        }
        change(&mut values, &ids)?;
        files::replace(&path, &document.with_prompts(values), Flush::Now)
    }
}
