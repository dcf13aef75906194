//! One trial: set-up, the contender in its seal, and grading in a fresh tree.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use prill_bench::{BenchError, Result};
use prill_host::Status;
use prill_protocol::dollars;
use prill_tasks::{Changes, Grade, Sealed, TaskError};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::contest::{Contest, Worked};
use crate::handle::{blocking, cancelled, failed, of_task};
use crate::relay::{Halt, Purse};
use crate::room::{Room, Tree};
use crate::transcript::Transcript;
use crate::{Agent, Artifact, Outcome, TrialResult, TrialSpec, Trials};

/// How shells say that a program is missing, or cannot be run.
const NOT_RUN: [Status; 2] = [Status::Exited(126), Status::Exited(127)];
/// What a task's test.sh lists the runner's exit code as, among the tests.
const EXIT_CODE: &str = "(exit code 0)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    SettingUp,
    Working,
    Grading,
}

pub(crate) struct Setting<'a> {
    pub purse: Arc<Purse>,
    pub on_phase: &'a (dyn Fn(Phase) + Send + Sync),
    pub cancel: &'a CancellationToken,
}

/// What is known so far, which is saved however the trial ends.
struct Trial<'a> {
    trials: &'a Trials,
    spec: &'a TrialSpec,
    setting: Setting<'a>,
    runner: Sealed,
    result: TrialResult,
    artifacts: Vec<(Artifact, Vec<u8>)>,
}

type Verdict = (Outcome, Option<String>);

impl Trials {
    /// A trial that has a final result is not run again. Whatever goes wrong in one is saved as an error.
    /// `Err` means that it was cancelled, with nothing saved, or that the store cannot be written.
    pub async fn run_trial(
        &self,
        spec: &TrialSpec,
        task_folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<TrialResult> {
        self.run_in(spec, task_folder, Setting { purse: Arc::default(), on_phase: &|_| {}, cancel }).await
    }

    pub(crate) async fn run_in(
        &self,
        spec: &TrialSpec,
        task_folder: &Path,
        setting: Setting<'_>,
    ) -> Result<TrialResult> {
        if let Some(done) = self.store().result(&spec.id()).filter(TrialResult::is_final) {
            return Ok(done);
        }
        let (runner, result) = (self.runner(task_folder), TrialResult::error(spec, ""));
        let mut trial = Trial { trials: self, spec, setting, runner, result, artifacts: Vec::new() };
        let verdict = trial.run(task_folder).await;
        let Trial { mut result, artifacts, setting, .. } = trial;
        (result.outcome, result.reason) = match verdict {
            Ok(verdict) => verdict,
            Err(error) if error == cancelled() || setting.cancel.is_cancelled() => return Err(cancelled()),
            Err(error) => (Outcome::Error, Some(error.to_string())),
        };
        result.finished = Timestamp::now();
        let store = self.store().clone();
        blocking(move || store.save(&result, &artifacts)).await?
    }
}

impl Trial<'_> {
    async fn run(&mut self, task_folder: &Path) -> Result<Verdict> {
        let Setting { on_phase, cancel, .. } = self.setting;
        let room = self.trials.room().await?;
        on_phase(Phase::SettingUp);
        self.result.seals = room.seals;
        let tree = room.tree(&self.spec.task, task_folder, &self.runner, cancel).await?;
        on_phase(Phase::Working);
        let changes = match self.spec.contender.agent {
            Agent::Nothing | Agent::Reference => self.stand_in(room, &tree).await?,
            _ => match self.contend(room, &tree).await? {
                Ok(changes) => changes,
                Err(verdict) => return Ok(verdict),
            },
        };
        on_phase(Phase::Grading);
        let folder = room.new_folder();
        let grade = tree.prepared.grade(&changes, &folder.0, &self.runner, cancel).await;
        folder.remove().await;
        let grade = grade.map_err(of_task)?;
        let verdict = graded(&grade, &changes);
        self.artifacts.push((Artifact::TestOutput, grade.output.into()));
        Ok(verdict)
    }

    async fn stand_in(&mut self, room: &Room, tree: &Tree) -> Result<Changes> {
        let (mut changes, mut transcript) = (Changes::default(), Transcript::default());
        let mut deed = "Did nothing.";
        if self.spec.contender.agent == Agent::Reference {
            let (folder, started) = (room.new_folder(), std::time::Instant::now());
            let solved = tree.prepared.solve(&folder.0, &self.runner, self.setting.cancel).await;
            (self.result.seconds, deed) = (started.elapsed().as_secs_f64(), "Ran solution/solve.sh.");
            folder.remove().await;
            changes = solved.map_err(of_task)?;
        }
        transcript.say("user", &tree.prepared.task.instruction);
        transcript.say("agent", deed);
        self.keep_trajectory(json!({"steps": transcript.into_steps()}), Some(env!("CARGO_PKG_VERSION")));
        self.artifacts.push((Artifact::Diff, changes.diff().into()));
        Ok(changes)
    }

    /// The inner error is a verdict that needs no grading.
    async fn contend(&mut self, room: &Room, tree: &Arc<Tree>) -> Result<Result<Changes, Verdict>> {
        let (contender, cancel) = (&self.spec.contender, self.setting.cancel);
        let endpoint = match &contender.model {
            Some(model) => {
                let found = cancel.run_until_cancelled(self.trials.endpoint(contender, model)).await;
                Some(found.ok_or_else(cancelled)??)
            }
            None => None,
        };
        let prill = (contender.agent == Agent::Prill).then(|| self.trials.prill()).transpose()?;
        let (folder, from) = (room.new_folder(), Arc::clone(tree));
        let folder =
            blocking(move || from.prepared.copy_to(&folder.0).map(|()| folder)).await?.map_err(of_task)?;
        let (prepared, runner, run_purse) = (&tree.prepared, &self.runner, Arc::clone(&self.setting.purse));
        let contest = Contest { contender, endpoint, prill, prepared, folder: &folder.0, runner, run_purse };
        let worked = contest.run(cancel).await?;
        let stopped = self.stopped(&worked);
        self.keep(worked, &prepared.task.instruction);
        let from = Arc::clone(tree);
        let changes = blocking(move || from.prepared.changes(&{ folder }.0)).await?;
        self.artifacts.extend(changes.iter().map(|changes| (Artifact::Diff, changes.diff().into())));
        match (stopped?, changes) {
            (Some(verdict), _) => Ok(Err(verdict)),
            (None, Err(TaskError::Invalid(cause))) => Ok(Err((Outcome::Fail, Some(cause)))),
            (None, changes) => changes.map(Ok).map_err(of_task),
        }
    }

    /// Whether something other than the contender's own choice ended its work.
    fn stopped(&self, Worked { ran, tally, limit, .. }: &Worked) -> Result<Option<Verdict>> {
        let (name, halt) = (&self.spec.contender.name, tally.as_ref().and_then(|tally| tally.halt));
        let last_line = ran.output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it said nothing");
        let said = prill_text::one_line(&prill_text::printable(last_line), 300);
        let timeout = |reason| Ok(Some((Outcome::Timeout, Some(reason))));
        if self.setting.cancel.is_cancelled() || halt == Some(Halt::RunCap) {
            return Err(cancelled());
        }
        if halt == Some(Halt::TrialCap) {
            let cap = dollars(self.spec.contender.max_cost.unwrap_or_default());
            return timeout(format!("It reached the trial's cap of {cap}."));
        }
        match tally {
            Some(tally) if tally.fault.is_some() => {
                Err(BenchError::Failed(tally.fault.clone().unwrap_or_default()))
            }
            Some(tally) if tally.asked == 0 => {
                Err(failed(format!("{name} never asked its model ({said}); see the trial's agent.log.")))
            }
            Some(tally) if tally.replies == 0 => Err(failed(format!(
                "The model of {name} gave no reply; check its server, or allow more time."
            ))),
            None if NOT_RUN.contains(&ran.status) => Err(failed(format!(
                "The command of {name} did not run ({said}); give its program a whole path, and list what else it needs under `readable`."
            ))),
            _ if ran.status == Status::TimedOut => {
                timeout(format!("It was still working after {} s.", limit.as_secs_f64()))
            }
            _ => Ok(None),
        }
    }

    fn keep(&mut self, worked: Worked, instruction: &str) {
        let Worked { ran, seconds, tally, seals, exported, version, .. } = worked;
        (self.result.seconds, self.result.seals) = (seconds, seals);
        let mut transcript = Transcript::default();
        if let Some(tally) = tally {
            (self.result.usage, self.result.cost_usd, self.result.requests) =
                (tally.usage, tally.cost_usd, tally.replies);
            transcript = tally.transcript;
        }
        if transcript.is_empty() {
            transcript.say("user", instruction);
            transcript.say("agent", prill_text::tail(&ran.output, 64 << 10));
        }
        let version = version.or_else(|| Some(exported.as_ref()?["agent"]["version"].as_str()?.to_owned()));
        self.keep_trajectory(
            exported.unwrap_or_else(|| json!({"steps": transcript.into_steps()})),
            version.as_deref(),
        );
        self.artifacts.push((Artifact::AgentOutput, ran.output.into()));
    }

    /// Only the steps of `trajectory` are kept: the totals are the relay's.
    fn keep_trajectory(&mut self, mut trajectory: Value, version: Option<&str>) {
        let (TrialResult { id, usage, cost_usd, .. }, contender) = (&self.result, &self.spec.contender);
        let name = match &contender.agent {
            Agent::Prill => "prill",
            Agent::Command(recipe) if recipe.name != crate::naming::COMMAND => &recipe.name,
            _ => &contender.name,
        };
        let model = contender.model.as_ref().map(ToString::to_string);
        let whole = json!({
            "schema_version": "ATIF-v1.8",
            "session_id": id,
            "agent": {"name": name, "version": version.unwrap_or("unknown"), "model_name": model},
            "final_metrics": {
                "total_prompt_tokens": usage.input_tokens,
                "total_completion_tokens": usage.output_tokens,
                "total_cached_tokens": usage.cached_tokens,
                "total_cost_usd": cost_usd,
                "total_steps": trajectory["steps"].as_array().map(Vec::len),
            },
            "steps": trajectory["steps"].take(),
        });
        self.artifacts.push((Artifact::Transcript, format!("{whole:#}\n").into()));
    }
}

fn graded(grade: &Grade, changes: &Changes) -> Verdict {
    if grade.is_pass() {
        return (Outcome::Pass, None);
    }
    let reason = if grade.timed_out {
        "The tests did not end in time.".to_owned()
    } else if changes.is_empty() {
        "It changed nothing.".to_owned()
    } else {
        why_not_passed(&grade.failed)
    };
    (Outcome::Fail, Some(reason))
}

fn why_not_passed(failed: &[String]) -> String {
    match Vec::from_iter(failed.iter().filter(|name| *name != EXIT_CODE)).as_slice() {
        [] => "The tests failed.".to_owned(),
        [only] => format!("{} did not pass.", prill_text::one_line(only, 200)),
        [first, more @ ..] => {
            format!("{} and {} more did not pass.", prill_text::one_line(first, 200), more.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_names_only_real_tests() {
        let reason =
            |failed: &[&str]| why_not_passed(&Vec::from_iter(failed.iter().map(|it| it.to_string())));
        assert_eq!(reason(&["(exit code 0)"]), "The tests failed.");
        assert_eq!(reason(&["(exit code 0)", "a", "b"]), "a and 1 more did not pass.");
    }
}
