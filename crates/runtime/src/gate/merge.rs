//! A sub-agent's worktree comes back through the gate, as one change.

use std::path::Path;

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError, ToolOutput};
use prill_host::{HostError, Links, Permit};
use prill_policy::Ruling;
use prill_protocol::{Effect, Intent, Reach, ToolSpec};
use prill_undo::Scope;
use prill_worktree::{Merge, WorktreeError};

use super::Passage;
use super::approval::Request;

/// The rules for writing files hold for a merge.
const JUDGED_AS: &str = "write_file";

struct Proposal {
    spec: ToolSpec,
    intent: Intent,
}

#[async_trait]
impl Tool for Proposal {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_read_only(&self) -> bool {
        false
    }

    async fn prepare(&self, _: Arguments) -> Result<Action, ToolError> {
        Ok(Action::new(self.intent.clone(), |_| async { Ok(ToolOutput::default()) }))
    }
}

impl Passage {
    /// Returns the diff, as people may see it; `None` if the files have changed since it was worked out.
    pub(crate) async fn merge(&self, child: &str, merge: Merge) -> Result<Option<String>, ToolError> {
        self.gather_secrets().await?;
        let intent = |path: &Path, reach: &Reach, diff: &str| Intent {
            title: format!("the work of {child}"),
            effect: Effect::Write { path: path.to_string_lossy().into_owned(), diff: diff.to_owned() },
            reach: reach.clone(),
        };
        let refuse_unsaved = || merge.paths.iter().try_for_each(|path| self.guards.editor.refuse_path(path));
        refuse_unsaved()?;
        // The file with the strictest ruling stands for them all, so there is one question at most.
        let mut strictest = (0, &self.guards.config.project, Reach::Confined);
        for path in &merge.paths {
            let reach = self.reach_of(path).await?;
            let strictness = match self.rule_on(JUDGED_AS, &intent(path, &reach, "")).await?.0 {
                Ruling::Allow => 1,
                Ruling::Warn(_) => 2,
                Ruling::Ask(_) if reach == Reach::Confined => 3,
                Ruling::Ask(_) => 4,
                Ruling::Deny(_) => 5,
            };
            if strictness > strictest.0 {
                strictest = (strictness, path, reach);
            }
        }
        let spec = ToolSpec {
            name: JUDGED_AS.to_owned(),
            description: String::new(),
            parameters: Default::default(),
        };
        let tool = Proposal { spec, intent: intent(strictest.1, &strictest.2, &merge.diff) };
        let request = Request { call_id: child, tool: &tool, arguments: &Arguments::new(), by_hook: None };
        let cleared = self
            .cancel
            .run_until_cancelled(self.clear(&request))
            .await
            .ok_or_else(ToolError::cancelled)??;
        refuse_unsaved()?;

        let diff = self.masker().mask(&merge.diff).into_owned();
        let watch = self.watch(Some(Scope::Tree), cleared.counts_on_undo).await?;
        let applied = merge.apply().await;
        self.snapshot_after(watch).await;
        match applied {
            Ok(()) => Ok(Some(diff)),
            Err(WorktreeError::Stale(_)) => Ok(None),
            Err(error) => Err(ToolError::Failed(error.to_string())),
        }
    }

    /// A file that commands may not change, such as a hook's, is not changed by way of a copy either.
    async fn reach_of(&self, path: &Path) -> Result<Reach, ToolError> {
        match self.guards.host.load(&path.to_string_lossy(), Links::Keep).await.map(|loaded| loaded.permit) {
            Ok(Permit::Outside { reason }) => Ok(Reach::Outside { reason }),
            // The merge may turn a folder into a file.
            Ok(_) | Err(HostError::IsFolder(_)) => Ok(Reach::Confined),
            Err(error) => Err(ToolError::Failed(error.to_string())),
        }
    }
}
