//! What a front end can ask a session at any time, and keep with it between runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Entry, EntryId, SessionInfo};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Query {
    /// What could end `text`, the draft up to the caret: a slash command, its argument, or an `@` file.
    Completions { text: String },
    /// What [`Memo`]s have kept for this project.
    Memory,
    /// What a front end with menus of its own needs to fill them.
    Outline,
    /// What `/model` offers. It asks the providers, so later queries may be answered first.
    Models,
    /// The open conversation, from its start up to the entry `last`.
    Entries { last: EntryId },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Reply {
    /// The best first. An item's `value` replaces the text from byte `from` to the caret.
    Completions {
        from: usize,
        items: Vec<Item>,
    },
    /// `history` has the oldest first.
    Memory {
        draft: Draft,
        history: Vec<Draft>,
    },
    /// `session` is the open conversation, saved or not. A command's `value` starts with `/`.
    Outline {
        session: Box<SessionInfo>,
        modes: Vec<Item>,
        commands: Vec<Item>,
    },
    Models {
        items: Vec<Item>,
    },
    Entries {
        entries: Vec<Entry>,
    },
}

/// One row of a menu or a picker.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Item {
    pub value: String,
    pub label: String,
    pub detail: String,
    /// It is what is in use now.
    pub is_current: bool,
}

impl Item {
    /// An item that shows its own value.
    pub fn new(value: impl Into<String>, detail: impl Into<String>) -> Self {
        let value = value.into();
        Self { label: value.clone(), value, detail: detail.into(), is_current: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "memo", rename_all = "snake_case")]
pub enum Memo {
    /// Replaces the unsent draft.
    Draft(Draft),
    /// Adds to the history.
    Sent(Draft),
    /// The theme for later runs.
    Theme { name: String },
}

/// What is in the editor.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Draft {
    /// With a marker for each paste and each image.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pastes: Vec<String>,
    /// Paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}
