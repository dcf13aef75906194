//! Questions that wait for the user's answer.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use prill_protocol::{Decision, Event, Form, Item, Question};
use tokio::sync::oneshot;

use crate::events::Events;

pub(crate) struct Questions {
    events: Events,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    last_id: u64,
    answers: HashMap<u64, oneshot::Sender<Decision>>,
}

/// Takes its question off the screen, if it is dropped unanswered.
struct Asked<'a> {
    questions: &'a Questions,
    id: u64,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.questions.lock().answers.remove(&self.id).is_some() {
            self.questions.events.send(Event::QuestionWithdrawn { id: self.id });
        }
    }
}

impl Questions {
    pub(crate) fn new(events: Events) -> Self {
        Self { events, open: Mutex::default() }
    }

    /// Sends the event that `with_id` makes, and waits. An id is never used again.
    pub(crate) async fn put(&self, with_id: impl FnOnce(u64) -> Event) -> Decision {
        let (sender, answer) = oneshot::channel();
        let asked = {
            let mut open = self.lock();
            open.last_id += 1;
            let id = open.last_id;
            open.answers.insert(id, sender);
            Asked { questions: self, id }
        };
        self.events.send(with_id(asked.id));
        answer.await.unwrap_or(Decision::Refuse { reason: None })
    }

    pub(crate) async fn ask(&self, question: Question) -> Decision {
        self.put(|id| Event::Question(Question { id, ..question })).await
    }

    /// `None` if the user leaves the picker.
    pub(crate) async fn choose(&self, text: &str, items: Vec<Item>, takes_other: bool) -> Option<String> {
        self.answer_to(text, "", Form::Choose { items, takes_other }).await
    }

    pub(crate) async fn answer_to(&self, text: &str, detail: &str, form: Form) -> Option<String> {
        let question = Question { text: text.into(), detail: detail.into(), form, ..Question::default() };
        match self.ask(question).await {
            Decision::Answer { text } => Some(text.trim().to_owned()),
            _ => None,
        }
    }

    /// An answer to a question that is no longer open is dropped.
    pub(crate) fn decide(&self, id: u64, decision: Decision) {
        if let Some(sender) = self.lock().answers.remove(&id) {
            let _ = sender.send(decision);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn is_yes(decision: &Decision) -> bool {
    matches!(decision, Decision::Allow | Decision::AllowForConversation | Decision::AllowForProject)
}
