//! A long conversation opens with its end. The rest is sent for once the user looks back.

use prill_protocol::{Entry, Op, Query};

use super::app::{App, Mode};

/// The queries for it. Only the latest can be for the conversation that is open.
#[derive(Default)]
pub(super) struct Asked {
    id: u64,
    pub is_waiting: bool,
}

impl App {
    pub(super) fn send_for_earlier(&mut self) {
        let looks_back = !self.viewport.is_following() || matches!(self.mode, Mode::Searching(_));
        if let Some(last) = self.transcript.last_left_out().filter(|_| looks_back && !self.earlier.is_waiting)
        {
            self.earlier = Asked { id: self.earlier.id + 1, is_waiting: true };
            self.send(Op::Query { id: self.earlier.id, query: Query::Entries { last } });
        }
    }

    pub(super) fn on_earlier(&mut self, id: u64, entries: &[Entry]) {
        // There are none if the log could not be read, and the next look back asks again.
        if id != self.earlier.id || !std::mem::take(&mut self.earlier.is_waiting) || entries.is_empty() {
            return;
        }
        let added = self.transcript.prepend(entries);
        self.viewport.shift(added);
        self.pointer.shift(added);
        match &mut self.mode {
            Mode::Browsing(block) | Mode::Acting(block, _) => *block += added,
            Mode::Searching(search) => search.shift(added, &mut self.transcript, &mut self.viewport),
            Mode::Typing | Mode::Theming(_) => {}
        }
    }
}
