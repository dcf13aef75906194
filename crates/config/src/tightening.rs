//! The guards in a remote project's settings. That machine is never trusted, so they can only tighten.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::merge::{self, Entry, Layers};
use crate::{Config, Settings, Source, layer, load, project, redact, untrusted};

/// What leaves the project's machine. The rest of the file may hold its keys.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProjectGuards {
    /// As a settings file.
    text: String,
    /// The keys of all other settings.
    others: Vec<String>,
    problems: Vec<String>,
}

/// What the user's machine takes of them.
#[derive(Default)]
pub struct Tightening(Vec<Entry>);

const MAX_WARNINGS: usize = 10;
const MAX_WARNING_CHARS: usize = 500;

fn is_guard(entry: &Entry) -> bool {
    matches!(
        entry.parts()[..],
        ["approval", "default_mode" | "rules"]
            | ["sandbox", "mode" | "network" | "hide"]
            | ["web", "enabled" | "allow_private_networks"]
    )
}

fn key(entry: &Entry) -> String {
    redact::dotted(&entry.parts()[..entry.path.len().min(2)])
}

impl ProjectGuards {
    /// On the project's machine. Of `config`, only the project and the homes are used.
    pub fn read(config: &Config) -> Self {
        let mut problems = Vec::new();
        let file = project::own_file(config, project::SETTINGS_FILE, None, &mut problems);
        let layer = file.and_then(|path| load::read_file(&path, project::source, &mut problems));
        let (guards, others): (Vec<_>, Vec<_>) = layer.into_iter().flatten().partition(is_guard);
        let mut others = Vec::from_iter(others.iter().map(key));
        others.dedup();
        let problems = problems.iter().map(ToString::to_string).collect();
        Self { text: merge::tree(&guards).to_string(), others, problems }
    }

    /// On the user's machine, which checks them again. `origin` names the project in the warnings.
    pub fn judge(self, config: &Config, origin: &str) -> (Tightening, Vec<String>) {
        let Self { text, mut others, problems: told } = self;
        let source = project::source(Path::new(origin).join(project::SETTINGS_FILE));
        let own = Entry {
            path: vec!["approval".to_owned()],
            value: json!(config.settings.approval),
            source: Source::Default,
            is_active: true,
        };
        let mut layers = Layers::default();
        layers.add(vec![
            Entry { path: vec!["sandbox".into()], value: json!(config.settings.sandbox), ..own.clone() },
            own,
        ]);
        let (user, mut problems) = (layers.tree(), Vec::new());

        let layer = project::with_rules_apart(layer::from_file(&text, &source, &mut problems));
        let (allowed, refused): (Vec<_>, Vec<_>) =
            layer.into_iter().partition(|entry| is_guard(entry) && untrusted::is_allowed(entry, &user));
        others.extend(refused.iter().filter(|entry| !project::changes_nothing(entry, &user)).map(key));
        let (additions, mut entries): (Vec<_>, Vec<_>) = allowed.into_iter().partition(project::is_addition);
        // As for a project on this machine, the command line has the last word.
        entries.retain(|entry| !matches!(config.source(&key(entry)), Source::Extra { .. } | Source::Flag));
        entries.extend(project::join(additions, &layers, &mut problems));

        let ignored = (!others.is_empty()).then(|| {
            let keys = redact::names(others.into_iter());
            format!("a remote project's settings can only tighten the guards, so these were ignored: {keys}")
        });
        let problems = problems.iter().map(|problem| format!("{}: {}.", problem.origin, problem.message));
        let told = told.into_iter().map(|problem| format!("on the other machine, {problem}"));
        let warnings = ignored.into_iter().chain(problems).chain(told).take(MAX_WARNINGS);
        let shown = |text: String| {
            prill_text::printable(&prill_text::one_line(&text, MAX_WARNING_CHARS)).into_owned()
        };
        (Tightening(entries), warnings.map(shown).collect())
    }
}

impl Tightening {
    pub fn apply(&self, settings: &mut Settings) {
        fn set<T: DeserializeOwned>(setting: &mut T, entry: &Entry) {
            if let Ok(value) = T::deserialize(&entry.value) {
                *setting = value;
            }
        }
        let Settings { approval, sandbox, web, .. } = settings;
        for entry in &self.0 {
            match entry.parts()[..] {
                ["approval", "default_mode"] => set(&mut approval.default_mode, entry),
                ["approval", "rules"] => set(&mut approval.rules, entry),
                ["sandbox", "mode"] => set(&mut sandbox.mode, entry),
                ["sandbox", "network"] => set(&mut sandbox.network, entry),
                ["sandbox", "hide"] => set(&mut sandbox.hide, entry),
                ["web", "enabled"] => set(&mut web.enabled, entry),
                ["web", "allow_private_networks"] => set(&mut web.allow_private_networks, entry),
                _ => {}
            }
        }
        load::hide_at_any_depth(&mut sandbox.hide);
    }
}
