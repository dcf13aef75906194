//! A session's skills: finding and loading them, `/skills`, and a skill's own slash command.
//!
//! A loaded skill is a note and not a tool's result, so compaction treats it as a rule in force.

mod tool;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_agent::Tool;
use prill_config::{Config, edit};
use prill_host::{HostError, ListRequest};
use prill_protocol::{Command, Item, Level, NoteKind, Part, Record, UserMessage};
use prill_skills::{Library, Loading, Scope, Skill};
use prill_text::{nearest, one_line};

use self::tool::{SkillTool, TOOL};
use crate::events::Events;
use crate::gate::{Guards, Passage};
use crate::mentions;
use crate::workspace::blocking;

const DISABLED: &[&str] = &["skills", "disabled"];
const SHOWN_CHARS: usize = 120;
const MOST_FILES_NAMED: usize = 30;
/// A broken collection must not bury the conversation. `/skills` shows them all.
const MOST_WARNINGS: usize = 5;
const HIDDEN: &str = "the sandbox hides it, so it was skipped; move it, or list it in `sandbox.expose`";
const OUT_OF_REACH: &str = "\n\nThe workspace is on another machine, so you cannot read or run this skill's own files. Do without them.";

pub(crate) struct Skills {
    config: Arc<Config>,
    events: Events,
    state: Mutex<State>,
}

struct State {
    /// `None` until it is first needed.
    library: Option<Arc<Library>>,
    problems: Vec<String>,
    disabled: Vec<String>,
}

impl Skills {
    pub(super) fn new(config: &Arc<Config>, events: &Events) -> Self {
        let disabled = config.settings.skills.disabled.clone();
        let state = Mutex::new(State { library: None, problems: Vec::new(), disabled });
        Self { config: config.clone(), events: events.clone(), state }
    }

    /// It does not depend on which skills there are, so that no change to them costs the provider's cache.
    pub(super) fn tool(&self, passage: &Passage, is_lean: bool) -> Option<Arc<dyn Tool>> {
        if is_lean || !self.config.settings.skills.enabled {
            return None;
        }
        Some(Arc::new(SkillTool::new(passage.clone())))
    }

    /// For an agent with these tools.
    pub(crate) async fn catalogue(&self, tools: &[Arc<dyn Tool>], guards: &Guards) -> String {
        if !tools.iter().any(|tool| tool.spec().name == TOOL) {
            return String::new();
        }
        prill_skills::catalogue(&self.for_model(&*self.library(guards).await))
    }

    /// Those that have a slash command.
    pub(crate) fn commands(&self) -> Vec<Skill> {
        let library = self.known();
        library.skills().into_iter().filter(|skill| self.is_command(skill)).cloned().collect()
    }

    pub(crate) fn command_items(&self) -> Vec<Item> {
        let item = |skill: Skill| {
            let words = [skill.arguments_hint, Some(skill.description)].into_iter().flatten();
            Item::new(format!("/{}", skill.name), one_line(&Vec::from_iter(words).join(" "), SHOWN_CHARS))
        };
        self.commands().into_iter().map(item).collect()
    }

    /// Those that `/skills enable`, or else `disable`, would change.
    pub(crate) fn switchable(&self, to_on: bool) -> Vec<Item> {
        let library = self.known();
        let skills = library.skills().into_iter().filter(|skill| self.is_disabled(&skill.name) == to_on);
        skills.map(|skill| Item::new(&skill.name, one_line(&skill.description, SHOWN_CHARS))).collect()
    }

    /// The user's own words, if they have the form of a slash command.
    pub(crate) fn call_in(&self, message: &UserMessage, guards: &Guards) -> Option<String> {
        let Some(Part::Text { text }) = message.parts.first() else { return None };
        let (words, is_the_users) =
            (mentions::own_words(text), !message.is_automatic && guards.role.is_none());
        (is_the_users && Command::split(words).is_some()).then(|| words.to_owned())
    }

    /// Loads the skill that `line` calls for, if there is one.
    pub(crate) async fn obey(&self, line: &str, guards: &Guards) -> Result<(), String> {
        let Some((name, arguments)) = Command::split(line) else { return Ok(()) };
        let library = self.library(guards).await;
        match library.named(name) {
            Some(skill) if self.is_command(skill) => self.load(skill, Some(arguments), guards).await,
            Some(skill) if self.is_disabled(&skill.name) => Err(disabled(&skill.name)),
            _ => self.known_problem(name).map_or(Ok(()), Err),
        }
    }

    /// Why `/name` is no command, if a skill is the reason.
    pub(crate) fn why_no_command(&self, name: &str) -> Option<String> {
        let library = self.known();
        let skill = library.named(name).filter(|skill| self.is_disabled(&skill.name));
        skill.map(|skill| disabled(&skill.name)).or_else(|| self.known_problem(name))
    }

    /// `/skills`.
    pub(crate) async fn command(&self, arguments: &str, guards: &Guards) -> Result<String, String> {
        if !self.config.settings.skills.enabled {
            return Err("skills are off; set `skills.enabled: true` and start prill again".to_owned());
        }
        match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["show" | "list"] => Ok(self.list(&*self.library(guards).await)),
            ["reload"] => {
                let library = self.scan(guards).await;
                let count = |scope| library.skills().iter().filter(|skill| skill.scope == scope).count();
                let [workspace, user, bundled] = [Scope::Workspace, Scope::User, Scope::Bundled].map(count);
                let found =
                    format!("Skills: {workspace} in the workspace, {user} of yours, {bundled} bundled.");
                Ok(found + &self.skipped())
            }
            [verb @ ("enable" | "disable"), name] => {
                let name = self.find(name, guards).await.map(|skill| skill.name).or_else(|library| {
                    let names = library.candidates().iter().map(|skill| skill.name.as_str());
                    // A skill that is gone can still be taken off the list.
                    if self.is_disabled(name) {
                        Ok(name.to_owned())
                    } else {
                        Err(unknown(name, names, "/skills lists them"))
                    }
                })?;
                self.switch(&name, verb == "enable")
            }
            _ => Err("/skills takes `reload`, `enable NAME` or `disable NAME`".to_owned()),
        }
    }

    fn list(&self, library: &Library) -> String {
        let row = |skill: &Skill| {
            let state = match library.replaced_by(skill) {
                _ if self.is_disabled(&skill.name) => format!("{}, disabled", skill.scope),
                Some(replaced) => format!("{}, replaces {replaced}", skill.scope),
                None => skill.scope.to_string(),
            };
            [skill.name.clone(), state, one_line(&skill.description, SHOWN_CHARS)]
        };
        prill_text::table(library.skills().into_iter().map(row)).trim_end().to_owned() + &self.skipped()
    }

    fn skipped(&self) -> String {
        self.state().problems.iter().map(|problem| format!("\nSkipped {problem}")).collect()
    }

    /// The file is read again, since another prill may have changed its list.
    fn switch(&self, name: &str, is_on: bool) -> Result<String, String> {
        let switched = |mut names: Vec<String>| {
            names.retain(|other| !other.eq_ignore_ascii_case(name));
            names.extend((!is_on).then(|| name.to_owned()));
            names
        };
        let mut state = self.state();
        let saved = edit::get(&self.config.project_settings_file(), DISABLED).ok();
        let saved = saved.and_then(|names| serde_json::from_value(names).ok());
        let names = switched(saved.unwrap_or_else(|| state.disabled.clone()));
        let file = self.config.set_in_project(DISABLED, &names.into()).map_err(|error| error.to_string())?;
        state.disabled = switched(state.disabled.clone());
        let (now, file) = (if is_on { "enabled" } else { "disabled" }, file.display());
        let waits = self.config.trust_on_disk().is_lacking();
        let caveat =
            if is_on && waits { " Against your own settings, that needs `prill trust`." } else { "" };
        Ok(format!("The skill `{name}` is {now} in this project, as {file} now says.{caveat}"))
    }

    async fn load(&self, skill: &Skill, arguments: Option<&str>, guards: &Guards) -> Result<(), String> {
        if skill.scope != Scope::Bundled && is_hidden(skill, guards).await {
            return Err(skill.problem(HIDDEN).to_string());
        }
        let (own, config) = (skill.clone(), self.config.clone());
        let body = blocking(move || prill_skills::body_of(&own, &config)).await?;
        if skill.scope == Scope::Workspace && self.known().replaced_by(skill) == Some(Scope::User) {
            let text = format!("the project's skill `{}` is used in place of your own", skill.name);
            self.events.notice_once(Level::Warning, text);
        }
        // A skill may take a quarter of the window.
        let (other_files, max_bytes) =
            (&other_files(skill, guards).await, guards.mailbox.room().saturating_mul(2));
        let text = Loading { skill, body: &body, other_files, arguments, max_bytes }.text();
        let text = guards.masker().await.mask(&text).into_owned()
            + if guards.site.is_remote() { OUT_OF_REACH } else { "" };
        let about = NoteKind::Skill { name: skill.name.clone(), path: skill.file.display().to_string() };
        guards.mailbox.post(Record::Note { about, text });
        Ok(())
    }

    /// A name that is not known may be that of a skill written since. The error is what there is.
    async fn find(&self, name: &str, guards: &Guards) -> Result<Skill, Arc<Library>> {
        let mut library = self.library(guards).await;
        if library.named(name).is_none() {
            library = self.scan(guards).await;
        }
        library.named(name).cloned().ok_or(library)
    }

    async fn library(&self, guards: &Guards) -> Arc<Library> {
        let known = self.state().library.clone();
        if let Some(library) = known {
            return library;
        }
        let library = self.scan(guards).await;
        let problems = self.state().problems.clone();
        for problem in problems.iter().take(MOST_WARNINGS) {
            self.events.notice_once(Level::Warning, problem);
        }
        if let Some(more @ 1..) = problems.len().checked_sub(MOST_WARNINGS) {
            self.events
                .notice_once(Level::Warning, format!("{more} more skills were skipped; /skills names them"));
        }
        library
    }

    /// For the user's eyes only: before the first turn, it has not been checked against the sandbox.
    fn known(&self) -> Arc<Library> {
        let known = self.state().library.clone();
        known.unwrap_or_else(|| Arc::new(Library::scan(&self.config).0))
    }

    fn known_problem(&self, name: &str) -> Option<String> {
        let place = format!("/{name}/SKILL.md");
        let state = self.state();
        let problems = match state.library {
            Some(_) => state.problems.clone(),
            None => Library::scan(&self.config).1.iter().map(ToString::to_string).collect(),
        };
        problems.into_iter().find(|problem| problem.contains(&place))
    }

    async fn scan(&self, guards: &Guards) -> Arc<Library> {
        let (mut library, mut problems) = Library::scan(&self.config);
        let hides_more =
            !self.config.settings.sandbox.hide.is_empty() || !guards.policy.unreadable_globs().is_empty();
        let is_in_doubt = |skill: &&Skill| skill.is_linked || hides_more && skill.scope != Scope::Bundled;
        for skill in Vec::from_iter(library.candidates().iter().filter(is_in_doubt).cloned()) {
            if is_hidden(&skill, guards).await {
                problems.push(skill.problem(HIDDEN));
                library.remove(&skill);
            }
        }
        let mut state = self.state();
        state.problems = problems.iter().map(ToString::to_string).collect();
        state.library.insert(Arc::new(library)).clone()
    }

    fn for_model<'a>(&self, library: &'a Library) -> Vec<&'a Skill> {
        library
            .skills()
            .into_iter()
            .filter(|skill| skill.is_for_model && !self.is_disabled(&skill.name))
            .collect()
    }

    fn is_command(&self, skill: &Skill) -> bool {
        skill.is_for_user && !self.is_disabled(&skill.name) && Command::named(&skill.name).is_none()
    }

    fn is_disabled(&self, name: &str) -> bool {
        self.state().disabled.iter().any(|other| other.eq_ignore_ascii_case(name))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Another machine's sandbox has no say about the user's own skills.
async fn is_hidden(skill: &Skill, guards: &Guards) -> bool {
    !guards.site.is_remote()
        && matches!(guards.host.locate(&skill.file.to_string_lossy()).await, Err(HostError::Hidden(_)))
}

/// As the model's own tools would list them.
async fn other_files(skill: &Skill, guards: &Guards) -> Vec<String> {
    if guards.site.is_remote() {
        return Vec::new();
    }
    let Ok(root) = guards.host.locate(&skill.folder().to_string_lossy()).await else { return Vec::new() };
    let prefix = format!("{}/", root.name);
    let request = ListRequest { root, glob: Some("*".to_owned()), limit: MOST_FILES_NAMED };
    let Ok(found) = guards.host.list(request).await else { return Vec::new() };
    let names = found.items.iter().map(|name| name.strip_prefix(&prefix).unwrap_or(name));
    let others = names.filter(|name| !name.eq_ignore_ascii_case("SKILL.md"));
    others.chain(found.has_more.then_some("and more")).map(str::to_owned).collect()
}

fn disabled(name: &str) -> String {
    format!("the skill `{name}` is disabled; `/skills enable {name}` turns it on")
}

fn unknown<'a>(name: &str, names: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    let next = nearest(name, names).map_or(otherwise.to_owned(), |near| format!("did you mean `{near}`?"));
    format!("there is no skill `{}`; {next}", one_line(name, 80))
}
