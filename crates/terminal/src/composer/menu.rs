//! The menu of completions. The session supplies them, and a reply to an older draft is ignored.

use prill_protocol::{Item, Op, Query};

/// No completion needs more than this much of the draft, and no keystroke should copy more.
const MAX_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct Menu {
    /// The draft up to the caret, as last seen.
    text: String,
    asked: u64,
    is_awaited: bool,
    /// Tab was pressed before the reply came.
    pub is_wanted: bool,
    from: usize,
    /// They stay on the screen until the next reply, so that the menu does not blink.
    pub items: Vec<Item>,
    pub selected: Option<usize>,
    is_steered: bool,
}

impl Menu {
    /// Follows the draft, and returns the query to send if it needs one.
    pub fn follow(&mut self, before_caret: &str) -> Option<Op> {
        if self.text == before_caret {
            return None;
        }
        let is_command = before_caret.starts_with('/') && !before_caret.contains('\n');
        if !(is_command || ends_in_mention(before_caret)) || before_caret.len() > MAX_BYTES {
            self.close(before_caret);
            return None;
        }
        before_caret.clone_into(&mut self.text);
        (self.asked, self.is_awaited, self.is_wanted) = (self.asked + 1, true, false);
        Some(Op::Query { id: self.asked, query: Query::Completions { text: self.text.clone() } })
    }

    /// It stays closed until the draft is no longer `before_caret`.
    pub fn close(&mut self, before_caret: &str) {
        *self = Self { text: before_caret.to_owned(), asked: self.asked, ..Self::default() };
    }

    /// False if the reply is stale.
    pub fn fill(&mut self, id: u64, from: usize, items: &[Item]) -> bool {
        if !self.is_awaited || id != self.asked || !self.text.is_char_boundary(from) {
            return false;
        }
        (self.is_awaited, self.is_steered, self.from, self.items) = (false, false, from, items.to_vec());
        // An argument may be free text, which Enter must send as it is.
        let is_argument = self.text.contains(' ') && !self.is_file();
        let exact = items.iter().position(|item| item.value.trim_end() == &self.text[from..]);
        self.selected = exact.or((!items.is_empty() && !is_argument).then_some(0));
        true
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited
    }

    pub fn is_file(&self) -> bool {
        ends_in_mention(&self.text)
    }

    /// Whether `completion` corrects what was typed, and the user has not picked it.
    pub fn is_guess(&self, completion: &str) -> bool {
        !self.is_steered && !completion.starts_with(&self.text[self.from..])
    }

    pub fn step(&mut self, is_back: bool) {
        let count = self.items.len().max(1);
        let from = self.selected.unwrap_or(if is_back { 0 } else { count - 1 });
        self.selected = Some((from + if is_back { count - 1 } else { 1 }) % count);
        self.is_steered = true;
    }

    /// Where Tab's completion starts, and its text.
    pub fn for_tab(&self) -> Option<(usize, String)> {
        let item = self.items.get(self.selected.unwrap_or(0)).filter(|_| !self.is_awaited)?;
        let blank = if item.value.ends_with(['/', ' ']) { "" } else { " " };
        Some((self.from, format!("{}{blank}", item.value)))
    }

    /// As [`Self::for_tab`], if an item is marked and the draft does not have it already.
    pub fn for_enter(&self) -> Option<(usize, String)> {
        self.selected?;
        self.for_tab().filter(|(from, text)| self.is_steered || text.trim_end() != &self.text[*from..])
    }
}

fn ends_in_mention(text: &str) -> bool {
    text.rsplit(char::is_whitespace).next().is_some_and(|word| word.starts_with('@'))
}
