//! What a dialog looks like. As the window shrinks, it gives up its hints, then its frame's sides, and
//! last of all the row with the answer.

use prill_protocol::{Item, grouped};
use prill_view::{Asked, Row, Theme, clip, plain, width};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Choice, Dialog, Part};
use crate::composer::{Drawn, item_lines, position};
use crate::keys::Action;

/// A narrower frame has no sides.
const ROOMY_COLUMNS: usize = 30;

/// The rows of what is asked about, kept because a long diff is slow to draw.
#[derive(Default)]
pub(super) struct Body {
    key: Option<(usize, Theme)>,
    rows: Vec<Row>,
    /// How many were last in view.
    pub height: usize,
    pub top: usize,
}

impl Dialog {
    /// The framed dialog, in as many rows as it needs, up to `max_rows`.
    pub fn view(&self, columns: usize, max_rows: usize, theme: &Theme) -> Drawn {
        let frame = self.frame(columns, theme);
        let mut body = self.body.borrow_mut();
        if body.key.replace((columns, *theme)) != Some((columns, *theme)) {
            body.rows = self.subject_rows(&frame, theme);
        }
        let edges = max_rows.saturating_sub(2).min(2);
        let room = max_rows.max(1) - edges;
        let kept_for_body =
            body.rows.len().min(if room > 8 { room / 2 } else { room.saturating_sub(2).max(room / 2) });
        let answer = self.answer(frame.inner, room - kept_for_body, theme);
        let spare = room.saturating_sub(answer.lines.len());
        let has_gap = !body.rows.is_empty() && (spare > body.rows.len() || spare > 6);
        body.height = body.rows.len().min(spare - usize::from(has_gap));
        body.top = body.top.min(body.rows.len() - body.height);

        let mut lines = Vec::from_iter((edges > 0).then(|| frame.top(&self.asked.title())));
        lines.extend(body.rows[body.top..][..body.height].iter().map(|row| frame.side(row.line.clone())));
        lines.extend(has_gap.then(|| frame.side(Line::default())));
        let caret = answer
            .caret
            .map(|caret| position(usize::from(caret.x) + frame.margin, lines.len() + usize::from(caret.y)));
        lines.extend(answer.lines.into_iter().map(|line| frame.side(line)));
        lines.extend((edges > 1).then(|| frame.bottom(&self.hints(&body))));
        Drawn { lines, caret }
    }

    /// For scrollback: the top of the frame and all that is asked about. From then on, [`Self::view`]
    /// leaves that out. Empty if the question is all there is.
    pub fn take_subject(&mut self, columns: usize, theme: &Theme) -> Vec<Line<'static>> {
        let frame = self.frame(columns, theme);
        let rows = self.subject_rows(&frame, theme);
        if rows.is_empty() || !matches!(self.part, Part::Choices { .. }) {
            return Vec::new();
        }
        self.has_subject = false;
        self.body.take();
        let sides = rows.into_iter().map(|row| frame.side(row.line));
        [frame.top(self.subject_title())].into_iter().chain(sides).chain([frame.bottom(&[])]).collect()
    }

    fn subject_title(&self) -> &str {
        match &self.asked {
            Asked::Approval(approval) => &approval.tool,
            Asked::Question(_) => "",
        }
    }

    fn frame(&self, columns: usize, theme: &Theme) -> Frame {
        let margin = if columns < ROOMY_COLUMNS { 0 } else { 2 };
        let colour = if matches!(self.asked, Asked::Approval(_)) { theme.warning } else { theme.accent };
        let title = Style::new().fg(colour).bold();
        Frame {
            columns,
            margin,
            inner: columns - 2 * margin,
            edge: theme.frame(),
            title,
            hint: theme.quiet(),
        }
    }

    fn subject_rows(&self, frame: &Frame, theme: &Theme) -> Vec<Row> {
        if !self.has_subject {
            return Vec::new();
        }
        let title = self.asked.title();
        let is_cut = clip(&title, frame.label_room()) != title;
        let whole = if is_cut && matches!(self.asked, Asked::Question(_)) { title.as_str() } else { "" };
        [plain(whole, frame.inner, Style::new().fg(theme.text)), self.asked.body(frame.inner, theme)].concat()
    }

    fn answer(&self, columns: usize, room: usize, theme: &Theme) -> Drawn {
        match &self.part {
            Part::Choices { is_explaining: true, .. } => self.field.view("Why not? ", columns, theme),
            Part::Choices { choices, selected, .. } => {
                Drawn { lines: self.choice_lines(choices, *selected, columns, room, theme), caret: None }
            }
            Part::Picker(picker) => {
                let mut drawn = self.field.view("› ", columns, theme);
                drawn.lines.extend(picker.lines(columns, picker.height().min(room.saturating_sub(1)), theme));
                drawn
            }
            Part::Text => self.field.view("› ", columns, theme),
        }
    }

    fn choice_lines(
        &self,
        choices: &[Choice],
        selected: Option<usize>,
        columns: usize,
        room: usize,
        theme: &Theme,
    ) -> Vec<Line<'static>> {
        let is_listening = self.wake_at().is_none();
        let items =
            choices.iter().map(|choice| Item::new(format!("{}  {}", choice.letter(), choice.label()), ""));
        let items: Vec<Item> = items.collect();
        let mut shown: Vec<_> =
            items.iter().zip(0..).map(|(item, at)| (item, is_listening && Some(at) == selected)).collect();
        // With no room for them all, one row has the marked choice and the letters of the others.
        let at = selected.unwrap_or(0);
        let others =
            choices.iter().filter(|choice| **choice != choices[at]).map(|choice| choice.letter().to_string());
        let only = Item::new(&items[at].value, others.collect::<Vec<_>>().join(" "));
        if room < choices.len() {
            shown = vec![(&only, shown[at].1)];
        }
        let theme = if is_listening { *theme } else { Theme { text: theme.dim, ..*theme } };
        item_lines(&shown, columns, &theme)
    }

    /// The most needed first.
    fn hints(&self, body: &Body) -> Vec<String> {
        let mut hints = Vec::new();
        if body.height < body.rows.len() {
            let [first, last, all] =
                [body.top + 1, body.top + body.height, body.rows.len()].map(|n| grouped(n as u64));
            hints.push(if first == last {
                format!("{first} of {all}")
            } else {
                format!("{first}–{last} of {all}")
            });
        }
        let (enter, escape) = ("Enter confirms".to_owned(), self.keymap.label(Action::Stop));
        match &self.part {
            _ if self.wake_at().is_some() => {
                hints.extend(self.is_held.then(|| "keys still go to your draft".to_owned()))
            }
            Part::Choices { is_explaining: true, .. } => hints.extend([enter, format!("{escape} goes back")]),
            Part::Choices { selected: None, .. } => {
                hints.extend(["↓ chooses".to_owned(), enter, format!("{escape} refuses")])
            }
            Part::Choices { .. } => hints.extend([enter, format!("{escape} refuses")]),
            Part::Picker(picker) => {
                hints.extend(picker.place().into_iter().chain([enter, format!("{escape} leaves")]))
            }
            Part::Text => hints.extend([enter, format!("{escape} leaves")]),
        }
        hints.extend((body.height < body.rows.len()).then(|| "PageUp and PageDown scroll".to_owned()));
        hints
    }
}

struct Frame {
    columns: usize,
    margin: usize,
    inner: usize,
    edge: Style,
    title: Style,
    hint: Style,
}

impl Frame {
    fn label_room(&self) -> usize {
        self.columns.saturating_sub(2 + 2 * self.margin)
    }

    fn top(&self, title: &str) -> Line<'static> {
        self.rule(["╭─", "─╮"], clip(title, self.label_room()), self.title)
    }

    fn bottom(&self, hints: &[String]) -> Line<'static> {
        let joined = (1..=hints.len()).rev().map(|count| hints[..count].join(" · "));
        let fitting = joined.into_iter().find(|text| width(text) <= self.label_room());
        self.rule(["╰─", "─╯"], fitting.unwrap_or_default(), self.hint)
    }

    fn rule(&self, corners: [&'static str; 2], label: String, style: Style) -> Line<'static> {
        let [left, right] = if self.margin > 0 { corners } else { ["", ""] };
        let label = if label.is_empty() { label } else { format!(" {label} ") };
        let rest = "─".repeat(self.inner.saturating_sub(width(&label))) + right;
        Line::from(vec![
            Span::styled(left, self.edge),
            Span::styled(label, style),
            Span::styled(rest, self.edge),
        ])
    }

    fn side(&self, line: Line<'static>) -> Line<'static> {
        if self.margin == 0 {
            return line;
        }
        let used: usize = line.spans.iter().map(|span| width(&span.content)).sum();
        let padding = Span::styled(" ".repeat(self.inner.saturating_sub(used)), line.style);
        let content =
            line.spans.into_iter().map(|span| Span::styled(span.content, line.style.patch(span.style)));
        let edges = [Span::styled("│ ", self.edge)].into_iter();
        edges.chain(content).chain([padding, Span::styled(" │", self.edge)]).collect()
    }
}
