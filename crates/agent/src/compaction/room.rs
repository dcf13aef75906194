//! How much of the window the messages may have.

use super::CompactionOptions;
use crate::Context;

const USUAL_RESERVE: u64 = 8192;
const USUAL_MARGIN: u64 = 2048;
/// Less than this holds no summary worth having.
const LEAST: u64 = 600;

/// All in guessed tokens, so that sizes compare without being scaled.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    pub window: u64,
    /// The most that the messages may take.
    pub size: u64,
    /// Where compaction starts.
    pub trigger: u64,
    /// The provider has said that the request is too big.
    pub was_refused: bool,
}

impl CompactionOptions {
    /// The size of request, in a window of `window` tokens, beyond which it is compacted.
    pub fn threshold(&self, window: u64) -> u64 {
        self.capacity(window).min((window as f64 * self.threshold_ratio) as u64)
    }

    /// Settings that were meant for a larger window still leave half of this one.
    fn capacity(&self, window: u64) -> u64 {
        let reserve = self.reserved_output_tokens.unwrap_or(USUAL_RESERVE.min(window / 6));
        let margin = self.safety_margin_tokens.unwrap_or(USUAL_MARGIN.min(window / 16));
        window - (reserve + margin + self.unseen_tokens).min(window / 2)
    }
}

impl Room {
    pub(super) fn new(context: &Context, options: &CompactionOptions, window: u64) -> Self {
        let (fixed, used) = context.guesses();
        let scale = (fixed + used).max(1) as f64 / context.tokens().max(1) as f64;
        let guessed = |tokens: u64| (tokens as f64 * scale) as u64;
        let beside_fixed = |tokens: u64| guessed(tokens).saturating_sub(fixed);
        // A large fixed start eats into the reserve, rather than having every round compacted.
        let size = beside_fixed(options.capacity(window)).max(beside_fixed(window) / 2).max(LEAST);
        let threshold = options.threshold(window);
        let trigger = beside_fixed(threshold).max((size / 2).min(guessed(threshold) / 4)).max(LEAST);
        Self { window: guessed(window), size, trigger, was_refused: false }
    }

    /// The room that there is at most, if a request with these sizes did not fit.
    pub(super) fn refused(self, (fixed, used): (u64, u64)) -> Self {
        let size = self.size.min(used * 3 / 4).max(LEAST);
        Self {
            window: self.window.min(fixed + size * 4 / 3),
            size,
            trigger: self.trigger.min(size),
            was_refused: true,
        }
    }
}
