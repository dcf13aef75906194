//! Guesses at sizes in tokens, and cutting text down to one. [`crate::Context`] scales the guesses
//! by what the provider reports.

use std::borrow::Cow;
use std::iter::Sum;
use std::ops::{Add, Sub};

use prill_llm::Request;
use prill_protocol::{Block, Message, Part, Setup, ToolSpec, Usage};

use crate::wording::filled;

pub(crate) const IMAGE: u64 = 1600;
/// The role and the markers round a message or a call.
const FRAME: u64 = 4;
/// What says that text was cut.
pub(crate) const MARKER: u64 = 24;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Size {
    pub text: u64,
    /// Reasoning and pictures, which a server may leave out.
    pub optional: u64,
}

impl Size {
    pub(crate) fn total(self) -> u64 {
        self.text + self.optional
    }

    pub(crate) fn of(message: &Message) -> Self {
        let content = match message {
            Message::User(message) => message.parts.iter().map(Self::of_part).sum(),
            Message::Assistant(reply) => reply.blocks.iter().map(Self::of_block).sum(),
            Message::Tool(result) => {
                Self { text: tokens(&result.text), optional: IMAGE * result.images.len() as u64 }
            }
        };
        content + Self { text: FRAME, optional: 0 }
    }

    pub(crate) fn of_part(part: &Part) -> Self {
        match part {
            Part::Text { text } => Self { text: tokens(text), optional: 0 },
            Part::Image(_) => Self { text: 0, optional: IMAGE },
        }
    }

    fn of_block(block: &Block) -> Self {
        match block {
            Block::Text { text, .. } => Self { text: tokens(text), optional: 0 },
            Block::Reasoning { text, .. } => Self { text: 0, optional: tokens(text) },
            Block::Call(call) => {
                Self { text: FRAME + tokens(&call.name) + tokens(&call.arguments), optional: 0 }
            }
        }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { text: self.text + other.text, optional: self.optional + other.optional }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { text: self.text - other.text, optional: self.optional - other.optional }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

/// In quarters of a token. Digits, punctuation and other scripts take more than English words.
fn weight(byte: u8) -> u64 {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 1,
        b'0'..=b'9' => 3,
        0xc0.. => 0,
        _ => 2,
    }
}

pub(crate) fn tokens(text: &str) -> u64 {
    text.bytes().map(weight).sum::<u64>().div_ceil(4)
}

pub(crate) fn of_tools(tools: &[ToolSpec]) -> u64 {
    // A schema's punctuation comes in runs that are one token each.
    let size = |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
    tools.iter().map(|tool| FRAME + size(tool) as u64 / 4).sum()
}

/// About how many tokens the fixed start of each request takes.
pub fn fixed_tokens(setup: &Setup) -> u64 {
    tokens(&setup.system) + of_tools(&setup.tools)
}

/// For a reply whose provider reported none.
pub fn guess_usage(request: Request<'_>, written: &str) -> Usage {
    let messages: Size = request.messages.iter().map(Size::of).sum();
    let input_tokens = tokens(request.system) + of_tools(request.tools) + messages.total();
    Usage { input_tokens, output_tokens: tokens(written), ..Usage::default() }
}

/// How many bytes at the start and at the end of `text` come to `budget`, with a marker between.
pub(crate) fn ends(text: &str, budget: u64) -> (usize, usize) {
    fn count(bytes: impl Iterator<Item = u8>, mut quarters: u64) -> usize {
        bytes.map_while(|byte| quarters.checked_sub(weight(byte)).map(|left| quarters = left)).count()
    }
    let quarters = budget.saturating_sub(MARKER) * 2;
    (count(text.bytes(), quarters), count(text.bytes().rev(), quarters))
}

/// `text` without its middle, if it is over `budget`.
pub(crate) fn clipped(text: &str, budget: u64) -> Cow<'_, str> {
    if tokens(text) <= budget.max(MARKER) {
        return text.into();
    }
    let (head, tail) = ends(text, budget);
    let (head, tail) = (prill_text::head(text, head), prill_text::tail(text, tail));
    let count = (text.len() - head.len() - tail.len()).to_string();
    format!("{head}\n{}\n{tail}", filled("cut", &[("count", &count)])).into()
}

/// The most that any one of `sizes` may keep, so that all fit `budget` and small ones stay whole.
pub(crate) fn fair_share(sizes: impl IntoIterator<Item = u64>, mut budget: u64) -> u64 {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index) as u64;
        if *size > share {
            return share;
        }
        budget -= size;
    }
    u64::MAX
}

/// Each of `texts`, with the longest clipped until all fit `budget`.
pub(crate) fn fitted(texts: &[impl AsRef<str>], budget: u64) -> Vec<String> {
    let share = fair_share(texts.iter().map(|text| tokens(text.as_ref())), budget);
    texts.iter().map(|text| clipped(text.as_ref(), share).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipped_text_fits_in_any_script_and_keeps_both_ends() {
        for filler in ["word ", "語", "ж", "🙂", "0123", "{}\n"] {
            let text = format!("start{}end", filler.repeat(3000));
            for budget in [40, 41, 100, 999] {
                let short = clipped(&text, budget);
                assert!((budget / 2..=budget).contains(&tokens(&short)), "{filler} {budget}: {short}");
                assert!(short.starts_with("start") && short.ends_with("end"), "{short}");
            }
        }
    }

    #[test]
    fn small_things_stay_whole_and_large_ones_share_the_rest() {
        assert_eq!(fair_share([500, 10, 900, 30], 240), 100);
        assert_eq!(fair_share([10, 30], 40), u64::MAX);
    }
}
