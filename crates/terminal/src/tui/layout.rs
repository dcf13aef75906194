//! Shares out the rows, from the bottom up: status bar, editor or dialog, activity, pinned work, and
//! what is left for the transcript.

use prill_view::Kind;
use ratatui::layout::Position;
use ratatui::text::Line;
use tokio::time::Instant;

use super::app::{App, Mode};
use super::frame::{Frame, Strip};
use super::pinned::pinned;
use super::status_bar::status_bar;
use super::viewport::Place;
use super::welcome::welcome;
use crate::composer::Drawn;
use crate::keys::Action;

/// Below this height, no row is spent on a rule or left blank.
const ROOMY_ROWS: usize = 12;
const ROOMY_COLUMNS: u16 = 40;
const MAX_MENU_ROWS: usize = 8;
/// Few, since the rest of the screen is its preview.
const THEME_PICKER_ROWS: usize = 10;

/// The rows under the transcript.
#[derive(Default)]
struct Foot {
    lines: Vec<Line<'static>>,
    caret: Option<Position>,
    /// Where the row kept for the activity line is.
    activity: Option<usize>,
    /// Where the editor starts, if a menu may open above it.
    editor: Option<usize>,
}

impl Foot {
    fn add(&mut self, drawn: Drawn) {
        let below = |caret: Position| Position::new(caret.x, caret.y + self.lines.len() as u16);
        self.caret = self.caret.or(drawn.caret.map(below));
        self.lines.extend(drawn.lines);
    }
}

impl App {
    pub(super) fn frame(&mut self, (screen_columns, rows): (u16, u16), now: Instant) -> Frame {
        self.margin = u16::from(screen_columns >= ROOMY_COLUMNS);
        let (columns, rows) = (usize::from(screen_columns - 2 * self.margin), usize::from(rows));
        let theme = self.viewport.theme;
        if columns != self.viewport.width() {
            self.pointer.selection = None;
        }
        self.viewport.set_width(self.transcript.blocks(), columns);

        let mut foot = self.foot(columns, rows, now);
        foot.lines.truncate(rows);
        let top = rows - foot.lines.len();
        let mut strips = self.transcript_strips(columns, top);
        // It says whether there is more below, which is known only now.
        if let Some(line) = foot.activity.and_then(|at| foot.lines.get_mut(at)) {
            *line = self.activity_line(columns, now).unwrap_or_default();
        }
        strips.extend(foot.lines.into_iter().map(Strip::from));
        // The menu covers what is above the editor, so that nothing moves as it narrows.
        if let Some(end) = foot.editor.map(|at| (top + at).min(rows)) {
            let menu = self.composer.menu(columns, end.min(MAX_MENU_ROWS), &theme);
            if !menu.is_empty() {
                let lines = menu.into_iter().rev().chain([Line::default()]);
                strips[..end].iter_mut().rev().zip(lines).for_each(|(strip, line)| *strip = line.into());
            }
        }
        let caret = foot.caret.map(|caret| Position::new(caret.x, caret.y + top as u16));
        Frame { columns: screen_columns, margin: self.margin, base: theme.base(), strips, caret }
    }

    fn foot(&mut self, columns: usize, rows: usize, now: Instant) -> Foot {
        let theme = self.viewport.theme;
        let is_roomy = rows >= ROOMY_ROWS;
        let rule = is_roomy.then(|| Line::styled("─".repeat(columns), theme.frame()));
        let mut foot = Foot::default();
        foot.lines.extend(is_roomy.then(Line::default));

        let dialog_rows = if is_roomy { (rows * 3 / 4).min(rows - 3) } else { rows };
        let dialog = match &mut self.mode {
            _ if self.dialogs.is_open() => Some(self.dialogs.view(columns, dialog_rows, &theme)),
            Mode::Acting(_, picker) => Some(picker.view(columns, dialog_rows, &theme)),
            Mode::Theming(picker) => Some(picker.view(columns, dialog_rows.min(THEME_PICKER_ROWS), &theme)),
            _ => None,
        };
        if let Some(dialog) = dialog {
            foot.add(dialog);
            if is_roomy && !self.composer.is_empty() {
                foot.lines.extend(self.composer.view(columns, 1, &theme).lines);
            }
        } else {
            let withdraw = self.keymap.label(Action::Withdraw);
            foot.lines.extend(pinned(&self.transcript, &withdraw, columns, rows / 3, &theme));
            if is_roomy || (rows > 3 && self.activity_line(columns, now).is_some()) {
                foot.activity = Some(foot.lines.len());
                foot.lines.push(Line::default());
            }
            foot.editor = matches!(self.mode, Mode::Typing).then_some(foot.lines.len());
            foot.lines.extend(rule.clone());
            foot.add(match &mut self.mode {
                Mode::Searching(search) => search.field.view("Find: ", columns, &theme),
                _ => self.composer.view(columns, (rows / 3).max(1), &theme),
            });
            foot.lines.extend(rule);
            foot.caret.take_if(|_| matches!(self.mode, Mode::Browsing(_)));
        }
        foot.lines.push(status_bar(&self.transcript.status, self.clock.worked(now), columns, &theme));
        foot
    }

    fn transcript_strips(&mut self, columns: usize, rows: usize) -> Vec<Strip> {
        let is_held = self.pointer.pressed.is_some()
            || matches!(self.mode, Mode::Browsing(_) | Mode::Acting(..) | Mode::Searching(_));
        self.viewport.lay_out(self.transcript.blocks(), rows, is_held);
        let places = self.viewport.shown().to_vec();
        let mut strips: Vec<Strip> = places.into_iter().map(|place| self.strip(place)).collect();
        if strips.len() < rows
            && self.transcript.blocks().iter().all(|block| matches!(block.kind, Kind::Notice(..)))
        {
            let lines =
                welcome(&self.transcript.status.folder, columns, rows - strips.len(), &self.viewport.theme);
            strips.extend(lines.into_iter().map(Strip::from));
        }
        strips.resize(rows, Strip::default());
        strips
    }

    /// A row of the transcript, with whatever is selected or found in it.
    fn strip(&mut self, place: Place) -> Strip {
        let (blocks, theme) = (self.transcript.blocks(), self.viewport.theme);
        let Some(row) = self.viewport.row(blocks, place) else { return Strip::default() };
        let (gutter, mut strip) = (row.gutter, Strip::from(row.line.clone()));
        match &mut self.mode {
            Mode::Browsing(block) | Mode::Acting(block, _) if *block == place.block => {
                let is_spacer = place.row == 0 && strip.line.width() == 0;
                let is_message = matches!(blocks[*block].kind, Kind::User { .. });
                let style = if is_message { theme.revert() } else { theme.selection() };
                strip.marks.extend((!is_spacer).then_some((0..usize::MAX, style)));
            }
            Mode::Searching(search) => {
                let current = search.current;
                for (index, found) in
                    search.matches(blocks, place.block, &mut self.viewport).iter().enumerate()
                {
                    let is_current = current == Some((place.block, index));
                    let style =
                        if is_current { theme.revert().bold().underlined() } else { theme.selection() };
                    let here = found.iter().filter(|(row, _)| *row == place.row);
                    strip.marks.extend(here.map(|(_, columns)| (columns.clone(), style)));
                }
            }
            _ => {}
        }
        if let Some(columns) = self.pointer.selection.and_then(|selection| selection.columns(place)) {
            let columns = columns.start.max(gutter)..columns.end.min(strip.line.width().max(gutter + 1));
            strip.marks.push((columns, theme.selection()));
        }
        strip
    }
}
