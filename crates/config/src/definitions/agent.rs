//! A kind of sub-agent.

use std::path::PathBuf;

use super::{Definition, File, checked_name, first_line, summary};
use crate::front_matter::{self, FrontMatter};

/// It is sent with every request.
const MAX_DESCRIPTION_CHARS: usize = 1000;
const OFF: [&str; 4] = ["false", "no", "off", "deny"];
/// OpenCode's `edit` permission is for every change to a file.
const EDITING: [&str; 3] = ["edit_file", "write_file", "delete_file"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentDefinition {
    pub name: String,
    /// One line, safe to print.
    pub description: String,
    pub prompt: String,
    /// The only tools that it may use, as the file spells them, such as `Read`. `None` is all.
    pub tools: Option<Vec<String>>,
    /// Those that it may not use, whatever `tools` says.
    pub denied_tools: Vec<String>,
    /// `None` is the usual model for sub-agents.
    pub model: Option<String>,
    /// Empty for a built-in one.
    pub path: PathBuf,
}

impl AgentDefinition {
    /// `name` holds unless the text gives a usable one.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let (header, prompt) = front_matter::split(text)?;
        Self::of(name, &header, prompt)
    }

    fn of(name: &str, header: &FrontMatter, prompt: String) -> Result<Self, String> {
        let given = header.word("name").and_then(|name| checked_name(&name).ok());
        let name = given.map_or_else(|| checked_name(name), Ok)?;
        if prompt.is_empty() {
            return Err("it has no prompt; write one below the front matter".to_owned());
        }
        let description = header.prose("description");
        let description = description.as_deref().unwrap_or(first_line(&prompt)).replace("\\n", " ");

        let switched_off = |key| {
            let switches = header.switches(key).into_iter();
            switches.filter(|(_, word)| OFF.contains(&word.as_str())).map(|(tool, _)| tool)
        };
        let mut denied_tools = header.names("disallowed-tools").unwrap_or_default();
        denied_tools.extend(switched_off("tools"));
        for tool in switched_off("permission") {
            denied_tools.extend(if tool == "edit" { EDITING.map(String::from).into() } else { vec![tool] });
        }
        let is_all = |name: &String| name == "*" || name.eq_ignore_ascii_case("all");
        let mut tools = header.names("tools").or_else(|| header.names("allowed-tools"));
        tools.take_if(|names| names.iter().any(is_all));
        if denied_tools.iter().any(is_all) {
            denied_tools.retain(|name| !is_all(name));
            let switches = ["tools", "permission"].into_iter().flat_map(|key| header.switches(key));
            tools =
                Some(switches.filter(|(_, word)| !OFF.contains(&&**word)).map(|(tool, _)| tool).collect());
        }
        Ok(Self {
            name,
            description: summary(&description, MAX_DESCRIPTION_CHARS),
            prompt,
            tools,
            denied_tools,
            model: header.word("model").filter(|model| !model.eq_ignore_ascii_case("inherit")),
            path: PathBuf::new(),
        })
    }
}

impl Definition for AgentDefinition {
    const FOLDER: &str = "agents";
    const NOUN: &str = "sub-agent";

    fn read(file: &File) -> Result<Option<Self>, String> {
        let (header, prompt) = front_matter::split(&file.text)?;
        if header.word("disable").is_some_and(|word| word.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        Ok(Some(Self { path: file.path.clone(), ..Self::of(&file.name, &header, prompt)? }))
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn take_model(&mut self) -> Option<String> {
        self.model.take()
    }

    fn set_model(&mut self, model: String) {
        self.model = Some(model);
    }
}
