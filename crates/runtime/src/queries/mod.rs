//! Answers a front end's queries on a task of their own, so that typing never waits for a turn.

mod completions;
mod memory;

use std::sync::Arc;

use prill_protocol::{Event, Level, Memo, Query, Reply};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{JoinHandle, JoinSet};

use self::completions::Completer;
use self::memory::Memory;
use crate::commands;
use crate::gate::Guards;
use crate::recorder::Recorder;
use crate::workspace::blocking;

pub(crate) enum Errand {
    /// With the conversation that is open.
    Query(u64, Query, Arc<Recorder>),
    Keep(Memo),
}

pub(crate) struct Clerk {
    errands: UnboundedSender<Errand>,
    task: JoinHandle<()>,
}

impl Clerk {
    pub(crate) fn start(guards: Arc<Guards>) -> Self {
        let (errands, inbox) = unbounded_channel();
        Self { errands, task: tokio::spawn(serve(inbox, guards)) }
    }

    pub(crate) fn send(&self, errand: Errand) {
        let _ = self.errands.send(errand);
    }

    /// Waits until the last draft is on disk.
    pub(crate) async fn finish(self) {
        drop(self.errands);
        let _ = self.task.await;
    }
}

async fn serve(mut inbox: UnboundedReceiver<Errand>, guards: Arc<Guards>) {
    let mut completer = Completer::default();
    let mut listings = JoinSet::new();
    while let Some(errand) = inbox.recv().await {
        let memory = Memory::of(&guards);
        match errand {
            Errand::Query(id, query, recorder) => {
                let reply = match query {
                    Query::Memory => blocking(move || memory.recall()).await,
                    Query::Completions { text } => {
                        let (from, items) = completer.complete(&text, &guards, &recorder).await;
                        Reply::Completions { from, items }
                    }
                    Query::Outline => Reply::Outline {
                        session: Box::new(recorder.info()),
                        modes: completions::modes(&guards),
                        commands: completions::all_commands(&guards, false),
                    },
                    Query::Entries { last } => {
                        let read = blocking(move || recorder.with_log(|log| log.entries())).await;
                        let mut entries = read.unwrap_or_else(|error| {
                            guards.events.notice_once(Level::Error, error);
                            Vec::new()
                        });
                        entries.retain(|entry| entry.id <= last);
                        Reply::Entries { entries }
                    }
                    Query::Models => {
                        let guards = guards.clone();
                        listings.spawn(async move {
                            let (items, _) = commands::models_on_offer(&guards).await;
                            guards.events.send(Event::Reply { id, reply: Reply::Models { items } });
                        });
                        continue;
                    }
                };
                guards.events.send(Event::Reply { id, reply });
            }
            Errand::Keep(memo) => {
                let this = guards.clone();
                if let Err(error) = blocking(move || memory.keep(memo, &this)).await {
                    let home = guards.config.home.path().display();
                    let text = format!("the draft, history and theme are not kept ({error}); check {home}");
                    guards.events.notice_once(Level::Warning, text);
                }
            }
        }
    }
}
