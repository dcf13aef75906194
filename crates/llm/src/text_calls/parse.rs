//! The forms in which models write calls. Each reader takes text that starts with its markup,
//! and returns the calls and the text that follows them.

use prill_protocol::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::UNNAMED;
use crate::arguments::{Nesting, parse_leniently};

pub(super) const TAG: &str = "<tool_call>";
const TAG_END: &str = "</tool_call>";
pub(super) const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: &str = "<parameter=";
const PARAMETER_END: &str = "</parameter>";
pub(super) const LIST: &str = "[TOOL_CALLS]";
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];

type Found<'t> = Option<(Vec<ToolCall>, &'t str)>;

#[derive(Clone, Copy)]
pub(super) struct Parser<'a> {
    pub tools: &'a [ToolSpec],
    /// The model was asked to write `<tool_call>`, so whatever is in one is meant as a call.
    pub is_invited: bool,
    /// The output limit ended the text.
    pub is_cut: bool,
}

impl Parser<'_> {
    pub fn marked<'t>(&self, text: &'t str) -> Found<'t> {
        let (calls, rest) = match (text.strip_prefix(TAG), text.strip_prefix(LIST)) {
            (Some(body), _) => self.tagged(body.trim_start())?,
            (_, Some(body)) => self.listed(body.trim_start())?,
            _ => self.function(text)?,
        };
        let is_meant = (self.is_invited && text.starts_with(TAG)) || self.are_offered(&calls);
        is_meant.then_some((calls, rest))
    }

    /// JSON with no markup is a call only if it is nothing else.
    pub fn bare<'t>(&self, text: &'t str) -> Found<'t> {
        let Some((value, rest)) = json_at(text) else {
            let is_unfinished = self.is_cut && Nesting::default().find_end(text.as_bytes()).is_none();
            return Some(self.broken(text)).filter(|(calls, _)| is_unfinished && self.are_offered(calls));
        };
        calls_in(&value, true).filter(|calls| self.are_offered(calls)).map(|calls| (calls, rest))
    }

    /// A code fence that holds only calls, with nothing after it.
    pub fn fenced<'t>(&self, text: &'t str) -> Found<'t> {
        let mut rest = text.split_once('\n')?.1.trim_start();
        let mut calls = Vec::new();
        while let Some((more, after)) = self.bare(rest) {
            calls.extend(more);
            rest = after.trim_start();
        }
        (!calls.is_empty() && rest.trim_matches('`').trim().is_empty()).then_some((calls, ""))
    }

    fn are_offered(&self, calls: &[ToolCall]) -> bool {
        !calls.is_empty() && calls.iter().all(|call| self.tool(&call.name).is_some())
    }

    fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    fn tagged<'t>(&self, body: &'t str) -> Found<'t> {
        let mut calls = Vec::new();
        let mut rest = body;
        loop {
            let listed = json_at(rest).and_then(|(value, after)| Some((calls_in(&value, false)?, after)));
            let Some((more, after)) = listed.or_else(|| self.function(rest)) else { break };
            calls.extend(more);
            rest = after.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        }
        if rest.starts_with(['{', '[']) && (calls.is_empty() || name_in(rest).is_some()) {
            let (more, after) = self.broken(rest);
            calls.extend(more);
            return Some((calls, after));
        }
        if !calls.is_empty() {
            return Some((calls, rest.strip_prefix(TAG_END).unwrap_or(rest)));
        }
        match body.split_once(TAG_END) {
            // A model that was asked for a list says with an empty one that it needs no tool.
            Some((inner, after)) if inner.trim().is_empty() => Some((calls, after)),
            Some(_) if body.starts_with(char::is_alphabetic) && body.contains(['(', '{']) => {
                Some(self.broken(body))
            }
            None if body.is_empty() && self.is_cut => Some(self.broken(body)),
            _ => None,
        }
    }

    /// Mistral's two forms: a JSON list, or `name[ARGS]{…}`.
    fn listed<'t>(&self, body: &'t str) -> Found<'t> {
        if body.starts_with(['[', '{']) {
            return self.tagged(body);
        }
        let (head, arguments) = body.split_at(body.find('{')?);
        let name = head.split('[').next()?.trim();
        Some(self.named(name, arguments))
    }

    fn named<'t>(&self, name: &str, arguments: &'t str) -> (Vec<ToolCall>, &'t str) {
        let end = Nesting::default().find_end(arguments.as_bytes());
        let (arguments, rest) = arguments.split_at(end.unwrap_or(arguments.len()));
        (vec![ToolCall { cut_off: self.is_cut && end.is_none(), ..call(name, arguments.to_owned()) }], rest)
    }

    fn function<'t>(&self, text: &'t str) -> Found<'t> {
        let (name, body) = text.strip_prefix(FUNCTION)?.split_once('>')?;
        let (name, mut rest) = (name.trim().trim_matches('"'), body.trim_start());
        if rest.starts_with('{') {
            let (calls, rest) = self.named(name, rest);
            return Some((calls, rest.trim_start().strip_prefix(FUNCTION_END).unwrap_or(rest)));
        }
        let mut arguments = Map::new();
        while let Some(parameter) = rest.strip_prefix(PARAMETER) {
            let Some((key, value, after)) = split_parameter(parameter) else {
                // A value without an end may be incomplete, so it must not parse.
                return Some((vec![ToolCall { cut_off: self.is_cut, ..call(name, body.to_owned()) }], ""));
            };
            let schema = self.tool(name).map_or(&Value::Null, |tool| &tool.parameters["properties"][key]);
            arguments.insert(key.to_owned(), typed(value, schema));
            rest = after.trim_start();
        }
        let after = rest.strip_prefix(FUNCTION_END);
        if after.is_none() && arguments.is_empty() && !self.is_cut {
            return None;
        }
        let cut_off = self.is_cut && after.is_none();
        let rest = if cut_off { "" } else { after.unwrap_or(rest) };
        Some((vec![ToolCall { cut_off, ..call(name, Value::Object(arguments).to_string()) }], rest))
    }

    /// A call that cannot be read. It is kept, so that the model is told what was wrong.
    fn broken<'t>(&self, body: &'t str) -> (Vec<ToolCall>, &'t str) {
        let closed = body.split_once(TAG_END);
        let (raw, rest) = closed.unwrap_or((body, ""));
        if parse_leniently(raw).is_ok_and(|value| value.as_array().is_some_and(Vec::is_empty)) {
            return (Vec::new(), rest);
        }
        let first_word = || raw.split(['(', '{', ' ', '\n']).next().filter(|word| self.tool(word).is_some());
        // Valid JSON of the wrong shape must not pass for the arguments of the tool that it names.
        let is_json = parse_leniently(raw).is_ok_and(|value| value.is_object());
        let name = name_in(raw).or_else(first_word).filter(|_| !is_json).unwrap_or(UNNAMED);
        (
            vec![ToolCall { cut_off: self.is_cut && closed.is_none(), ..call(name, raw.trim().to_owned()) }],
            rest,
        )
    }
}

fn call(name: &str, arguments: String) -> ToolCall {
    ToolCall { name: name.to_owned(), arguments, ..ToolCall::default() }
}

fn json_at(text: &str) -> Option<(Value, &str)> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let (json, rest) = text.split_at(Nesting::default().find_end(text.as_bytes())?);
    Some((parse_leniently(json).ok()?, rest))
}

/// The first `"name": "…"` in JSON that does not parse.
fn name_in(raw: &str) -> Option<&str> {
    let value = raw.split_once("name")?.1.strip_prefix(['"', '\''])?.trim_start().strip_prefix(':')?;
    Some(value.trim_start().strip_prefix(['"', '\''])?.split_once(['"', '\''])?.0)
}

fn calls_in(value: &Value, is_bare: bool) -> Option<Vec<ToolCall>> {
    let list = value.get("tool_calls").unwrap_or(value);
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    let calls = items.iter().map(|item| {
        let mut fields =
            item.get("function").filter(|inner| inner.is_object()).unwrap_or(item).as_object()?.clone();
        let name = ["name", "tool", "function"].iter().find_map(|key| fields.shift_remove(*key))?;
        let arguments = ARGUMENT_KEYS.iter().find_map(|key| fields.shift_remove(*key));
        let has_more = fields.keys().any(|key| key != "id" && key != "type");
        let arguments = match arguments {
            None if is_bare => return None,
            Some(_) if is_bare && has_more => return None,
            Some(Value::String(encoded)) => encoded,
            Some(arguments) => spaced(&arguments),
            None => spaced(&Value::Object(fields)),
        };
        Some(call(name.as_str()?, arguments))
    });
    calls.collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
}

/// JSON with a space after each colon and comma, as models write it. Rendered back, the call
/// then matches the tokens in the server's cache.
pub(super) fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// The key, the value and what follows. Models sometimes forget a closing tag, and a value may
/// hold one, so the value ends at the first that is followed by more markup.
fn split_parameter(text: &str) -> Option<(&str, &str, &str)> {
    let (key, body) = text.split_once('>')?;
    let is_markup = |rest: &str| [PARAMETER, FUNCTION_END, TAG_END].iter().any(|tag| rest.starts_with(tag));
    let (value, rest) = body.match_indices('<').find_map(|(at, _)| {
        let (value, rest) = body.split_at(at);
        match rest.strip_prefix(PARAMETER_END).map(str::trim_start) {
            Some(after) => (after.is_empty() || is_markup(after)).then_some((value, after)),
            None => (value.ends_with('\n') && is_markup(rest)).then_some((value, rest)),
        }
    })?;
    // One newline on each side belongs to the markup.
    let value = value.strip_prefix('\n').unwrap_or(value);
    Some((key.trim().trim_matches('"'), value.strip_suffix('\n').unwrap_or(value), rest))
}

pub(super) fn types_of(schema: &Value) -> impl Iterator<Item = &str> {
    let options = ["anyOf", "oneOf"].into_iter().flat_map(|key| schema[key].as_array().into_iter().flatten());
    let kinds = [schema].into_iter().chain(options).map(|schema| &schema["type"]);
    kinds
        .flat_map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice))
        .filter_map(Value::as_str)
}

fn typed(text: &str, schema: &Value) -> Value {
    let may_be = |kind: &str| types_of(schema).any(|other| other == kind);
    match text.trim() {
        _ if may_be("string") || types_of(schema).next().is_none() => text.into(),
        word @ ("True" | "False") if may_be("boolean") => (word == "True").into(),
        json => parse_leniently(json).unwrap_or_else(|_| text.into()),
    }
}
