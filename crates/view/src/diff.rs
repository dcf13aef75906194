//! Unified diffs, with line numbers, syntax colours and the words that changed.

use std::collections::VecDeque;
use std::ops::Range;

use prill_text::DiffTag;
use ratatui::style::{Color, Style};
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use crate::highlight::Highlighter;
use crate::theme::receding;
use crate::wrap::{Break, hang, one_row, verbatim, wrap};
use crate::{Row, Theme, plain};

/// Longer lines are not compared word by word.
const MAX_COMPARED_BYTES: usize = 1200;
/// How many removed lines an added one is compared with.
const PARTNERS_TRIED: usize = 8;
/// With less room for the code, the line numbers go.
const MIN_NUMBERED_WIDTH: usize = 16;

/// A unified diff of one file or several, in full, each under its name.
pub fn diff(unified: &str, width: usize, theme: &Theme) -> Vec<Row> {
    Diff::parse(unified).draw(true, usize::MAX, width, theme)
}

pub(crate) struct Diff<'a> {
    items: Vec<Item<'a>>,
}

enum Item<'a> {
    File {
        path: &'a str,
        fate: &'static str,
    },
    Hunk,
    Line(Change<'a>),
    /// Anything else, which is shown as it is.
    Remark(&'a str),
}

#[derive(Clone, Copy)]
struct Change<'a> {
    sign: char,
    number: usize,
    text: &'a str,
}

/// One side of a hunk: the number of its next line, and how many are left.
#[derive(Default)]
struct Side {
    number: usize,
    left: usize,
}

impl Side {
    fn parse(range: &str) -> Option<Self> {
        let (start, count) = range.get(1..)?.split_once(',').unwrap_or((range.get(1..)?, "1"));
        Some(Self { number: start.parse::<u32>().ok()? as usize, left: count.parse().ok()? })
    }

    fn take(&mut self) -> usize {
        (self.number, self.left) = (self.number + 1, self.left.saturating_sub(1));
        self.number - 1
    }
}

impl<'a> Diff<'a> {
    pub fn parse(unified: &'a str) -> Self {
        let (mut items, mut old, mut new) = (Vec::new(), Side::default(), Side::default());
        let mut lines = unified.split_terminator('\n').peekable();
        while let Some(line) = lines.next() {
            // A hunk's counts tell a removed `-- comment` from the next file's header.
            let sign = line.chars().next().unwrap_or(' ');
            if old.left.max(new.left) > 0 && matches!(sign, ' ' | '-' | '+') {
                let numbers = [(sign != '+').then(|| old.take()), (sign != '-').then(|| new.take())];
                let number = numbers[1].or(numbers[0]).unwrap_or(0);
                items.push(Item::Line(Change { sign, number, text: line.get(1..).unwrap_or("") }));
            } else if let Some(sides) = hunk_header(line) {
                (old, new) = sides;
                items.push(Item::Hunk);
            } else if line.starts_with("--- ")
                && let Some(second) = lines.next_if(|next| next.starts_with("+++ "))
            {
                items.push(match (file_name(line, "a/"), file_name(second, "b/")) {
                    ("/dev/null", path) => Item::File { path, fate: " (new)" },
                    (path, "/dev/null") => Item::File { path, fate: " (deleted)" },
                    (_, path) => Item::File { path, fate: "" },
                });
            } else {
                if !line.starts_with("\\ No newline") {
                    (old, new) = Default::default();
                }
                items.push(Item::Remark(line.strip_prefix("\\ ").unwrap_or(line)));
            }
        }
        Self { items }
    }

    /// Such as `+3 -1`.
    pub fn tally(&self, theme: &Theme) -> Vec<Span<'static>> {
        tally(&self.items, theme)
    }

    /// A lone file's name is left out unless `names_one`.
    pub fn draw(&self, names_one: bool, max_lines: usize, width: usize, theme: &Theme) -> Vec<Row> {
        let files: Vec<_> = self.items.chunk_by(|_, next| !matches!(next, Item::File { .. })).collect();
        let mut pen = Pen { rows: Vec::new(), lines_left: max_lines, width, theme };
        for file in &files {
            if pen.lines_left > 0 {
                pen.file(file, names_one || files.len() > 1);
            }
        }
        let left_out = changes(&self.items).count().saturating_sub(max_lines);
        if left_out > 0 {
            pen.rows.push(one_row([Span::styled(crate::draw::more(left_out, "more"), theme.faint())], width));
        }
        pen.rows
    }
}

fn hunk_header(line: &str) -> Option<(Side, Side)> {
    let mut ranges = line.strip_prefix("@@ ")?.split(' ');
    Some((Side::parse(ranges.next()?)?, Side::parse(ranges.next()?)?))
}

fn file_name<'a>(header: &'a str, side: &str) -> &'a str {
    let name = header[4..].trim_end_matches('\r');
    name.strip_prefix(side).unwrap_or(name)
}

fn changes<'a>(items: &[Item<'a>]) -> impl Iterator<Item = Change<'a>> {
    items.iter().filter_map(|item| match item {
        Item::Line(change) => Some(*change),
        _ => None,
    })
}

fn tally(items: &[Item<'_>], theme: &Theme) -> Vec<Span<'static>> {
    let sides = [('+', theme.diff_add_fg), ('-', theme.diff_del_fg)].into_iter();
    sides
        .map(|(sign, colour)| (sign, colour, changes(items).filter(|change| change.sign == sign).count()))
        .filter(|(_, _, count)| *count > 0)
        .map(|(sign, colour, count)| Span::styled(format!(" {sign}{count}"), colour))
        .collect()
}

struct Pen<'a> {
    rows: Vec<Row>,
    lines_left: usize,
    width: usize,
    theme: &'a Theme,
}

impl Pen<'_> {
    fn file(&mut self, items: &[Item<'_>], is_named: bool) {
        let theme = self.theme;
        let digits = changes(items).map(|change| change.number).max().unwrap_or(0).to_string().len();
        let digits = if self.width < digits + 3 + MIN_NUMBERED_WIDTH { 0 } else { digits };
        // Line endings are shown only where they differ, since they may then be the whole change.
        let shows_returns = changes(items).any(|change| !change.text.ends_with('\r'));
        let (mut syntax, mut is_first_hunk) = (Highlighter::default(), true);
        let mut sides = [syntax.clone(), syntax.clone()];
        let partners = partners(items);
        for (item, partner) in items.iter().zip(partners) {
            match item {
                _ if self.lines_left == 0 && !matches!(item, Item::Remark(_)) => return,
                Item::File { path, fate } => {
                    syntax = Highlighter::for_path(path);
                    if is_named {
                        self.rows.extend((!self.rows.is_empty()).then(Row::default));
                        let name = [
                            Span::styled(*path, Style::new().fg(theme.text).bold()),
                            Span::styled(*fate, theme.quiet()),
                        ];
                        self.rows.extend(wrap(
                            &[&name[..], &tally(items, theme)].concat(),
                            self.width,
                            Break::Anywhere,
                        ));
                    }
                }
                Item::Hunk => {
                    sides = [syntax.clone(), syntax.clone()];
                    if !std::mem::take(&mut is_first_hunk) {
                        self.rows.extend(verbatim(
                            &format!("{:>digits$}", "⋮"),
                            self.width,
                            receding(theme.diff_hunk_fg),
                        ));
                    }
                }
                Item::Remark(text) => self.rows.extend(plain(text, self.width, theme.quiet())),
                Item::Line(change) => {
                    let text = if shows_returns {
                        change.text
                    } else {
                        change.text.strip_suffix('\r').unwrap_or(change.text)
                    };
                    self.line(Change { text, ..*change }, partner, digits, &mut sides);
                    self.lines_left -= 1;
                }
            }
        }
    }

    fn line(
        &mut self,
        change: Change<'_>,
        partner: Option<&str>,
        digits: usize,
        [old, new]: &mut [Highlighter; 2],
    ) {
        let theme = self.theme;
        let (colour, band, word_band) = match change.sign {
            '+' => (theme.diff_add_fg, theme.diff_add_bg, theme.diff_add_word_bg),
            '-' => (theme.diff_del_fg, theme.diff_del_bg, theme.diff_del_word_bg),
            _ => (theme.text, Color::Reset, Color::Reset),
        };
        let base = Style::new().fg(colour);
        let spans = match change.sign {
            // With no tinted background, the colour of the text must say what was added and removed.
            ' ' if theme.diff_add_bg == Color::Reset => vec![Span::styled(change.text, theme.quiet())],
            _ if theme.diff_add_bg == Color::Reset => vec![Span::styled(change.text, base)],
            '+' => new.line(change.text, base, theme),
            '-' => old.line(change.text, base, theme),
            _ => {
                old.line(change.text, base, theme);
                new.line(change.text, base, theme)
            }
        };
        let emphasis = if word_band == Color::Reset { base.bold().underlined() } else { base.bg(word_band) };
        let words = partner.map(|partner| changed_words(change, partner)).unwrap_or_default();
        let spans = emphasize(&spans, &words, emphasis);
        let (gutter, style) = match (digits, change.sign) {
            (0, sign) => (format!("{sign}"), base),
            (_, ' ') => (format!("{:>digits$}   ", change.number), theme.faint()),
            (_, sign) => (format!("{:>digits$} {sign} ", change.number), base),
        };
        let rows =
            hang(Span::styled(gutter, style), self.width, |width| wrap(&spans, width, Break::Anywhere));
        self.rows.extend(rows.into_iter().map(|row| row.on(band)));
    }
}

/// For each item, the line that it replaces or that replaces it: the next added line that is like it.
fn partners<'a>(items: &[Item<'a>]) -> Vec<Option<&'a str>> {
    let mut partners = vec![None; items.len()];
    let mut removed: VecDeque<(usize, &str)> = VecDeque::new();
    for (at, item) in items.iter().enumerate() {
        match item {
            Item::Line(Change { sign: '+', text, .. }) => {
                let alike = removed.iter().take(PARTNERS_TRIED).position(|(_, old)| is_alike(old, text));
                if let Some((old_at, old)) = alike.and_then(|place| removed.drain(..=place).next_back()) {
                    (partners[at], partners[old_at]) = (Some(old), Some(*text));
                }
            }
            Item::Line(Change { sign: '-', text, .. }) => removed.push_back((at, text)),
            Item::Remark(_) => {}
            _ => removed.clear(),
        }
    }
    partners
}

/// Whether a third of the longer line is at the start or the end of both.
fn is_alike(old: &str, new: &str) -> bool {
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return false;
    }
    let (old, new) = (old.trim().bytes(), new.trim().bytes());
    let longer = old.len().max(new.len());
    let start = old.clone().zip(new.clone()).take_while(|(a, b)| a == b).count();
    let end = old.rev().zip(new.rev()).take_while(|(a, b)| a == b).count();
    3 * (start + end) >= longer
}

/// The bytes of a line that differ from its partner's.
fn changed_words(change: Change<'_>, partner: &str) -> Vec<Range<usize>> {
    let is_added = change.sign == '+';
    let (old, new) = if is_added { (partner, change.text) } else { (change.text, partner) };
    let (old_words, new_words) = (words(old), words(new));
    let own = if is_added { &new_words } else { &old_words };
    let (mut ranges, mut at) = (Vec::new(), 0);
    for step in prill_text::diff(&old_words, &new_words) {
        let words = &own[if is_added { step.new_range() } else { step.old_range() }];
        let length: usize = words.iter().map(|word| word.len()).sum();
        if step.tag() != DiffTag::Equal {
            ranges.push(at..at + length);
        }
        at += length;
    }
    ranges
}

/// Unicode's own words would keep `self.name` in one piece.
fn words(line: &str) -> Vec<&str> {
    let is_word = |grapheme: &str| grapheme.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let (mut words, mut start, mut was_word) = (Vec::new(), 0, false);
    for (at, grapheme) in line.grapheme_indices(true) {
        if at > 0 && !(was_word && is_word(grapheme)) {
            words.push(&line[start..at]);
            start = at;
        }
        was_word = is_word(grapheme);
    }
    words.push(&line[start..]);
    words
}

fn emphasize<'a>(spans: &'a [Span<'_>], ranges: &[Range<usize>], emphasis: Style) -> Vec<Span<'a>> {
    let (mut pieces, mut offset) = (Vec::new(), 0);
    for span in spans {
        let end = offset + span.content.len();
        let edges = ranges.iter().flat_map(|range| [range.start, range.end]);
        let mut start = offset;
        for cut in edges.filter(|edge| (offset + 1..end).contains(edge)).chain([end]) {
            let style = if ranges.iter().any(|range| range.contains(&start)) { emphasis } else { span.style };
            pieces.push(Span::styled(&span.content[start - offset..cut - offset], style));
            start = cut;
        }
        offset = end;
    }
    pieces
}
