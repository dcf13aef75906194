use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use prill_protocol::{Event, Input, Level, Status};
use tokio::sync::mpsc::UnboundedSender;

/// The way to the front end.
#[derive(Clone)]
pub(crate) struct Events {
    sender: UnboundedSender<Event>,
    said: Arc<Mutex<HashSet<String>>>,
    /// As last sent. Only an interactive front end gets it.
    status: Option<Arc<Mutex<Status>>>,
}

impl Events {
    pub(crate) fn new(sender: UnboundedSender<Event>, is_interactive: bool) -> Self {
        Self { sender, said: Arc::default(), status: is_interactive.then(Arc::default) }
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

    pub(crate) fn hand_back(&self, input: Input) {
        self.send(Event::InputReturned { text: input.text, images: input.images });
    }

    /// Sends the status if `change` changes it. `None` if nobody is shown one.
    pub(crate) fn update_status<T>(&self, change: impl FnOnce(&mut Status) -> T) -> Option<T> {
        let mut status = self.status.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let before = status.clone();
        let result = change(&mut status);
        if *status != before {
            self.send(Event::Status(status.clone()));
        }
        Some(result)
    }
}
