//! One prompt of a set, in cupel's shape with a few more fields.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a map with `prompt` or `turns`")]
pub struct Prompt {
    /// When saving, `None` takes the next free number. A loaded prompt always has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    pub category: String,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difficulty: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// A single question. `turns` wins over it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// PNG or JPEG files beside the set, sent with the first question.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Each is `{name, description, parameters}`, bare or inside OpenAI's `function`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rubric: Option<Rubric>,
    /// Fields that prill does not read. They survive a save.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// The model is asked after each of the two lists that leaves it with something to answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a map with `messages` or `inject_after`")]
pub struct Turn {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Line>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inject_after: Vec<Line>,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// One scripted message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "a map with `role` and `content`")]
pub struct Line {
    pub role: Role,
    pub content: String,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    /// The result of a call that the model has just made.
    Tool,
}

/// Either `levels` or `criteria`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a map of the levels 0 to 3, or one with `criteria`")]
pub struct Rubric {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    /// From ranges of points, such as `5-6` or `7+`, to scores.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub score_map: IndexMap<String, u8>,
    /// What earns each score, under the keys `0` to `3`.
    #[serde(flatten)]
    pub levels: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "a map with `id` and `check`")]
pub struct Criterion {
    pub id: String,
    #[serde(rename = "type", default)]
    pub kind: CriterionKind,
    /// 1 if unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<serde_json::Number>,
    pub check: String,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CriterionKind {
    #[default]
    Positive,
    Negative,
}

/// A test that needs no judge. It has exactly one of the first seven fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map such as {\"exact\": \"Paris\"}")]
pub struct Check {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// The last number in the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<Call>,
    /// Run in the sandbox, beside the files `answer.txt` and `code.txt`. It passes with exit code 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// How far from `number` the answer may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_case: bool,
    /// Which answer to test, from 1. If unset, the last; for `tool_call`, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<usize>,
}

/// A tool call, made or expected. An expected one may leave arguments out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `name` and `arguments`")]
pub struct Call {
    pub name: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
}
