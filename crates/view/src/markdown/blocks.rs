//! One chunk of Markdown, from the parser's events to rows.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use super::code::{self, Code};
use super::table::Table;
use crate::theme::receding;
use crate::wrap::{Break, MIN_CONTENT, wrap};
use crate::{Row, Theme, plain, width};

/// Past either of these, a chunk is shown as it was written.
const MAX_NESTING: usize = 32;
const MAX_COLUMNS: usize = 100;

/// A quote or a list item, and what it puts before its rows.
struct Container {
    /// An item's, until its first row takes it.
    marker: Option<Span<'static>>,
    /// 0 if it is nested too deep for the width.
    indent: usize,
    is_quote: bool,
}

pub(super) struct Pen<'a> {
    theme: &'a Theme,
    codes: &'a mut Vec<Code>,
    codes_drawn: usize,
    rows: Vec<Row>,
    /// The width that the containers leave.
    room: usize,
    containers: Vec<Container>,
    /// The next number in each open list.
    lists: Vec<Option<u64>>,
    styles: Vec<Style>,
    spans: Vec<Span<'static>>,
    /// Each open link's address, and where in `spans` its text starts.
    links: Vec<(String, usize)>,
    /// The open code block's language and text.
    code: Option<(String, String)>,
    table: Option<Table>,
}

impl<'a> Pen<'a> {
    pub fn new(width: usize, theme: &'a Theme, codes: &'a mut Vec<Code>) -> Self {
        let (rows, containers, lists, styles, spans, links, code, table) = Default::default();
        Self {
            theme,
            codes,
            codes_drawn: 0,
            room: width,
            rows,
            containers,
            lists,
            styles,
            spans,
            links,
            code,
            table,
        }
    }

    pub fn definitions(&mut self, text: &str) {
        self.rows.extend(plain(text, self.room, self.theme.quiet()));
    }

    /// `number` is for the chunk's own list item.
    pub fn draw(mut self, source: &str, mut number: Option<u64>) -> Vec<Row> {
        let whole_width = self.room;
        for (event, range) in super::parser(source).into_offset_iter() {
            let is_too_wide =
                matches!(&event, Event::Start(Tag::Table(columns)) if columns.len() > MAX_COLUMNS);
            if is_too_wide || self.containers.len().max(self.styles.len()) > MAX_NESTING {
                return plain(source.trim(), whole_width, self.theme.text.into());
            }
            match event {
                Event::Start(Tag::List(own)) => {
                    self.end_line();
                    self.lists.push(number.take().or(own));
                }
                Event::Start(tag) => self.start(tag, source, range),
                Event::End(tag) => self.end(tag),
                Event::Text(text) => match &mut self.code {
                    Some((_, code)) => code.push_str(&text),
                    None => self.write(&text, Style::new()),
                },
                Event::Code(text) if self.theme.md_code == Color::Reset => {
                    self.write(&format!("`{text}`"), Style::new())
                }
                Event::Code(text) => self.write(&text, self.theme.md_code.into()),
                Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => self.line_break(),
                // `Vec<String>` is far likelier than a tag that is meant to vanish.
                Event::Html(text) | Event::InlineHtml(text) => {
                    for line in text.split_inclusive('\n') {
                        self.write(line.trim_end_matches(['\r', '\n']), Style::new());
                        if line.ends_with('\n') {
                            self.line_break();
                        }
                    }
                }
                Event::SoftBreak | Event::HardBreak => self.line_break(),
                Event::Rule => {
                    self.begin_block(source, range);
                    self.emit(plain(&"─".repeat(self.room.min(40)), self.room, self.theme.frame()), false);
                }
                Event::TaskListMarker(true) => self.write("[x] ", self.theme.ok.into()),
                Event::TaskListMarker(false) => self.write("[ ] ", self.theme.quiet()),
                Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
            }
        }
        self.rows
    }

    fn start(&mut self, tag: Tag<'_>, source: &str, range: Range<usize>) {
        let theme = self.theme;
        match tag {
            Tag::Emphasis => self.push_style(Style::new().italic()),
            Tag::Strong => self.push_style(Style::new().bold()),
            Tag::Strikethrough => self.push_style(Style::new().crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
                self.push_style(Style::new().fg(theme.md_link).underlined());
            }
            Tag::TableHead => self.push_style(Style::new().bold()),
            Tag::TableRow | Tag::TableCell => {}
            block => {
                self.begin_block(source, range);
                self.start_block(block);
            }
        }
    }

    fn start_block(&mut self, tag: Tag<'_>) {
        let theme = self.theme;
        match tag {
            Tag::Heading { level, .. } => {
                let style = Style::new().fg(theme.md_heading).bold();
                self.push_style(if level == HeadingLevel::H1 { style.underlined() } else { style });
            }
            Tag::BlockQuote(_) => {
                self.enter(None, 2);
                self.push_style(receding(theme.md_quote));
            }
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "- ".to_owned(),
                };
                let indent = width(&marker);
                self.enter(Some(Span::styled(marker, theme.quiet())), indent);
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.code = Some((info.into_string(), String::new()))
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(Default::default()),
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_line();
            }
            TagEnd::BlockQuote(_) => {
                self.styles.pop();
                self.leave();
            }
            TagEnd::Item => self.leave(),
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::TableCell => {
                self.line_break();
                self.table.iter_mut().for_each(Table::end_cell);
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                if tag == TagEnd::TableHead {
                    self.styles.pop();
                }
                self.table.iter_mut().for_each(Table::end_row);
            }
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.draw(self.room, self.theme));
                self.emit(rows.unwrap_or_default(), false);
            }
            _ => self.end_line(),
        }
    }

    /// Inside a chunk, blocks are a row apart where their source is.
    fn begin_block(&mut self, source: &str, range: Range<usize>) {
        self.end_line();
        let line_above = super::whole_lines(&source[..range.start]).lines().next_back();
        let is_spaced = line_above.is_some_and(|line| line.trim_matches([' ', '\t', '>']).is_empty());
        let is_first_in_item = self.containers.iter().any(|container| container.marker.is_some());
        let follows_text = self.rows.last().is_some_and(|row| !row.slice(0..usize::MAX).trim().is_empty());
        if is_spaced && follows_text && !is_first_in_item {
            self.emit(vec![Row::default()], true);
        }
    }

    fn enter(&mut self, marker: Option<Span<'static>>, indent: usize) {
        let indent = if self.room >= indent + MIN_CONTENT { indent } else { 0 };
        self.room -= indent;
        self.containers.push(Container { is_quote: marker.is_none(), marker, indent });
    }

    fn leave(&mut self) {
        self.end_line();
        if self.containers.last().is_some_and(|container| container.marker.is_some()) {
            self.emit(vec![Row::default()], false);
        }
        self.room += self.containers.pop().map_or(0, |container| container.indent);
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(Style::new().fg(self.theme.text))
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        self.spans.push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    /// The address is always in sight, so a link cannot pass for another.
    fn end_link(&mut self) {
        self.styles.pop();
        let Some((address, start)) = self.links.pop() else { return };
        let text: String = self.spans.iter().skip(start).map(|span| span.content.as_ref()).collect();
        if !address.is_empty() && text != address {
            self.write(&format!(" ({address})"), self.theme.quiet());
        }
    }

    fn end_code(&mut self) {
        let Some((info, text)) = self.code.take() else { return };
        let (width, theme) = (self.room, self.theme);
        let code = Code::nth(self.codes, self.codes_drawn, &info);
        self.codes_drawn += 1;
        let last = code.advance(&text, theme);
        let lines = code.lines.iter().chain(&last).flat_map(|line| code::rows(line, width, theme));
        let rows =
            code::edge(&info, width, theme).into_iter().chain(lines).chain(code::edge("", width, theme));
        let rows = rows.collect();
        self.emit(rows, true);
    }

    fn end_line(&mut self) {
        if !self.spans.is_empty() {
            self.line_break();
        }
    }

    fn line_break(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        match &mut self.table {
            Some(table) => table.add_line(spans),
            None => self.emit(wrap(&spans, self.room, Break::Words), false),
        }
    }

    /// A list's indentation is copied with its text, but not with code or a wrapped line.
    fn emit(&mut self, rows: Vec<Row>, is_code: bool) {
        let mut is_wrapped = false;
        for mut row in rows {
            for container in self.containers.iter_mut().rev() {
                match container.marker.take() {
                    _ if container.indent == 0 => {}
                    _ if container.is_quote => row.prefix(Span::styled("│ ", self.theme.frame())),
                    Some(marker) => row.lead(marker),
                    None if is_code || is_wrapped => row.prefix(Span::raw(" ".repeat(container.indent))),
                    None => row.lead(Span::raw(" ".repeat(container.indent))),
                }
            }
            is_wrapped = row.soft_break.is_some();
            self.rows.push(row);
        }
    }
}
