//! One layer of settings, checked key by key, so that a bad value costs only itself.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::bench::FLAT_KEYS;
use crate::dotenv::is_variable_name;
use crate::merge::{self, Entry};
use crate::shape::{Field, ROOT, Shape};
use crate::yaml::{self, Kind, Node};
use crate::{Problem, Severity, Source, redact};

/// Other spellings of a key, which hold in any section that has the key.
const ALIASES: [(&str, &str); 2] = [("active", "active_main"), ("base_url", "api_url")];

pub(crate) fn from_file(text: &str, source: &Source, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let mut reader = Reader { source, problems, entries: Vec::new() };
    if let Some(root) = reader.parse(text) {
        reader.read(&root, &ROOT, &[]);
    }
    reader.entries
}

/// One `--set` or variable.
pub(crate) fn from_assignment(
    key: &str,
    value: &str,
    source: &Source,
    problems: &mut Vec<Problem>,
) -> Vec<Entry> {
    let mut reader = Reader { source, problems, entries: Vec::new() };
    let (path, shape) = split_key(key);
    let node = match shape {
        // Text needs no second pair of quotes to hold a `:` or a `#`.
        Some(Shape::Text) if !value.starts_with(['"', '\'']) && !matches!(value, "null" | "~") => {
            Some(Node::text(value))
        }
        _ => reader.parse(value),
    };
    if let Some(node) = node {
        let nest = |node, key| Node { line: 1, kind: Kind::Map(IndexMap::from([(key, node)])) };
        reader.read(&path.into_iter().rev().fold(node, nest), &ROOT, &[]);
    }
    reader.entries
}

/// A profile's name may have dots: in `models.profiles.gpt-4.1.model` it runs up to a known key.
fn split_key(key: &str) -> (Vec<String>, Option<&'static Shape>) {
    let mut path = Vec::new();
    let mut shape = Some(&*ROOT);
    let mut parts = key.splitn(yaml::MAX_DEPTH, '.').peekable();
    while let Some(part) = parts.next() {
        let mut name = part.to_owned();
        shape = match shape {
            Some(Shape::Named(inner)) => {
                while let Some(more) = parts.next_if(|part| inner.field(part).is_none() && !is_key_like(part))
                {
                    name = format!("{name}.{more}");
                }
                Some(&**inner)
            }
            shape => shape.and_then(|shape| shape.field(part)),
        };
        path.push(name);
    }
    (path, shape)
}

/// A misspelt key must be reported as one, not become part of a profile's name.
fn is_key_like(part: &str) -> bool {
    part.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

struct Reader<'a> {
    source: &'a Source,
    problems: &'a mut Vec<Problem>,
    entries: Vec<Entry>,
}

impl Reader<'_> {
    fn parse(&mut self, text: &str) -> Option<Node> {
        let (root, faults) = yaml::parse(text);
        for fault in &faults {
            self.report(Severity::Error, fault.line, &fault.message);
        }
        (faults.is_empty() || !matches!(root.kind, Kind::Null)).then_some(root)
    }

    fn read(&mut self, node: &Node, shape: &Shape, path: &[&str]) {
        match (shape, &node.kind) {
            (Shape::Section(_) | Shape::Named(_) | Shape::Free | Shape::Inactive, Kind::Null) => {}
            (Shape::Section(fields), Kind::Map(map)) => self.read_section(map, fields, path),
            (Shape::Section(_), Kind::List(_)) if path == ["models"] => {
                self.read_flat(node, &["bench", "models"]);
            }
            (Shape::Section(_), Kind::Scalar { .. }) if path == ["bench", "judge"] => {
                self.read_flat(node, &["bench", "judge", "model"]);
            }
            (Shape::Named(inner), Kind::Map(map)) => {
                for (name, child) in map {
                    let path = [path, &[name]].concat();
                    if matches!(**inner, Shape::Section(_)) {
                        self.push(child, &path, Map::new().into(), true);
                    }
                    self.read(child, inner, &path);
                }
            }
            (Shape::Free, Kind::Map(_)) => self.read_free(node, path, true),
            (Shape::Inactive, _) => self.read_free(node, path, false),
            _ => {
                if let Some(value) = self.value(node, shape, path) {
                    self.push(node, path, value, true);
                }
            }
        }
    }

    fn read_section(
        &mut self,
        map: &IndexMap<String, Node>,
        fields: &IndexMap<String, Field>,
        path: &[&str],
    ) {
        for (written, child) in map {
            let alias = ALIASES.iter().find(|(alias, key)| alias == written && fields.contains_key(*key));
            let key = match alias {
                Some((_, key)) if map.get(*key).is_some_and(|node| !is_empty(node)) => continue,
                Some((_, key)) => key,
                None => written.as_str(),
            };
            let inner_path = [path, &[key]].concat();
            match fields.get(key) {
                Some(field) => self.read(child, &field.shape, &inner_path),
                None if path.is_empty() && FLAT_KEYS.contains(&key) => self.read_flat(child, &["bench", key]),
                // By convention such a key only holds an anchor.
                None if path.is_empty() && (key.starts_with("x-") || key.starts_with(['_', '.'])) => {}
                None => {
                    let advice = match suggestion(key, fields, path) {
                        Some(known) => format!("the nearest known key is `{known}`"),
                        None => "`prill config describe` lists the keys".to_owned(),
                    };
                    let message =
                        format!("the unknown key `{}` was ignored; {advice}", redact::dotted(&inner_path));
                    self.report(Severity::Warning, child.line, &message);
                }
            }
        }
    }

    /// Reads a value of cupel's file as the setting at `path`.
    fn read_flat(&mut self, node: &Node, path: &[&str]) {
        if let Some(shape) = path.iter().try_fold(&*ROOT, |shape, key| shape.field(key)) {
            self.read(node, shape, path);
        }
    }

    fn read_free(&mut self, node: &Node, path: &[&str], is_active: bool) {
        match &node.kind {
            Kind::Map(map) if !map.is_empty() => {
                map.iter()
                    .for_each(|(key, child)| self.read_free(child, &[path, &[key]].concat(), is_active));
            }
            _ => self.push(node, path, free_value(node), is_active),
        }
    }

    /// A value that replaces a weaker layer's whole. Null takes it back to the default.
    fn value(&mut self, node: &Node, shape: &Shape, path: &[&str]) -> Option<Value> {
        let value = match (shape, &node.kind) {
            (_, Kind::Null) => Some(Value::Null),
            // A program's argument or variable may well be empty, or end with a space.
            (Shape::Text, Kind::Scalar { text, .. }) if matches!(path, ["mcp", _, _, "args" | "env", _]) => {
                Some(text.as_str().into())
            }
            (_, Kind::Scalar { text, .. }) if text.trim().is_empty() && !path.is_empty() => {
                return (!matches!(shape, Shape::Section(_) | Shape::Named(_))).then_some(Value::Null);
            }
            (Shape::Text, Kind::Scalar { text, .. }) => return self.text(text.trim(), node.line, path),
            (Shape::List(item), Kind::List(items)) => return Some(self.list(items, item, path)),
            (Shape::List(item), Kind::Scalar { text, .. }) => {
                scalar(text, item).map(|item| vec![item].into())
            }
            (Shape::Section(fields), Kind::Map(map)) => {
                if path.starts_with(&["approval", "rules"]) {
                    return self.rule(node.line, map, fields, path);
                }
                let mut item = Reader { source: self.source, problems: self.problems, entries: Vec::new() };
                item.read(node, shape, path);
                item.entries.iter_mut().for_each(|entry| _ = entry.path.drain(..path.len()));
                Some(merge::tree(&item.entries))
            }
            (_, Kind::Scalar { text, .. }) => scalar(text, shape),
            _ => None,
        };
        if value.is_none() {
            // The value is not quoted: it may be a key that was pasted on the wrong line.
            let subject =
                if path.is_empty() { "the file".to_owned() } else { format!("`{}`", redact::dotted(path)) };
            let advice = match (shape, &node.kind) {
                (Shape::Text, _) => "put the value in quotes",
                (Shape::Section(_), Kind::Scalar { .. }) => "check for a space after each colon",
                _ => "change it or remove it",
            };
            self.report(Severity::Error, node.line, &format!("{subject} must be {}; {advice}", shape.kind()));
        }
        value
    }

    /// A rule holds whole or not at all: with a condition left out, it would cover more than was meant.
    fn rule(
        &mut self,
        line: usize,
        map: &IndexMap<String, Node>,
        fields: &IndexMap<String, Field>,
        path: &[&str],
    ) -> Option<Value> {
        let known = self.problems.len();
        let mut rule = Map::new();
        for (key, child) in map {
            let path = [path, &[key]].concat();
            if let Some(field) = fields.get(key) {
                let value = self.value(child, &field.shape, &path).filter(|value| !value.is_null());
                rule.extend(value.map(|value| (key.clone(), value)));
                continue;
            }
            let advice = match prill_text::nearest(key, fields.keys().map(String::as_str)) {
                Some(near) => format!("the nearest known key is `{near}`"),
                None => format!("use {}", redact::names(fields.keys().cloned())),
            };
            let message = format!("`{}` is not a key of a rule; {advice}", redact::dotted(&path));
            self.report(Severity::Error, child.line, &message);
        }
        if self.problems.len() == known && !rule.contains_key("action") {
            let actions = fields["action"].shape.kind();
            let message = format!("`{}` has no `action`; give it {actions}", redact::dotted(path));
            self.report(Severity::Error, line, &message);
        }
        (self.problems.len() == known).then(|| rule.into())
    }

    /// The key and the name of its variable are easily put in each other's place.
    fn text(&mut self, text: &str, line: usize, path: &[&str]) -> Option<Value> {
        let variable = text.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        let mistake = match path.last() {
            _ if path == ["web", "proxy"] && !crate::web::is_proxy(text) => {
                "must be env, direct, or a URL that starts with http://, https://, socks5:// or socks5h://"
            }
            Some(&"bootstrap_access_secret") if variable.is_some_and(is_variable_name) => {
                "is not expanded; write the secret itself"
            }
            Some(&"api_key") if path[0] == "web" && variable.is_some_and(is_variable_name) => {
                "is not expanded; remove it, and set the provider's own variable, such as EXA_API_KEY"
            }
            Some(&"api_key") if variable.is_some_and(is_variable_name) => {
                "is not expanded; put the variable's name in `api_key_env`"
            }
            Some(&"api_key_env") => match variable.unwrap_or(text) {
                name if is_variable_name(name) && !redact::looks_like_key(name) => return Some(name.into()),
                _ => "must be the name of a variable; put the key itself in `api_key`",
            },
            _ => return Some(text.into()),
        };
        self.report(Severity::Error, line, &format!("`{}` {mistake}", redact::dotted(path)));
        None
    }

    fn list(&mut self, items: &[Node], shape: &Shape, path: &[&str]) -> Value {
        let values = items.iter().enumerate().filter_map(|(index, item)| {
            self.value(item, shape, &[path, &[&index.to_string()]].concat()).filter(|value| !value.is_null())
        });
        values.collect()
    }

    fn push(&mut self, node: &Node, path: &[&str], value: Value, is_active: bool) {
        let path = path.iter().map(|part| (*part).to_owned()).collect();
        self.entries.push(Entry { path, value, source: self.source.at_line(node.line), is_active });
    }

    fn report(&mut self, severity: Severity, line: usize, message: &str) {
        self.problems.push(Problem::at(severity, &self.source.at_line(line), message));
    }
}

fn is_empty(node: &Node) -> bool {
    match &node.kind {
        Kind::Null => true,
        Kind::Scalar { text, .. } => text.is_empty(),
        Kind::List(items) => items.is_empty(),
        Kind::Map(map) => map.values().all(is_empty),
    }
}

/// The right key in the wrong section, or else a near miss in this one.
fn suggestion(key: &str, fields: &IndexMap<String, Field>, path: &[&str]) -> Option<String> {
    let near = prill_text::nearest(key, fields.keys().map(String::as_str))
        .map(|near| redact::dotted(&[path, &[near]].concat()));
    let elsewhere = || {
        ROOT.keys().into_iter().map(|(known, _)| known).find(|known| known.rsplit('.').next() == Some(key))
    };
    if path.is_empty() { elsewhere().or(near) } else { near.or_else(elsewhere) }
}

fn scalar(text: &str, shape: &Shape) -> Option<Value> {
    let text = text.trim();
    match shape {
        Shape::Text => Some(text.into()),
        Shape::Boolean => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "y" | "1" => Some(true.into()),
            "false" | "no" | "off" | "n" | "0" => Some(false.into()),
            _ => None,
        },
        Shape::Number { is_whole, min, max } => {
            let number = text.replace('_', "").parse().ok().filter(|number| (min..=max).contains(&number))?;
            if *is_whole { whole(text, number) } else { Some(number.into()) }
        }
        Shape::Choice(choices) => {
            let fold = |text: &str| text.to_lowercase().replace('-', "_");
            choices.iter().find(|choice| fold(choice) == fold(text)).map(|choice| choice.as_str().into())
        }
        _ => None,
    }
}

/// `4096.0` is whole. `128.000` is refused: half the world means 128,000 by it.
fn whole(text: &str, number: f64) -> Option<Value> {
    (number.fract() == 0.0 && !text.ends_with(".000")).then(|| (number as u64).into())
}

/// With no setting to say what is meant, YAML 1.2 decides.
pub(crate) fn free_value(node: &Node) -> Value {
    match &node.kind {
        Kind::Null => Value::Null,
        Kind::Scalar { text, is_quoted: true } => text.as_str().into(),
        Kind::Scalar { text, .. } => match text.as_str() {
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            _ => (text.parse::<i64>().ok().map(Value::from))
                .or_else(|| serde_json::Number::from_f64(text.parse().ok()?).map(Value::Number))
                .unwrap_or_else(|| text.as_str().into()),
        },
        Kind::List(items) => items.iter().map(free_value).collect(),
        Kind::Map(map) => map.iter().map(|(key, child)| (key.clone(), free_value(child))).collect(),
    }
}
