use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AssistantMessage, StopReason};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
        // Providers report usage at the end of a reply, so a cancelled one has none.
        if reply.stop == StopReason::Cancelled {
            return;
        }
        self.replies += 1;
        self.charge(reply.usage, reply.cost_usd);
    }

    pub fn charge(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage += usage;
        match cost_usd {
            Some(cost) => self.priced_usd += cost,
            None => self.unpriced_replies += 1,
        }
    }

    /// What has been added since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let (now, then) = (self.usage, earlier.usage);
        Self {
            usage: Usage {
                input_tokens: now.input_tokens.saturating_sub(then.input_tokens),
                cached_tokens: now.cached_tokens.saturating_sub(then.cached_tokens),
                cache_write_tokens: now.cache_write_tokens.saturating_sub(then.cache_write_tokens),
                output_tokens: now.output_tokens.saturating_sub(then.output_tokens),
            },
            priced_usd: self.priced_usd - earlier.priced_usd,
            replies: self.replies.saturating_sub(earlier.replies),
            unpriced_replies: self.unpriced_replies.saturating_sub(earlier.unpriced_replies),
        }
    }

    /// The whole cost, or `None` if any of it is unknown.
    pub fn cost_usd(&self) -> Option<f64> {
        (*self != Self::default() && self.unpriced_replies == 0).then_some(self.priced_usd)
    }
}

/// Such as `12,400 tokens in (91% cached), 380 out, $0.0123`.
impl fmt::Display for Spend {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} tokens in", grouped(self.usage.input_tokens))?;
        if let Some(rate) = self.usage.cache_hit_rate() {
            write!(out, " ({:.0}% cached)", (rate * 100.0).floor())?;
        }
        write!(out, ", {} out, ", grouped(self.usage.output_tokens))?;
        match self.cost_usd() {
            Some(cost) => write!(out, "{}", dollars(cost)),
            None if self.priced_usd > 0.0 => write!(out, "at least {}", dollars(self.priced_usd)),
            None => write!(out, "cost unknown"),
        }
    }
}

/// Such as `$1.25`, with more places for a small amount.
pub fn dollars(amount: f64) -> String {
    let places = if amount == 0.0 || amount >= 1.0 {
        2
    } else if amount >= 0.001 {
        4
    } else {
        6
    };
    format!("${amount:.places$}")
}

/// Such as `128,000`.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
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
        spend.usage =
            Usage { input_tokens: 12_004, cached_tokens: 12_000, output_tokens: 7, ..Usage::default() };
        assert_eq!(spend.to_string(), "12,004 tokens in (99% cached), 7 out, at least $0.2500");
    }
}
