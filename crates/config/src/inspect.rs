//! What `prill config inspect` and `prill config describe` print.

use serde::Serialize;
use serde_json::Value;

use crate::shape::ROOT;
use crate::{Config, Settings, Source, redact, untrusted};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Inspected {
    pub key: String,
    pub value: Value,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Described {
    pub key: String,
    pub kind: String,
    pub default: Value,
    pub description: String,
    /// Whether a project may set it before it is trusted: `yes`, `no`, or a condition.
    pub before_trust: &'static str,
}

impl Config {
    /// Every effective value with its secrets redacted, and then the keys that nothing reads.
    /// A profile or a provider shows only what it sets.
    pub fn inspect(&self) -> Vec<Inspected> {
        let mut values = Vec::new();
        self.list_values(&[], serde_json::to_value(&self.settings).unwrap_or_default(), &mut values);
        values.extend(self.hooks.iter().map(|hook| Inspected {
            key: format!("hooks.{}", hook.event),
            value: redact::value(&["command".to_owned()], hook.command.as_str().into()),
            source: hook.source.clone(),
        }));
        values.extend(self.provenance.inactive.iter().cloned());
        values
    }

    fn list_values(&self, path: &[String], mut value: Value, values: &mut Vec<Inspected>) {
        let is_sparse = matches!(path, [list, _] if list == "providers")
            || matches!(path, [section, _, _] if section == "models" || section == "mcp")
            || matches!(path, [section, _, _, key] if section == "mcp" && key == "oauth");
        if is_sparse && let Value::Object(map) = &mut value {
            map.retain(|_, value| !value.is_null());
            if path[0] == "mcp" {
                let is_unset = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
                map.retain(|_, value| {
                    !value.as_object().map_or(is_unset(value), |it| it.values().all(is_unset))
                });
            }
        }
        let mut descend = |name, value| self.list_values(&[path, &[name]].concat(), value, values);
        match value {
            Value::Object(map) if !map.is_empty() => {
                map.into_iter().for_each(|(key, value)| descend(key, value))
            }
            Value::Array(items) if path == ["providers"] && !items.is_empty() => {
                items.into_iter().enumerate().for_each(|(index, item)| descend(index.to_string(), item));
            }
            value => {
                let key = path.join(".");
                values.push(Inspected { value: redact::value(path, value), source: self.source(&key), key });
            }
        }
    }
}

/// Every key that has an effect. `NAME` stands for a name of the user's, and `N` for a place in a list.
pub fn describe() -> Vec<Described> {
    let defaults = serde_json::to_value(Settings::default()).unwrap_or_default();
    let keys = ROOT.keys().into_iter().map(|(key, field)| Described {
        kind: field.shape.kind(),
        default: key.split('.').fold(&defaults, |tree, part| &tree[part]).clone(),
        description: field.description.clone(),
        before_trust: untrusted::condition(&key),
        key,
    });
    keys.collect()
}
