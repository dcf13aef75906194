//! How many tokens the next request has: the provider's last count, and a guess at what came since.

use prill_protocol::Usage;

use crate::size::Size;

/// How many tokens of evidence the fudge factor counts as. A short request is mostly the server's
/// own template, and says little about how text is split.
const PRIOR: f64 = 2000.0;
const USUAL_FUDGE: f64 = 1.1;

#[derive(Debug)]
pub(super) struct Gauge {
    pub fudge: f64,
    fixed: u64,
    messages: Size,
    /// The provider's count and the guess, at the latest reply that had a count.
    reported: u64,
    guessed: u64,
    /// The request has only grown since.
    is_anchored: bool,
}

impl Default for Gauge {
    fn default() -> Self {
        let messages = Size::default();
        Self { fudge: USUAL_FUDGE, fixed: 0, messages, reported: 0, guessed: 0, is_anchored: false }
    }
}

impl Gauge {
    pub(super) fn tokens(&self) -> u64 {
        match self.is_anchored {
            true => self.reported.saturating_add(self.scaled(self.guess() - self.guessed)),
            false => self.scaled(self.guess()),
        }
    }

    pub(super) fn fixed(&self) -> u64 {
        self.fixed
    }

    pub(super) fn messages(&self) -> Size {
        self.messages
    }

    pub(super) fn is_anchored(&self) -> bool {
        self.is_anchored
    }

    pub(super) fn scaled(&self, guess: u64) -> u64 {
        let ratio = (self.reported as f64 + PRIOR * self.fudge) / (self.guessed as f64 + PRIOR);
        (guess as f64 * ratio.clamp(0.5, 4.0)).ceil() as u64
    }

    pub(super) fn grow(&mut self, size: Size) {
        self.messages = self.messages + size;
    }

    /// For any change but growth.
    pub(super) fn reset(&mut self, fixed: u64, messages: Size) {
        (self.fixed, self.messages, self.is_anchored) = (fixed, messages, false);
    }

    /// Some servers report nothing, and some only the part that they had not cached.
    pub(super) fn anchor(&mut self, usage: Usage) {
        let reported = usage.input_tokens.saturating_add(usage.output_tokens);
        if usage.input_tokens > 0 && reported >= (self.fixed + self.messages.text) / 4 {
            (self.reported, self.guessed, self.is_anchored) = (reported, self.guess(), true);
        }
    }

    fn guess(&self) -> u64 {
        self.fixed + self.messages.total()
    }
}
