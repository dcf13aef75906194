//! What a trial is, as data that can go to another machine. None of it holds a key.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

const ID_DIGITS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contender {
    pub name: String,
    pub agent: Agent,
    pub model: Option<ModelRef>,
    /// prill's settings, as the tree of a `config.yaml`.
    pub settings: Map<String, Value>,
    pub instructions: Instructions,
    /// The task's own limit if unset.
    pub timeout_seconds: Option<f64>,
    /// For one trial, in US dollars.
    pub max_cost: Option<f64>,
}

impl Contender {
    /// Changes with all but the name, so that only the results of one definition are summed.
    pub fn key(&self) -> String {
        let model = self.model.clone().map(|model| ModelRef { name: String::new(), ..model });
        hash(json!(Self { name: String::new(), model, ..self.clone() }))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    #[default]
    Prill,
    /// The task's own solution.
    Reference,
    Nothing,
    Command(Box<Recipe>),
}

/// How to start another agent. Its texts may hold the `{{placeholders}}` of `data/presets.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    /// The program first. The instruction is its input.
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// JSON files for its home folder.
    pub files: BTreeMap<String, Value>,
    /// The wires that it speaks, its favourite first, each with its own word for it. Empty for any.
    pub wires: Vec<(String, String)>,
    /// What it needs to read, beyond its own installation.
    pub readable: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelRef {
    /// As for `prill -m`: a profile, or `provider/model`.
    pub name: String,
    pub provider: String,
    pub id: String,
    /// A hash of its profile's name, and of how it is set to sample and think.
    pub tuning: String,
}

impl fmt::Display for ModelRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.provider, self.id)
    }
}

/// Which AGENTS.md the contender gets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instructions {
    /// Those that the task's tree has.
    #[default]
    Repository,
    None,
    /// This one at the root, in place of the tree's.
    Text(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRef {
    pub name: String,
    /// The hash of its files.
    pub digest: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TrialSpec {
    pub task: TaskRef,
    pub contender: Contender,
    /// Which of the repeats it is, from 1.
    pub attempt: u32,
}

impl TrialSpec {
    pub fn id(&self) -> String {
        hash(json!([self.task.digest, self.contender.key(), self.attempt]))
    }
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(&Sha256::digest(value.to_string())[..ID_DIGITS / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(change: impl FnOnce(&mut TrialSpec)) -> String {
        let settings = serde_json::from_str(r#"{"app": {"prompt": "lean", "max_rounds": 9}}"#).unwrap();
        let contender = Contender { settings, ..Contender::default() };
        let mut spec = TrialSpec { task: TaskRef::default(), contender, attempt: 1 };
        change(&mut spec);
        spec.id()
    }

    #[test]
    fn an_id_follows_the_definition_and_not_its_names_or_order() {
        let usual = spec(|_| {});
        assert_eq!(usual, "18a8627ee4747854fcddf2ca5be6b883", "saved results would no longer be found");
        let reordered = serde_json::from_str(r#"{"app": {"max_rounds": 9, "prompt": "lean"}}"#).unwrap();
        assert_eq!(spec(|it| it.contender.settings = reordered), usual);
        assert_eq!(spec(|it| (it.task.name, it.contender.name) = ("a".into(), "b".into())), usual);
        let others = [
            spec(|it| it.attempt = 2),
            spec(|it| it.task.digest = "1".into()),
            spec(|it| it.contender.instructions = Instructions::None),
            spec(|it| it.contender.timeout_seconds = Some(60.0)),
            spec(|it| it.contender.model = Some(ModelRef::default())),
        ];
        assert!(others.iter().all(|id| is_id(id) && *id != usual));
    }
}
