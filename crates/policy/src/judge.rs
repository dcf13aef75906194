//! Applies the rules and the default to each thing that a call touches.

use std::cell::LazyCell;
use std::path::Path;

use prill_config::ApprovalMode;
use prill_protocol::Effect;
use prill_text::one_line;

use crate::coverage::Uncopied;
use crate::danger::{self, Dangers};
use crate::facts::Source;
use crate::pattern::Fit;
use crate::rule::{Class, Resource, Rule};
use crate::shell::{self, Arg, Command, Part, Script, Start, Step};
use crate::tools::Used;
use crate::{Call, Ruling, tools};

pub struct Judge<'a> {
    /// Of two that are as specific, the earlier wins.
    pub rules: Vec<&'a Rule>,
    pub default_mode: ApprovalMode,
    pub start: &'a Start,
    pub uncopied: &'a Uncopied,
    pub call: &'a Call<'a>,
    pub source: Source<'a>,
}

fn most_specific<'a>(rules: impl DoubleEndedIterator<Item = &'a Rule>) -> Option<&'a Rule> {
    rules.rev().max_by_key(|rule| rule.rank)
}

impl<'a> Judge<'a> {
    pub fn ruling(&self) -> Ruling {
        let ruling = match self.call.effect {
            Effect::Read { path } | Effect::Write { path, .. } | Effect::Delete { path } => {
                self.on(Resource::Path(Path::new(path)))
            }
            Effect::Fetch { url, host, .. } => self.on(Resource::Page { host, url }),
            Effect::WebSearch { .. } | Effect::Mcp { .. } | Effect::Internal => self.on(Resource::Nothing),
            Effect::Command { command, .. } => {
                self.source.begin_script(command, false);
                self.on_script(&shell::analyze(command, self.start), command)
            }
            Effect::ProcessInput { command, input } => self.on_input(command, input),
        };
        match self.rules.iter().find(|rule| rule.is_unclear) {
            Some(rule) if !matches!(self.class(), Class::Read | Class::Internal) => {
                ruling.stricter(Ruling::Ask(format!("the rule `{}` cannot be understood", rule.label)))
            }
            _ => ruling,
        }
    }

    fn class(&self) -> Class {
        Class::of(self.call.effect)
    }

    fn rules_that(&self, fit: Fit, resource: Resource) -> Vec<&'a Rule> {
        let rules = self.rules.iter().filter(|rule| rule.is_for(Used::by(self.call)));
        rules.filter(|rule| rule.fit(resource) == fit).copied().collect()
    }

    fn winner(&self, resource: Resource) -> Option<&'a Rule> {
        most_specific(self.rules_that(Fit::Yes, resource).into_iter())
    }

    fn on(&self, resource: Resource) -> Ruling {
        let danger = || match self.call.effect {
            Effect::Fetch { host, .. } => Some(format!("`{host}` is not yet an approved domain")),
            Effect::WebSearch { .. } => Some("searching the web is not yet approved".into()),
            Effect::Mcp { .. } => Some("this MCP tool is not yet approved".into()),
            effect => danger::of_file_tool(effect, matches!(self.source, Source::Disk)),
        };
        self.winner(resource).map_or_else(|| self.by_default(danger), Rule::ruling)
    }

    fn by_default(&self, danger: impl FnOnce() -> Option<String>) -> Ruling {
        let why = |mode| format!("`approval.default_mode` is `{mode}`");
        match self.default_mode {
            _ if matches!(self.class(), Class::Read | Class::Internal) => Ruling::Allow,
            ApprovalMode::Allow => Ruling::Allow,
            ApprovalMode::Warn => Ruling::Warn(why("warn")),
            ApprovalMode::RequireApproval => Ruling::Ask(why("require_approval")),
            ApprovalMode::Deny => Ruling::Deny(why("deny")),
            ApprovalMode::Auto => match danger() {
                Some(danger) => Ruling::Ask(danger),
                None if self.call.is_covered => Ruling::Allow,
                None => Ruling::Ask("the sandbox and undo do not cover it".into()),
            },
        }
    }

    fn on_input(&self, process: &str, input: &str) -> Ruling {
        self.source.begin_script(input, true);
        // Earlier input may have changed the process's folder.
        let mut script = shell::analyze(input, &Start { cwd: Arg::unknown(), ..self.start.clone() });
        let is_shell = |part: &Part| match &part.step {
            Step::Run(command) => {
                !command.words.is_empty() && command.name().is_none_or(|name| shell::is_shell(&name))
            }
            Step::Read(_) | Step::Write { .. } => false,
        };
        // What is typed to Python or a debugger need not be shell syntax.
        if script.error.is_some() && !shell::analyze(process, self.start).parts.iter().any(is_shell) {
            script.error = None;
            let line = Resource::Command { command: None, line: input };
            return self.on_script(&script, input).stricter(self.on(line));
        }
        self.on_script(&script, input)
    }

    fn on_script(&self, script: &Script, line: &str) -> Ruling {
        let mut dangers = Dangers::new(self.start, self.uncopied, script);
        let mut winners: Vec<Option<&Rule>> = Vec::new();
        let mut ruling = Ruling::Allow;
        let mut is_judged = false;
        for (index, part) in script.parts.iter().enumerate() {
            let (winner, is_exempt) = match &part.step {
                Step::Run(command) => {
                    let own = self.winner(Resource::Command { command: Some(command), line });
                    let is_own_specific = own.is_some_and(Rule::has_pattern);
                    let inherited = part.runner.and_then(|index| winners[index]).filter(|rule| {
                        !is_own_specific && command.words.first().is_some_and(|it| rule.names_program(it))
                    });
                    ruling = ruling.stricter(self.on_doubt(command, line, own));
                    let only_wraps = command.is_transparent && !is_own_specific;
                    (inherited.or(own), only_wraps)
                }
                Step::Write { path, .. } => {
                    let mut rules = self.rules_that(Fit::Yes, Resource::Command { command: None, line });
                    rules.extend(self.path_rules(part, path, tools::WRITE_FILE, Class::Change));
                    (most_specific(rules.into_iter()), false)
                }
                Step::Read(path) => {
                    let rule =
                        most_specific(self.path_rules(part, path, tools::READ_FILE, Class::Read).into_iter());
                    (rule, rule.is_none_or(|rule| !rule.restricts()))
                }
            };
            winners.push(winner);
            if !is_exempt {
                is_judged = true;
                // Looking at the disk again cannot make the ruling stricter.
                let is_asking = matches!(ruling, Ruling::Ask(_) | Ruling::Deny(_));
                if winner.is_some() && self.default_mode == ApprovalMode::Auto {
                    self.source.follow(&mut dangers, index, part);
                }
                let danger = || if is_asking { None } else { self.source.danger(&mut dangers, index, part) };
                ruling = ruling.stricter(winner.map_or_else(|| self.by_default(danger), Rule::ruling));
            }
        }
        if let Some(error) = script.error {
            ruling = ruling.stricter(Ruling::Ask(format!("the command cannot be checked: {error}")));
        }
        if !is_judged || script.error.is_some() {
            ruling = ruling.stricter(self.on(Resource::Command { command: None, line }));
        }
        ruling
    }

    /// Asks where a value that is not known could be what a rule restricts.
    fn on_doubt(&self, command: &Command, line: &str, winner: Option<&Rule>) -> Ruling {
        let rules = self.rules_that(Fit::Maybe, Resource::Command { command: Some(command), line });
        match most_specific(rules.into_iter()) {
            Some(rule) if command.name().is_none() || winner.is_none_or(|it| it.rank < rule.rank) => {
                let command = one_line(&command.to_string(), 60);
                Ruling::Ask(format!("whether `{command}` is under the rule `{}` cannot be known", rule.label))
            }
            _ => Ruling::Allow,
        }
    }

    /// The rules for paths that would hold if a file tool did what a redirection does.
    fn path_rules(&self, part: &Part, path: &Arg, tool: &str, class: Class) -> Vec<&'a Rule> {
        let paths = LazyCell::new(|| {
            let paths = part.folders.iter().map(|folder| folder.path.join(path));
            Vec::from_iter(
                paths.map(|path| (self.source.resolved(&path.to_string()), path.as_literal().is_some())),
            )
        });
        let mut rules = self.rules.clone();
        rules.retain(|rule| {
            let Some(pattern) = rule.path().filter(|_| rule.is_for(Used::builtin(tool, class))) else {
                return false;
            };
            let matches = |path: Option<&Path>| path.is_some_and(|path| pattern.matches(path));
            match rule.restricts() {
                true => paths.iter().any(|(path, _)| matches(path.as_deref())),
                false => paths.iter().all(|(path, is_literal)| *is_literal && matches(path.as_deref())),
            }
        });
        rules
    }
}
