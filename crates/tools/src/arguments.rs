//! Reads arguments as models write them, which is often as another agent taught them.

use prill_agent::{Arguments, ToolError};
use serde_json::Value;

/// An argument's own name, and then its other spellings.
pub type Names = &'static [&'static str];

pub const PATH: Names = &[
    "path",
    "file_path",
    "file",
    "filename",
    "absolute_path",
    "target_file",
    "dir",
    "directory",
    "dir_path",
    "folder",
];

pub struct Args(Arguments);

impl Args {
    pub fn new(arguments: Arguments) -> Self {
        Self(arguments)
    }

    /// Case, underscores and hyphens are ignored, and null counts as absent.
    pub fn value(&self, names: Names) -> Option<&Value> {
        names.iter().find_map(|name| {
            let mut given = self.0.iter().filter(|(_, value)| !value.is_null());
            given.find(|(key, _)| prill_text::is_same_name(key, name)).map(|(_, value)| value)
        })
    }

    /// Required, and may be empty.
    pub fn text(&self, names: Names) -> Result<String, ToolError> {
        match self.value(names) {
            None => Err(invalid(names, "is missing")),
            Some(Value::String(text)) => Ok(text.clone()),
            Some(value @ (Value::Number(_) | Value::Bool(_))) => Ok(value.to_string()),
            Some(_) => Err(invalid(names, "must be a string")),
        }
    }

    pub fn filled_text(&self, names: Names) -> Result<String, ToolError> {
        Some(self.text(names)?).filter(|text| !text.is_empty()).ok_or_else(|| invalid(names, "is empty"))
    }

    pub fn optional_text(&self, names: Names) -> Result<Option<String>, ToolError> {
        self.optional(names).map(|_| self.text(names)).transpose()
    }

    /// Zero counts as absent, because models that must fill in every field use it so.
    pub fn number(&self, names: Names) -> Result<Option<f64>, ToolError> {
        let number = match self.optional(names) {
            None => return Ok(None),
            Some(Value::String(text)) => text.trim().parse().ok(),
            Some(value) => value.as_f64(),
        };
        match number {
            Some(0.0) => Ok(None),
            Some(number) if number > 0.0 && number.is_finite() => Ok(Some(number)),
            _ => Err(invalid(names, "must be a positive number")),
        }
    }

    pub fn count(&self, names: Names) -> Result<Option<u64>, ToolError> {
        Ok(self.number(names)?.map(|number| number.ceil() as u64))
    }

    pub fn flag(&self, names: Names) -> Result<bool, ToolError> {
        let word = self.optional_text(names).map(|word| word.map(|word| word.trim().to_lowercase()));
        match word.as_ref().map(Option::as_deref) {
            Ok(Some("true" | "yes" | "1")) => Ok(true),
            Ok(None | Some("false" | "no" | "0")) => Ok(false),
            _ => Err(invalid(names, "must be true or false")),
        }
    }

    fn optional(&self, names: Names) -> Option<&Value> {
        self.value(names).filter(|value| value.as_str() != Some(""))
    }
}

pub fn invalid(names: Names, problem: &str) -> ToolError {
    ToolError::InvalidArguments(format!("`{}` {problem}.", names[0]))
}
