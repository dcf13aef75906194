//! The mouse: the wheel scrolls, a drag or a double click copies, and a click acts on a block.

use std::time::Duration;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use prill_view::Kind;
use tokio::time::Instant;

use super::app::{App, Mode, Request};
use super::selection::{Point, Selection};

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Pointer {
    /// Where the button went down, while it is down.
    pub pressed: Option<Point>,
    pub selection: Option<Selection>,
    clicked: Option<(Point, Instant)>,
}

impl Pointer {
    /// So many blocks have been put before the others.
    pub fn shift(&mut self, added: usize) {
        let ends = self.selection.iter_mut().flat_map(|it| [&mut it.anchor, &mut it.head]);
        let points = ends.chain(&mut self.pressed).chain(self.clicked.iter_mut().map(|(point, _)| point));
        points.for_each(|(place, _)| place.block += added);
    }
}

impl App {
    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) {
        let (column, row) = (usize::from(mouse.column.saturating_sub(self.margin)), usize::from(mouse.row));
        match mouse.kind {
            MouseEventKind::ScrollUp => self.on_wheel(row, -WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.on_wheel(row, WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) => {
                self.pointer.selection = None;
                self.pointer.pressed = self.viewport.shown().get(row).map(|place| (*place, column));
            }
            MouseEventKind::Drag(MouseButton::Left) => self.on_drag(column, row),
            MouseEventKind::Up(MouseButton::Left) => self.on_release(),
            _ => {}
        }
    }

    fn on_wheel(&mut self, row: usize, rows: isize) {
        if self.dialogs.is_open() && row >= self.viewport.height() {
            self.dialogs.scroll(rows);
        } else {
            self.viewport.scroll(self.transcript.blocks(), rows);
        }
    }

    fn on_drag(&mut self, column: usize, row: usize) {
        let shown = self.viewport.shown();
        let head = shown.get(row).map(|place| (*place, column));
        let head = head.or(shown.last().map(|place| (*place, self.viewport.width())));
        let Some((anchor, head)) = self.pointer.pressed.zip(head) else { return };
        self.pointer.selection = (anchor != head).then_some(Selection { anchor, head });
        if row >= shown.len() {
            self.viewport.scroll(self.transcript.blocks(), 1);
        } else if row == 0 && head.0 != anchor.0 {
            self.viewport.scroll(self.transcript.blocks(), -1);
        }
    }

    fn on_release(&mut self) {
        let Some(point) = self.pointer.pressed.take() else { return };
        if self.pointer.selection.is_none() {
            let before = self.pointer.clicked.replace((point, Instant::now()));
            if before.is_some_and(|(at, when)| at == point && when.elapsed() < DOUBLE_CLICK) {
                let row = self.viewport.row(self.transcript.blocks(), point.0);
                self.pointer.selection = row.and_then(|row| Selection::word(row, point));
            } else {
                self.on_click(point);
            }
        }
        if let Some(selection) = self.pointer.selection {
            let text = selection.text(self.transcript.blocks(), &mut self.viewport);
            self.requests.extend((!text.trim().is_empty()).then_some(Request::Copy(text)));
        }
    }

    fn on_click(&mut self, (place, _): Point) {
        if matches!(self.mode, Mode::Browsing(_)) {
            self.mode = Mode::Typing;
        }
        let blocks = self.transcript.blocks();
        let rows = self.viewport.rows(blocks, place.block);
        let heading = rows.iter().position(|row| row.line.width() > 0).unwrap_or(usize::MAX);
        let Some(block) = blocks.get(place.block).filter(|_| place.row >= heading) else { return };
        // An open block folds only by its heading, so that a click in its text starts no jump.
        if block.can_expand() && (!block.is_expanded || place.row == heading) {
            self.toggle(place.block);
        } else if matches!((&block.kind, &self.mode), (Kind::User { .. }, Mode::Typing)) {
            self.mode = Mode::Browsing(place.block);
        }
    }
}
