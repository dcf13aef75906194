use std::sync::Arc;

use async_trait::async_trait;
use prill_config::LoadOptions;
use prill_llm::{Delta, Endpoint, LlmError, Model, Request};
use prill_protocol::{AssistantMessage, ChildState, TurnStatus, UserMessage};
use prill_providers::{Choice, Resolved};
use prill_testkit::Scratch;
use prill_testkit::model::{ScriptedModel, call, say};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use crate::events::Events;
use crate::session::Session;
use crate::{Consent, Opening, SessionOptions};

const FATAL_JOB: &str = "Break down.";

struct Brittle(Arc<dyn Model>);

#[async_trait]
impl Model for Brittle {
    fn endpoint(&self) -> &Endpoint {
        self.0.endpoint()
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        assert!(!format!("{:?}", request.messages[0]).contains(FATAL_JOB), "as the test intends");
        self.0.reply(request, on_delta).await
    }
}

#[tokio::test]
async fn a_panic_ends_only_that_sub_agent_and_frees_its_slot() {
    let task = |prompt| call("task", json!({"agent": "explore", "prompt": prompt, "context": "minimal"}));
    let server = ScriptedModel::new([task(FATAL_JOB), task("Look."), say("Found."), say("Done.")]);
    let scratch = Scratch::default();
    scratch
        .set(&format!("app: {{base_url: '{}', model: mock}}\nagents: {{max_running: 1}}", server.base_url()));
    let env = [("PRILL_HOME", scratch.home().to_str().unwrap())].into_iter().collect();
    let (config, _) = prill_config::load(&LoadOptions {
        cwd: scratch.project(),
        env,
        config_file: None,
        overrides: vec![],
    });
    let sound = prill_providers::resolve(&config, &Choice::default()).await.unwrap();
    let options = SessionOptions {
        remote: None,
        database: config.database(),
        config,
        choice: Choice::default(),
        consent: Consent { is_given: false, can_ask: false },
        budget: None,
        opening: Opening::Draft,
        may_abridge: false,
        goal: None,
        scores: None,
        save_task: None,
    };
    let mut session = Session::open(options, Events::new(unbounded_channel().0, false)).unwrap();
    session.model = session.model.with(Arc::new(Resolved { model: Arc::new(Brittle(sound.model)), ..sound }));

    let outcome = Box::pin(session.turn(UserMessage::from_text("go"), None, CancellationToken::new())).await;
    assert_eq!((outcome.status, outcome.text.as_str()), (TurnStatus::Completed, "Done."));
    let states = ["a1", "a2"].map(|id| session.work.crew.get(id).unwrap().state);
    assert_eq!(states, [ChildState::Failed, ChildState::Completed]);
    assert!(server.last_request().results()[0].contains("It failed inside prill"));
}
