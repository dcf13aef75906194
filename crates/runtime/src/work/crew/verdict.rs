//! What becomes of a sub-agent's edits: another checks them, and a worktree's are merged.

use std::path::PathBuf;

use prill_protocol::{ChildState, Event, Record};
use prill_text::{head, tail};
use prill_worktree::Worktree;

use super::definitions::Traces;
use super::run::{Assignment, failed};
use super::worktrees::{conflict, land, left_behind};
use super::{Conclusion, Order, View};
use crate::session::Session;

const MOST_QUOTED_BYTES: usize = 8000;

impl Assignment {
    /// `unmerged` gets the files that it wrote and that no merge takes, such as ignored ones.
    pub(super) async fn review(
        &self,
        report: String,
        session: &Session,
        worktree: Option<&Worktree>,
        traces: &Traces,
        unmerged: &mut Vec<PathBuf>,
    ) -> Conclusion {
        let completed = |report| Conclusion { state: ChildState::Completed, report };
        // Before the check, so that what its commands leave behind is not merged.
        let merge = match worktree {
            Some(worktree) => match worktree.merge().await {
                Ok(merge) if !merge.conflicts.is_empty() => {
                    return failed(format!(
                        "{report}\n\n{}",
                        conflict(&merge, worktree, &session.guards).await
                    ));
                }
                Ok(merge) => {
                    *unmerged = left_behind(&traces.written, worktree, &merge, &self.parent.passage.guards);
                    Some(merge).filter(|merge| !merge.paths.is_empty())
                }
                Err(error) => return failed(format!("{report}\n\nNothing was merged: {error}")),
            },
            None => None,
        };
        if self.definition.name == "verify" && merge.is_none() {
            let warning =
                if traces.has_changed_project { "Its commands changed the project's files.\n" } else { "" };
            return completed(format!("{warning}{report}"));
        }
        if merge.is_none() && !traces.has_changed_project {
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
        match land(&self.id, merge, worktree, &self.parent.passage.until(self.cancel.clone())).await {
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
        let diff = diff
            .map(|diff| format!("\n<diff>\n{}\n</diff>", head(diff, MOST_QUOTED_BYTES)))
            .unwrap_or_default();
        let prompt = format!(
            "Check the work of {}.\n<job>\n{}\n</job>\n<report>\n{}\n</report>{}",
            self.id,
            head(&asked.collect::<Vec<_>>().join("\n\n"), MOST_QUOTED_BYTES),
            head(report, MOST_QUOTED_BYTES),
            diff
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
                let said = format!("Not verified: {id} gave no verdict. It said:\n{quoted}");
                if diff.is_empty() { Ok(format!("\n\n{said}")) } else { Err(said) }
            }
            (ChildState::Completed, Some(false)) => Err(format!("It failed the check by {id}:\n{quoted}")),
            (state, _) => Err(format!("It could not be checked, as {id} is {state}: {quoted}")),
        }
    }
}

/// Without the background that its parent's conversation gave.
fn job_in(message: &str) -> &str {
    message.rsplit_once("</background>\n\nYour job:\n").map_or(message, |(_, job)| job)
}

/// By the last line that gives a verdict.
pub(super) fn passes(findings: &str) -> Option<bool> {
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
