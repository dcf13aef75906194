//! Decides whether a tool call runs, asks or is refused. It never runs anything.

mod coverage;
mod danger;
mod disk;
mod facts;
mod ignored;
mod judge;
mod manage;
mod modes;
mod pattern;
mod rule;
mod saved;
mod shell;
mod site;
mod tools;
mod tracked;

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use prill_config::{ApprovalMode, Config, RuleAction};
use prill_protocol::Effect;

use crate::coverage::Uncopied;
use crate::facts::{FarLinks, Source};
pub use crate::facts::{Findings, Ground, Inquiry};
use crate::judge::Judge;
use crate::modes::Definition;
pub use crate::modes::Mode;
use crate::rule::{Class, Rule};
use crate::saved::{Answer, Saved, SavedFile, Stamp};
use crate::shell::Start;
use crate::tools::Used;

#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    /// The tool's own name, not an alias.
    pub tool: &'a str,
    pub effect: &'a Effect,
    /// `network` or `all`, or `private` for a page on a private address.
    pub leaves_sandbox: Option<&'a str>,
    /// The sandbox confines it and undo covers it.
    pub is_covered: bool,
}

/// The text is a short phrase that names the rule or the danger, for the user and the model.
#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Allow,
    Warn(String),
    Ask(String),
    Deny(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    Conversation,
    Project,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PolicyError {
    #[error("There is no mode `{name}`; {advice}")]
    NoSuchMode { name: String, advice: String },
    #[error(
        "Use `/approval set TARGET ACTION`, where TARGET is tool:NAME, command:PATTERN, path:GLOB, domain:NAME, mcp, \
         mcp:SERVER or mcp:SERVER:TOOL and ACTION is allow, warn, require_approval, deny or unset, \
         or `/approval set answers forget`."
    )]
    Usage,
    #[error("The rule was not set because {0}; correct it and try again.")]
    BadRule(String),
    #[error("No rule was set for `{0}`; `/approval show` lists them.")]
    NotSet(String),
    #[error("{} cannot be read ({cause}), so it is not used or changed; repair or delete it.", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} is from a newer prill, so it is not used or changed; upgrade prill.", .0.display())]
    Newer(PathBuf),
    #[error("{} cannot be written ({cause}); check its folder's permissions and free space.", path.display())]
    Write { path: PathBuf, cause: ErrorKind },
    #[error("This project has too many remembered answers; clear them with `/approval set answers forget`.")]
    Full,
}

impl Ruling {
    /// Of two that are as strict, the first.
    fn stricter(self, other: Self) -> Self {
        let strictness = |ruling: &Self| match ruling {
            Self::Allow => 0,
            Self::Warn(_) => 1,
            Self::Ask(_) => 2,
            Self::Deny(_) => 3,
        };
        if strictness(&other) > strictness(&self) { other } else { self }
    }
}

pub struct Policy {
    default_mode: ApprovalMode,
    rules: Vec<Rule>,
    modes: Vec<Definition>,
    start: Start,
    uncopied: Uncopied,
    file: SavedFile,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    mode: usize,
    /// For this conversation.
    answers: Vec<Answer>,
    saved: Saved,
    saved_rules: Vec<Rule>,
    /// Of the file when it was last read.
    stamp: Option<Stamp>,
    /// What was wrong with it then.
    warnings: Vec<String>,
}

impl Policy {
    /// Also gives a warning for each rule, mode or saved file that is wrong.
    pub fn new(config: &Config) -> (Self, Vec<String>) {
        Self::on(config, Ground::here(config), None)
    }

    /// For a workspace on another machine. This machine's disk is not read for it, and `look` is asked
    /// where the folders that rules name lead.
    pub async fn far<E>(
        config: &Config,
        ground: Ground,
        look: impl AsyncFnOnce(Inquiry) -> Result<Findings, E>,
    ) -> Result<(Self, Vec<String>), E> {
        let links = FarLinks::default();
        let draft = Self::on(config, ground.clone(), Some(links.clone()));
        let inquiry = links.inquiry();
        if inquiry.is_empty() {
            return Ok(draft);
        }
        links.learn(&look(inquiry).await?);
        Ok(Self::on(config, ground, Some(links)))
    }

    /// About the folders of rules that were saved since [`Self::far`]. [`Self::learn`] takes the answer.
    pub fn inquiry_for_new_rules(&self) -> Inquiry {
        drop(self.state());
        self.start.far_links.as_ref().map(FarLinks::inquiry).unwrap_or_default()
    }

    pub fn learn(&self, findings: &Findings) {
        if let Some(links) = &self.start.far_links {
            links.learn(findings);
            self.state().stamp = None;
        }
    }

    fn on(config: &Config, ground: Ground, far_links: Option<FarLinks>) -> (Self, Vec<String>) {
        let settings = &config.settings;
        let (start, uncopied) = ground.split(far_links);
        let mut warnings = Vec::new();
        let mut rules = Vec::new();
        for written in &settings.approval.rules {
            let (rule, fault) = Rule::new(written, &start);
            rules.extend(rule);
            warnings.extend(fault.map(|fault| fault.warning()));
        }
        for weaker in &rules {
            warnings.extend(rules.iter().find(|rule| rule.overshadows(weaker)).map(|rule| {
                format!(
                    "The approval rule `{}` wins over `{}`; give the second a `tool_name` too.",
                    rule.label, weaker.label
                )
            }));
        }
        let modes = modes::definitions(&settings.modes, &mut warnings);
        let active = settings.modes.active.as_deref().map_or(Ok(0), |name| modes::position(&modes, name));
        let mode = active.unwrap_or_else(|error| {
            // Whichever was meant, this allows no more than it would have.
            let strictest = modes.iter().position(|it| it.mode().is_read_only).unwrap_or_default();
            warnings.push(format!("{error} For now the mode is `{}`.", modes[strictest].mode().name));
            strictest
        });
        let policy = Self {
            default_mode: settings.approval.default_mode,
            rules,
            modes,
            start,
            uncopied,
            file: SavedFile { folder: config.home.project_state(&config.project) },
            state: Mutex::new(State { mode, ..State::default() }),
        };
        warnings.extend(policy.state().warnings.clone());
        (policy, warnings)
    }

    /// With what other processes have saved since it was last asked for.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let stamp = Some(self.file.stamp());
        if state.stamp == stamp {
            return state;
        }
        state.stamp = stamp;
        state.warnings.clear();
        match self.file.read() {
            Ok(saved) => state.saved = saved,
            Err(error) => state.warnings.push(error.to_string()),
        }
        let State { saved, saved_rules, warnings, .. } = &mut *state;
        saved_rules.clear();
        for written in &saved.rules {
            match written.compile(&self.start) {
                Ok((rule, fault)) => {
                    saved_rules.extend(rule);
                    warnings.extend(fault.map(|fault| fault.warning()));
                }
                Err(error) => warnings.push(format!("A saved approval rule has no known target. {error}")),
            }
        }
        state
    }

    fn update<T>(&self, change: impl FnOnce(&mut Saved) -> Result<T, PolicyError>) -> Result<T, PolicyError> {
        let outcome = self.file.update(change);
        self.state().stamp = None;
        outcome
    }

    /// For a command that deletes or overwrites, this may walk the folders that it names.
    pub fn rule_on(&self, call: &Call) -> Ruling {
        match self.start.far_links {
            None => self.rule(call, Source::Disk),
            Some(_) => self.rule_with(call, &Findings::default()),
        }
    }

    /// All that a ruling on `call` may need to know of another machine's disk.
    pub fn inquiry(&self, call: &Call) -> Inquiry {
        let inquiry = RefCell::default();
        self.rule(&Call { is_covered: true, ..*call }, Source::Noting(&inquiry));
        inquiry.into_inner()
    }

    /// What `findings` leave out is taken to be a danger.
    pub fn rule_with(&self, call: &Call, findings: &Findings) -> Ruling {
        self.rule(call, Source::Told(findings))
    }

    fn rule(&self, call: &Call, source: Source) -> Ruling {
        let state = self.state();
        if let Some(why) = self.modes[state.mode].refusal(call) {
            return Ruling::Deny(why);
        }
        let rules = state.saved_rules.iter().chain(&self.rules).collect();
        let call_if_confined =
            &Call { is_covered: call.is_covered || call.leaves_sandbox.is_some(), ..*call };
        let judge = Judge {
            rules,
            default_mode: self.default_mode,
            start: &self.start,
            uncopied: &self.uncopied,
            call: call_if_confined,
            source,
        };
        let is_remembered = || {
            let answer = Answer::to(call);
            state.answers.iter().chain(&state.saved.answers).any(|it| it.covers(&answer))
        };
        let leaving = call.leaves_sandbox.map(|kind| match (kind, call.effect) {
            (_, Effect::Fetch { private: Some(why), .. }) => why.as_str(),
            ("network", _) => "it would use the network",
            _ => "it would run outside the sandbox",
        });
        match (judge.ruling(), leaving) {
            (Ruling::Deny(why), _) => Ruling::Deny(why),
            (Ruling::Ask(_), _) if is_remembered() => Ruling::Allow,
            (Ruling::Ask(why), Some(leaving)) => Ruling::Ask(format!("{leaving}, and {why}")),
            (_, Some(leaving)) if !is_remembered() => Ruling::Ask(leaving.into()),
            (ruling, _) => ruling,
        }
    }

    /// Absolute globs of what deny rules keep from being read, where `*` stops at a slash.
    /// A search or a listing of a folder above them must skip what they match.
    pub fn unreadable_globs(&self) -> Vec<String> {
        let state = self.state();
        let rules = state.saved_rules.iter().chain(&self.rules);
        let is_for_reading =
            |rule: &Rule| tools::READING.iter().any(|tool| rule.is_for(Used::builtin(tool, Class::Read)));
        let denials = rules.filter(|rule| rule.action == RuleAction::Deny && is_for_reading(rule));
        denials.filter_map(Rule::path).flat_map(|pattern| pattern.globs()).collect()
    }

    /// Approves that exact command, or that file, domain or MCP tool, from now on, and says so.
    pub fn remember(&self, call: &Call, scope: Scope) -> Result<String, PolicyError> {
        let answer = Answer::to(call);
        let words = answer.in_words();
        let add = |answers: &mut Vec<Answer>| {
            if !answers.contains(&answer) {
                answers.push(answer);
            }
        };
        match scope {
            Scope::Conversation => {
                add(&mut self.state().answers);
                Ok(format!("Approved for this conversation: {words}."))
            }
            Scope::Project => self.update(|saved| {
                add(&mut saved.answers);
                Ok(format!("Approved for this project: {words}."))
            }),
        }
    }

    pub fn forget_conversation(&self) {
        self.state().answers.clear();
    }

    pub fn modes(&self) -> Vec<Mode> {
        self.modes.iter().map(Definition::mode).collect()
    }

    pub fn mode(&self) -> Mode {
        self.modes[self.state().mode].mode()
    }

    pub fn switch_mode(&self, name: &str) -> Result<Mode, PolicyError> {
        self.state().mode = modes::position(&self.modes, name)?;
        Ok(self.mode())
    }
}
