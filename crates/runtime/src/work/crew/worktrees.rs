//! Merging a sub-agent's worktree, and keeping or removing it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use prill_config::Config;
use prill_protocol::{ChildState, Entry, Event, Record};
use prill_text::head;
use prill_worktree::{Merge, Worktree};

use super::run::Assignment;
use super::{Conclusion, Crew};
use crate::gate::{Guards, Passage};
use crate::workspace::worktree_folder;

const MOST_MERGE_TRIES: usize = 3;
const MOST_QUOTED_BYTES: usize = 6000;

pub(super) async fn land(
    id: &str,
    mut merge: Merge,
    worktree: &Worktree,
    passage: &Passage,
) -> Result<String, String> {
    let guards = &passage.guards;
    // The project may change while the work is checked or approved.
    for _ in 0..MOST_MERGE_TRIES {
        if !merge.conflicts.is_empty() {
            return Err(conflict(&merge, worktree, guards).await);
        }
        let files = names(&merge.paths, &guards.config.project);
        if let Some(diff) =
            passage.merge(id, merge).await.map_err(|error| format!("Nothing was merged. {error}"))?
        {
            let is_unseen = passage.work.crew.update(id, |member| {
                member.merged = Some(diff.clone());
                member.child.is_background || member.run.is_none()
            });
            if is_unseen == Some(true) && guards.consent.can_ask {
                guards.events.send(Event::CommandOutput { text: diff });
            }
            return Ok(format!("Merged into the project: {files}."));
        }
        merge = worktree.merge().await.map_err(|error| format!("Nothing was merged: {error}"))?;
    }
    Err("Nothing was merged, because the same files keep changing in the project.".to_owned())
}

/// With the changes themselves, which the parent cannot read in the worktree.
pub(super) async fn conflict(merge: &Merge, worktree: &Worktree, guards: &Guards) -> String {
    let diff = worktree.diff().await.unwrap_or_default();
    format!(
        "Nothing was merged, because its changes conflict with the project's in {}. \
         Ask it to settle that with `send_message`, or make them by hand. They are:\n{}",
        names(&merge.conflicts, &guards.main_config.project),
        head(&guards.masker().await.mask(&diff), MOST_QUOTED_BYTES)
    )
}

/// What to add to the next message of a sub-agent that goes on. Its last run left no process behind.
pub(super) async fn mark_conflicts(worktree: &mut Worktree) -> String {
    // Whatever stops this stops the merge too, which reports it.
    let marked = worktree.mark_conflicts().await.unwrap_or_default();
    if marked.is_empty() {
        return String::new();
    }
    format!(
        "\n\nThe project has changed the same lines as you in: {}. Those files now hold conflict markers \
         (<<<<<<<). Replace each conflict with text that keeps both changes, or nothing can be merged.",
        names(&marked, worktree.path())
    )
}

/// Those of `written` that the project will still lack after `merge`.
pub(super) fn left_behind(
    written: &BTreeSet<PathBuf>,
    worktree: &Worktree,
    merge: &Merge,
    guards: &Guards,
) -> Vec<PathBuf> {
    let is_left = |path: &&PathBuf| {
        let Ok(within) = path.strip_prefix(worktree.path()) else { return false };
        let theirs = guards.config.project.join(within);
        fs::symlink_metadata(path).is_ok() && !merge.paths.contains(&theirs) && !theirs.exists()
    };
    written.iter().filter(is_left).cloned().collect()
}

fn names(paths: &[PathBuf], root: &std::path::Path) -> String {
    let names: Vec<String> =
        paths.iter().map(|path| path.strip_prefix(root).unwrap_or(path).display().to_string()).collect();
    head(&names.join(", "), 2000).to_owned()
}

impl Assignment {
    /// A worktree goes once nothing in it would be lost.
    pub(super) async fn tidy(&self, worktree: Worktree, unmerged: &[PathBuf], conclusion: &mut Conclusion) {
        let is_spent = match conclusion.state {
            ChildState::Completed => !self.cancel.is_cancelled(),
            ChildState::Waiting => return,
            _ => worktree.diff().await.is_ok_and(|diff| diff.is_empty()),
        };
        if is_spent && unmerged.is_empty() {
            // Logged first: a crash must not leave half a checkout that looks like deleted files.
            self.crew().update(&self.id, |member| member.child.worktree = None);
            if worktree.remove().await.is_ok() {
                return;
            }
        }
        if !unmerged.is_empty() {
            conclusion.report +=
                &format!("\nIgnored by git, and so not merged: {}.", names(unmerged, worktree.path()));
        }
        conclusion.report += &format!("\nIts worktree is kept at {}.", worktree.path().display());
    }
}

impl Crew {
    /// Removes a kept worktree, with whatever is in it. `all` also finds those of reverted turns.
    pub(crate) async fn clean_up(&self, id: &str, guards: &Guards) -> Result<String, String> {
        if id != "all" {
            let worktree = self.kept(id, guards).await?;
            self.update(id, |member| member.child.worktree = None);
            worktree.remove().await.map_err(|error| error.to_string())?;
            return Ok(format!("Removed the worktree of {}.", self.get(id)?.id));
        }
        if self.is_busy() {
            return Err("sub-agents are running; `/agents stop all` stops them first".to_owned());
        }
        let entries = self.recorder.with_log(|log| log.all_entries()).map_err(|error| error.to_string())?;
        let ids: Vec<String> = self.state().members.iter().map(|member| member.child.id.clone()).collect();
        for id in ids {
            self.update(&id, |member| member.child.worktree = None);
        }
        let count = discard_worktrees(&entries, &guards.config)?;
        Ok(format!("Worktrees removed: {count}."))
    }

    /// What it merged, or else what its worktree holds.
    pub(crate) async fn diff(&self, id: &str, guards: &Guards) -> Result<String, String> {
        if let Some(merged) = self.update(id, |member| member.merged.clone()).flatten() {
            return Ok(merged);
        }
        let diff = self.kept(id, guards).await?.diff().await.map_err(|error| error.to_string())?;
        Ok(if diff.is_empty() {
            "It has changed nothing.".to_owned()
        } else {
            guards.masker().await.mask(&diff).into()
        })
    }

    /// For the user, who may take work that its verifier did not pass.
    pub(crate) async fn merge(&self, id: &str, passage: &Passage) -> Result<String, String> {
        let worktree = self.kept(id, &passage.guards).await?;
        let merge = worktree.merge().await.map_err(|error| error.to_string())?;
        if merge.paths.is_empty() && merge.conflicts.is_empty() {
            return Ok("The project has all of its changes.".to_owned());
        }
        let said = land(id, merge, &worktree, passage).await?;
        let id = self.get(id)?.id;
        self.state().tell(&id, format!("The user has taken the work of {id}. {said}"));
        Ok(format!("{said} `/agents cleanup {id}` removes the worktree."))
    }

    async fn kept(&self, id: &str, guards: &Guards) -> Result<Worktree, String> {
        let child = self.get(id)?;
        if self.update(id, |member| member.run.is_some()) == Some(true) {
            return Err(format!("{} is running; wait for it, or end it with `/agents stop {0}`", child.id));
        }
        child.worktree.as_ref().ok_or_else(|| format!("{} has no worktree", child.id))?;
        let folder = worktree_folder(&guards.config, &child.conversation);
        Worktree::open(&guards.config.project, &folder).await.map_err(|error| error.to_string())
    }
}

/// Removes those that sub-agents in `entries` have left, and counts them.
pub(crate) fn discard_worktrees(entries: &[Entry], config: &Config) -> Result<usize, String> {
    let folder = |entry: &Entry| match &entry.record {
        Record::Child(child) if child.is_isolated => {
            Some(worktree_folder(config, &child.conversation)).filter(|folder| folder.exists())
        }
        _ => None,
    };
    let folders: BTreeSet<PathBuf> = entries.iter().filter_map(folder).collect();
    folders.iter().try_for_each(|folder| Worktree::discard(folder)).map_err(|error| error.to_string())?;
    Ok(folders.len())
}
