//! Hides known secret values in text, whole or cut, at once or as it streams.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// What stands in a secret's place. Text that holds it must not be written to a file, so it is spelt
/// in pieces here, and nowhere in full.
pub const MASK: &str = concat!("[prill:", "masked", "-secret]");

/// The shortest piece of a secret that is hidden on its own, in characters.
const PIECE: usize = 16;
/// The same for a piece that reads like words, and so might be in ordinary text.
const WORDY_PIECE: usize = 24;
/// Above twice this length a secret's pieces are spaced out, to keep the automaton small.
const DENSE_PIECES: usize = 128;

/// Cheap to make and to clone: the automaton is built when it is first needed.
#[derive(Clone, Default)]
pub struct Masker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    secrets: Vec<String>,
    patterns: OnceLock<Patterns>,
}

struct Patterns {
    sorted: Vec<String>,
    longest: usize,
    automaton: AhoCorasick,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets = secrets.into_iter().filter(|secret| !secret.trim().is_empty()).collect();
        Self(Arc::new(Shared { secrets, patterns: OnceLock::new() }))
    }

    /// Secrets that touch or overlap become one mask.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.patterns().is_some_and(|patterns| patterns.automaton.is_match(text)) {
            return Cow::Borrowed(text);
        }
        Cow::Owned(MaskStream { held: text.to_owned(), ..self.stream() }.finish())
    }

    pub fn stream(&self) -> MaskStream {
        MaskStream { masker: self.clone(), held: String::new(), covered: 0, ends_in_mask: false }
    }

    fn patterns(&self) -> Option<&Patterns> {
        let Shared { secrets, patterns } = &*self.0;
        (!secrets.is_empty()).then(|| patterns.get_or_init(|| Patterns::of(secrets)))
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Masker({} secrets)", self.0.secrets.len())
    }
}

impl Patterns {
    fn of(secrets: &[String]) -> Self {
        let mut patterns = BTreeSet::new();
        for secret in secrets {
            patterns.insert(secret.trim());
            // Tools number lines and search shows them singly. A PEM file's first and last are public.
            let lines = secret.lines().map(str::trim);
            for line in lines.filter(|line| line.len() >= PIECE && !line.starts_with("-----")) {
                patterns.insert(line);
                patterns.extend(pieces(line));
            }
        }
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&patterns);
        Self {
            automaton: automaton.expect("only gigabytes of secrets overflow the automaton"),
            longest: patterns.iter().map(|pattern| pattern.len()).max().unwrap_or(0),
            sorted: patterns.into_iter().map(str::to_owned).collect(),
        }
    }

    /// In order, with a gap between each two.
    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        // Matches come in the order of their ends.
        for found in self.automaton.find_overlapping_iter(text) {
            let mut span = found.range();
            while let Some(last) = spans.pop_if(|last| last.end >= span.start) {
                span.start = span.start.min(last.start);
            }
            spans.push(span);
        }
        spans
    }

    /// Where the longest end of `text` starts that more text could make a match of.
    fn undecided_from(&self, text: &str) -> usize {
        let could_grow = |start: &usize| {
            let end = &text[*start..];
            let next = self.sorted.partition_point(|pattern| pattern.as_str() <= end);
            self.sorted.get(next).is_some_and(|pattern| pattern.starts_with(end))
        };
        let starts = text.len().saturating_sub(self.longest)..text.len();
        starts.filter(|start| text.is_char_boundary(*start)).find(could_grow).unwrap_or(text.len())
    }
}

/// Overlapping pieces that cover `line`, so that what a size limit leaves of it is still found.
fn pieces(line: &str) -> Vec<&str> {
    // Most JSON web tokens have the same header.
    let line = line.split_once('.').filter(|_| line.starts_with("eyJ")).map_or(line, |(_, rest)| rest);
    let edges: Vec<usize> = line.char_indices().map(|(at, _)| at).chain([line.len()]).collect();
    let step = (edges.len() / DENSE_PIECES).clamp(1, PIECE / 2);
    let of_length = |length: usize| {
        let mut all = edges.windows(length + 1).map(move |edges| &line[edges[0]..edges[length]]);
        all.clone().step_by(step).chain(all.next_back())
    };
    let is_wordy = |piece: &str| {
        let is_mixed = piece.contains(char::is_uppercase) && piece.contains(char::is_lowercase);
        !is_mixed && !piece.contains(char::is_numeric)
    };
    let mut pieces: Vec<_> = of_length(PIECE).filter(|piece| !is_wordy(piece)).collect();
    if of_length(PIECE).any(is_wordy) {
        pieces.extend(of_length(WORDY_PIECE));
    }
    pieces
}

/// Gives what [`Masker::mask`] would, however the text is split.
pub struct MaskStream {
    masker: Masker,
    held: String,
    /// How much of `held` belongs to a match that began before it.
    covered: usize,
    ends_in_mask: bool,
}

impl MaskStream {
    /// The text that is settled. Only an end that could begin a secret, or a piece of one, is held back.
    pub fn push(&mut self, text: &str) -> String {
        self.held.push_str(text);
        let patterns = self.masker.patterns();
        self.release(patterns.map_or(self.held.len(), |patterns| patterns.undecided_from(&self.held)))
    }

    /// What was held back. The stream can then take another text.
    pub fn finish(&mut self) -> String {
        let rest = self.release(self.held.len());
        self.ends_in_mask = false;
        rest
    }

    fn release(&mut self, end: usize) -> String {
        let spans = self.masker.patterns().map(|patterns| patterns.spans(&self.held)).unwrap_or_default();
        let mut shown = String::with_capacity(end);
        let mut done = self.covered;
        for span in spans.into_iter().take_while(|span| span.start < end) {
            if span.start > done || !self.ends_in_mask {
                shown.extend([&self.held[done..span.start], MASK]);
            }
            self.ends_in_mask = true;
            done = done.max(span.end);
        }
        if done < end {
            shown.push_str(&self.held[done..end]);
            self.ends_in_mask = false;
        }
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const KEY: &str = "tk-9fQ2xLm7Rb4Vz8Kc1Ws6Yd3Hn5Jp0TgA";

    fn masker(secrets: &[&str]) -> Masker {
        Masker::new(secrets.iter().map(|secret| (*secret).to_owned()))
    }

    fn masked(secrets: &[&str], text: &str) -> String {
        masker(secrets).mask(text).replace(MASK, "█")
    }

    #[test]
    fn secrets_that_touch_or_overlap_become_one_mask() {
        assert_eq!(masked(&["abcd", "cdef", "bc", "語1"], "abcdef abcdabcd 語1語 abd"), "█ █ █語 abd");
    }

    #[test]
    fn text_without_secrets_is_not_copied() {
        for secrets in [&[KEY][..], &[], &["", " \n"]] {
            assert!(matches!(masker(secrets).mask("tk-9 \n plain"), Cow::Borrowed("tk-9 \n plain")));
        }
        assert_eq!(format!("{:?}", masker(&[KEY])), "Masker(1 secrets)");
    }

    #[test]
    fn a_long_piece_of_a_secret_is_hidden() {
        for cut in PIECE..KEY.len() {
            let text = format!("a={}… …{}.", &KEY[..cut], &KEY[KEY.len() - cut..]);
            assert_eq!(masked(&[KEY], &text), "a=█… …█.");
        }
        assert_eq!(masked(&[KEY], &KEY[..PIECE - 1]), KEY[..PIECE - 1]);
        let long: String = (0..1500).map(|number| format!("{number:x}Z")).collect();
        assert_eq!(masked(&[&long], &format!("{} {}", &long[..800], &long[800..])), "█ █");
    }

    #[test]
    fn what_many_secrets_share_stays() {
        let header = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
        let secrets = ["django-insecure-mountain-river-candle", &format!("{header}.{KEY}")];
        let text = format!("django-insecure-x {header}.other django-insecure-mountain-ri… {header}.{KEY}");
        assert_eq!(masked(&secrets, &text), format!("django-insecure-x {header}.other █… █"));
    }

    #[test]
    fn a_secret_of_many_lines_is_hidden_whole_or_line_by_line() {
        let pem = format!("-----BEGIN TEST KEY-----\n{KEY}\nmountain-river-candle\n-----END TEST KEY-----\n");
        assert_eq!(masked(&[&pem], &format!("a\n{pem}b")), "a\n█\nb");
        let numbered: String = pem.lines().zip(1..).map(|(line, n)| format!("{n}\t{line}\r\n")).collect();
        let expected = "1\t-----BEGIN TEST KEY-----\r\n2\t█\r\n3\t█\r\n4\t-----END TEST KEY-----\r\n";
        assert_eq!(masked(&[&pem], &numbered), expected);
    }

    #[test]
    fn a_stream_holds_back_only_what_could_begin_a_secret() {
        let mut stream = masker(&["hunter2x"]).stream();
        let shown = ["a line\n", "a hun", "t, a hunt", "er2x", " hu"].map(|text| stream.push(text));
        assert_eq!(shown, ["a line\n", "a ", "hunt, a ", MASK, " "]);
        assert_eq!(stream.finish(), "hu");
        assert_eq!(Masker::default().stream().push("hun"), "hun");
    }

    #[test]
    fn this_file_can_be_written() {
        assert!(!include_str!("mask.rs").contains(MASK));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_stream_gives_the_same_however_it_is_split(
            secrets in prop::collection::vec("[xY1語]{1,4}|[xY1語]{14,30}|[xz]{20,30}|x1\n[xY1]{17}", 1..4),
            parts in prop::collection::vec((0..9_usize, 0..12_usize, 0..40_usize, "[xY1語 \n]{0,3}"), 0..8),
            sizes in prop::collection::vec(0..20_usize, 0..30),
        ) {
            let mut text = String::new();
            for (which, skip, take, filler) in parts {
                text.extend(secrets[which % secrets.len()].chars().skip(skip.saturating_sub(6)).take(take));
                text.push_str(&filler);
            }
            let masker = Masker::new(secrets.clone());
            let (mut stream, mut chars) = (masker.stream(), text.chars());
            let mut push = |size| stream.push(&chars.by_ref().take(size).collect::<String>());
            let shown: String = sizes.into_iter().chain([usize::MAX]).map(&mut push).collect();
            let shown = shown + &stream.finish();
            prop_assert_eq!(&shown, &masker.mask(&text));
            prop_assert!(!secrets.iter().any(|secret| shown.contains(secret)));
        }
    }
}
