use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Item;

/// How a question is answered. [`crate::Decision::Refuse`] leaves any of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "form", rename_all = "snake_case")]
pub enum Form {
    /// By `Allow` or `Refuse`.
    #[default]
    Confirm,
    /// By `Answer`, with an item's value, or with what was typed if `takes_other`.
    Choose { items: Vec<Item>, takes_other: bool },
    /// By `Answer`, which may be empty. A secret is neither shown nor kept.
    Text { is_secret: bool },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: u64,
    /// The question itself, with no word of which keys answer it.
    pub text: String,
    /// What the user should know first.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// A unified diff of what a yes would do. It may cover several files.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(flatten)]
    pub form: Form,
    /// A refusal's reason is used, as with a plan that should change.
    #[serde(default)]
    pub takes_reason: bool,
}
