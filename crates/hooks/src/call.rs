//! A tool call as scripts expect it, and their changes to it as the tool expects them.
//!
//! A script must see the very value that the tool will use, whichever spelling the model chose.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexMap;
use prill_config::without_dots;
use prill_host::{Links, resolve};
use prill_text::{is_same_name, shell_line};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::HookSession;

const PATH: [&str; 10] = [
    "path",
    "file_path",
    "file",
    "filename",
    "absolute_path",
    "target_file",
    "dir",
    "directory",
    "dir_path",
    "folder",
];

static FORMS: LazyLock<IndexMap<String, Form>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/tools.json")).expect("the built-in table is valid")
});

#[derive(Deserialize)]
struct Form {
    shown_as: String,
    #[serde(default)]
    also_matches: Vec<String>,
    /// What scripts call the tool's path.
    path_as: Option<String>,
    /// What scripts call each other argument, and its spellings in the order that the tool tries them.
    #[serde(default)]
    fields: IndexMap<String, Vec<String>>,
}

impl Form {
    fn arguments(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let path = self.path_as.as_deref().map(|shown| (shown, PATH.to_vec()));
        let fields = self
            .fields
            .iter()
            .map(|(shown, names)| (shown.as_str(), names.iter().map(String::as_str).collect()));
        path.into_iter().chain(fields)
    }

    /// Each argument once, under the name that scripts know. The tools take those names too.
    fn renamed(&self, input: &Map<String, Value>) -> Map<String, Value> {
        let mut renamed = Map::new();
        let mut rest = input.clone();
        for (shown, spellings) in self.arguments() {
            let value = spellings.iter().find_map(|spelling| {
                input.iter().find(|(key, value)| !value.is_null() && is_same_name(key, spelling))
            });
            renamed.extend(value.map(|(_, value)| (shown.to_owned(), value.clone())));
            rest.retain(|key, _| !spellings.iter().any(|spelling| is_same_name(key, spelling)));
        }
        renamed.extend(rest);
        renamed
    }
}

pub struct Call<'a> {
    pub tool: &'a str,
    pub shown_as: &'a str,
    /// All that a matcher may call it.
    pub names: Vec<&'a str>,
    pub shown: Map<String, Value>,
    /// The file or folder that it names, on the workspace's machine.
    pub path: Option<PathBuf>,
    given: &'a Map<String, Value>,
    form: Option<&'static Form>,
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, given: &'a Map<String, Value>, session: &HookSession) -> Self {
        let Some(form) = FORMS.get(tool) else {
            return Self {
                tool,
                shown_as: tool,
                names: vec![tool],
                shown: given.clone(),
                path: None,
                given,
                form: None,
            };
        };
        let mut shown = form.renamed(given);
        for (name, value) in &mut shown {
            if let Some(plain) = as_the_tool_reads(name, value) {
                *value = plain;
            }
        }
        let mut path = None;
        if let Some(Value::String(text)) = form.path_as.as_ref().and_then(|name| shown.get_mut(name)) {
            *text = session.shown(path.insert(absolute(text, session, tool != "delete_file")));
        }
        if form.fields.contains_key("timeout") {
            let (seconds, milliseconds) = (shown.shift_remove("timeout"), shown.shift_remove("timeout_ms"));
            shown.extend(timeout_ms(seconds, milliseconds).map(|ms| ("timeout".to_owned(), ms.into())));
        }
        let names =
            [tool, &form.shown_as].into_iter().chain(form.also_matches.iter().map(String::as_str)).collect();
        Self { tool, shown_as: &form.shown_as, names, shown, path, given, form: Some(form) }
    }

    /// No script knows a tool that deletes, and one that protects a file from `Write` means this too.
    pub fn for_guards(mut self) -> Self {
        if self.tool == "delete_file" {
            self.shown_as = "Write";
            self.names.push("Write");
            self.shown.insert("content".to_owned(), "".into());
        }
        self
    }

    /// The call's arguments with a script's changes over them; `None` if there are none.
    pub fn updated(&self, changes: &Map<String, Value>) -> Option<Map<String, Value>> {
        let renamed = |input: &Map<_, _>| self.form.map_or_else(|| input.clone(), |form| form.renamed(input));
        let mut changes = changes.clone();
        changes.retain(|name, value| self.shown.get(name).unwrap_or(&Value::Null) != value);
        if changes.is_empty() {
            return None;
        }
        let mut input = renamed(self.given);
        if self.form.is_some_and(|form| form.fields.contains_key("timeout"))
            && let Some(milliseconds) = changes.shift_remove("timeout")
        {
            input.shift_remove("timeout");
            changes.insert("timeout_ms".to_owned(), milliseconds);
        }
        input.retain(|name, _| changes.get(name) != Some(&Value::Null));
        changes.retain(|_, value| !value.is_null());
        input.extend(renamed(&changes));
        Some(input)
    }

    pub fn response(&self, output: &str, is_error: bool) -> Value {
        let mut response = json!({"success": !is_error, "output": output});
        if self.shown_as == "Bash" {
            response["stdout"] = output.into();
            response["stderr"] = "".into();
            response["interrupted"] = false.into();
        } else if let Some(path) = self.shown.get("file_path").filter(|_| self.form.is_some()) {
            response["filePath"] = path.clone();
        }
        response
    }
}

/// The tools take a list for a command, a number for text, and a word for a flag.
fn as_the_tool_reads(name: &str, value: &Value) -> Option<Value> {
    match (name, value) {
        ("command", Value::Array(words)) => {
            Some(shell_line(&words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).into())
        }
        ("content", Value::Object(_)) => Some(format!("{value:#}\n").into()),
        ("run_in_background" | "replace_all" | "-i", Value::String(_) | Value::Number(_)) => {
            let word = value.as_str().map_or_else(|| value.to_string(), |word| word.trim().to_lowercase());
            Some(matches!(word.as_str(), "true" | "yes" | "1").into())
        }
        (
            "command" | "file_path" | "path" | "content" | "old_string" | "new_string" | "pattern",
            Value::Number(_) | Value::Bool(_),
        ) => Some(value.to_string().into()),
        _ => None,
    }
}

fn timeout_ms(seconds: Option<Value>, milliseconds: Option<Value>) -> Option<u64> {
    let number = |value: Option<Value>| {
        value.and_then(|it| it.as_f64().or_else(|| it.as_str()?.trim().parse().ok())).filter(|it| *it > 0.0)
    };
    // The tool takes a large round number for milliseconds.
    let scaled = number(seconds).map(|it| if it >= 5000.0 && it % 1000.0 == 0.0 { it } else { it * 1000.0 });
    scaled.or(number(milliseconds)).map(|it| it.ceil() as u64)
}

/// The file that the tool will touch, so that neither `..` nor a link hides it from a guard.
fn absolute(path: &str, session: &HookSession, follows_last_link: bool) -> PathBuf {
    let home = || session.far.as_ref().map_or_else(std::env::home_dir, |far| far.home.clone());
    let in_home = Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
    let wanted = session.cwd.join(in_home.unwrap_or_else(|| path.into()));
    if let Some(far) = &session.far {
        return without_dots(&far.target.as_ref().map_or(wanted, |target| session.cwd.join(target)));
    }
    // A loop of links leads nowhere, and the tool refuses it.
    resolve(&wanted, if follows_last_link { Links::Follow } else { Links::Keep }).unwrap_or(wanted)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A spelling that only a tool knew would let a call pass a guard unseen.
    #[test]
    fn each_list_of_spellings_is_the_tools_own() {
        let folders = ["../tools/src", "../web/src"].map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it));
        let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let files = entries.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
        let source = files.collect::<String>().replace(char::is_whitespace, "").replace(",]", "]");
        for (shown, spellings) in FORMS.values().flat_map(Form::arguments) {
            assert!(source.contains(&json!(spellings).to_string()), "update {spellings:?} for hooks too");
            assert!(spellings.contains(&shown));
        }
    }
}
