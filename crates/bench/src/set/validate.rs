//! From a plain value to a prompt that can be run and scored.

use std::collections::HashSet;
use std::fmt;

use prill_protocol::ToolSpec;
use serde_json::{Value, json};

use crate::checks::Test;
use crate::{Line, Prompt, Role, Rubric};

const FIELDS: [&str; 8] = ["prompt", "turns", "system", "images", "tools", "checks", "rubric", "category"];

/// What is wrong with a field, in words that follow its name.
#[derive(Debug)]
pub(crate) struct Fault {
    /// Dotted, from the prompt down. Empty for the prompt itself.
    pub field: String,
    pub message: String,
}

impl Fault {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.trim_end_matches('.') {
            "" => write!(out, "the prompt {}", self.message),
            field => write!(out, "`{field}` {}", self.message),
        }
    }
}

pub(crate) fn read_prompt(value: &Value) -> Result<Prompt, Fault> {
    let mut prompt: Prompt = serde_path_to_error::deserialize(tidied(value)).map_err(|error| {
        let field = error.path().to_string().replace('[', ".").replace(']', "");
        let cause = prill_text::one_line(&error.inner().to_string().replace("u64", "a whole number"), 200);
        let advice = if cause.ends_with("expected a string") { "put it in quotes" } else { "correct it" };
        Fault::new(field, format!("cannot be read ({cause}); {advice}"))
    })?;
    let question = prompt
        .script()
        .into_iter()
        .flatten()
        .find(|line| line.role == Role::User && !line.content.trim().is_empty());
    let Some(question) = question else {
        return Err(match prompt.turns.is_empty() {
            true => Fault::new("prompt", "is missing or empty; write the question there, or give `turns`"),
            false => Fault::new("turns", "has no message from the user; add one"),
        });
    };
    let replies = prompt.replies();
    if replies == 0 {
        return Err(Fault::new(
            "turns",
            "never leaves the model anything to answer; end a list with a message from the user",
        ));
    }
    let tools = prompt.tool_specs()?;
    for (index, check) in prompt.checks.iter().enumerate() {
        let within = |fault: Fault| Fault::new(format!("checks.{index}.{}", fault.field), fault.message);
        Test::of(check).map_err(within)?;
        if check.reply.is_some_and(|reply| !(1..=replies).contains(&reply)) {
            return Err(within(Fault::new("reply", format!("names no answer; choose from 1 to {replies}"))));
        }
        if let Some(call) = &check.tool_call
            && !tools.iter().any(|tool| tool.name == call.name)
        {
            return Err(within(Fault::new(
                "tool_call",
                format!("expects `{}`, which is not in `tools`; add it there", call.name),
            )));
        }
    }
    prompt.rubric.take_if(|rubric| *rubric == Rubric::default());
    prompt.rubric.as_ref().map_or(Ok(()), check_rubric)?;
    if prompt.title.trim().is_empty() {
        prompt.title = prill_text::one_line(&question.content, 60);
    }
    if prompt.category.trim().is_empty() {
        prompt.category = "general".to_owned();
    }
    Ok(prompt)
}

/// The same meaning in the one form that is read.
fn tidied(value: &Value) -> Value {
    let mut value = value.clone();
    let Some(fields) = value.as_object_mut() else { return value };
    fields.retain(|key, value| !value.is_null() || !(FIELDS.contains(&key.as_str()) || key == "title"));
    for (key, value) in fields {
        match (key.as_str(), &*value) {
            ("id", Value::String(id)) if let Ok(id) = id.trim().trim_end_matches(".0").parse::<u64>() => {
                *value = json!(id)
            }
            ("id", Value::Number(id))
                if let Ok(id) = id.to_string().trim_end_matches(".0").parse::<u64>() =>
            {
                *value = json!(id)
            }
            ("rubric", Value::String(text)) if text.trim().is_empty() => *value = json!({}),
            ("rubric", Value::String(text)) => *value = json!({"3": text}),
            ("checks", Value::Object(_)) | ("images", Value::String(_)) => *value = json!([value]),
            _ => {}
        }
    }
    let checks = value.get_mut("checks").and_then(Value::as_array_mut).into_iter().flatten();
    for (key, value) in checks.filter_map(Value::as_object_mut).flatten() {
        if let ("number" | "tolerance", Some(Ok(number))) =
            (key.as_str(), value.as_str().map(|it| it.trim().parse()))
        {
            *value = Value::Number(number);
        }
    }
    value
}

fn check_rubric(rubric: &Rubric) -> Result<(), Fault> {
    let mut ids = HashSet::new();
    for (index, criterion) in rubric.criteria.iter().enumerate() {
        if !ids.insert(&criterion.id) {
            return Err(Fault::new(
                format!("rubric.criteria.{index}.id"),
                "is an earlier criterion's too; give each its own",
            ));
        }
    }
    if let Some((range, _)) =
        rubric.score_map.iter().find(|(range, score)| Rubric::lower_bound(range).is_none() || **score > 3)
    {
        return Err(Fault::new(
            format!("rubric.score_map.{range}"),
            "does not give points a score from 0 to 3; write it like \"5-6\": 2",
        ));
    }
    if !rubric.criteria.is_empty() {
        return Ok(());
    }
    if let Some(level) = rubric.levels.keys().find(|key| key.parse::<u32>().is_ok_and(|level| level > 3)) {
        return Err(Fault::new(format!("rubric.{level}"), "is above the top score; use the levels 0 to 3"));
    }
    match ["0", "1", "2", "3"].iter().any(|level| rubric.levels.contains_key(*level)) {
        true => Ok(()),
        false => Err(Fault::new(
            "rubric",
            "has neither levels nor `criteria`; say under \"3\" what a full answer has",
        )),
    }
}

/// An unknown field that is probably a known one, misspelt or out of its place.
pub(super) fn slip(prompt: &Prompt) -> Option<Fault> {
    prompt.extra.keys().find_map(|key| {
        let is_check = ["exact", "expected", "answer", "pattern", "number"].contains(&key.as_str());
        let meant = prill_text::nearest(key, FIELDS).or(is_check.then_some("checks"))?;
        Some(Fault::new(key, format!("is not read; did you mean `{meant}`")))
    })
}

impl Prompt {
    /// The id of a prompt from a [`Set`](crate::Set).
    pub fn number(&self) -> u64 {
        self.id.unwrap_or_default()
    }

    /// Lists of messages. The model is asked after each that [`Line::is_question`] ends.
    pub(crate) fn script(&self) -> Vec<Vec<Line>> {
        let line = |role, text: &Option<String>| {
            Some(vec![Line { role, content: text.clone()?, extra: Default::default() }])
        };
        let single = line(Role::User, &self.prompt).filter(|_| self.turns.is_empty());
        let turns = self.turns.iter().flat_map(|turn| [turn.messages.clone(), turn.inject_after.clone()]);
        line(Role::System, &self.system).into_iter().chain(single).chain(turns).collect()
    }

    pub(crate) fn replies(&self) -> usize {
        self.script().iter().filter(|lines| lines.last().is_some_and(Line::is_question)).count()
    }

    pub(crate) fn tool_specs(&self) -> Result<Vec<ToolSpec>, Fault> {
        let spec = |(index, tool): (usize, &Value)| {
            let tool = tool.get("function").unwrap_or(tool);
            let unnamed = || Fault::new(format!("tools.{index}"), "has no `name`; give it one");
            let parameters = tool.get("parameters").or(tool.get("input_schema")).cloned();
            Ok(ToolSpec {
                name: tool["name"].as_str().filter(|name| !name.is_empty()).ok_or_else(unnamed)?.to_owned(),
                description: tool["description"].as_str().unwrap_or_default().to_owned(),
                parameters: parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}})),
            })
        };
        self.tools.iter().enumerate().map(spec).collect()
    }
}

impl Line {
    pub(crate) fn is_question(&self) -> bool {
        matches!(self.role, Role::User | Role::Tool)
    }
}

impl Rubric {
    /// Of a key of `score_map`.
    pub(crate) fn lower_bound(range: &str) -> Option<f64> {
        range.split(['-', '+']).next()?.trim().parse().ok()
    }
}
