//! The tools for todos, goals and sub-agents.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prill_agent::{Action, Arguments, CallContext, Journal, Tool, ToolError, ToolOutput};
use prill_protocol::{Effect, GoalState, Intent, NoteKind, Reach, Record, ToolSpec};
use prill_providers::Resolved;
use prill_text::one_line;
use prill_tools::{Args, invalid};
use serde::Deserialize;

use super::crew::{self, Order, Starter, View};
use super::todos;
use crate::gate::{Passage, Place};

const SPECS: &str = include_str!("../../specs/work.json");
const ID: &[&str] = &["id", "job_id", "agent_id", "task_id"];
const MESSAGE: &[&str] = &["message", "prompt", "text", "question"];
const USUAL_WAIT_SECONDS: f64 = 300.0;
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Todowrite,
    Todoread,
    CreateGoal,
    UpdateGoal,
    GetGoal,
    Task,
    SendMessage,
    ListAgents,
    WaitAgent,
    InterruptAgent,
    ReportToParent,
    RequestGuidance,
}

struct WorkTool {
    kind: Kind,
    spec: ToolSpec,
    starter: Starter,
}

/// `own` with those that this agent gets for its work. A small model gets only what it cannot do without.
pub(crate) fn tools(
    mut own: Vec<Arc<dyn Tool>>,
    passage: &Passage,
    model: &Arc<Resolved>,
) -> Vec<Arc<dyn Tool>> {
    let (role, is_lean) = (passage.guards.role.as_deref(), model.model.endpoint().is_lean);
    let may_delegate = role.map_or(0, |role| role.depth) < passage.guards.config.settings.agents.max_depth;
    let is_offered = |kind: Kind| match (kind, role) {
        (Kind::UpdateGoal, None) if is_lean => passage.work.goal.get().is_some(),
        _ if is_lean => false,
        (Kind::Task | Kind::SendMessage, _) => may_delegate,
        (Kind::ListAgents | Kind::WaitAgent | Kind::InterruptAgent, None) => may_delegate,
        (Kind::ReportToParent | Kind::RequestGuidance, _) => role.is_some(),
        (Kind::Todoread, _) | (_, None) => true,
        (_, Some(_)) => false,
    };
    let specs: Vec<ToolSpec> = serde_json::from_str(SPECS).expect("the built-in specs are valid");
    let mut always = Vec::new();
    for mut spec in specs {
        let kind =
            serde_json::from_value(spec.name.as_str().into()).expect("each spec names a built-in tool");
        if !is_offered(kind) {
            continue;
        }
        if kind == Kind::Task {
            spec.description += &crew::catalogue(&passage.guards);
        }
        let tool =
            WorkTool { kind, spec, starter: Starter { passage: passage.clone(), model: model.clone() } };
        let list =
            if matches!(kind, Kind::ReportToParent | Kind::RequestGuidance) { &mut always } else { &mut own };
        list.push(Arc::new(tool));
    }
    own.retain(|tool| role.is_none_or(|role| role.may_use(tool.as_ref())));
    own.extend(always);
    own
}

/// These write no file, so what they are given may quote a masked secret.
pub(crate) fn is_own_tool(name: &str) -> bool {
    serde_json::from_value::<Kind>(name.into()).is_ok()
}

type Running = BoxFuture<'static, Result<ToolOutput, ToolError>>;

#[async_trait]
impl Tool for WorkTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn aliases(&self) -> &[&str] {
        match self.kind {
            Kind::Todowrite => &["todo_write", "update_plan", "write_todos"],
            Kind::Todoread => &["todo_read"],
            Kind::Task => &["agent", "spawn_agent"],
            _ => &[],
        }
    }

    fn is_read_only(&self) -> bool {
        matches!(self.kind, Kind::Todoread | Kind::GetGoal | Kind::ListAgents)
    }

    /// A sub-agent's own sub-agents run in its slot, and so one at a time.
    fn runs_beside_others(&self) -> bool {
        self.is_read_only() || self.kind == Kind::Task && self.starter.passage.guards.role.is_none()
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (args, starter) = (Args::new(arguments), self.starter.clone());
        let work = starter.passage.work.clone();
        let own_id = starter.passage.guards.role.as_ref().map(|role| role.id.clone()).unwrap_or_default();
        Ok(match self.kind {
            Kind::Todowrite => {
                let todos = todos::parse(&args)?;
                action("", move |_| async move { work.todos.write(todos).map(ToolOutput::text) }.boxed())
            }
            Kind::Todoread => at_once("", move || Ok(work.todos.read())),
            Kind::GetGoal => at_once("", move || Ok(work.goal.describe())),
            Kind::CreateGoal => {
                let objective = args.filled_text(&["objective", "goal"])?;
                at_once(&objective.clone(), move || {
                    work.goal.create_for_model(objective).map(|()| "The goal is set.".into())
                })
            }
            Kind::UpdateGoal => update_goal(&args, starter.passage)?,
            Kind::Task => {
                let order = order(&args)?;
                let title = format!("{}: {}", order.agent, order.prompt);
                action(&title, move |call| async move { starter.start(order, &call.cancel).await }.boxed())
            }
            Kind::SendMessage => {
                let (id, message) = (args.filled_text(ID)?, args.filled_text(MESSAGE)?);
                let title = format!("{id}: {message}");
                action(&title, move |call| {
                    async move { starter.send(&id, message, &call.cancel).await }.boxed()
                })
            }
            Kind::ListAgents => {
                let id = args.optional_text(ID)?;
                at_once(&id.clone().unwrap_or_default(), move || match id {
                    Some(id) => work.crew.inspect(&id),
                    None => Ok(work.crew.list()),
                })
            }
            Kind::WaitAgent => wait_agent(&args, starter.passage)?,
            Kind::InterruptAgent => {
                let id = args.filled_text(ID)?;
                action(&id.clone(), move |_| {
                    async move {
                        let said =
                            work.crew.cancel(&id, "its parent cancelled it").map_err(ToolError::Failed)?;
                        work.crew.stop(&id).await;
                        Ok(ToolOutput::text(said))
                    }
                    .boxed()
                })
            }
            Kind::ReportToParent => {
                let message = args.filled_text(MESSAGE)?;
                at_once(&message.clone(), move || Ok(work.crew.hear(&own_id, &message)))
            }
            Kind::RequestGuidance => {
                let question = args.filled_text(MESSAGE)?;
                at_once(&question.clone(), move || {
                    starter
                        .passage
                        .guards
                        .role
                        .iter()
                        .for_each(|role| drop(role.question.set(question.clone())));
                    Ok("Asked. The answer will be your next message.".to_owned())
                })
            }
        })
    }
}

fn action(title: &str, run: impl FnOnce(CallContext) -> Running + Send + 'static) -> Action {
    Action::new(Intent { title: one_line(title, 200), effect: Effect::Internal, reach: Reach::Confined }, run)
}

fn at_once(title: &str, run: impl FnOnce() -> Result<String, String> + Send + 'static) -> Action {
    action(title, |_| async { run().map(ToolOutput::text).map_err(ToolError::Failed) }.boxed())
}

fn order(args: &Args) -> Result<Order, ToolError> {
    let view = match args.optional_text(&["context"])?.map(|word| word.to_lowercase()).as_deref() {
        Some("minimal" | "none") => View::Minimal,
        None | Some("recent") => View::Recent,
        Some("full") => View::Full,
        Some(_) => return Err(invalid(&["context"], "must be minimal, recent or full")),
    };
    Ok(Order {
        agent: args
            .optional_text(&["agent", "subagent_type", "agent_type", "mode"])?
            .unwrap_or("general".into()),
        prompt: args.filled_text(&["prompt", "message", "task", "description"])?,
        is_background: args.flag(&["background", "run_in_background"])?,
        has_worktree: args.flag(&["worktree"])?
            || args.optional_text(&["isolation"])?.as_deref() == Some("worktree"),
        view,
    })
}

fn wait_agent(args: &Args, passage: Passage) -> Result<Action, ToolError> {
    let id = args.optional_text(ID)?;
    let seconds =
        args.number(&["timeout", "seconds"])?.or(args.number(&["timeout_ms"])?.map(|ms| ms / 1000.0));
    let patience = Duration::from_secs_f64(seconds.unwrap_or(USUAL_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS));
    Ok(action(&id.clone().unwrap_or_default(), move |call| {
        async move {
            let crew = &passage.work.crew;
            tokio::select! {
                waited = crew.wait(id.as_deref()) => waited.map_err(ToolError::Failed)?,
                () = passage.guards.mailbox.steered() => {}
                () = tokio::time::sleep(patience) => {}
                () = call.cancel.cancelled() => {}
            }
            Ok(ToolOutput::text(crew.list()))
        }
        .boxed()
    }))
}

fn update_goal(args: &Args, passage: Passage) -> Result<Action, ToolError> {
    let (status, reason) =
        (args.filled_text(&["status", "state"])?.to_lowercase(), args.optional_text(&["reason"])?);
    match status.as_str() {
        "complete" | "completed" | "done" => Ok(action("complete", move |_| {
            async move { complete(&passage).await.map_err(ToolError::Failed) }.boxed()
        })),
        "blocked" => Ok(at_once("blocked", move || {
            let reason = one_line(reason.as_deref().unwrap_or("the model gave no reason"), 1000);
            passage.work.goal.open_to_model()?;
            passage.work.goal.end(GoalState::Blocked, Some(reason))?;
            Ok("The goal is blocked. Tell the user what you need.".to_owned())
        })),
        _ => Err(invalid(&["status"], "must be complete or blocked; only the user pauses or resumes a goal")),
    }
}

/// `Err` has the output of a check that failed.
async fn run_check(check: &str, passage: &Passage) -> Result<(), String> {
    let timeout = Duration::from_secs_f64(passage.guards.config.settings.goal.check_timeout_seconds);
    let ran = passage.run_own(check, Place::Sandbox, timeout).await;
    passage.work.recorder.append(Record::Ran(ran.clone())).map_err(|error| error.to_string())?;
    if ran.is_error {
        Err(format!("The goal is not complete: `{check}` failed.\n{}", ran.output))
    } else {
        Ok(())
    }
}

/// At the end of a turn, a goal that was complete is open again if later changes have broken its check.
pub(crate) async fn check_again(passage: &Passage) -> Result<(), String> {
    let Some(check) = passage.work.goal.outdated_check() else { return Ok(()) };
    let Err(text) = run_check(&check, passage).await else { return Ok(()) };
    passage.guards.mailbox.post(Record::Note { about: NoteKind::Goal, text });
    passage.work.goal.reopen()
}

async fn complete(passage: &Passage) -> Result<ToolOutput, String> {
    let work = &passage.work;
    let goal = work.goal.open_to_model()?;
    if work.crew.is_busy() || work.crew.has_open() {
        return Err(
            "Sub-agents are running, or wait for guidance; see them to their end, or interrupt them.".into(),
        );
    }
    if let Some(check) = &goal.check {
        run_check(check, passage).await?;
    }
    // The user may have changed it while the check ran.
    let now = work.goal.open_to_model()?;
    if (now.objective, now.check) != (goal.objective, goal.check) {
        return Err("The user has changed the goal meanwhile; read it again with get_goal.".to_owned());
    }
    work.goal.end(GoalState::Complete, None)?;
    Ok(ToolOutput::text("The goal is complete. Tell the user what was done."))
}
