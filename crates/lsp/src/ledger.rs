//! Which of a file's diagnostics are news to the model.

use std::ops::Range;
use std::sync::Arc;

use prill_text::{DiffTag, diff_lines};

use crate::diagnostic::Diagnostic;

#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// What they are about, if the file was open.
    pub text: Option<Arc<str>>,
    pub items: Vec<Diagnostic>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// What was there before the edit, or has been reported since.
    pub known: Findings,
    /// `known` has a text, but the server never said what was wrong with it.
    pub is_guess: bool,
    pub latest: Option<Findings>,
}

impl Ledger {
    /// The latest findings are nobody's news.
    pub fn absorb(&mut self) {
        if let Some(latest) = self.latest.take() {
            (self.known, self.is_guess) = (latest, false);
        }
    }

    pub fn start_from(&mut self, text: Option<Arc<str>>, is_guess: bool) {
        *self = Self { known: Findings { text, items: Vec::new() }, is_guess, latest: None };
    }

    /// The latest findings that are not known ones in another place.
    pub fn news(&self) -> Vec<&Diagnostic> {
        let Some(latest) = self.latest.as_ref().filter(|latest| !latest.items.is_empty()) else {
            return Vec::new();
        };
        let (mut old, mut new): (Vec<_>, Vec<_>) =
            (self.known.items.iter().collect(), latest.items.iter().collect());
        let (Some(before), Some(after)) = (&self.known.text, &latest.text) else {
            pair_off(&mut old, &mut new, |old, new| old == new);
            pair_off(&mut old, &mut new, is_same);
            return new;
        };
        let moves = Moves::between(before, after);
        if self.is_guess {
            new.retain(|item| item.is_error || moves.is_changed(item.at.line));
            return new;
        }
        // A message may quote a line's number.
        pair_off(&mut old, &mut new, |old, new| {
            moves.kept(old.at.line) == Some(new.at.line)
                && (old.is_error, &old.code) == (new.is_error, &new.code)
                && (old.message == new.message
                    || (old.at.line != new.at.line && without_digits(old).eq(without_digits(new))))
        });
        let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        pair_off(&mut old, &mut new, |old, new| {
            let trimmed = |line: &&str| line.trim().to_owned();
            is_same(old, new) && before.get(old.at.line).map(trimmed) == after.get(new.at.line).map(trimmed)
        });
        pair_off(&mut old, &mut new, |old, new| {
            is_same(old, new) && moves.rewritten(old.at.line).contains(&new.at.line)
        });
        new
    }
}

fn is_same(old: &Diagnostic, new: &Diagnostic) -> bool {
    old.is_error == new.is_error && old.code == new.code && old.message == new.message
}

fn without_digits(item: &Diagnostic) -> impl Iterator<Item = char> {
    item.message.chars().filter(|c| !c.is_ascii_digit())
}

/// Each old one accounts for at most one new one.
fn pair_off(
    old: &mut Vec<&Diagnostic>,
    new: &mut Vec<&Diagnostic>,
    is_pair: impl Fn(&Diagnostic, &Diagnostic) -> bool,
) {
    new.retain(|new| old.iter().position(|old| is_pair(old, new)).map(|at| old.remove(at)).is_none());
}

/// Where lines went: each stretch of the old text, with the stretch that it became.
struct Moves(Vec<(DiffTag, Range<usize>, Range<usize>)>);

impl Moves {
    fn between(before: &str, after: &str) -> Self {
        Self(diff_lines(before, after).iter().map(|op| op.as_tag_tuple()).collect())
    }

    fn stretch(&self, old_line: usize) -> Option<&(DiffTag, Range<usize>, Range<usize>)> {
        self.0.get(self.0.partition_point(|(_, old, _)| old.end <= old_line))
    }

    fn kept(&self, old_line: usize) -> Option<usize> {
        let (tag, old, new) = self.stretch(old_line)?;
        (*tag == DiffTag::Equal).then(|| new.start + old_line.saturating_sub(old.start))
    }

    fn rewritten(&self, old_line: usize) -> Range<usize> {
        match self.stretch(old_line) {
            Some((DiffTag::Replace, _, new)) => new.clone(),
            Some(_) => 0..0,
            None => self.0.last().map_or(0, |(_, _, new)| new.end)..usize::MAX,
        }
    }

    fn is_changed(&self, new_line: usize) -> bool {
        self.0.iter().any(|(tag, _, new)| *tag != DiffTag::Equal && new.contains(&new_line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::position::Position;

    /// Each `!word` is an error and each `?word` a warning. `!here` quotes its line's number.
    fn findings(text: &str) -> Findings {
        let words =
            text.lines().enumerate().flat_map(|(line, text)| text.split(' ').map(move |it| (line, it)));
        let items = words.filter(|(_, word)| word.starts_with(['!', '?'])).map(|(line, word)| Diagnostic {
            at: Position { line, character: 0 },
            is_error: word.starts_with('!'),
            code: String::new(),
            message: word.replace("here", &format!("line {line}")),
        });
        Findings { text: Some(text.into()), items: items.collect() }
    }

    fn lines_of(ledger: &Ledger) -> Vec<usize> {
        ledger.news().iter().map(|item| item.at.line).collect()
    }

    fn news(before: &str, after: &str) -> Vec<usize> {
        lines_of(&Ledger { known: findings(before), is_guess: false, latest: Some(findings(after)) })
    }

    #[test]
    fn what_merely_moved_is_not_new() {
        assert_eq!(news("a\n!x\n!here\n", "new\nnew\na\n!x\n!here\n"), [0; 0]);
        assert_eq!(news("!x\na\nb\nc\n", "a\nb\nc\n    !x\n"), [0; 0]);
        assert_eq!(news("a\nold !x\nb\n", "a\nmore\nnew !x\nb\n"), [0; 0]);
    }

    #[test]
    fn the_same_mistake_in_a_second_place_is_new() {
        assert_eq!(news("a\nb\n!x\n", "!x\na\nb\n!x\n"), [0]);
        assert_eq!(news("a !x\n", "a !x !x\n"), [0]);
        assert_eq!(news("one !x\na\nb\n", "one\na\nb\ntwo !x\n"), [3]);
        assert_eq!(news("f !got1\n", "f !got3\n"), [0]);
    }

    #[test]
    fn with_nothing_to_compare_old_lines_keep_only_their_errors() {
        let mut ledger = Ledger::default();
        ledger.start_from(Some("?old\n!old\n".into()), true);
        ledger.latest = Some(findings("?old\n!old\n?new\n"));
        assert_eq!(lines_of(&ledger), [1, 2]);
        ledger.absorb();
        assert_eq!((lines_of(&ledger).len(), ledger.is_guess), (0, false));
    }
}
