//! A repository's own settings and hooks, as far as it is trusted.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use crate::merge::{Entry, Layers};
use crate::{Config, Hook, Problem, Severity, Source, Trust, TrustState};
use crate::{files, hooks, layer, load, mcp, redact, trust, untrusted};

pub(crate) const SETTINGS_FILE: &str = ".prill/config.yaml";
const HOOK_FILES: [&str; 4] =
    [".prill/hooks.json", ".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"];

#[derive(Default)]
pub(crate) struct Project {
    pub layer: Vec<Entry>,
    /// Lists that go on the end of the user's, whichever layer those come from.
    pub additions: Vec<Entry>,
    pub hooks: Vec<Hook>,
    pub trust: Trust,
}

/// `user` is the user's own file, and `extra` the file given to `--config`.
pub(crate) fn read(
    config: &Config,
    user: &Layers,
    extra: Option<&Path>,
    buffer: Option<&load::Buffer>,
    problems: &mut Vec<Problem>,
) -> Project {
    let is_new = |path: &PathBuf| buffer.is_some_and(|buffer| buffer.is_for(path)) && !path.exists();
    let settings = own_file(config, SETTINGS_FILE, extra, problems)
        .or_else(|| Some(config.project_settings_file()).filter(is_new));
    let mut layer =
        settings.and_then(|path| load::read_buffered(&path, buffer, source, problems)).unwrap_or_default();
    let mut hooks = hooks::take(&mut layer, &config.project, problems);
    hooks.extend(read_hook_files(config, extra, problems));
    let layer = over_servers(read_servers(config, extra, problems), layer);
    if layer.is_empty() && hooks.is_empty() {
        return Project::default();
    }

    let user = &user.tree();
    let mut layer = with_rules_apart(layer);
    let (trust, wishes) = judge(config, &layer, &hooks, user);
    if trust.state != TrustState::Trusted {
        problems.extend(warning(&wishes, &hooks, trust.state, user));
        layer.retain(|entry| untrusted::is_allowed(entry, user));
        hooks.clear();
    }
    layer.iter_mut().for_each(|entry| start_at_root(entry, config));
    let (additions, layer) = layer.into_iter().partition(is_addition);
    Project { layer, additions, hooks, trust }
}

pub(crate) fn is_addition(entry: &Entry) -> bool {
    matches!(entry.parts()[..], ["approval", "rules"] | ["sandbox", "hide"])
}

pub(crate) fn source(path: PathBuf) -> Source {
    Source::Project { path, line: 1 }
}

fn read_hook_files(config: &Config, extra: Option<&Path>, problems: &mut Vec<Problem>) -> Vec<Hook> {
    let paths: Vec<_> =
        HOOK_FILES.iter().filter_map(|name| own_file(config, name, extra, problems)).collect();
    hooks::read_files(&paths, source, &config.project, problems)
}

fn read_servers(config: &Config, extra: Option<&Path>, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let file = own_file(config, mcp::PROJECT_FILE, extra, problems);
    file.map(|path| mcp::read_project_file(&path, problems)).unwrap_or_default()
}

/// The project's settings outrank its `.mcp.json`.
fn over_servers(mut servers: Vec<Entry>, layer: Vec<Entry>) -> Vec<Entry> {
    mcp::drop_redefined(&mut servers, &layer);
    servers.extend(layer);
    servers
}

/// How far a project is trusted, and the settings for which it needs that.
fn judge<'a>(config: &Config, layer: &'a [Entry], hooks: &[Hook], user: &Value) -> (Trust, Vec<&'a Entry>) {
    let is_wish = |entry: &&Entry| !untrusted::is_allowed(entry, user) && !changes_nothing(entry, user);
    let wishes: Vec<_> = layer.iter().filter(is_wish).collect();
    if wishes.is_empty() && hooks.is_empty() {
        return (Trust::default(), wishes);
    }
    let hashed: Vec<_> = layer.iter().filter(|entry| untrusted::is_hashed(entry, user)).collect();
    (Trust::of(config, &hashed, hooks), wishes)
}

/// The user's own file, as it is now.
pub(crate) fn user_layers(config: &Config) -> Layers {
    let source = |path| Source::User { path, line: 1 };
    let mut layers = Layers::default();
    layers.add(load::read_file(&config.home.settings_file(), source, &mut Vec::new()).unwrap_or_default());
    layers
}

/// The trust to record once the user has changed the settings from `before` to `after`, unless that would
/// also cover something that they never agreed to. All else is read once or compared, so that nothing can
/// slip in between the two judgements.
pub(crate) fn trust_after_edit(config: &Config, before: &str, after: &str) -> Option<Trust> {
    let user = &user_layers(config).tree();
    let from_files = read_hook_files(config, None, &mut Vec::new());
    let servers = read_servers(config, None, &mut Vec::new());
    let [(old_layer, old), (new_layer, new)] = [before, after].map(|text| {
        let mut layer = layer::from_file(text, &source(config.project.join(SETTINGS_FILE)), &mut Vec::new());
        let mut hooks = hooks::take(&mut layer, &config.project, &mut Vec::new());
        hooks.extend(from_files.iter().cloned());
        let layer = with_rules_apart(over_servers(servers.clone(), layer));
        let (trust, _) = judge(config, &layer, &hooks, user);
        (layer, trust)
    });
    let stays = |old: &Entry| new_layer.iter().any(|new| new.path == old.path && new.value == old.value);
    let is_agreed = match old.state {
        TrustState::Trusted => old.has_same_scripts(&new),
        TrustState::NotNeeded => !old_layer.iter().any(|old| untrusted::names_a_model(old) && stays(old)),
        TrustState::Untrusted | TrustState::Changed => false,
    };
    is_agreed.then_some(new)
}

/// The file's path, if it exists and is the project's own.
pub(crate) fn own_file(
    config: &Config,
    name: &str,
    extra: Option<&Path>,
    problems: &mut Vec<Problem>,
) -> Option<PathBuf> {
    let path = config.project.join(name);
    if !path.exists()
        || [config.home.settings_file(), config.home.hooks_file()]
            .iter()
            .any(|own| files::is_same(&path, own))
        || extra.is_some_and(|extra| files::is_same(&path, extra))
        || files::user_folder(&config.env).is_some_and(|folder| files::is_same(&folder, &config.project))
    {
        return None;
    }
    if let Some(reason) = files::forbidden_link(&path, &config.project) {
        problems.push(Problem::in_file(Severity::Warning, &path, None, reason));
        return None;
    }
    Some(path)
}

/// The active entries. The rules that only tighten become an entry of their own, since they need no trust.
pub(crate) fn with_rules_apart(layer: Vec<Entry>) -> Vec<Entry> {
    let split = |entry: Entry| match &entry.value {
        Value::Array(rules) if entry.path == ["approval", "rules"] => {
            let (tighter, looser): (Vec<_>, Vec<_>) =
                rules.iter().cloned().partition(untrusted::is_tightening);
            [looser, tighter].map(|rules| Entry { value: rules.into(), ..entry.clone() }).into()
        }
        _ => vec![entry],
    };
    layer.into_iter().filter(|entry| entry.is_active).flat_map(split).collect()
}

pub(crate) fn changes_nothing(entry: &Entry, user: &Value) -> bool {
    let current = untrusted::current(entry, user);
    entry.value == *current || current.is_null() && entry.value.as_array().is_some_and(Vec::is_empty)
}

fn warning(wishes: &[&Entry], hooks: &[Hook], state: TrustState, user: &Value) -> Option<Problem> {
    let keys = wishes.iter().map(|entry| redact::dotted(&untrusted::shown_key(entry, user)));
    let keys: IndexSet<_> = keys.chain(hooks.iter().map(|hook| format!("hooks.{}", hook.event))).collect();
    let cause =
        if state == TrustState::Changed { "has changed since you trusted it" } else { "is not trusted" };
    let message = format!(
        "ignored {}, because this project {cause}; run `prill trust` to review what it asks for",
        redact::names(keys.into_iter())
    );
    Some(match wishes.first() {
        Some(first) => Problem::at(Severity::Warning, &first.source, &message),
        None => Problem { line: None, ..Problem::at(Severity::Warning, &hooks.first()?.source, &message) },
    })
}

/// What was trusted must mean the same from every folder of the project.
fn start_at_root(entry: &mut Entry, config: &Config) {
    trust::root_key_commands(entry, &config.project);
    let paths = match (&entry.parts()[..], &entry.value) {
        (["sandbox", _], Value::Array(_)) => entry.value.as_array_mut().into_iter().flatten().collect(),
        (["tool_output", "store_dir"] | ["remote_exec", "tls_cert" | "tls_key" | "binary_dir"], _) => {
            vec![&mut entry.value]
        }
        _ => Vec::new(),
    };
    for path in paths {
        if let Value::String(path) = path {
            *path =
                files::resolve(path.as_ref(), &config.project, &config.env).to_string_lossy().into_owned();
        }
    }
}

/// The last layer: each of `additions` joined to what the user has by now.
pub(crate) fn join(additions: Vec<Entry>, layers: &Layers, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let mut joined: Vec<Entry> = Vec::new();
    if additions.is_empty() {
        return joined;
    }
    let user = layers.tree();
    for entry in additions {
        let items = entry.value.as_array().into_iter().flatten();
        let (dropped, kept): (Vec<_>, Vec<_>) =
            items.partition(|rule| untrusted::could_lift_a_denial(rule, &user));
        if !dropped.is_empty() {
            let message = "a `require_approval` rule here was ignored, because it could outrank a denial of \
                           yours; to have it, copy it to your own settings";
            problems.push(Problem::at(Severity::Warning, &entry.source, message));
        }
        if !kept.is_empty() {
            let earlier =
                joined.iter().rfind(|earlier| earlier.path == entry.path).map(|earlier| &earlier.value);
            let own = earlier.unwrap_or(untrusted::current(&entry, &user)).as_array().into_iter().flatten();
            let value = own.chain(kept).cloned().collect();
            joined.push(Entry { value, ..entry });
        }
    }
    joined
}
