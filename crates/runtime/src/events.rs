use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use prill_protocol::{Event, Level};
use tokio::sync::mpsc::UnboundedSender;

/// The way to the front end.
#[derive(Clone)]
pub(crate) struct Events {
    sender: UnboundedSender<Event>,
    said: Arc<Mutex<HashSet<String>>>,
}

impl Events {
    pub(crate) fn new(sender: UnboundedSender<Event>) -> Self {
        Self { sender, said: Arc::default() }
    }

    /// A front end that has gone also closes the channel of ops, which ends the session.
    pub(crate) fn send(&self, event: Event) {
        let _ = self.sender.send(event);
    }

    pub(crate) fn notice(&self, level: Level, text: impl ToString) {
        self.send(Event::Notice { level, text: text.to_string() });
    }

    /// For a standing fault, which is met again and again and is worth one warning in a session.
    pub(crate) fn notice_once(&self, level: Level, text: impl ToString) {
        let text = text.to_string();
        if self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) {
            self.notice(level, text);
        }
    }
}
