//! How far a call reaches beyond the sandbox, and what to tell a model that the sandbox stopped.

use prill_agent::ToolError;
use prill_host::{Escalation, Obstacle, Permit, Protection};
use prill_protocol::Reach;
use prill_text::one_line;

use crate::arguments::{Args, Names, invalid};
use crate::toolbox::Kit;

const ESCALATE: Names = &["escalate", "sandbox_permissions", "dangerously_disable_sandbox"];
const REASON: Names = &["reason", "justification", "description"];
const MAX_REASON_CHARS: usize = 300;
const MAX_PATH_CHARS: usize = 100;

/// What the call asks for, and why.
pub fn escalation(args: &Args) -> Result<Option<(Escalation, String)>, ToolError> {
    let escalation = match args.optional_text(ESCALATE)?.map(|word| word.trim().to_lowercase()).as_deref() {
        None | Some("none" | "no" | "false" | "use_default") => return Ok(None),
        Some("network") => Escalation::Network,
        Some("all" | "true" | "require_escalated") => Escalation::All,
        Some(_) => return Err(invalid(ESCALATE, "must be network or all, or be left out")),
    };
    let reason = args.optional_text(REASON)?.filter(|reason| !reason.trim().is_empty());
    let reason = reason.ok_or_else(|| invalid(REASON, "is missing; with `escalate`, tell the user why"))?;
    Ok(Some((escalation, one_line(&reason, MAX_REASON_CHARS))))
}

pub async fn of_command(kit: &Kit, escalation: Option<Escalation>, reason: String) -> Reach {
    match (kit.host.protection().await, escalation) {
        (Protection::Absent { .. }, _) => Reach::Unconfined,
        (_, Some(Escalation::All)) => Reach::Outside { reason },
        (_, Some(Escalation::Network)) if !kit.host.has_network() => Reach::Network { reason },
        _ => Reach::Confined,
    }
}

pub fn of_change(permit: Permit) -> Reach {
    match permit {
        Permit::Inside => Reach::Confined,
        Permit::Unconfined => Reach::Unconfined,
        Permit::Outside { reason } => Reach::Outside { reason },
    }
}

pub fn advice(obstacle: &Obstacle) -> String {
    let name = |path: &std::path::Path| one_line(&path.to_string_lossy(), MAX_PATH_CHARS);
    let (cause, level) = match obstacle {
        Obstacle::Network => ("The sandbox cuts commands off from the network".into(), "network"),
        Obstacle::Cache => ("The sandbox keeps package caches read-only while offline".into(), "network"),
        Obstacle::Write => ("The sandbox does not let commands change that path".into(), "all"),
        Obstacle::Privilege => ("The sandbox does not allow that operation".into(), "all"),
        Obstacle::Hidden(path) => (format!("The sandbox hides {} (see `sandbox.expose`)", name(path)), "all"),
        Obstacle::PassedOver(path) => {
            return format!(
                "The sandbox hides {}, which may hold secrets. Leave it out and go on; with git, add the \
                 pathspec `':!PATH'`. If the task needs it, the user can list it in `sandbox.expose`.",
                name(path)
            );
        }
        Obstacle::SetAside { path, now_at } => {
            let now_at = now_at.file_name().unwrap_or_default().display();
            (format!("The sandbox does not let commands make {}, so it is now {now_at}", name(path)), "all")
        }
    };
    format!(
        "{cause}. If the task needs it, run the command again with `escalate: \"{level}\"` and a `reason`."
    )
}
