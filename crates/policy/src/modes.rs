//! What the agent may do at all.

use prill_config::{ModeSettings, ModesSettings};
use prill_protocol::Effect;
use prill_text::{nearest, one_line};
use serde::Deserialize;

use crate::pattern::wildcard;
use crate::rule::Class;
use crate::tools::Used;
use crate::{Call, PolicyError, tools};

#[derive(Debug, Clone, PartialEq)]
pub struct Mode {
    pub name: String,
    pub description: String,
    /// What the model is told when the mode starts.
    pub announcement: String,
    /// It neither changes files nor runs commands.
    pub is_read_only: bool,
    /// It allows everything and adds no instructions, so a new conversation need not be told of it.
    pub is_default: bool,
}

#[derive(Clone, Deserialize)]
pub struct Definition {
    name: String,
    description: String,
    announcement: String,
    changes_files: bool,
    runs_commands: bool,
    /// Every tool if there is no list.
    tools: Option<Vec<String>>,
}

/// The built-in modes with the user's changes, then the user's own. The first is the default.
pub fn definitions(settings: &ModesSettings, warnings: &mut Vec<String>) -> Vec<Definition> {
    let mut modes: Vec<Definition> =
        serde_json::from_str(include_str!("../data/modes.json")).expect("modes.json is valid");
    for (name, changes) in &settings.profiles {
        let index = modes.iter().position(|mode| mode.name.eq_ignore_ascii_case(name)).unwrap_or_else(|| {
            let announcement = format!("Mode: {name}.");
            modes.push(Definition {
                name: name.clone(),
                description: String::new(),
                announcement,
                changes_files: true,
                runs_commands: true,
                tools: None,
            });
            modes.len() - 1
        });
        modes[index].change(changes, warnings);
    }
    modes
}

pub fn position(modes: &[Definition], name: &str) -> Result<usize, PolicyError> {
    let names = || modes.iter().map(|mode| mode.name.as_str());
    names().position(|it| it.eq_ignore_ascii_case(name.trim())).ok_or_else(|| PolicyError::NoSuchMode {
        name: one_line(name, 60),
        advice: match nearest(name.trim(), names()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the modes are {}.", names().collect::<Vec<_>>().join(", ")),
        },
    })
}

impl Definition {
    fn change(&mut self, settings: &ModeSettings, warnings: &mut Vec<String>) {
        if let Some(description) = &settings.description {
            self.description.clone_from(description);
        }
        if let Some(names) = &settings.tools {
            let is_meant = |name: &&String| tools::builtin(name).is_some() || tools::is_mcp(name);
            for name in names.iter().filter(|name| !is_meant(name) && !name.contains('*')) {
                warnings.extend(tools::nearest(name).map(|tool| {
                    format!(
                        "The mode `{}` lists `{name}`, which is no tool; did you mean `{tool}`?",
                        self.name
                    )
                }));
            }
            let names: Vec<String> =
                names.iter().map(|name| tools::builtin(name).unwrap_or(name).into()).collect();
            self.announcement = match names.as_slice() {
                [] => format!("Mode: {}. Every tool will be refused.", self.name),
                _ if names.iter().any(|name| name == "*") => {
                    format!("Mode: {}. You may use every tool.", self.name)
                }
                _ => format!("Mode: {}. Only these tools will run: {}.", self.name, names.join(", ")),
            };
            self.tools = Some(names);
            self.changes_files = tools::CHANGING.iter().any(|tool| self.lists(tool));
            self.runs_commands = self.lists(tools::RUN_COMMAND);
        }
        if let Some(text) = settings.prompt_append.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
            self.announcement = format!("{}\n{text}", self.announcement);
        }
    }

    fn lists(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|names| names.iter().any(|name| wildcard(name, tool)))
    }

    pub fn refusal(&self, call: &Call) -> Option<String> {
        let name = &self.name;
        let used = Used::by(call);
        let has = |is_meant: &dyn Fn(&str) -> bool| {
            self.tools.as_ref().is_none_or(|names| names.iter().any(|it| is_meant(it)))
        };
        let is_read_only = self.tools.is_none() && !self.changes_files && !self.runs_commands;
        match used.class {
            Class::Mcp if is_read_only && !matches!(call.effect, Effect::Mcp { is_read_only: true, .. }) => {
                Some(format!("the `{name}` mode uses only MCP tools that their server marks as read-only"))
            }
            Class::Change if !self.changes_files => Some(format!("the `{name}` mode changes no files")),
            Class::Command if !self.runs_commands => Some(format!("the `{name}` mode runs no commands")),
            _ if has(&|it| used.is_named(it)) || (call.tool == tools::PROCESS && self.runs_commands) => None,
            _ if call.tool == tools::MCP_FIND && has(&|it| tools::is_mcp(it) || it == tools::MCP_CALL) => {
                None
            }
            _ => Some(format!("the `{name}` mode does not use `{}`", call.tool)),
        }
    }

    pub fn mode(&self) -> Mode {
        Mode {
            name: self.name.clone(),
            description: self.description.clone(),
            announcement: self.announcement.clone(),
            is_default: self.changes_files
                && self.runs_commands
                && self.tools.is_none()
                && !self.announcement.contains('\n'),
            is_read_only: !self.changes_files && !self.runs_commands,
        }
    }
}
