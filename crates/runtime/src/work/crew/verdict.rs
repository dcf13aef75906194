//! What becomes of a sub-agent's edits: another checks them, and a worktree's are merged.

use prill_protocol::{ChildState, Event, Record};
use prill_text::{head, tail};
use prill_worktree::{Merge, Worktree};

use super::run::{Assignment, failed};
use super::{Conclusion, Crew, Order, View};
use crate::gate::Guards;
use crate::session::Session;

const MOST_QUOTED_BYTES: usize = 8000;
const MOST_MERGE_TRIES: usize = 3;

impl Assignment {
    pub(super) async fn review(
        &self,
        report: String,
        session: &Session,
        worktree: Option<&Worktree>,
    ) -> Conclusion {
        let completed = |report| Conclusion { state: ChildState::Completed, report };
        // Before the check, so that what its commands leave behind is not merged.
        let merge = match worktree {
            Some(worktree) => match worktree.merge().await {
                Ok(merge) if !merge.conflicts.is_empty() => {
                    return failed(format!("{report}\n\n{}", conflict(&merge)));
                }
                Ok(merge) => Some(merge).filter(|merge| !merge.paths.is_empty()),
                Err(error) => return failed(format!("{report}\n\nNothing was merged: {error}")),
            },
            None => None,
        };
        let edited_in_place = worktree.is_none()
            && self.definition.name != "verify"
            && session.guards.role.as_ref().is_some_and(|role| role.has_changed_files.get().is_some());
        if merge.is_none() && !edited_in_place {
            return completed(report);
        }

        let diff = merge.as_ref().map(|merge| merge.diff.as_str());
        let report = match self.verify(&report, diff, session).await {
            Ok(note) => report + &note,
            Err(findings) if merge.is_some() => {
                return failed(format!("{report}\n\n{findings}\nNothing was merged."));
            }
            Err(findings) => return failed(format!("{report}\n\n{findings}\nIts changes are in the files.")),
        };
        let (Some(merge), Some(worktree)) = (merge, worktree) else { return completed(report) };
        match self.land(merge, worktree).await {
            Ok(note) => completed(format!("{report}\n{note}")),
            Err(cause) => failed(format!("{report}\n{cause}")),
        }
    }

    /// `Ok` is what to add to the report.
    async fn verify(&self, report: &str, diff: Option<&str>, session: &Session) -> Result<String, String> {
        if !session.guards.config.settings.agents.verify {
            return Ok(String::new());
        }
        let entries = session.conversation.recorder.with_log(|log| log.entries()).unwrap_or_default();
        let asked = entries.iter().filter_map(|entry| match &entry.record {
            Record::User(message) => Some(job_in(&message.text()).to_owned()),
            _ => None,
        });
        let diff = diff.map(|diff| format!("\n<diff>\n{}\n</diff>", head(diff, MOST_QUOTED_BYTES)));
        let prompt = format!(
            "Check the work of {}.\n<job>\n{}\n</job>\n<report>\n{}\n</report>{}",
            self.id,
            head(&asked.collect::<Vec<_>>().join("\n\n"), MOST_QUOTED_BYTES),
            head(report, MOST_QUOTED_BYTES),
            diff.unwrap_or_default()
        );
        self.crew().events.send(Event::ChildActivity {
            child: self.id.clone(),
            doing: "being verified".to_owned(),
            spend: session.conversation.recorder.info().spend,
        });
        let order = Order {
            agent: "verify".into(),
            prompt,
            is_background: false,
            has_worktree: false,
            view: View::Minimal,
        };
        let id = self.parent.enlist(order, Some(session.guards.clone()))?;
        self.parent.outcome_of(&id, &self.cancel).await;
        let verifier = self.crew().get(&id)?;
        let findings = verifier.report.unwrap_or_default();
        let quoted = tail(&findings, MOST_QUOTED_BYTES / 4);
        match (verifier.state, passes(&findings)) {
            (ChildState::Completed, Some(true)) => Ok(format!("\n\nVerified by {id}.")),
            (ChildState::Completed, None) => {
                Ok(format!("\n\nNot verified: {id} gave no verdict. It said:\n{quoted}"))
            }
            (ChildState::Completed, Some(false)) => Err(format!("It failed the check by {id}:\n{quoted}")),
            (state, _) => Err(format!("It could not be checked, as {id} is {state}: {quoted}")),
        }
    }

    async fn land(&self, mut merge: Merge, worktree: &Worktree) -> Result<String, String> {
        let passage = self.parent.passage.until(self.cancel.clone());
        let project = &passage.guards.config.project;
        // The project may change while the work is checked or approved.
        for _ in 0..MOST_MERGE_TRIES {
            let names = merge
                .paths
                .iter()
                .map(|path| path.strip_prefix(project).unwrap_or(path).display().to_string());
            let names = head(&names.collect::<Vec<_>>().join(", "), 2000).to_owned();
            let merged = passage
                .merge(&self.id, merge)
                .await
                .map_err(|error| format!("Nothing was merged. {error}"))?;
            if let Some(diff) = merged {
                self.crew().update(&self.id, |member| {
                    member.merged = Some(diff).filter(|_| !member.child.is_background)
                });
                return Ok(format!("Merged into the project: {names}."));
            }
            merge = worktree.merge().await.map_err(|error| format!("Nothing was merged: {error}"))?;
            if !merge.conflicts.is_empty() {
                return Err(conflict(&merge));
            }
        }
        Err("Nothing was merged, because the same files keep changing in the project.".to_owned())
    }

    /// A worktree goes once nothing in it would be lost.
    pub(super) async fn tidy(&self, worktree: Worktree, conclusion: &mut Conclusion) {
        let path = worktree.path().display().to_string();
        let is_spent = match conclusion.state {
            ChildState::Completed => !self.cancel.is_cancelled(),
            ChildState::Waiting => return,
            _ => worktree.diff().await.is_ok_and(|diff| diff.is_empty()),
        };
        if is_spent && worktree.remove().await.is_ok() {
            self.crew().update(&self.id, |member| member.child.worktree = None);
        } else {
            conclusion.report +=
                &format!("\nIts worktree is kept at {path}; send_message makes it go on there.");
        }
    }
}

impl Crew {
    /// Removes a kept worktree, with whatever is in it.
    pub(crate) async fn clean_up(&self, id: &str, guards: &Guards) -> Result<String, String> {
        let child = self.get(id)?;
        if self.update(id, |member| member.run.is_some()) == Some(true) {
            return Err(format!("{} is running; `/agents stop {0}` stops it first", child.id));
        }
        let worktree = open(&child, guards).await?;
        worktree.remove().await.map_err(|error| error.to_string())?;
        self.update(id, |member| member.child.worktree = None);
        Ok(format!("Removed the worktree of {}.", child.id))
    }

    /// What a kept worktree holds that the project does not.
    pub(crate) async fn diff(&self, id: &str, guards: &Guards) -> Result<String, String> {
        let diff = open(&self.get(id)?, guards).await?.diff().await.map_err(|error| error.to_string())?;
        Ok(if diff.is_empty() {
            "It has changed nothing.".to_owned()
        } else {
            guards.masker().await.mask(&diff).into()
        })
    }
}

async fn open(child: &prill_protocol::Child, guards: &Guards) -> Result<Worktree, String> {
    child.worktree.as_ref().ok_or_else(|| format!("{} has no worktree", child.id))?;
    let folder = crate::workspace::worktree_folder(&guards.config, &child.conversation);
    Worktree::open(&guards.config.project, &folder).await.map_err(|error| error.to_string())
}

fn conflict(merge: &Merge) -> String {
    let names: Vec<String> = merge.conflicts.iter().take(20).map(|path| path.display().to_string()).collect();
    format!("Nothing was merged, because its changes conflict with the project's in {}.", names.join(", "))
}

/// Without the background that its parent's conversation gave.
fn job_in(message: &str) -> &str {
    message.rsplit_once("</background>\n\nYour job:\n").map_or(message, |(_, job)| job)
}

/// By the last line that gives a verdict.
fn passes(findings: &str) -> Option<bool> {
    findings.lines().rev().find_map(|line| {
        let line = line.to_lowercase();
        let mut words = line.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        match (words.next()?, words.next()) {
            ("verdict", Some("pass" | "passed")) | ("pass", None) => Some(true),
            ("verdict", Some(_)) | ("fail", None) => Some(false),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_verdict_counts_in_any_dress() {
        let findings =
            ["**Verdict:** PASS", "VERDICT: PASS\nbut then\n`VERDICT: FAIL`", "the tests pass", "FAIL"];
        assert_eq!(findings.map(passes), [Some(true), Some(false), None, Some(false)]);
    }
}
