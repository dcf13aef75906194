//! Stepping through past blocks, and what can be done with one: revert to it, fork at it, copy or fold it.

use crossterm::event::{KeyCode, KeyEvent};
use prill_protocol::{Event, Item, Op};
use prill_view::{Block, Kind};

use super::app::{App, Mode, Request};
use super::search::Way;
use super::viewport::Place;
use crate::dialog::Dialog;
use crate::keys::Action;

const REVERT: &str = "revert";
const FORK: &str = "fork";
const REUSE: &str = "reuse";
const COPY: &str = "copy";

/// A message that goes back to the draft once the fork that ends just before it is open.
pub(super) struct Retake {
    pub turns_left: u32,
    pub text: String,
}

fn is_message(block: &Block) -> bool {
    matches!(block.kind, Kind::User { is_automatic: false, .. })
}

impl App {
    /// Starts at the last message that is on the screen or above it.
    pub(super) fn start_browsing(&mut self) {
        let below = self.viewport.shown().last().map_or(usize::MAX, |place| place.block + 1);
        if !self.browse(Way::Earlier, below, is_message) {
            self.flash("There is no message to select yet");
        }
    }

    /// False for a key that means nothing here, which ends browsing and goes to the editor.
    pub(super) fn on_browsing_key(&mut self, key: KeyEvent, index: usize) -> bool {
        let is = |action| self.keymap.is(key, action);
        match key.code {
            KeyCode::Up => _ = self.browse(Way::Earlier, index, is_message),
            KeyCode::Down => _ = self.browse(Way::Later, index, is_message),
            KeyCode::Left => _ = self.browse(Way::Earlier, index, |_| true),
            KeyCode::Right => _ = self.browse(Way::Later, index, |_| true),
            KeyCode::Enter => self.act_on(index),
            KeyCode::Esc => self.mode = Mode::Typing,
            _ if is(Action::SelectMessage) => _ = self.browse(Way::Earlier, index, is_message),
            _ if is(Action::ExpandOne) => self.toggle(index),
            _ => return false,
        }
        true
    }

    fn browse(&mut self, way: Way, from: usize, is_wanted: fn(&Block) -> bool) -> bool {
        let blocks = self.transcript.blocks();
        let found =
            way.beyond(from, blocks.len()).filter(|index| is_wanted(&blocks[*index])).find_map(|block| {
                let row = self.viewport.rows(blocks, block).iter().position(|row| row.line.width() > 0)?;
                Some(Place { block, row })
            });
        let Some(place) = found else { return false };
        self.viewport.reveal(blocks, place);
        self.mode = Mode::Browsing(place.block);
        true
    }

    fn act_on(&mut self, index: usize) {
        let block = &self.transcript.blocks()[index];
        match &block.kind {
            Kind::User { turn, is_automatic: false, .. } => {
                let item = |value: &str, label: &str, detail: &str| Item {
                    label: label.to_owned(),
                    ..Item::new(value, detail)
                };
                let mut items = vec![
                    item(REVERT, "Revert", "take back this turn and all later ones, after a preview"),
                    item(FORK, "Fork", "go on from just before it in a copy; no file changes"),
                    item(REUSE, "Reuse", "put it in the draft"),
                    item(COPY, "Copy", "put it on the clipboard"),
                ];
                let title = turn.map_or("A message within a turn".to_owned(), |turn| format!("Turn {turn}"));
                if turn.is_none() {
                    items.drain(..2);
                }
                self.mode = Mode::Acting(index, Box::new(Dialog::picker(&title, items)));
            }
            _ if block.can_expand() => self.toggle(index),
            _ => self.requests.push(Request::Copy(block.text())),
        }
    }

    pub(super) fn on_action_chosen(&mut self, index: usize, action: &str) {
        self.mode = Mode::Typing;
        let Kind::User { text, turn, .. } = self.transcript.blocks()[index].kind.clone() else { return };
        let (line, turn) = match (action, turn) {
            // The session gives a reverted message back by itself.
            (REVERT, Some(turn)) => return self.send(Op::Command { line: format!("/revert {turn}") }),
            (FORK, Some(1)) => ("/new".to_owned(), 1),
            (FORK, Some(turn)) => (format!("/fork {}", turn - 1), turn),
            (COPY, _) => return self.requests.push(Request::Copy(text)),
            _ => return self.give_back(text),
        };
        self.retake = Some(Retake { turns_left: turn - 1, text });
        self.send(Op::Command { line });
    }

    /// Adds `text` to the draft, and keeps what is there.
    pub(super) fn give_back(&mut self, text: String) {
        self.composer.on_event(&Event::InputReturned { text, images: Vec::new() });
    }
}
