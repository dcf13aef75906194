//! What each key may hold, from the schema of `Settings`. Built only when there is something to check.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::Value;

use crate::Settings;

pub(crate) static ROOT: LazyLock<Shape> = LazyLock::new(|| {
    let schema = schemars::SchemaGenerator::default().into_root_schema_for::<Settings>().to_value();
    let mut root = Shape::from_schema(&schema, &schema["$defs"]);
    // Not part of `Settings`, since the layers' hooks add up.
    let description = "Commands to run at events, in the shape that Claude Code and Codex share.".to_owned();
    if let Some(fields) = root.fields_mut() {
        fields.insert("hooks".to_owned(), Field { shape: Shape::Free, description });
    }
    root.add_inactive_keys();
    root
});

pub(crate) enum Shape {
    Section(IndexMap<String, Field>),
    /// A map whose keys the user chooses.
    Named(Box<Shape>),
    List(Box<Shape>),
    Text,
    Boolean,
    Number {
        is_whole: bool,
        min: f64,
        max: f64,
    },
    Choice(Vec<String>),
    /// A map of anything.
    Free,
    /// Accepted, but read by nothing.
    Inactive,
}

pub(crate) struct Field {
    pub shape: Shape,
    pub description: String,
}

impl Shape {
    fn from_schema(schema: &Value, definitions: &Value) -> Self {
        let inner = |schema| Self::from_schema(schema, definitions);
        if let Some(name) = schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")) {
            return inner(&definitions[name]);
        }
        // An optional value is its own schema or type first, and null second.
        if let Some(present) = schema["anyOf"].get(0) {
            return inner(present);
        }
        if let Some(choices) = schema["enum"].as_array() {
            return Self::Choice(choices.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        }
        if let Some(properties) = schema["properties"].as_object() {
            let fields = properties.iter().map(|(name, schema)| {
                let description = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
                (name.clone(), Field { shape: inner(schema), description })
            });
            return Self::Section(fields.collect());
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("string") => Self::Text,
            Some("boolean") => Self::Boolean,
            Some("array") => Self::List(Box::new(inner(&schema["items"]))),
            Some(kind @ ("integer" | "number")) => Self::Number {
                is_whole: kind == "integer",
                min: schema["minimum"].as_f64().unwrap_or(0.0),
                max: schema["maximum"].as_f64().unwrap_or(f64::from(u32::MAX)),
            },
            _ if schema["additionalProperties"].is_object() => {
                Self::Named(Box::new(inner(&schema["additionalProperties"])))
            }
            _ => Self::Free,
        }
    }

    fn add_inactive_keys(&mut self) {
        let lines = include_str!("../data/inactive-keys.txt").lines().filter(|line| !line.starts_with('#'));
        for (section, keys) in lines.filter_map(|line| line.split_once(':')) {
            let sections: &[&str] = if section == "MODEL" { &["app", "models.profiles"] } else { &[section] };
            for section in sections {
                let fields = section.split_terminator('.').try_fold(&mut *self, Self::section_mut);
                let Some(fields) = fields.and_then(Self::fields_mut) else { continue };
                for key in keys.split_whitespace() {
                    let field = Field { shape: Self::Inactive, description: String::new() };
                    fields.entry(key.to_owned()).or_insert(field);
                }
            }
        }
    }

    fn fields_mut(&mut self) -> Option<&mut IndexMap<String, Field>> {
        match self {
            Self::Section(fields) => Some(fields),
            Self::Named(inner) => inner.fields_mut(),
            _ => None,
        }
    }

    fn section_mut(&mut self, name: &str) -> Option<&mut Self> {
        let empty = || Field { shape: Self::Section(IndexMap::new()), description: String::new() };
        Some(&mut self.fields_mut()?.entry(name.to_owned()).or_insert_with(empty).shape)
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Section(fields) => fields.get(name).map(|field| &field.shape),
            _ => None,
        }
    }

    /// Every key in use, dotted, with `NAME` for a name of the user's and `N` for a place in a list.
    pub fn keys(&self) -> Vec<(String, &Field)> {
        let Self::Section(fields) = self else { return Vec::new() };
        let mut keys = Vec::new();
        for (name, field) in fields {
            let (inner, prefix) = match &field.shape {
                Self::Inactive => continue,
                Self::Named(inner) => (&**inner, format!("{name}.NAME")),
                Self::List(inner) => (&**inner, format!("{name}.N")),
                shape => (shape, name.clone()),
            };
            if !matches!(field.shape, Self::Section(_)) || !field.description.is_empty() {
                keys.push((name.clone(), field));
            }
            keys.extend(inner.keys().into_iter().map(|(key, field)| (format!("{prefix}.{key}"), field)));
        }
        keys
    }

    /// What a value must be, in words that follow "must be".
    pub fn kind(&self) -> String {
        match self {
            Self::Section(_) | Self::Named(_) | Self::Free => "a map of `key: value` lines".to_owned(),
            Self::List(item) => format!("a list, each item {}", item.kind()),
            Self::Text => "text".to_owned(),
            Self::Boolean => "true or false".to_owned(),
            Self::Number { is_whole: true, min, max } => format!("a whole number from {min} to {max}"),
            Self::Number { is_whole: false, min, max } => format!("a number from {min} to {max}"),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::Inactive => "anything".to_owned(),
        }
    }
}
