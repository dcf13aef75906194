//! Blocks into rows. Every block has a gutter of two columns, with at most one sign in it.

mod tool;
mod work;

use prill_protocol::{Compaction, Level, Partial, Thinking, TurnStatus, grouped};
use ratatui::style::{Color, Style};
use ratatui::text::Span;

pub use work::checklist;

use crate::wrap::{MIN_CONTENT, hang, in_columns, one_row, verbatim};
use crate::{
    Block, Kind, MAX_DRAWN_BYTES, MarkdownStream, Options, Row, Theme, Verbosity, diff, markdown, plain,
};

/// The rows of one block, kept between frames. A front end has one for each block that it shows.
#[derive(Debug, Default)]
pub struct BlockView {
    drawn: Option<(u64, usize, Theme, Options)>,
    rows: Vec<Row>,
    settled: usize,
    /// Only while the block streams.
    stream: Option<Box<MarkdownStream>>,
}

impl BlockView {
    /// Costs nothing if nothing changed, and for a streaming reply draws only what has not settled.
    /// Says whether the rows may have changed.
    pub fn update(&mut self, block: &Block, width: usize, theme: &Theme, options: &Options) -> bool {
        let width = width.max(1);
        match self.drawn.replace((block.revision, width, *theme, *options)) {
            before if before == self.drawn => return false,
            Some((_, was_width, was_theme, was))
                if (was_width, was_theme, was) == (width, *theme, *options) => {}
            _ => self.stream = None,
        }
        let pen = Pen { width, theme, options, is_expanded: block.is_expanded || options.expand_all };
        match &block.kind {
            Kind::Reply(text) => {
                let gutter = Span::raw(if options.is_scrollback { "" } else { "  " });
                self.prose(text, block.is_finished, gutter, width, theme);
            }
            Kind::Thinking(text) if pen.shows_thinking() => {
                self.prose(text, block.is_finished, Span::styled("┊ ", theme.faint()), width, &hushed(theme));
            }
            _ => {
                (self.rows, self.stream) = (pen.block(block), None);
                // A hidden call keeps its blank row, for the block that tells of it.
                if !block.is_tight && (!self.rows.is_empty() || matches!(block.kind, Kind::Tool(_))) {
                    self.rows.insert(0, Row::default());
                }
                self.settled = if block.is_finished { self.rows.len() } else { 0 };
            }
        }
        true
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How many rows at the start are final at this width, and so can go into scrollback: all of a
    /// finished block's, and of a streaming reply the finished Markdown blocks and lines of code.
    pub fn settled(&self) -> usize {
        self.settled
    }

    fn prose(&mut self, text: &str, is_whole: bool, gutter: Span<'static>, width: usize, theme: &Theme) {
        let gutter = if width < 2 + MIN_CONTENT { Span::raw("") } else { gutter };
        let mut stream = self.stream.take().unwrap_or_default();
        let kept = stream.update(text, is_whole, width - crate::width(&gutter.content), theme);
        let with_gap = |count: usize| if count == 0 { 0 } else { count + 1 };
        self.rows.truncate(with_gap(kept));
        for mut row in stream.rows()[kept..].iter().cloned() {
            row.prefix(gutter.clone());
            self.rows.extend(self.rows.is_empty().then(Row::default));
            self.rows.push(row);
        }
        self.settled = with_gap(stream.settled());
        self.stream = (!is_whole).then_some(stream);
    }
}

impl Block {
    /// For a block that is drawn once. [`BlockView`] is for one that is drawn in every frame.
    pub fn render(&self, width: usize, theme: &Theme, options: &Options) -> Vec<Row> {
        let mut view = BlockView::default();
        view.update(self, width, theme, options);
        view.rows
    }
}

/// The theme for Markdown that is not the answer.
fn hushed(theme: &Theme) -> Theme {
    Theme { text: theme.muted, md_heading: theme.muted, ..*theme }
}

/// All of a message, or the start of one that holds a long paste.
pub(crate) fn folded_message(text: &str) -> &str {
    const LINES: usize = 12;
    const BYTES: usize = 1500;
    if text.len() <= 3 * BYTES && text.lines().count() <= 3 * LINES {
        return text;
    }
    let start = prill_text::head(text, BYTES);
    &start[..start.split_inclusive('\n').take(LINES).map(str::len).sum()]
}

/// Such as `… 12 more lines`.
pub(crate) fn more(lines: usize, which: &str) -> String {
    format!("… {}", counted(lines, &format!("{which} line")))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

struct Pen<'a> {
    width: usize,
    theme: &'a Theme,
    options: &'a Options,
    is_expanded: bool,
}

impl Pen<'_> {
    fn block(&self, block: &Block) -> Vec<Row> {
        let (theme, options) = (self.theme, self.options);
        match &block.kind {
            Kind::User { text, is_automatic: true, .. } => self.aside("↻", text),
            Kind::User { text, images, .. } => self.user(text, images),
            Kind::Thinking(text) if options.thinking == Thinking::Folded => {
                self.thinking(text, block.is_finished)
            }
            Kind::Tool(tool) => self.tool(tool),
            Kind::Notice(level, text) if *level as u8 >= options.threshold as u8 => self.notice(*level, text),
            Kind::CommandOutput(text) => self.command_output(text),
            Kind::Note(text) if options.verbosity == Verbosity::Debug => {
                self.signed("·", theme.faint(), &format!("To the model: {text}"), theme.faint())
            }
            Kind::Recovered(partial) => self.recovered(partial),
            Kind::TurnEnd(status, reason) => self.turn_end(*status, reason.as_deref()),
            Kind::Usage(spend) if options.verbosity >= Verbosity::Standard => {
                self.signed(" ", Style::new(), &spend.to_string(), theme.faint())
            }
            Kind::Compacted(compaction) => self.compacted(compaction),
            Kind::Todos { todos, changed } => self.todos(todos, changed.as_deref()),
            Kind::Goal(goal) => self.goal(goal.as_deref()),
            Kind::Child { child, doing } => self.child(child, doing),
            Kind::Reply(_)
            | Kind::Thinking(_)
            | Kind::Notice(..)
            | Kind::Note(_)
            | Kind::Usage(_)
            | Kind::Void => Vec::new(),
        }
    }

    fn shows_thinking(&self) -> bool {
        match self.options.thinking {
            Thinking::Shown => true,
            Thinking::Folded => self.is_expanded,
            Thinking::Hidden => false,
        }
    }

    fn beside(&self, sign: &str, style: Style, draw: impl FnOnce(usize) -> Vec<Row>) -> Vec<Row> {
        hang(Span::styled(format!("{sign} "), style), self.width, draw)
    }

    fn indented(&self, draw: impl FnOnce(usize) -> Vec<Row>) -> Vec<Row> {
        self.beside(" ", Style::new(), draw)
    }

    fn signed(&self, sign: &str, sign_style: Style, text: &str, style: Style) -> Vec<Row> {
        self.beside(sign, sign_style, |width| plain(text.trim_end(), width, style))
    }

    /// One quiet line until it is expanded.
    fn aside(&self, sign: &str, text: &str) -> Vec<Row> {
        let style = self.theme.faint();
        if self.is_expanded {
            return self.signed(sign, style, text, style);
        }
        let line = prill_text::one_line(text, self.width + 1);
        self.beside(sign, style, |width| vec![one_row([Span::styled(line, style)], width)])
    }

    fn user(&self, text: &str, images: &[String]) -> Vec<Row> {
        let theme = self.theme;
        let style = Style::new().fg(theme.user_fg);
        let style = if theme.user_bg == Color::Reset { style.bold() } else { style };
        let text = text.trim_end();
        let shown =
            if self.is_expanded { prill_text::head(text, MAX_DRAWN_BYTES) } else { folded_message(text) };
        let rows = self.beside("›", Style::new().fg(theme.accent).bold(), |width| {
            let left_out = text[shown.len()..].lines().count();
            let note = if left_out > 0 { more(left_out, "more") } else { String::new() };
            let labels = images.join("\n");
            [
                plain(shown, width, style),
                plain(&note, width, theme.faint()),
                plain(&labels, width, theme.quiet()),
            ]
            .concat()
        });
        rows.into_iter().map(|row| row.on(theme.user_bg)).collect()
    }

    fn thinking(&self, text: &str, is_finished: bool) -> Vec<Row> {
        let mut lines =
            text.lines().map(|line| line.trim_matches(['*', '#', ' '])).filter(|line| !line.is_empty());
        let (verb, gist) =
            if is_finished { ("Thought", lines.next()) } else { ("Thinking", lines.next_back()) };
        gist.map(|gist| self.aside("┊", &format!("{verb}: {}", prill_text::head(gist, 4096))))
            .unwrap_or_default()
    }

    fn notice(&self, level: Level, text: &str) -> Vec<Row> {
        let theme = self.theme;
        match level {
            Level::Info => self.signed("·", theme.quiet(), text, theme.quiet()),
            Level::Warning => {
                self.signed("!", Style::new().fg(theme.warning).bold(), text, theme.warning.into())
            }
            Level::Error => self.signed("✗", theme.error.into(), text, theme.error.into()),
        }
    }

    fn command_output(&self, text: &str) -> Vec<Row> {
        let draw = |width| match text.starts_with("--- ") {
            true => diff(text, width, self.theme),
            false => in_columns(text.trim_end(), width, self.theme.text.into()),
        };
        if self.options.is_scrollback { draw(self.width) } else { self.indented(draw) }
    }

    fn recovered(&self, partial: &Partial) -> Vec<Row> {
        let theme = self.theme;
        let what = match (partial.text.is_empty(), partial.tool_output.is_empty()) {
            (false, _) => "reply",
            (true, false) => "tool output",
            (true, true) => "reasoning",
        };
        let mut rows = self.notice(Level::Warning, &format!("Recovered {what} — session interrupted"));
        if self.is_expanded || what == "reasoning" {
            rows.extend(self.indented(|width| verbatim(&partial.reasoning, width, theme.faint())));
        }
        rows.extend(self.indented(|width| markdown(&partial.text, width, &hushed(theme))));
        rows.extend(self.output(&partial.tool_output, self.excerpt(true), theme.quiet()));
        rows
    }

    fn turn_end(&self, status: TurnStatus, reason: Option<&str>) -> Vec<Row> {
        let (theme, because) = (self.theme, reason.map(|reason| format!(": {reason}")).unwrap_or_default());
        match status {
            TurnStatus::Failed => self.notice(Level::Error, reason.unwrap_or("The turn failed.")),
            TurnStatus::Stopped => {
                self.signed("■", theme.warning.into(), &format!("Stopped{because}"), theme.warning.into())
            }
            TurnStatus::Interrupted | TurnStatus::Completed => {
                self.signed("■", theme.quiet(), reason.unwrap_or("Interrupted"), theme.quiet())
            }
        }
    }

    fn compacted(&self, compaction: &Compaction) -> Vec<Row> {
        let mut rows = self.notice(Level::Info, &compaction.to_string());
        if self.is_expanded {
            rows.extend(self.indented(|width| markdown(&compaction.summary, width, &hushed(self.theme))));
        }
        rows
    }
}
