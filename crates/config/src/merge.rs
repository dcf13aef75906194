//! Layers into one `Settings`.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::profile::{CONNECTION_KEYS, is_same_provider};
use crate::{Inspected, Problem, Provenance, Settings, Severity, Source, mcp, redact};

/// One value from one layer. An empty map only says that the map exists.
#[derive(Clone)]
pub(crate) struct Entry {
    pub path: Vec<String>,
    pub value: Value,
    pub source: Source,
    /// Whether anything reads it.
    pub is_active: bool,
}

impl Entry {
    pub fn parts(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }
}

/// Every entry so far, weakest first.
#[derive(Default)]
pub(crate) struct Layers(Vec<Entry>);

impl Layers {
    pub fn add(&mut self, layer: Vec<Entry>) {
        let weaker = self.tree();
        for entry in &layer {
            if let [section @ .., "provider"] = &entry.parts()[..]
                && matches!(section, ["app"] | ["models", "profiles", _])
            {
                self.leave_provider(&weaker, section, entry.value.as_str());
            }
        }
        mcp::drop_redefined(&mut self.0, &layer);
        self.0.extend(layer);
    }

    /// A key or URL that a weaker layer gave for one provider must not reach another.
    fn leave_provider(&mut self, weaker: &Value, section: &[&str], next: Option<&str>) {
        let named =
            |section: &[&str]| section.iter().fold(weaker, |tree, part| &tree[part])["provider"].as_str();
        let previous = named(section).or(named(&["app"]));
        if previous.is_none() || is_same_provider(previous, next) {
            return;
        }
        self.0.retain(|entry| match &entry.parts()[..] {
            [owner @ .., key] if CONNECTION_KEYS.contains(key) => {
                let inherits = matches!(owner, ["models", "profiles", _]) && named(owner).is_none();
                !(owner == section || section == ["app"] && inherits)
            }
            _ => true,
        });
    }

    pub fn tree(&self) -> Value {
        tree(&self.0)
    }

    pub fn finish(self, problems: &mut Vec<Problem>) -> (Settings, Provenance) {
        if self.0.is_empty() {
            return Default::default();
        }
        let mut tree = self.tree();
        let mut provenance = Provenance::default();
        let mut inactive = IndexMap::new();
        for Entry { path, value, source, is_active } in self.0 {
            let key = path.join(".");
            if !is_active {
                let value = redact::value(&path, value);
                inactive.insert(key.clone(), Inspected { key: key.clone(), value, source: source.clone() });
            } else if value.is_object() {
                continue;
            }
            provenance.sources.push((key, source));
        }
        provenance.inactive = inactive.into_values().collect();

        let mut report = |key: &str, message: String| {
            problems.push(Problem::at(Severity::Error, &provenance.source(key), &message));
        };
        drop_half_prices(&mut tree, &mut report);
        let mut settings = serde_json::from_value(tree).unwrap_or_else(|_| {
            report(
                "",
                "the settings do not fit together; compare them with `prill config describe`".to_owned(),
            );
            Settings::default()
        });
        check_names(&mut settings, &mut report);
        mcp::drop_undefined(&mut settings.mcp, |key, message| {
            problems.push(Problem::at(Severity::Warning, &provenance.source(key), &message));
        });
        (settings, provenance)
    }
}

/// The active entries as nested maps.
pub(crate) fn tree(entries: &[Entry]) -> Value {
    let mut root = Value::Object(Map::new());
    for entry in entries.iter().filter(|entry| entry.is_active) {
        let Some((key, parents)) = entry.path.split_last() else { continue };
        // In a request's body, null is a value like any other. So is the bench's "send no temperature".
        let unsets = entry.value.is_null()
            && !parents.iter().any(|part| part == "extra_body")
            && entry.path != ["bench", "temperature"];
        if !unsets {
            let nest = |value, key: &String| Value::Object(Map::from_iter([(key.clone(), value)]));
            overlay(&mut root, entry.path.iter().rev().fold(entry.value.clone(), nest));
        } else if let Some(Value::Object(parent)) =
            parents.iter().try_fold(&mut root, |map, part| map.get_mut(part))
        {
            parent.shift_remove(key);
        }
    }
    root
}

/// Maps merge deeply. All else is replaced.
pub(crate) fn overlay(weaker: &mut Value, stronger: Value) {
    match (weaker, stronger) {
        (Value::Object(weaker), Value::Object(stronger)) => {
            for (key, value) in stronger {
                overlay(weaker.entry(key).or_insert(Value::Null), value);
            }
        }
        (weaker, stronger) => *weaker = stronger,
    }
}

fn drop_half_prices(tree: &mut Value, report: &mut impl FnMut(&str, String)) {
    let mut check = |section: String, model: &mut Value| {
        if let Value::Object(model) = model
            && model.get("price").is_some_and(|price| price["input"].is_null() || price["output"].is_null())
        {
            model.shift_remove("price");
            let key = format!("{section}.price");
            report(&key, format!("`{key}` needs both `input` and `output`; add the missing one"));
        }
    };
    if let Some(app) = tree.get_mut("app") {
        check("app".to_owned(), app);
    }
    if let Some(Value::Object(profiles)) = tree.pointer_mut("/models/profiles") {
        profiles.iter_mut().for_each(|(name, profile)| check(format!("models.profiles.{name}"), profile));
    }
}

fn check_names(settings: &mut Settings, report: &mut impl FnMut(&str, String)) {
    let profiles = &settings.models.profiles;
    if let Some(name) = settings.models.active_main.take_if(|name| !profiles.contains_key(name)) {
        let advice = if profiles.is_empty() {
            "add it under `models.profiles`, or name a model in `app.model`".to_owned()
        } else {
            format!("choose one of {}", redact::names(profiles.keys().map(|name| redact::name(name))))
        };
        let message = format!("`models.active_main` names no profile (`{}`); {advice}", redact::name(&name));
        report("models.active_main", message);
    }
    if settings.providers.iter().any(|provider| provider.name.is_empty()) {
        settings.providers.retain(|provider| !provider.name.is_empty());
        report("providers", "an item of `providers` has no `name`; give it one".to_owned());
    }
}
