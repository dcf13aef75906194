//! `/approval show` and `/approval set`.

use std::fmt::Write;

use prill_config::{ApprovalMode, ApprovalRule, RuleAction};
use prill_text::one_line;

use crate::rule::{Fault, Rule, action_name};
use crate::saved::SavedRule;
use crate::shell::Start;
use crate::{Policy, PolicyError, tools};

const ACTIONS: [RuleAction; 4] =
    [RuleAction::Allow, RuleAction::Warn, RuleAction::RequireApproval, RuleAction::Deny];

impl SavedRule {
    /// As [`Rule::new`], unless the target is of no known kind.
    pub fn compile(&self, start: &Start) -> Result<(Option<Rule>, Option<Fault>), PolicyError> {
        let mut written = ApprovalRule {
            tool_name: None,
            tool_source: None,
            mcp_server: None,
            effect_class: None,
            profile: None,
            pattern: None,
            scope_key: None,
            action: self.action,
        };
        let (kind, value) = self.target.split_once(':').map_or((&*self.target, None), |(a, b)| (a, Some(b)));
        match (kind, value) {
            ("mcp", None) => written.tool_source = Some(kind.into()),
            (_, Some("")) => return Err(PolicyError::Usage),
            ("mcp", Some(value)) => {
                let (server, tool) = value.split_once(':').map_or((value, None), |(a, b)| (a, Some(b)));
                if server.is_empty() || tool == Some("") {
                    return Err(PolicyError::Usage);
                }
                written.tool_source = Some(kind.into());
                written.mcp_server = Some(server.into());
                written.tool_name = tool.map(str::to_owned);
            }
            ("tool", Some(name)) => written.tool_name = Some(name.into()),
            ("domain", Some(name)) => {
                written.tool_name = Some(tools::WEB_FETCH.into());
                written.pattern = Some(name.into());
            }
            ("command" | "path", Some(pattern)) => {
                written.tool_name =
                    Some(if kind == "path" { tools::READ_FILE } else { tools::RUN_COMMAND }.into());
                written.pattern = Some(if kind == "path" && pattern == "*" { "**" } else { pattern }.into());
            }
            _ => return Err(PolicyError::Usage),
        }
        let (rule, fault) = Rule::new(&written, start);
        Ok((rule.map(|rule| if kind == "path" { rule.for_every_tool() } else { rule }), fault))
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// One spelling for each target, so that setting it again replaces it.
fn normal_target(target: &str) -> String {
    match unquoted(target.trim()).split_once(':') {
        Some(("tool", name)) => format!("tool:{}", tools::builtin(name).unwrap_or(name)),
        Some((kind, value)) => format!("{kind}:{}", unquoted(value.trim())),
        None => target.trim().into(),
    }
}

impl Policy {
    /// The mode, the default, and every rule and remembered answer.
    pub fn show(&self) -> String {
        let default = match self.default_mode {
            ApprovalMode::Auto => "auto (what the sandbox confines and undo covers runs, and the rest asks)",
            ApprovalMode::Allow => "allow",
            ApprovalMode::Warn => "warn",
            ApprovalMode::RequireApproval => "require_approval",
            ApprovalMode::Deny => "deny",
        };
        let mut text = format!("Mode: {}\nDefault: {default}", self.mode().name);
        let state = self.state();
        let set = state.saved.rules.iter().map(|it| format!("{} {}", it.target, action_name(it.action)));
        let sections: [(&str, Vec<String>); 5] = [
            ("Rules set for this project", set.collect()),
            ("Rules from settings", self.rules.iter().map(|rule| rule.label.clone()).collect()),
            ("Approved for this project", state.saved.answers.iter().map(|it| it.in_words()).collect()),
            ("Approved for this conversation", state.answers.iter().map(|it| it.in_words()).collect()),
            ("Problems", state.warnings.clone()),
        ];
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            let _ = write!(text, "\n{title}:\n  {}", lines.join("\n  "));
        }
        text
    }

    /// Takes `TARGET ACTION`, `TARGET unset` or `answers forget`, and says what changed.
    pub fn set(&self, arguments: &str) -> Result<String, PolicyError> {
        let (target, action) = arguments.trim().rsplit_once(char::is_whitespace).ok_or(PolicyError::Usage)?;
        let target = normal_target(target);
        let shown = one_line(&target, 100);
        let action = match (target.as_str(), action) {
            ("answers", "forget") => {
                self.update(|saved| {
                    saved.answers.clear();
                    Ok(())
                })?;
                self.forget_conversation();
                return Ok("Forgot every remembered answer for this project.".into());
            }
            (_, "unset") => {
                return self.update(|saved| {
                    let index = saved.rules.iter().position(|rule| rule.target == target);
                    saved.rules.remove(index.ok_or_else(|| PolicyError::NotSet(shown.clone()))?);
                    Ok(format!("Removed the rule for `{shown}`."))
                });
            }
            (_, "ask") => RuleAction::RequireApproval,
            _ => ACTIONS.into_iter().find(|it| action_name(*it) == action).ok_or(PolicyError::Usage)?,
        };
        let rule = SavedRule { target, action };
        if let (_, Some(fault)) = rule.compile(&self.start)? {
            return Err(PolicyError::BadRule(fault.cause));
        }
        self.update(|saved| {
            saved.rules.retain(|it| it.target != rule.target);
            saved.rules.push(rule);
            Ok(format!("Set `{shown}` to {} for this project.", action_name(action)))
        })
    }
}
