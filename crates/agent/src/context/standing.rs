//! What must outlive the messages that brought it: the rules in force, and the user's requests.

use prill_protocol::{NoteKind, Part, TurnStatus, UserMessage};
use serde::{Deserialize, Serialize};

use crate::size;

const MOST_REQUESTS: usize = 24;
/// What is remembered of a request once a later turn has begun.
const OLD_REQUEST_TOKENS: u64 = 2000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// The latest note on each subject, oldest first.
    pub rules: Vec<(NoteKind, String)>,
    pub requests: Vec<Request>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    /// A label stands for each picture.
    pub text: String,
    /// Tells whether a message holds this request.
    pub parts: Vec<u64>,
    pub is_automatic: bool,
    /// `None` while its turn runs.
    pub status: Option<TurnStatus>,
}

impl Standing {
    pub(super) fn note(&mut self, about: NoteKind, text: &str) {
        use NoteKind::{Briefing, Date, Instructions, Mode, Skill, Skills};
        if matches!(about, Briefing | Date | Instructions { .. } | Mode { .. } | Skill { .. } | Skills) {
            self.rules
                .retain(|(old, _)| *old != about && !matches!((old, &about), (Mode { .. }, Mode { .. })));
            self.rules.push((about, text.to_owned()));
        }
    }

    pub(super) fn request(&mut self, message: &UserMessage) {
        if !message.is_automatic {
            for old in self.requests.iter_mut().filter(|old| old.status.is_some()) {
                old.text = size::clipped(&old.text, OLD_REQUEST_TOKENS).into_owned();
            }
        }
        // The first request often sets the terms for all the rest, and a turn's first for its steering.
        if self.requests.len() == MOST_REQUESTS {
            let ended = self.requests.iter().skip(1).position(|old| old.status.is_some());
            self.requests.remove(ended.map_or(2, |index| index + 1));
        }
        let labels = message.images().map(|image| format!("\n{}", image.label()));
        self.requests.push(Request {
            text: message.text() + &labels.collect::<String>(),
            parts: texts(message).map(fingerprint).collect(),
            is_automatic: message.is_automatic,
            status: None,
        });
    }

    pub(super) fn end_turn(&mut self, status: TurnStatus) {
        self.requests.retain(|request| !request.is_automatic);
        for request in &mut self.requests {
            request.status.get_or_insert(status);
        }
    }

    /// The earlier requests, and those that survive word for word: the running turn's, and the
    /// user's latest in any case.
    pub(crate) fn split_requests(&self) -> (&[Request], &[Request]) {
        let running = self.requests.iter().position(|request| request.status.is_none());
        let latest = self.requests.iter().rposition(|request| !request.is_automatic);
        self.requests.split_at(running.into_iter().chain(latest).min().unwrap_or(0))
    }
}

pub(crate) fn texts(message: &UserMessage) -> impl Iterator<Item = &str> {
    message.parts.iter().filter_map(|part| match part {
        Part::Text { text } => Some(text.as_str()),
        Part::Image(_) => None,
    })
}

pub(crate) fn fingerprint(text: &str) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}
