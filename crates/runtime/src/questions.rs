//! Questions that wait for the user's answer.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use prill_protocol::{Decision, Event};
use tokio::sync::oneshot;

#[derive(Default)]
pub(crate) struct Questions(Mutex<Open>);

#[derive(Default)]
struct Open {
    last_id: u64,
    answers: HashMap<u64, oneshot::Sender<Decision>>,
}

impl Questions {
    /// The new question's id, which is never used again, and its answer.
    pub(crate) fn open(&self) -> (u64, impl Future<Output = Decision> + use<>) {
        let (sender, answer) = oneshot::channel();
        let mut open = self.lock();
        open.answers.retain(|_, sender| !sender.is_closed());
        open.last_id += 1;
        let id = open.last_id;
        open.answers.insert(id, sender);
        (id, async { answer.await.unwrap_or(Decision::Refuse { reason: None }) })
    }

    pub(crate) async fn confirm(&self, text: &str, send: impl FnOnce(Event)) -> Decision {
        let (id, answer) = self.open();
        send(Event::Question(prill_protocol::Question { id, text: text.to_owned(), ..Default::default() }));
        answer.await
    }

    /// An answer to a question that is no longer open is dropped.
    pub(crate) fn decide(&self, id: u64, decision: Decision) {
        if let Some(sender) = self.lock().answers.remove(&id) {
            let _ = sender.send(decision);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
