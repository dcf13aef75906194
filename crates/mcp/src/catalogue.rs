//! What a server offers. The last list is kept on disk, so that the next conversation can name the
//! server's tools without waiting for it.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use prill_protocol::ToolSpec;
use prill_text::Masker;
use rmcp::model::ErrorCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fault::Fault;
use crate::link::Link;
use crate::{names, schema};

const MAX_PAGES: usize = 200;
const MAX_LIST_BYTES: usize = 16 << 20;
const MAX_DESCRIPTION_BYTES: usize = 2000;

#[derive(Deserialize)]
pub(crate) struct OwnSpecs {
    pub find: ToolSpec,
    pub call: ToolSpec,
    list_resources: ToolSpec,
    read_resource: ToolSpec,
}

pub(crate) static OWN_SPECS: LazyLock<OwnSpecs> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/tools.json")).expect("the built-in specs are valid")
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub instructions: String,
    pub tools: Vec<Listed>,
    pub prompts: Vec<Prompt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listed {
    /// With the server's own name for it.
    pub spec: ToolSpec,
    pub kind: Kind,
    pub is_read_only: bool,
    /// Each parameter that the model knows by another name, and its own.
    pub renamed: Vec<(String, String)>,
}

/// Resources are reached through two tools of prill's own, so that the gate judges them like any other.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Tool,
    ListResources,
    ReadResource,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prompt {
    pub name: String,
    pub description: String,
    /// Each with whether it is required.
    pub arguments: Vec<(String, bool)>,
}

impl Listed {
    /// As the model knows it.
    pub(crate) fn spec_on(&self, server: &str) -> ToolSpec {
        ToolSpec { name: names::qualified(server, &self.spec.name), ..self.spec.clone() }
    }
}

impl Catalogue {
    /// Also gives a warning for each part that was left out.
    pub(crate) async fn fetch(link: &Link, masker: &Masker) -> Result<(Self, Vec<String>), Fault> {
        let (about, mut warnings) = (masked(link.about(), masker), Vec::new());
        let has = |capability: &str| !about["capabilities"][capability].is_null();
        let mut list = async |what: &str| match all_pages(link, what).await {
            Ok(items) => Ok(items.into_iter().map(|item| masked(item, masker)).collect()),
            Err(fault @ Fault::Refused { .. }) => {
                warnings.extend(has(what).then(|| format!("its {what} cannot be listed: {fault}")));
                Ok(Vec::new())
            }
            Err(fault) => Err(fault),
        };
        // Some servers have tools and declare nothing.
        let tools =
            if has("tools") || !has("prompts") && !has("resources") { list("tools").await? } else { vec![] };
        let prompts = if has("prompts") { list("prompts").await? } else { Vec::new() };

        let nameless = tools.iter().chain(&prompts).filter(|item| !item["name"].is_string()).count();
        if nameless > 0 {
            warnings.push(format!("{nameless} of its tools or prompts had no name, and were skipped"));
        }
        let resources = [
            (&OWN_SPECS.list_resources, Kind::ListResources),
            (&OWN_SPECS.read_resource, Kind::ReadResource),
        ]
        .map(|(spec, kind)| Listed {
            spec: spec.clone(),
            kind,
            is_read_only: true,
            renamed: Vec::new(),
        });
        let tools = tools.iter().filter_map(tool).chain(resources.into_iter().filter(|_| has("resources")));
        let mut seen = HashSet::new();
        let catalogue = Self {
            instructions: description(&about["instructions"]),
            tools: tools.filter(|tool| seen.insert(tool.spec.name.clone())).collect(),
            prompts: prompts.iter().filter_map(prompt).collect(),
        };
        Ok((catalogue, warnings))
    }

    pub(crate) fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub(crate) fn save(&self, path: &Path) -> io::Result<()> {
        prill_disk::write_private(path, &serde_json::to_vec(self)?, prill_disk::Flush::Later)
    }
}

async fn all_pages(link: &Link, what: &str) -> Result<Vec<Value>, Fault> {
    let (mut items, mut cursors, mut parameters) = (Vec::new(), HashSet::new(), json!({}));
    let mut bytes = 0;
    loop {
        let mut page = link.ask(&format!("{what}/list"), parameters).await?;
        bytes += page.to_string().len();
        if bytes > MAX_LIST_BYTES || cursors.len() == MAX_PAGES {
            let message = format!("the list is over {} MiB or {MAX_PAGES} pages", MAX_LIST_BYTES >> 20);
            return Err(Fault::Refused { code: ErrorCode::INTERNAL_ERROR, message });
        }
        items
            .extend(page.get_mut(what).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default());
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) if cursors.insert(cursor.to_owned()) => {
                parameters = json!({"cursor": cursor});
            }
            _ => return Ok(items),
        }
    }
}

fn masked(value: Value, masker: &Masker) -> Value {
    match value {
        Value::String(text) => masker.mask(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| masked(item, masker)).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, masked(value, masker))).collect(),
        other => other,
    }
}

fn description(text: &Value) -> String {
    prill_text::head(text.as_str().unwrap_or_default().trim(), MAX_DESCRIPTION_BYTES).to_owned()
}

fn tool(listed: &Value) -> Option<Listed> {
    let (parameters, renamed) = schema::portable(&listed["inputSchema"]);
    let description = description(listed.get("description").unwrap_or(&listed["title"]));
    Some(Listed {
        spec: ToolSpec { name: listed["name"].as_str()?.to_owned(), description, parameters },
        kind: Kind::Tool,
        is_read_only: listed["annotations"]["readOnlyHint"] == true,
        renamed,
    })
}

fn prompt(listed: &Value) -> Option<Prompt> {
    let argument = |it: &Value| Some((it["name"].as_str()?.to_owned(), it["required"] == true));
    Some(Prompt {
        name: listed["name"].as_str()?.to_owned(),
        description: prill_text::one_line(listed["description"].as_str().unwrap_or_default(), 100),
        arguments: listed["arguments"].as_array().into_iter().flatten().filter_map(argument).collect(),
    })
}
