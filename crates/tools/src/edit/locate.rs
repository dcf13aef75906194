//! Finds text in a file, by folding away the differences that are tolerated.

use std::ops::Range;

use prill_text::LineBreaks;

/// Finding stops at one more than this.
pub const MAX_PLACES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tolerance {
    /// Only line endings may differ.
    Exact,
    /// So may the amount and kind of white space in a line, and the shape of quotes and dashes.
    Loose,
}

/// Where `old` is in `text`, in order. Each place has as many lines as `old`, and places may overlap.
pub fn find(text: &str, old: &str, breaks: LineBreaks, tolerance: Tolerance) -> Vec<Range<usize>> {
    let is_loose = tolerance == Tolerance::Loose;
    if is_loose && old.trim().is_empty() {
        return Vec::new();
    }
    let folded = |text| fold(text, breaks, tolerance).map(|(c, _)| c).collect::<String>();
    let (haystack, needle) = (folded(text), folded(old));
    let (mut start_of, mut end_of) = (unfolder(text, breaks, tolerance), unfolder(text, breaks, tolerance));
    let places =
        occurrences(&haystack, &needle).map(|at| start_of(at).start..end_of(at + needle.len() - 1).end);
    places
        .filter_map(|place| if is_loose { with_margins(text, old, breaks, place) } else { Some(place) })
        .take(MAX_PLACES + 1)
        .collect()
}

/// The second may overlap the first, since that too makes a match ambiguous.
fn occurrences<'a>(haystack: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let overlapping = haystack.find(needle).and_then(|first| {
        let from = haystack.ceil_char_boundary(first + 1);
        Some(from + haystack[from..].find(needle)?).filter(|second| *second < first + needle.len())
    });
    let mut apart = haystack.match_indices(needle).map(|(at, _)| at);
    apart.next().into_iter().chain(overlapping).chain(apart)
}

/// Maps rising offsets in the folded text to the bytes of `text` that they stand for.
fn unfolder(text: &str, breaks: LineBreaks, tolerance: Tolerance) -> impl FnMut(usize) -> Range<usize> {
    let mut pieces = fold(text, breaks, tolerance);
    let (mut passed, mut current) = (0, 0..0);
    move |offset| {
        while passed <= offset
            && let Some((c, range)) = pieces.next()
        {
            (passed, current) = (passed + c.len_utf8(), range);
        }
        current.clone()
    }
}

/// Each folded character, with the bytes that it stands for.
fn fold(text: &str, breaks: LineBreaks, tolerance: Tolerance) -> impl Iterator<Item = (char, Range<usize>)> {
    breaks.split(text).flat_map(move |line| {
        let (margin, body, _) = match tolerance {
            Tolerance::Exact => ("", line.text, ""),
            Tolerance::Loose => margins(line.text),
        };
        let (start, end) = (line.start + margin.len(), line.start + line.text.len());
        let ending = (!line.ending.is_empty()).then_some(('\n', end..end + line.ending.len()));
        let pieces =
            pieces(body, tolerance).map(move |(c, range)| (c, start + range.start..start + range.end));
        pieces.chain(ending)
    })
}

/// [`fold`] for the body of one line.
pub fn pieces(body: &str, tolerance: Tolerance) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &body[at..];
        let c = rest.chars().next()?;
        let (folded, length) = match c {
            _ if tolerance == Tolerance::Exact => (c, c.len_utf8()),
            _ if c.is_whitespace() => (' ', rest.len() - rest.trim_start().len()),
            '\u{2018}'..='\u{201b}' => ('\'', c.len_utf8()),
            '\u{201c}'..='\u{201f}' => ('"', c.len_utf8()),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ('-', c.len_utf8()),
            _ => (c, c.len_utf8()),
        };
        at += length;
        Some((folded, at - length..at))
    })
}

/// A line's leading white space, its body, and its trailing white space.
pub fn margins(line: &str) -> (&str, &str, &str) {
    let (leading, rest) = line.split_at(line.len() - line.trim_start().len());
    let (body, trailing) = rest.split_at(rest.trim_end().len());
    (leading, body, trailing)
}

/// Folding drops the white space at the ends of `old`, so this takes in the file's there. It refuses
/// a match that starts or ends inside a word, or has no gap where `old` has one.
fn with_margins(text: &str, old: &str, breaks: LineBreaks, place: Range<usize>) -> Option<Range<usize>> {
    let (before, found, after) = (&text[..place.start], &text[place.clone()], &text[place.end..]);
    let is_joined = |inner: Option<char>, outer: Option<char>, has_gap: bool| {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        inner.zip(outer).is_some_and(|(inner, outer)| {
            is_word(inner) && is_word(outer) || has_gap && !inner.is_whitespace() && !outer.is_whitespace()
        })
    };
    let is_blank = |c: char| c.is_whitespace() && breaks.leading(c.encode_utf8(&mut [0; 4])).is_none();
    let gap_before = old.starts_with(is_blank) && breaks.leading(old).is_none();
    let gap_after = old.ends_with(is_blank);
    if is_joined(found.chars().next(), before.chars().next_back(), gap_before)
        || is_joined(found.chars().next_back(), after.chars().next(), gap_after)
    {
        return None;
    }
    let start = if gap_before { before.trim_end_matches(is_blank).len() } else { place.start };
    let blanks =
        after.char_indices().take_while(|(at, c)| is_blank(*c) && breaks.leading(&after[*at..]).is_none());
    let margin = if gap_after { blanks.map(|(_, c)| c.len_utf8()).sum() } else { 0 };
    Some(start..place.end + margin)
}
