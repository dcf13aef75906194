//! What a server's refusals have taught us to send differently.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use prill_protocol::{Image, Message};
use serde::Deserialize;

use crate::{Endpoint, Request};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Remedy {
    TextCalls,
    /// The request is too large: the old images go first.
    FewerImages,
    /// An image was refused: the newest goes first, since the others passed before.
    DropImage,
    ForgetReasoning,
    ReplayReasoning,
    CompletionCap,
    /// The output limit on record is more than this host allows.
    ForgetLimit,
    NoBetas,
    NoCacheMarks,
    /// It changes the endpoint, and nothing here.
    ResponsesWire,
    /// Leave out a field, by JSON pointer, that the user did not ask for.
    Omit(String),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Adjustments {
    pub text_calls: bool,
    pub replay_reasoning: bool,
    pub completion_cap: bool,
    pub forget_limit: bool,
    pub no_betas: bool,
    pub no_cache_marks: bool,
    pub omitted: Vec<String>,
    /// Messages before this index are sent as if another model had written them.
    pub foreign_before: usize,
    /// The chat template opens `<think>` itself, so replies start inside it.
    pub starts_in_thought: bool,
    hidden_images: HashSet<u64>,
    has_spared_images: bool,
}

impl Adjustments {
    pub fn for_request(&self, request: Request<'_>) -> Self {
        // Compaction makes the history shorter, and the index then means nothing.
        let foreign_before =
            if self.foreign_before > request.messages.len() { 0 } else { self.foreign_before };
        Self { foreign_before, has_spared_images: false, ..self.clone() }
    }

    pub fn hides(&self, image: &Image) -> bool {
        !self.hidden_images.is_empty() && self.hidden_images.contains(&fingerprint(image))
    }

    /// Takes up a remedy, and returns what the user should be told of it.
    pub fn apply(
        &mut self,
        remedy: &Remedy,
        endpoint: &Endpoint,
        request: Request<'_>,
        cause: &str,
    ) -> Option<String> {
        let Endpoint { provider, model, .. } = endpoint;
        match remedy {
            Remedy::TextCalls => {
                self.text_calls = true;
                return Some(format!(
                    "{provider} has no native tools for {model}, so calls are written as text."
                ));
            }
            Remedy::FewerImages | Remedy::DropImage => {
                let names = self.hide_images(request, *remedy == Remedy::DropImage).join(", ");
                return Some(format!(
                    "{provider} refused the request ({cause}), so it is sent without {names}."
                ));
            }
            Remedy::ForgetReasoning => self.foreign_before = request.messages.len(),
            Remedy::ReplayReasoning => self.replay_reasoning = true,
            Remedy::CompletionCap => self.completion_cap = true,
            Remedy::ForgetLimit => self.forget_limit = true,
            Remedy::NoBetas => self.no_betas = true,
            Remedy::NoCacheMarks => self.no_cache_marks = true,
            Remedy::ResponsesWire => {}
            Remedy::Omit(pointer) => self.omitted.push(pointer.clone()),
        }
        None
    }

    /// Hides some of the images the first time, and all of them the second.
    fn hide_images<'a>(&mut self, request: Request<'a>, newest_first: bool) -> Vec<&'a str> {
        let images = request.messages.iter().flat_map(|message| match message {
            Message::User(user) => user.images().collect(),
            Message::Tool(result) => result.images.iter().collect(),
            Message::Assistant(_) => Vec::new(),
        });
        let shown: Vec<&Image> = images.filter(|image| !self.hides(image)).collect();
        let (older, newest) = shown.split_at(shown.len().saturating_sub(1));
        let doomed = match newest_first {
            _ if self.has_spared_images || older.is_empty() => &shown[..],
            true => newest,
            false => older,
        };
        self.has_spared_images = true;
        self.hidden_images.extend(doomed.iter().map(|image| fingerprint(image)));
        doomed.iter().map(|image| image.name.as_str()).collect()
    }
}

fn fingerprint(image: &Image) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&image.name, image.base64.len(), prill_text::tail(&image.base64, 1024)).hash(&mut hasher);
    hasher.finish()
}
