//! What an import left out, gathered so that a thousand of a kind make one warning.

use prill_protocol::grouped;
use prill_text::one_line;

use crate::Harness;

const BOOKKEEPING: &str = include_str!("../data/bookkeeping.txt");
const MOST_KINDS: usize = 20;
const OTHERS: &str = "other records that could not be used";

#[derive(Default)]
pub(crate) struct Skipped {
    /// What, where it was first seen, and how often.
    kinds: Vec<(String, String, u64)>,
}

impl Skipped {
    pub(crate) fn add(&mut self, what: &str, place: &str) {
        let is_new = self.kinds.iter().all(|(known, ..)| known != what);
        let what = if is_new && self.kinds.len() >= MOST_KINDS { OTHERS } else { what };
        match self.kinds.iter_mut().find(|(known, ..)| known == what) {
            Some((.., count)) => *count += 1,
            None => self.kinds.push((what.to_owned(), place.to_owned(), 1)),
        }
    }

    pub(crate) fn add_kind(&mut self, harness: Harness, kind: &str, place: &str) {
        let lists =
            BOOKKEEPING.lines().filter_map(|line| line.strip_prefix(harness.name())?.strip_prefix(':'));
        if kind.is_empty() {
            self.add("a record with no type", place);
        } else if lists.flat_map(str::split_whitespace).all(|known| known != kind) {
            self.add(&format!("a record of the unknown type `{}`", one_line(kind, 60)), place);
        }
    }

    pub(crate) fn sentences(self) -> Vec<String> {
        let sentence = |(what, place, count): (String, String, u64)| match count {
            1 => format!("{place}: skipped {what}"),
            _ => format!("{place}: skipped {what}, and {} more like it", grouped(count - 1)),
        };
        self.kinds.into_iter().map(sentence).collect()
    }
}
