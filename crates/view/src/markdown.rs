//! Markdown, whole or as it arrives.
//!
//! The text is cut into chunks: top-level blocks, and the items of top-level lists. Each is parsed
//! alone, so what follows cannot change it, and a stream ends up exactly as the whole text would.

mod blocks;
mod code;
mod table;
mod unfinished;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::{MAX_DRAWN_BYTES, Row, Theme, plain};
use blocks::Pen;
use code::Code;

/// For each line of a paragraph, the parser goes through all the quotes and lists that it is in.
const MAX_OPENING_MARKS: usize = 1000;

/// A whole Markdown text.
pub fn markdown(text: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let mut stream = MarkdownStream::default();
    stream.update(text, true, width, theme);
    stream.rows
}

/// Markdown that is still arriving. Each update draws only what has not settled.
#[derive(Debug, Default)]
pub struct MarkdownStream {
    width: usize,
    theme: Theme,
    /// The text of the last update, and whether it was whole.
    text: String,
    is_whole: bool,
    is_cut: bool,
    rows: Vec<Row>,
    settled: usize,
    /// How much of the text is in finished chunks.
    finished_bytes: usize,
    above: Above,
    /// The code blocks of the open chunk, as far as they are highlighted.
    codes: Vec<Code>,
    /// If the open chunk is a code fence: how many of its lines are in settled rows.
    fence_lines: Option<usize>,
}

/// The last finished chunk.
#[derive(Debug, Default, Clone, Copy)]
enum Above {
    #[default]
    Block,
    /// With its number, in an ordered list.
    Item(Option<u64>),
}

impl MarkdownStream {
    /// `text` is all of it so far. If the width, the theme or the earlier text differs, it starts again.
    /// Returns how many rows at the start were left as they were.
    pub fn update(&mut self, text: &str, is_whole: bool, width: usize, theme: &Theme) -> usize {
        let (width, drawn) = (width.max(1), drawable(text));
        let is_cut = drawn.len() < text.len();
        let (text, is_whole) = (drawn, is_whole || is_cut);
        let goes_on = (self.width, &self.theme) == (width, theme) && text.starts_with(&self.text);
        if goes_on && is_cut && self.is_cut {
            return self.settled;
        }
        if !goes_on || self.is_whole {
            *self = Self { width, theme: *theme, ..Self::default() };
        }
        self.text.push_str(&text[self.text.len()..]);
        (self.is_whole, self.is_cut) = (is_whole, is_cut);
        let kept = self.settled;
        self.rows.truncate(kept);

        // Half a line can look like the start of a block that it is not.
        let rest = &text[self.finished_bytes..];
        let mut ends = chunk_ends(if is_whole { rest } else { whole_lines(rest) });
        if is_whole {
            ends.push(rest.len());
        } else {
            ends.pop();
        }
        let mut start = 0;
        for end in ends {
            self.above = self.chunk(&rest[start..end], true);
            (self.settled, self.fence_lines, start) = (self.rows.len(), None, end);
            self.codes.clear();
        }
        self.finished_bytes += start;
        if !is_whole {
            self.open_chunks(&rest[start..]);
        }
        if is_cut {
            let note = "… the rest is too long or too deeply nested to draw; `prill show` has it";
            self.rows.extend(plain(note, width, theme.faint()));
            self.settled = self.rows.len();
        }
        kept
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How many rows at the start more text cannot change.
    pub fn settled(&self) -> usize {
        self.settled
    }

    fn open_chunks(&mut self, rest: &str) {
        let (mended, table) = unfinished::mend(rest);
        let (above, mut start) = (self.above, 0);
        for end in chunk_ends(&mended).into_iter().chain([mended.len()]) {
            if start == 0 {
                self.above = self.chunk(&mended[..end], false);
            } else {
                // The half line has begun another chunk, which must not use the first one's state.
                let first = (self.settled, self.fence_lines.take(), std::mem::take(&mut self.codes));
                self.above = self.chunk(&mended[start..end], false);
                (self.settled, self.fence_lines, self.codes) = first;
            }
            start = end;
        }
        self.above = above;
        if let Some(lines) = table {
            self.gap();
            self.rows.push(table::arriving(lines, self.width, &self.theme));
        }
    }

    fn gap(&mut self) {
        self.rows.extend((!self.rows.is_empty()).then(Row::default));
    }

    fn chunk(&mut self, source: &str, is_finished: bool) -> Above {
        if source.trim().is_empty() {
            return self.above;
        }
        let first = parser(source).into_offset_iter().next();
        // The parser keeps link definitions to itself, and their addresses are worth seeing.
        let definitions = source[..first.as_ref().map_or(source.len(), |(_, range)| range.start)].trim();
        let here = match (&first, self.above) {
            (Some((Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _)), _)
                if definitions.is_empty() =>
            {
                self.fence(source, info, is_finished);
                return Above::Block;
            }
            (Some((Event::Start(Tag::List(Some(_))), _)), Above::Item(Some(last))) => {
                Above::Item(Some(last + 1))
            }
            (Some((Event::Start(Tag::List(number)), _)), _) => Above::Item(*number),
            _ => Above::Block,
        };
        let is_spaced = source.lines().next().is_some_and(|line| line.trim().is_empty());
        let mut pen = Pen::new(self.width, &self.theme, &mut self.codes);
        pen.definitions(definitions);
        let rows = pen.draw(source, if let Above::Item(number) = here { number } else { None });
        if !rows.is_empty() && (is_spaced || !matches!((self.above, here), (Above::Item(_), Above::Item(_))))
        {
            self.gap();
        }
        self.rows.extend(rows);
        here
    }

    /// A fence settles line by line.
    fn fence(&mut self, source: &str, info: &str, is_finished: bool) {
        let texts = parser(source).filter_map(|event| match event {
            Event::Text(text) => Some(text),
            _ => None,
        });
        let text = texts.fold(String::new(), |all, text| all + &text);
        let (width, theme) = (self.width, self.theme);
        if self.fence_lines.is_none() {
            self.gap();
            self.rows.extend(code::edge(info, width, &theme));
        }
        let code = Code::nth(&mut self.codes, 0, info);
        let last = code.advance(&text, &theme);
        let new_lines = code.lines.iter().skip(self.fence_lines.unwrap_or(0));
        self.rows.extend(new_lines.flat_map(|line| code::rows(line, width, &theme)));
        if !is_finished {
            (self.settled, self.fence_lines) = (self.rows.len(), Some(code.lines.len()));
        }
        self.rows.extend(last.iter().flat_map(|line| code::rows(line, width, &theme)));
        self.rows.extend(code::edge("", width, &theme));
    }
}

/// The start of `text` that can be drawn in bounded time and memory.
fn drawable(text: &str) -> &str {
    let (text, mut start) = (prill_text::head(text, MAX_DRAWN_BYTES), 0);
    for line in text.split_inclusive(['\n', '\r']) {
        let opening = line.len() - line.trim_start_matches(|c| "> \t-+*.)0123456789".contains(c)).len();
        let pairs = line.as_bytes()[..opening].windows(2).enumerate();
        let mut marks = pairs
            .filter(|(_, pair)| matches!(pair, [b'>', _] | [b'-' | b'+' | b'*' | b'.' | b')', b' ' | b'\t']));
        if let Some((at, _)) = marks.nth(MAX_OPENING_MARKS) {
            return &text[..start + at + 1];
        }
        start += line.len();
    }
    text
}

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

fn whole_lines(text: &str) -> &str {
    &text[..text.rfind('\n').map_or(0, |at| at + 1)]
}

/// Where each chunk's last line that is not blank ends.
fn chunk_ends(source: &str) -> Vec<usize> {
    let (mut ends, mut depth) = (Vec::new(), 0);
    for (event, range) in parser(source).into_offset_iter() {
        let is_chunk = match event {
            Event::Start(Tag::Item) => depth == 1,
            Event::Start(Tag::List(_)) => false,
            Event::Start(_) | Event::Rule => depth == 0,
            _ => false,
        };
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        if is_chunk {
            let content = source[..range.end].trim_end_matches([' ', '\t', '\r', '\n']).len();
            let end = source[content..].find('\n').map_or(source.len(), |at| content + at + 1);
            if ends.last().is_none_or(|last| *last < end) {
                ends.push(end);
            }
        }
    }
    ends
}
