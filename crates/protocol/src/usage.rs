use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::AssistantMessage;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The whole prompt, cache reads and writes included.
    pub input_tokens: u64,
    /// The part of the prompt that was read from the provider's cache.
    pub cached_tokens: u64,
    /// The part of the prompt that was written to it.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// All that was generated, reasoning included.
    pub output_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    pub fn cache_hit_rate(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| self.cached_tokens as f64 / self.input_tokens as f64)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// Tokens and money, summed over replies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub usage: Usage,
    /// The cost of the replies that have a price.
    pub priced_usd: f64,
    pub replies: u64,
    pub unpriced_replies: u64,
}

impl Spend {
    pub fn add(&mut self, reply: &AssistantMessage) {
        self.usage += reply.usage;
        self.replies += 1;
        match reply.cost_usd {
            Some(cost) => self.priced_usd += cost,
            None => self.unpriced_replies += 1,
        }
    }

    /// The whole cost, or `None` if any of it is unknown.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.replies > 0 && self.unpriced_replies == 0).then_some(self.priced_usd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unpriced_reply_makes_the_total_unknown() {
        let mut spend = Spend::default();
        spend.add(&AssistantMessage { cost_usd: Some(0.25), ..Default::default() });
        assert_eq!(spend.cost_usd(), Some(0.25));
        spend.add(&AssistantMessage::default());
        assert_eq!((spend.cost_usd(), spend.priced_usd), (None, 0.25));
    }
}
