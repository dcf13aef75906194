//! The parts of the status that are read from the settings and the disk.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Config, ReasoningDisplay, SandboxSetting};
use prill_host::Protection;
use prill_protocol::{Status, Thinking};

use crate::gate::Guards;

/// By then the first frame is on the screen.
const TRY_SANDBOX_AFTER: Duration = Duration::from_millis(150);

pub(crate) fn show_first(guards: &Arc<Guards>) {
    let config = &guards.config;
    let sandbox = config.settings.sandbox.mode;
    let is_shown = guards.events.update_status(|status| {
        status.folder = guards.site.machine().map_or_else(|| folder(config), |machine| machine.folder());
        status.sandbox = match sandbox {
            SandboxSetting::Workspace => "workspace",
            SandboxSetting::ReadOnly => "read-only",
            SandboxSetting::Off => "off",
        }
        .to_owned();
        status.thinking = match config.settings.ui.reasoning_display {
            ReasoningDisplay::Hidden => Thinking::Hidden,
            ReasoningDisplay::Indicator => Thinking::Folded,
            ReasoningDisplay::Inline => Thinking::Shown,
        };
        read_mode_and_branch(guards, status);
    });
    ask_for_branch(guards);
    if is_shown.is_some() && sandbox != SandboxSetting::Off {
        let guards = Arc::downgrade(guards);
        tokio::spawn(async move {
            tokio::time::sleep(TRY_SANDBOX_AFTER).await;
            let guards = guards.upgrade()?;
            let shortfall = match guards.host.protection().await {
                Protection::Full => return None,
                Protection::Partial { .. } => "partial",
                Protection::Absent { .. } => "none",
            };
            guards.events.update_status(|status| status.sandbox = shortfall.to_owned())
        });
    }
}

pub(crate) fn refresh(guards: &Arc<Guards>) {
    guards.events.update_status(|status| read_mode_and_branch(guards, status));
    ask_for_branch(guards);
}

fn read_mode_and_branch(guards: &Guards, status: &mut Status) {
    status.mode = guards.policy.mode().name;
    if !guards.site.is_remote() {
        status.branch = branch(&guards.config.project);
    }
}

/// The events are not held meanwhile, since their end is a front end's cue to exit.
fn ask_for_branch(guards: &Arc<Guards>) {
    let Some(machine) = guards.site.machine().filter(|_| guards.consent.can_ask).cloned() else { return };
    let guards = Arc::downgrade(guards);
    tokio::spawn(async move {
        let branch = machine.branch().await;
        guards.upgrade()?.events.update_status(|status| status.branch = branch)
    });
}

fn folder(config: &Config) -> String {
    match config.env.get("HOME").and_then(|home| config.cwd.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).display().to_string().trim_end_matches('/').to_owned(),
        None => config.cwd.display().to_string(),
    }
}

/// Read from the files, since running git would cost more than the rest of the start.
pub(crate) fn branch(project: &Path) -> Option<String> {
    let read = |path: &Path| {
        let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() < 4096);
        is_small.then(|| fs::read_to_string(path).ok()).flatten()
    };
    let git = project.join(".git");
    let linked = read(&git).and_then(|link| Some(project.join(link.strip_prefix("gitdir:")?.trim())));
    let head = read(&linked.unwrap_or(git).join("HEAD"))?;
    match head.trim().strip_prefix("ref: refs/heads/") {
        // A repository that keeps its references in a table has this in their place.
        Some(".invalid") => None,
        Some(name) => Some(name.to_owned()),
        None => head.get(..7).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branch_is_found_through_a_linked_worktree_and_without_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let (project, git) = (folder.path(), folder.path().join("elsewhere"));
        assert_eq!(branch(project), None);
        fs::create_dir(&git).unwrap();
        fs::write(project.join(".git"), "gitdir: elsewhere\n").unwrap();
        fs::write(git.join("HEAD"), "ref: refs/heads/fix/parser\n").unwrap();
        assert_eq!(branch(project).as_deref(), Some("fix/parser"));
        fs::write(git.join("HEAD"), "8c1f00d2b7e94a5c\n").unwrap();
        assert_eq!(branch(project).as_deref(), Some("8c1f00d"));
    }
}
