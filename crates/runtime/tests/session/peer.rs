//! A session whose workspace is behind a real link, to a peer with a home of its own.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prill_config::LoadOptions;
use prill_protocol::{Delivery, Event};
use prill_providers::Choice;
use prill_remote::{Dial, Link, PeerOptions, Stream};
use prill_runtime::{Consent, Destination, Opening, Remote, SessionOptions};
use prill_testkit::Scratch;
use prill_testkit::model::ScriptedModel;
use prill_undo::UndoError;
use tokio_util::sync::CancellationToken;

use crate::Driver;

pub struct Peer {
    pub disk: Scratch,
    pub link: Link,
    pub origin: &'static str,
    pub is_guest: bool,
    wire: Wire,
}

#[derive(Clone)]
struct Wire {
    options: PeerOptions,
    cut: Arc<Mutex<CancellationToken>>,
    stall: Arc<tokio::sync::Notify>,
    peer: Arc<tokio::sync::Mutex<()>>,
}

#[async_trait]
impl Dial for Wire {
    async fn dial(&self) -> Result<Stream, String> {
        let only_peer = self.peer.clone().lock_owned().await;
        let ((ours, mut near), (mut far, theirs)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        let cut = CancellationToken::new();
        *self.cut.lock().unwrap() = cut.clone();
        let stall = self.stall.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = cut.cancelled() => {}
                () = stall.notified() => cut.cancelled().await,
                _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
            }
        });
        let stream = |end| {
            let (reader, writer) = tokio::io::split(end);
            Stream::new(reader, writer)
        };
        let serving = prill_remote::serve(stream(theirs), self.options.clone());
        tokio::spawn(async move { (serving.await, only_peer).0 });
        Ok(stream(ours))
    }
}

impl Peer {
    pub fn new(origin: &'static str) -> Self {
        let disk = Scratch::default();
        let options =
            PeerOptions { calls: prill_runtime::peer_calls(), ..PeerOptions::new(disk.home(), None) };
        let wire = Wire { options, cut: Arc::default(), stall: Arc::default(), peer: Arc::default() };
        Self { link: Link::new("box", wire.clone()), disk, origin, is_guest: false, wire }
    }

    pub fn guest(origin: &'static str) -> Self {
        Self { is_guest: true, ..Self::new(origin) }
    }

    /// No more bytes pass, and neither side is told.
    pub fn stall(&self) {
        self.wire.stall.notify_one();
    }

    pub fn cut(&self) {
        self.wire.cut.lock().unwrap().cancel();
    }

    pub async fn driver(&self, model: ScriptedModel, settings: &str) -> Driver {
        let scratch = Scratch::default();
        scratch.set(&format!("app: {{base_url: '{}', model: mock}}\n{settings}", model.base_url()));
        self.open(model, scratch, Opening::Draft).await.unwrap()
    }

    /// `scratch` is this machine's.
    pub async fn open(
        &self,
        model: ScriptedModel,
        scratch: Scratch,
        opening: Opening,
    ) -> Result<Driver, UndoError> {
        let env = [("PRILL_HOME", scratch.home().to_str().unwrap())].into_iter().collect();
        let (config, problems) =
            prill_config::load_for_remote(&LoadOptions { cwd: scratch.project(), env, ..Default::default() });
        assert_eq!(problems, []);
        let destination = Destination {
            origin: self.origin.into(),
            workspace: self.disk.project(),
            is_guest: self.is_guest,
        };
        let options = SessionOptions {
            remote: Some(Remote::open(&self.link, destination, &config).await.unwrap()),
            database: config.database(),
            config,
            choice: Choice::default(),
            consent: Consent { is_given: false, can_ask: true },
            budget: None,
            opening,
            may_abridge: false,
            goal: None,
            scores: None,
            save_task: None,
        };
        Ok(Driver { session: prill_runtime::start(options)?, model, scratch })
    }
}

impl Driver {
    /// Every event of a turn, in which each question gets `decision`.
    pub async fn deciding(&mut self, text: &str, decision: prill_protocol::Decision) -> Vec<Event> {
        self.submit(text, Delivery::Steer);
        let mut events = Vec::new();
        while !matches!(events.last(), Some(Event::Result(_))) {
            events.push(self.session.next().await.unwrap());
            if let Some(Event::ApprovalRequested { id, .. }) = events.last() {
                self.decide(*id, decision.clone());
            }
        }
        events
    }

    pub async fn confirm(&mut self, line: &str) -> String {
        self.command(line);
        let question = self.asked().await;
        self.decide(question.id, prill_protocol::Decision::Allow);
        self.output().await;
        question.detail
    }

    pub async fn close(mut self) -> (ScriptedModel, Scratch) {
        self.session.send(prill_protocol::Op::Shutdown);
        while self.session.next().await.is_some() {}
        (self.model, self.scratch)
    }
}

pub fn reasons_to_ask(events: &[Event]) -> Vec<&str> {
    let why = events.iter().filter_map(|event| match event {
        Event::ApprovalRequested { why, .. } => Some(why.as_str()),
        _ => None,
    });
    why.collect()
}
