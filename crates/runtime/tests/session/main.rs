//! A session driven as a front end drives it: through ops and events alone.
#![allow(clippy::unwrap_used)]

mod commands;
mod guests;
mod outages;
mod peer;
mod remote;
mod remote_guards;
mod turns;
mod work;

use prill_config::LoadOptions;
use prill_protocol::{Decision, Delivery, Event, Input, Op, Outcome, Question, SessionHandle};
use prill_providers::Choice;
use prill_runtime::{Consent, Opening, SessionOptions};
use prill_testkit::model::{ScriptedModel, call};
use prill_testkit::{Response, Scratch};
use serde_json::json;

struct Driver {
    session: SessionHandle,
    model: ScriptedModel,
    scratch: Scratch,
}

impl Driver {
    fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        Self::with(ScriptedModel::new(replies))
    }

    fn with(model: ScriptedModel) -> Self {
        Self::with_settings(model, "approval: {default_mode: require_approval}")
    }

    fn with_settings(model: ScriptedModel, more: &str) -> Self {
        let scratch = Scratch::default();
        scratch.set(&format!("app: {{base_url: '{}', model: mock}}\n{more}", model.base_url()));
        Self::open(model, scratch)
    }

    fn open(model: ScriptedModel, scratch: Scratch) -> Self {
        let env = [("PRILL_HOME", scratch.home().to_str().unwrap())].into_iter().collect();
        let (config, _) = prill_config::load(&LoadOptions {
            cwd: scratch.project(),
            env,
            config_file: None,
            overrides: vec![],
        });
        let (database, choice) = (config.database(), Choice::default());
        let options = SessionOptions {
            config,
            remote: None,
            database,
            choice,
            consent: Consent { is_given: false, can_ask: true },
            budget: None,
            opening: Opening::Draft,
            may_abridge: false,
            goal: None,
            scores: None,
            save_task: None,
        };
        Self { session: prill_runtime::start(options).unwrap(), model, scratch }
    }

    fn submit(&self, text: &str, delivery: Delivery) {
        self.session.send(Op::Submit { input: Input { text: text.into(), images: vec![] }, delivery });
    }

    async fn until<T>(&mut self, mut pick: impl FnMut(Event) -> Option<T>) -> T {
        loop {
            if let Some(found) = pick(self.session.next().await.expect("the session is open")) {
                return found;
            }
        }
    }

    async fn question(&mut self) -> u64 {
        self.until(|event| if let Event::ApprovalRequested { id, .. } = event { Some(id) } else { None })
            .await
    }

    async fn outcome(&mut self) -> Outcome {
        self.until(|event| if let Event::Result(outcome) = event { Some(outcome) } else { None }).await
    }

    fn command(&self, line: &str) {
        self.session.send(Op::Command { line: line.into() });
    }

    /// What the command says, or its error.
    async fn said(&mut self, line: &str) -> String {
        self.command(line);
        self.output().await
    }

    async fn output(&mut self) -> String {
        self.until(|event| match event {
            Event::CommandOutput { text } | Event::CommandFailed { error: text, .. } => Some(text),
            _ => None,
        })
        .await
    }

    async fn asked(&mut self) -> Question {
        self.until(|event| if let Event::Question(question) = event { Some(question) } else { None }).await
    }

    async fn answer(&mut self, text: &str) -> Question {
        let question = self.asked().await;
        self.decide(question.id, Decision::Answer { text: text.into() });
        question
    }

    async fn idle(&mut self) {
        self.until(|event| (event == Event::Idle).then_some(())).await;
    }

    /// Closes the session, and opens another in the same home and project.
    async fn restart(mut self) -> Self {
        self.session.send(Op::Shutdown);
        while self.session.next().await.is_some() {}
        Self::open(self.model, self.scratch)
    }

    fn decide(&self, id: u64, decision: Decision) {
        self.session.send(Op::Decide { id, decision });
    }
}

fn write_f() -> Response {
    call("write_file", json!({"path": "f", "content": "agent\n"}))
}
