//! Hook definitions, in the shape that Claude Code and Codex share. Nothing here runs one.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::merge::Entry;
use crate::settings::MAX_SECONDS;
use crate::{Problem, Severity, Source, files, json, redact};

const OTHER_EVENTS: &str = include_str!("../data/other-hook-events.txt");
/// From one file.
const MAX_HOOKS: usize = 200;
const MAX_WARNINGS: usize = 20;
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PreCompact,
    Stop,
    Interrupt,
}

impl HookEvent {
    const ALL: [Self; 10] = [
        Self::SessionStart,
        Self::SessionEnd,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::PreCompact,
        Self::Stop,
        Self::Interrupt,
    ];

    fn default_timeout(self) -> Duration {
        // The user is waiting to leave, or to type.
        Duration::from_secs(if matches!(self, Self::SessionEnd | Self::Interrupt) { 3 } else { 600 })
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Hook {
    pub event: HookEvent,
    pub matcher: Option<Matcher>,
    /// The handler's `if`, such as `Bash(git push *)`.
    pub condition: Option<String>,
    /// For a shell.
    pub command: String,
    pub timeout: Duration,
    /// A failure counts as a block.
    pub fail_closed: bool,
    /// Nothing waits for it, and its answer is not read.
    pub is_async: bool,
    #[serde(skip)]
    pub source: Source,
}

impl Hook {
    pub fn is_projects(&self) -> bool {
        matches!(self.source, Source::Project { .. })
    }

    /// Whether it was written for Claude Code, where that differs from Codex.
    pub fn is_claudes(&self) -> bool {
        matches!(&self.source, Source::Project { path, .. } if is_claudes(path))
    }
}

fn is_claudes(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.ends_with(".claude"))
}

/// A list of exact names, or else a regular expression that may match anywhere in a name.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Matcher {
    text: String,
    #[serde(skip)]
    regex: Option<regex_lite::Regex>,
}

impl Matcher {
    fn new(text: String) -> Result<Self, String> {
        let is_list = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
        let regex = (!is_list).then(|| regex_lite::Regex::new(&text)).transpose().map_err(|error| {
            format!("its `matcher` is not a regular expression that prill reads ({error}); change it")
        })?;
        Ok(Self { text, regex })
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.regex {
            Some(regex) => regex.is_match(name),
            None => self.text.split(['|', ',']).any(|listed| listed.trim() == name),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Takes `hooks` out of a layer of settings, since the layers' hooks add up and never replace each other.
pub(crate) fn take(layer: &mut Vec<Entry>, project: &Path, problems: &mut Vec<Problem>) -> Vec<Hook> {
    let mut reader = Reader { project, hooks: Vec::new(), warnings: Vec::new() };
    for entry in layer.extract_if(.., |entry| entry.path.first().is_some_and(|key| key == "hooks")) {
        let nest = |value, key: &String| Value::Object(Map::from_iter([(key.clone(), value)]));
        let events = entry.path[1..].iter().rev().fold(entry.value, nest);
        reader.events(&events, &entry.source);
    }
    reader.finish(problems)
}

/// The hooks of JSON files. Of Claude Code's settings nothing else is read.
pub(crate) fn read_files(
    paths: &[PathBuf],
    source: fn(PathBuf) -> Source,
    project: &Path,
    problems: &mut Vec<Problem>,
) -> Vec<Hook> {
    let mut hooks = Vec::new();
    let mut claudes_are_off = false;
    for path in paths {
        let Some(file) = read_json(path, problems) else { continue };
        if is_claudes(path) {
            claudes_are_off = file["disableAllHooks"].as_bool().unwrap_or(claudes_are_off);
        }
        let is_bare = HookEvent::ALL.iter().any(|event| file.get(event.to_string()).is_some());
        let mut reader = Reader { project, hooks: Vec::new(), warnings: Vec::new() };
        let events = if is_bare && !is_claudes(path) { &file } else { &file["hooks"] };
        reader.events(events, &source(path.clone()));
        reader.warnings.iter_mut().for_each(|warning| warning.line = None);
        hooks.extend(reader.finish(problems));
    }
    hooks.retain(|hook| !(claudes_are_off && hook.is_claudes()));
    hooks
}

fn read_json(path: &Path, problems: &mut Vec<Problem>) -> Option<Value> {
    let (file, _) = json::read(path, "hooks", problems)?;
    if !file.is_object() {
        let message = "its hooks were skipped; write it as `{\"hooks\": {…}}`";
        problems.push(Problem::in_file(Severity::Warning, path, None, message));
    }
    file.is_object().then_some(file)
}

struct Reader<'a> {
    project: &'a Path,
    hooks: Vec<Hook>,
    warnings: Vec<Problem>,
}

impl Reader<'_> {
    fn finish(self, problems: &mut Vec<Problem>) -> Vec<Hook> {
        problems.extend(self.warnings);
        self.hooks
    }

    fn warn(&mut self, source: &Source, message: &str) {
        let warning = Problem::at(Severity::Warning, source, message);
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn events(&mut self, events: &Value, source: &Source) {
        let Some(events) = events.as_object() else {
            if !events.is_null() {
                self.warn(source, "`hooks` was skipped; make it a map from an event's name to its hooks");
            }
            return;
        };
        for (name, groups) in events {
            if let Ok(event) = serde_json::from_value(name.as_str().into()) {
                items(groups).iter().for_each(|group| self.group(event, group, source));
            } else if !files::listed_words(OTHER_EVENTS).any(|other| other == name) {
                let known = HookEvent::ALL.map(|event| event.to_string());
                let advice = match prill_text::nearest(name, known.iter().map(String::as_str)) {
                    Some(near) => format!("the nearest known event is `{near}`"),
                    None => format!("the events are {}", redact::names(known.into_iter())),
                };
                self.warn(
                    source,
                    &format!("the unknown hook event `{}` was ignored; {advice}", redact::name(name)),
                );
            }
        }
    }

    /// A handler may stand in its group's place, with the matcher beside its command.
    fn group(&mut self, event: HookEvent, group: &Value, source: &Source) {
        for handler in items(group.get("hooks").unwrap_or(group)) {
            match self.hook(event, group, handler, source) {
                Ok(hook) => self.hooks.push(hook),
                Err(reason) => self.warn(source, &format!("a `{event}` hook was skipped: {reason}")),
            }
            // Other tools' keys are accepted, but a slip in one of these would change what a guard covers.
            let keys = [group, handler].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            for key in keys {
                if let Some(near) =
                    prill_text::nearest(key, ["matcher", "fail_closed"]).filter(|near| near != key)
                {
                    let key = redact::name(key);
                    let message =
                        format!("`{key}` in a `{event}` hook was ignored; the nearest known key is `{near}`");
                    self.warn(source, &message);
                }
            }
        }
    }

    fn hook(
        &self,
        event: HookEvent,
        group: &Value,
        handler: &Value,
        source: &Source,
    ) -> Result<Hook, String> {
        if self.hooks.len() == MAX_HOOKS {
            return Err(format!("a file may have {MAX_HOOKS} hooks; join some into one script"));
        }
        if let Some(kind) = text(handler, "type")?.filter(|kind| kind != "command") {
            return Err(format!("its type is `{}`; prill runs only `command` hooks", redact::name(&kind)));
        }
        let command = text(handler, "command")?.ok_or("it has no `command`; give it one")?;
        let timeout = match text(handler, "timeout")?.map(|seconds| seconds.parse::<f64>()) {
            None => event.default_timeout(),
            Some(Ok(seconds)) if seconds > 0.0 => Duration::from_secs_f64(seconds.min(MAX_SECONDS.into())),
            Some(_) => return Err("its `timeout` must be a positive number of seconds".to_owned()),
        };
        let matcher = text(handler, "matcher")?.or(text(group, "matcher")?).filter(|matcher| matcher != "*");
        Ok(Hook {
            event,
            matcher: matcher.map(Matcher::new).transpose()?,
            condition: text(handler, "if")?,
            command: self.command_line(command, &handler["args"])?,
            timeout,
            fail_closed: flag(handler, "fail_closed")?
                || flag(group, "fail_closed")?
                || handler["onFailure"] == "block",
            is_async: flag(handler, "async")? || flag(handler, "asyncRewake")?,
            source: source.clone(),
        })
    }

    /// With `args`, the command is a program's name and no word is the shell's to read.
    fn command_line(&self, command: String, args: &Value) -> Result<String, String> {
        if args.is_null() {
            return Ok(command);
        }
        let words: Option<Vec<_>> =
            [Some(command)].into_iter().chain(items(args).iter().map(scalar)).collect();
        let words = words.ok_or("its `args` must be a list of text")?;
        let project = self.project.to_string_lossy();
        let quoted = words.iter().map(|word| {
            prill_text::shell_word(
                &word.replace("${CLAUDE_PROJECT_DIR}", &project).replace("${PRILL_PROJECT_DIR}", &project),
            )
        });
        Some(quoted.collect::<Vec<_>>().join(" "))
            .filter(|line| line.len() <= MAX_TEXT_BYTES)
            .ok_or_else(|| too_long("args"))
    }
}

/// A lone item needs no list around it.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn text(map: &Value, key: &str) -> Result<Option<String>, String> {
    match scalar(&map[key]) {
        Some(text) if text.len() > MAX_TEXT_BYTES => Err(too_long(key)),
        Some(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        None if map[key].is_null() => Ok(None),
        None => Err(format!("its `{key}` is a list or a map; give it one value")),
    }
}

fn too_long(key: &str) -> String {
    format!("its `{key}` is longer than {} KiB; move the work to a script", MAX_TEXT_BYTES >> 10)
}

fn flag(map: &Value, key: &str) -> Result<bool, String> {
    match text(map, key)?.map(|word| word.to_lowercase()).as_deref() {
        Some("true" | "yes" | "on") => Ok(true),
        None | Some("false" | "no" | "off") => Ok(false),
        Some(_) => Err(format!("its `{key}` must be true or false")),
    }
}
