//! One rule: what it is for, and how specific it is.

use std::path::Path;

use prill_config::{ApprovalRule, RuleAction};
use prill_protocol::Effect;
use prill_text::one_line;

use crate::pattern::{CommandPattern, Fit, PathPattern, wildcard};
use crate::shell::{Arg, Command, Start};
use crate::site::SitePattern;
use crate::tools::Used;
use crate::{Ruling, tools};

const MAX_PATTERN_BYTES: usize = 1024;
const TOOL_POINTS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Read,
    Change,
    Command,
    Web,
    Mcp,
    Internal,
}

impl Class {
    pub fn of(effect: &Effect) -> Self {
        match effect {
            Effect::Read { .. } => Self::Read,
            Effect::Write { .. } | Effect::Delete { .. } => Self::Change,
            Effect::Command { .. } | Effect::ProcessInput { .. } => Self::Command,
            Effect::Fetch { .. } | Effect::WebSearch { .. } => Self::Web,
            Effect::Mcp { .. } => Self::Mcp,
            Effect::Internal => Self::Internal,
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "read" | "read_only_internal" => Some(Self::Read),
            "write" => Some(Self::Change),
            "command" => Some(Self::Command),
            "web" => Some(Self::Web),
            "internal" | "control_plane_internal" => Some(Self::Internal),
            _ => None,
        }
    }
}

/// One of the things that a call touches.
#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Nothing,
    Path(&'a Path),
    Page {
        host: &'a str,
        url: &'a str,
    },
    /// A part of the command `line`; `None` for a part that runs nothing.
    Command {
        command: Option<&'a Command>,
        line: &'a str,
    },
}

#[derive(Debug)]
enum Pattern {
    None,
    Anything,
    Site(SitePattern),
    Some { command: Option<CommandPattern>, path: Option<Box<PathPattern>> },
}

/// How a restricting rule that cannot be understood fails closed.
enum Remedy {
    AnyPattern,
    AnyTool,
    NearestTool,
    WithoutKey,
    AlwaysAsk,
}

#[derive(Debug)]
pub struct Rule {
    pub action: RuleAction,
    /// The action and what it is for, such as `deny run_command rm *`.
    pub label: String,
    /// Points, then the length of the pattern's literal text.
    pub rank: (u32, usize),
    /// It restricts something, but what is not clear, so every change and command asks.
    pub is_unclear: bool,
    tool: Option<String>,
    /// As it was written.
    unknown_tool: Option<String>,
    is_for_mcp: Option<bool>,
    server: Option<String>,
    class: Option<Class>,
    pattern: Pattern,
}

pub fn action_name(action: RuleAction) -> &'static str {
    match action {
        RuleAction::Allow => "allow",
        RuleAction::Warn => "warn",
        RuleAction::RequireApproval => "require_approval",
        RuleAction::Deny => "deny",
    }
}

impl Rule {
    /// The rule, unless it is to be left out, and what is wrong with it.
    pub fn new(written: &ApprovalRule, start: &Start) -> (Option<Self>, Option<Fault>) {
        let ApprovalRule {
            tool_name,
            tool_source,
            mcp_server,
            effect_class,
            profile,
            pattern,
            scope_key,
            action,
        } = written;
        let weighed = [
            (tool_source, 1),
            (mcp_server, 2),
            (tool_name, TOOL_POINTS),
            (effect_class, 1),
            (profile, 1),
            (scope_key, 2),
        ];
        let fields = weighed.iter().map(|(field, _)| *field).chain([pattern]).flatten().map(String::as_str);
        let label = [action_name(*action)].into_iter().chain(fields).collect::<Vec<_>>().join(" ");
        let mut rule = Self {
            action: *action,
            label: one_line(&label, 120),
            rank: (weighed.iter().filter(|(field, _)| field.is_some()).map(|(_, points)| points).sum(), 0),
            is_unclear: false,
            tool: None,
            unknown_tool: None,
            is_for_mcp: match tool_source.as_deref() {
                Some("mcp") => Some(true),
                Some("builtin") => Some(false),
                _ => None,
            },
            server: mcp_server.clone(),
            class: effect_class.as_deref().and_then(Class::named),
            pattern: Pattern::None,
        };
        let tool_fault = tool_name.as_deref().and_then(|name| rule.name_tool(name));
        let pattern_fault = pattern.as_deref().and_then(|pattern| rule.set_pattern(pattern, start).err());
        let field_fault = if tool_source.is_some() && rule.is_for_mcp.is_none() {
            Some("`tool_source` is `builtin` or `mcp`")
        } else if effect_class.is_some() && rule.class.is_none() {
            Some("`effect_class` is `read`, `write`, `command`, `web` or `internal`")
        } else {
            (profile.is_some() || scope_key.is_some())
                .then_some("prill has no use for `profile` or `scope_key`")
        };

        let is_narrowed = tool_name.is_some() || mcp_server.is_some() || pattern.is_some();
        let (cause, remedy) = match (pattern_fault, tool_fault, field_fault) {
            (Some(cause), ..) if *action == RuleAction::Deny => (cause, Remedy::AnyPattern),
            (Some(cause), ..) => (cause, Remedy::AlwaysAsk),
            (_, Some((cause, Some(_))), _) => (cause, Remedy::NearestTool),
            (_, Some((cause, None)), _) if pattern.is_some() => (cause, Remedy::AnyTool),
            (_, Some((cause, None)), _) => (cause, Remedy::AlwaysAsk),
            (.., Some(cause)) if is_narrowed => (cause.into(), Remedy::WithoutKey),
            (.., Some(cause)) => (cause.into(), Remedy::AlwaysAsk),
            (None, None, None) => return (Some(rule), None),
        };
        let label = rule.label.clone();
        if !rule.restricts() {
            return (None, Some(Fault { cause, label, outcome: "it is left out" }));
        }
        let outcome = rule.widen(remedy);
        (Some(rule), Some(Fault { cause, label, outcome }))
    }

    /// Gives the outcome in words.
    fn widen(&mut self, remedy: Remedy) -> &'static str {
        match remedy {
            Remedy::AnyPattern => {
                (self.pattern, self.rank.0) = (Pattern::Anything, u32::MAX);
                "it holds for every command and path that it could mean"
            }
            Remedy::AnyTool => {
                self.tool = None;
                "its pattern holds for every tool"
            }
            Remedy::AlwaysAsk => {
                self.is_unclear = true;
                "every change and command asks"
            }
            Remedy::NearestTool => "it holds for that tool",
            Remedy::WithoutKey => "it holds without that key",
        }
    }

    /// For an unknown name, gives what is wrong and the tool that it is taken for.
    fn name_tool(&mut self, name: &str) -> Option<(String, Option<&'static str>)> {
        let is_mcp = self.server.is_some() || self.is_for_mcp == Some(true) || tools::is_mcp(name);
        let builtin = tools::builtin(name).filter(|_| !is_mcp);
        let is_known = is_mcp || builtin.is_some() || name.contains('*');
        let meant = if is_known { builtin } else { tools::nearest(name) };
        self.tool = Some(meant.unwrap_or(name).into());
        self.unknown_tool = (!is_known).then(|| name.into());
        let hint = meant.map(|tool| format!(" (the nearest is `{tool}`)")).unwrap_or_default();
        (!is_known).then(|| (format!("there is no tool `{}`{hint}", one_line(name, 60)), meant))
    }

    fn set_pattern(&mut self, text: &str, start: &Start) -> Result<(), String> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_PATTERN_BYTES {
            return Err(format!("its pattern must have 1 to {MAX_PATTERN_BYTES} bytes"));
        }
        if text == "*" {
            self.pattern = Pattern::Anything;
            self.rank.0 += 1;
            return Ok(());
        }
        if self.tool.as_deref() == Some(tools::WEB_FETCH) || self.class == Some(Class::Web) {
            self.pattern = Pattern::Site(SitePattern::new(text, self.restricts())?);
            self.rank_pattern(text, !text.contains('*'));
            return Ok(());
        }
        let (is_command, is_path) = match (self.tool.as_deref().and_then(tools::builtin), self.class) {
            (Some(tools::RUN_COMMAND | tools::PROCESS), _) | (_, Some(Class::Command)) => (true, false),
            (Some(_), _) | (_, Some(_)) => (false, true),
            // With nothing else to go by, `rm *` is a command, `*.pem` a path, and `make` either.
            _ => (text.contains(' ') || !text.contains(['/', '.']), !text.contains(' ') || self.restricts()),
        };
        let command = is_command.then(|| CommandPattern::new(text, self.restricts())).transpose()?;
        let path = match is_path.then(|| PathPattern::new(text, self.restricts(), start)).transpose() {
            Err(_) if is_command => None,
            path => path?.map(Box::new),
        };
        let is_exact = !text.contains('*') && (is_command || !text.contains(['?', '[', '{']));
        self.pattern = Pattern::Some { command, path };
        self.rank_pattern(text, is_exact);
        Ok(())
    }

    fn rank_pattern(&mut self, text: &str, is_exact: bool) {
        self.rank = (self.rank.0 + if is_exact { 3 } else { 2 }, text.chars().filter(|c| *c != '*').count());
    }

    /// Makes a rule for `read_file` one for every tool, as specific as it was.
    pub fn for_every_tool(self) -> Self {
        Self { tool: None, label: self.label.replacen(tools::READ_FILE, "path", 1), ..self }
    }

    pub fn restricts(&self) -> bool {
        self.action >= RuleAction::RequireApproval
    }

    pub fn has_pattern(&self) -> bool {
        matches!(self.pattern, Pattern::Some { .. } | Pattern::Site(_))
    }

    pub fn path(&self) -> Option<&PathPattern> {
        let Pattern::Some { path, .. } = &self.pattern else { return None };
        path.as_deref()
    }

    pub fn is_for(&self, used: Used) -> bool {
        let (server, own_name) = used.mcp.unzip();
        let is_for_paths = !matches!(self.pattern, Pattern::None);
        let is_about_mcp = self.server.is_some() || self.is_for_mcp == Some(true);
        let is_named = |name: &str| {
            used.is_named(name)
                || (is_about_mcp && own_name.is_some_and(|own| wildcard(name, own)))
                // Typing into a process is running a command, and searching a file is reading it.
                || (name == tools::RUN_COMMAND && used.class == Class::Command)
                || (name == tools::READ_FILE && used.class == Class::Read && self.restricts() && is_for_paths)
        };
        // ReuleauxCoder knows a server's tool by its bare name.
        let is_bare_name = own_name.is_some() && own_name == self.unknown_tool.as_deref();
        (is_bare_name || (self.tool.as_deref().is_none_or(is_named) && !self.is_unclear))
            && self.is_for_mcp.is_none_or(|it| it == server.is_some())
            && self.server.as_deref().is_none_or(|it| Some(it) == server)
            && self.class.is_none_or(|it| it == used.class)
    }

    pub fn fit(&self, resource: Resource) -> Fit {
        let is_match = match (&self.pattern, resource) {
            (Pattern::None, _) => true,
            (Pattern::Anything, _) => !matches!(resource, Resource::Nothing),
            (Pattern::Site(pattern), Resource::Page { host, url }) => pattern.matches(host, url),
            (Pattern::Some { path: Some(pattern), .. }, Resource::Path(path)) => pattern.matches(path),
            (Pattern::Some { command: Some(pattern), .. }, Resource::Command { command, line }) => {
                if self.restricts() {
                    return pattern.catches(command, line);
                }
                pattern.allows(command, line)
            }
            _ => false,
        };
        if is_match { Fit::Yes } else { Fit::No }
    }

    pub fn names_program(&self, program: &Arg) -> bool {
        matches!(&self.pattern, Pattern::Some { command: Some(pattern), .. } if pattern.names(program))
    }

    /// Whether this rule for a whole tool wins over `other`'s pattern, which is seldom meant.
    pub fn overshadows(&self, other: &Self) -> bool {
        let Pattern::Some { command, path } = &other.pattern else { return false };
        let mut calls = Vec::new();
        calls.extend(command.as_ref().map(|_| (tools::RUN_COMMAND, Class::Command)));
        if command.is_none() && path.is_some() {
            calls.push((tools::READ_FILE, Class::Read));
            calls.extend(tools::CHANGING.map(|tool| (tool, Class::Change)));
        }
        !self.restricts()
            && !self.has_pattern()
            && other.action == RuleAction::Deny
            && self.rank > other.rank
            && calls
                .into_iter()
                .map(|(tool, class)| Used::builtin(tool, class))
                .any(|it| self.is_for(it) && other.is_for(it))
    }

    pub fn ruling(&self) -> Ruling {
        let why = format!("the rule `{}`", self.label);
        match self.action {
            RuleAction::Allow => Ruling::Allow,
            RuleAction::Warn => Ruling::Warn(why),
            RuleAction::RequireApproval => Ruling::Ask(why),
            RuleAction::Deny => Ruling::Deny(why),
        }
    }
}

#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    label: String,
    outcome: &'static str,
}

impl Fault {
    pub fn warning(&self) -> String {
        let Self { cause, label, outcome } = self;
        format!("In the approval rule `{label}`, {cause}; until you correct it, {outcome}.")
    }
}
