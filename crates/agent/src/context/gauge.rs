//! How many tokens the next request has: the provider's last count, and a guess at what came since.

use prill_protocol::Usage;
use serde::{Deserialize, Serialize};

use crate::size::Size;

/// How many tokens of evidence the fudge factor counts as. A short request is mostly the server's
/// own template, and says little about how text is split.
const PRIOR: f64 = 300.0;
const USUAL_FUDGE: f64 = 1.1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Gauge {
    pub fudge: f64,
    fixed: u64,
    messages: Size,
    /// The provider's count of the latest request, and the guess at it.
    sample: (u64, u64),
    /// The same two with the reply, as long as the request has only grown since.
    anchor: Option<(u64, u64)>,
}

impl Default for Gauge {
    fn default() -> Self {
        Self { fudge: USUAL_FUDGE, fixed: 0, messages: Size::default(), sample: (0, 0), anchor: None }
    }
}

impl Gauge {
    pub(super) fn tokens(&self) -> u64 {
        let (counted, guessed) = self.anchor.unwrap_or_default();
        counted.saturating_add(self.scaled(self.guess() - guessed))
    }

    pub(super) fn fixed(&self) -> u64 {
        self.fixed
    }

    pub(super) fn messages(&self) -> Size {
        self.messages
    }

    pub(super) fn is_anchored(&self) -> bool {
        self.anchor.is_some()
    }

    pub(super) fn scaled(&self, guess: u64) -> u64 {
        let (counted, guessed) = self.sample;
        let ratio = (counted as f64 + PRIOR * self.fudge) / (guessed as f64 + PRIOR);
        (guess as f64 * ratio.clamp(0.5, 4.0)).ceil() as u64
    }

    pub(super) fn grow(&mut self, size: Size) {
        self.messages = self.messages + size;
    }

    /// For any change but growth.
    pub(super) fn reset(&mut self, fixed: u64, messages: Size) {
        (self.fixed, self.messages, self.anchor) = (fixed, messages, None);
    }

    /// Takes in a reply of `size`. Some servers report nothing, and some only what they had not cached.
    pub(super) fn count_reply(&mut self, size: Size, usage: Usage) {
        let is_plausible = usage.input_tokens >= (self.fixed + self.messages.text) / 4;
        let sample = (usage.input_tokens, self.guess());
        self.grow(size);
        match usage.input_tokens {
            0 => {}
            _ if is_plausible => {
                self.sample = sample;
                let whole = (usage.input_tokens.saturating_add(usage.output_tokens), self.guess());
                self.anchor = Some(if usage.output_tokens > 0 { whole } else { sample });
            }
            _ => (self.sample, self.anchor) = Default::default(),
        }
    }

    fn guess(&self) -> u64 {
        self.fixed + self.messages.total()
    }
}
