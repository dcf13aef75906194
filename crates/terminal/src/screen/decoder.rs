//! From the terminal's bytes to events. crossterm's own reader blocks inside a paste, stalls on a
//! burst of over 1,024 bytes, and reads a quick Esc Esc as one key, so only its types are used.

use std::collections::VecDeque;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::input::MAX_INPUT_BYTES;

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No key or report is this long.
const MAX_SEQUENCE_BYTES: usize = 256;
/// So many lines in one read were not typed. Two can be, over a slow link.
const BURST_LINES: usize = 3;
/// Nor were two lines of this length together.
const BURST_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Paste {
    Bracketed,
    /// From a terminal that does not mark its pastes. A pause ends it.
    Burst,
}

#[derive(Default)]
pub(super) struct Decoder {
    /// The start of a sequence, or the paste so far.
    pending: Vec<u8>,
    paste: Option<Paste>,
    events: VecDeque<Event>,
}

impl Decoder {
    /// Takes the bytes of one read.
    pub fn push(&mut self, bytes: &[u8]) {
        if self.paste.is_none() && !self.pending.starts_with(&[ESCAPE]) && is_burst(bytes) {
            self.paste = Some(Paste::Burst);
        }
        for &byte in bytes {
            if byte == ESCAPE && self.paste.is_none() {
                self.give_up();
            }
            self.pending.push(byte);
            match self.paste {
                Some(Paste::Bracketed) if byte == b'~' && self.pending.ends_with(PASTE_END) => {
                    self.pending.truncate(self.pending.len() - PASTE_END.len());
                    self.give_up();
                }
                // Enough is kept to be refused as too long, and to find the end by.
                Some(_) if self.pending.len() > MAX_INPUT_BYTES + 1 + PASTE_END.len() => {
                    self.pending.remove(MAX_INPUT_BYTES + 1);
                }
                Some(_) => {}
                None if self.pending == PASTE_START => {
                    (self.pending, self.paste) = (Vec::new(), Some(Paste::Bracketed))
                }
                None if self.pending.len() > MAX_SEQUENCE_BYTES => self.pending.clear(),
                None if self.pending == [ESCAPE] => {}
                None => self.parse(),
            }
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// How long the rest of what has begun may take, before [`Self::give_up`]. `None` if nothing has.
    pub fn patience(&self) -> Option<Duration> {
        match self.paste {
            Some(Paste::Bracketed) => Some(Duration::from_secs(3)),
            Some(Paste::Burst) => Some(Duration::from_millis(150)),
            None => (self.pending == [ESCAPE]).then_some(Duration::from_millis(25)),
        }
    }

    /// No more of what has begun will come.
    pub fn give_up(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        if self.paste.take().is_some() {
            self.events.push_back(Event::Paste(String::from_utf8_lossy(&pending).into_owned()));
        } else if pending == [ESCAPE] {
            self.events.push_back(Event::Key(KeyCode::Esc.into()));
        }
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

/// Whether these are lines of text that would each be sent, were they taken for keys.
fn is_burst(bytes: &[u8]) -> bool {
    let is_text = bytes.iter().all(|byte| !byte.is_ascii_control() || b"\t\r\n".contains(byte));
    let is_sent = |line: &&[u8]| !line.trim_ascii().is_empty() && !line.ends_with(b"\\");
    let lines = bytes.split(|byte| *byte == b'\r').filter(is_sent).count();
    is_text && (lines >= BURST_LINES || (lines > 1 && bytes.len() >= BURST_BYTES))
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
            assert!(decoder.patience().is_some());
            decoder.give_up();
            assert_eq!(decoder.events, expected, "in reads of {size} bytes");
        }
    }

    #[test]
    fn a_burst_of_lines_is_a_paste_and_a_typed_line_is_not() {
        let mut decoder = Decoder::default();
        decoder.push(b"a\rb\rc \xe6");
        decoder.push(b"\x97\xa5\r");
        decoder.give_up();
        assert_eq!(Vec::from_iter(decoder.events.drain(..)), [Event::Paste("a\rb\rc 日\r".to_owned())]);
        for typed in [&b"hello\r"[..], b"a\rb\r", b"a\\\rb\\\rc\r", b"a\nb\nc\r"] {
            decoder.push(typed);
            assert_eq!(decoder.events.pop_back(), Some(key(KeyCode::Enter, KeyModifiers::NONE)));
        }
    }

    #[test]
    fn an_endless_paste_is_kept_only_to_just_past_the_limit() {
        let mut decoder = Decoder {
            pending: vec![b'x'; MAX_INPUT_BYTES],
            paste: Some(Paste::Bracketed),
            ..Decoder::default()
        };
        decoder.push(&[&[b'x'; 1000][..], PASTE_END].concat());
        assert!(
            matches!(decoder.pop(), Some(Event::Paste(text)) if (1..10).contains(&(text.len() - MAX_INPUT_BYTES)))
        );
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
