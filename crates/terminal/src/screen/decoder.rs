//! From the terminal's bytes to events. crossterm's own reader blocks inside a paste, stalls on a
//! burst of over 1,024 bytes, and reads a quick Esc Esc as one key, so only its types are used.

use std::collections::VecDeque;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Default)]
pub(super) struct Decoder {
    /// The start of a sequence, or the paste so far.
    pending: Vec<u8>,
    is_pasting: bool,
    events: VecDeque<Event>,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if byte == ESCAPE && !self.is_pasting {
                self.give_up();
            }
            self.pending.push(byte);
            if self.is_pasting {
                if byte == b'~' && self.pending.ends_with(PASTE_END) {
                    self.pending.truncate(self.pending.len() - PASTE_END.len());
                    self.end_paste();
                }
            } else if self.pending == PASTE_START {
                self.pending.clear();
                self.is_pasting = true;
            } else if self.pending != [ESCAPE] {
                self.parse();
            }
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn is_pasting(&self) -> bool {
        self.is_pasting
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_pasting || self.pending == [ESCAPE]
    }

    /// No more of what has begun will come.
    pub fn give_up(&mut self) {
        if self.is_pasting {
            self.end_paste();
        } else if std::mem::take(&mut self.pending) == [ESCAPE] {
            self.events.push_back(Event::Key(KeyCode::Esc.into()));
        }
    }

    fn end_paste(&mut self) {
        self.is_pasting = false;
        let text = String::from_utf8_lossy(&std::mem::take(&mut self.pending)).into_owned();
        self.events.push_back(Event::Paste(text));
    }

    fn parse(&mut self) {
        let Some(parsed) = terminput::Event::parse_from(&self.pending).transpose() else { return };
        self.pending.clear();
        match parsed.ok().and_then(|event| terminput_crossterm::to_crossterm(event).ok()) {
            Some(Event::Key(KeyEvent { kind: KeyEventKind::Release, .. })) | None => {}
            Some(Event::Key(KeyEvent { code: KeyCode::Tab, modifiers: KeyModifiers::SHIFT, .. })) => {
                self.events.push_back(Event::Key(KeyEvent::new(KeyCode::BackTab, KeyModifiers::SHIFT)));
            }
            Some(event) => self.events.push_back(event),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(code: KeyCode, modifiers: KeyModifiers) -> Event {
        Event::Key(KeyEvent::new(code, modifiers))
    }

    #[test]
    fn the_events_are_the_same_wherever_a_read_ends() {
        let bytes = "日\x1b\x1b\x1b[A\x1b[200~a\r\n\x1b[Ab\x1b[201~\x1b\r\x1b[13;2u\n\x1b[Z\x1b".as_bytes();
        let expected = [
            key(KeyCode::Char('日'), KeyModifiers::NONE),
            key(KeyCode::Esc, KeyModifiers::NONE),
            key(KeyCode::Esc, KeyModifiers::NONE),
            key(KeyCode::Up, KeyModifiers::NONE),
            Event::Paste("a\r\n\x1b[Ab".to_owned()),
            key(KeyCode::Enter, KeyModifiers::ALT),
            key(KeyCode::Enter, KeyModifiers::SHIFT),
            key(KeyCode::Char('j'), KeyModifiers::CONTROL),
            key(KeyCode::BackTab, KeyModifiers::SHIFT),
            key(KeyCode::Esc, KeyModifiers::NONE),
        ];
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            bytes.chunks(size).for_each(|chunk| decoder.push(chunk));
            assert!(decoder.is_unfinished());
            decoder.give_up();
            assert_eq!(decoder.events, expected, "in reads of {size} bytes");
        }
    }

    #[test]
    fn a_paste_that_lost_its_end_is_kept() {
        let mut decoder = Decoder::default();
        decoder.push(b"\x1b[200~one\rtwo");
        assert_eq!(decoder.pop(), None);
        decoder.give_up();
        assert_eq!(decoder.pop(), Some(Event::Paste("one\rtwo".to_owned())));
    }
}
