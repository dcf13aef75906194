//! The policy's ruling on a call, from facts about the disk that the workspace is on.

use prill_agent::ToolError;
use prill_host::HostError;
use prill_policy::{Call, Ruling};
use prill_protocol::{Effect, Intent, Level, Reach};

use super::Passage;
use super::approval::call;
use crate::remote::Machine;
use crate::site::{Cover, Site};
use crate::workspace::blocking;

impl Passage {
    /// The ruling, and whether the sandbox confines the call and undo covers it.
    pub(super) async fn rule_on(&self, tool: &str, intent: &Intent) -> Result<(Ruling, bool), ToolError> {
        let intent = self.as_in_project(intent);
        // A server runs outside the sandbox, though its changes to the project are recorded.
        let is_confined = intent.reach == Reach::Confined && !matches!(intent.effect, Effect::Mcp { .. });
        let is_covered = if is_confined { self.undo_covers(&intent.effect) } else { Some(false) };
        let tracker = match &self.guards.site {
            Site::Here(tracker) => tracker.clone(),
            Site::There(machine) => {
                let ruled = self.rule_from_afar(machine, call(tool, &intent), is_covered).await;
                return ruled.map_err(|error| ToolError::Failed(error.to_string()));
            }
        };
        let (this, tool) = (self.clone(), tool.to_owned());
        let rule = move || {
            let is_covered =
                is_covered.unwrap_or_else(|| this.heed(Cover::of(&tracker, this.is_first_command())));
            (this.guards.policy.rule_on(&Call { is_covered, ..call(&tool, &intent) }), is_covered)
        };
        Ok(blocking(rule).await)
    }

    /// One round trip for a command, and none for any other call.
    async fn rule_from_afar(
        &self,
        machine: &Machine,
        call: Call<'_>,
        is_covered: Option<bool>,
    ) -> Result<(Ruling, bool), HostError> {
        let policy = &self.guards.policy;
        let for_rules = policy.inquiry_for_new_rules();
        if !for_rules.is_empty() {
            policy.learn(&machine.look(for_rules, None).await?.0);
        }
        let cover = is_covered.is_none().then(|| self.is_first_command());
        let (findings, cover) = machine.look(policy.inquiry(&call), cover).await?;
        let is_covered = is_covered.unwrap_or_else(|| cover.is_some_and(|cover| self.heed(cover)));
        Ok((policy.rule_with(&Call { is_covered, ..call }, &findings), is_covered))
    }

    fn is_first_command(&self) -> bool {
        self.has_run_command.set(()).is_ok()
    }

    fn heed(&self, cover: Cover) -> bool {
        if let Some(warning) = cover.warning {
            self.guards.events.notice_once(Level::Warning, warning);
        }
        cover.is_whole
    }

    /// The rules speak of the project, and hold for a sub-agent's copy of it too.
    pub(super) fn as_in_project(&self, intent: &Intent) -> Intent {
        let mut intent = intent.clone();
        if let Some(isolation) = self.guards.isolation()
            && let Effect::Read { path } | Effect::Write { path, .. } | Effect::Delete { path } =
                &mut intent.effect
            && let Ok(within) = std::path::Path::new(path).strip_prefix(&isolation.copy)
        {
            *path = isolation.project.join(within).to_string_lossy().into_owned();
        }
        intent
    }
}
