use encoding_rs::{Decoder, UTF_8};

use crate::printable;

/// A longer line is passed on in pieces, so a later CR redraws only its last piece.
const MAX_OPEN_LINE: usize = 8 * 1024;

/// Turns what a program prints for a terminal into plain text: no escape sequences, and only the
/// last state of a line that was redrawn.
pub struct OutputCleaner {
    decoder: Decoder,
    escape: Escape,
    line: String,
    is_redrawing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Escape {
    Outside,
    Opened,
    /// Inside `ESC [`.
    Control,
    /// Inside a title, a link or another string.
    Text,
}

impl Default for OutputCleaner {
    fn default() -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { decoder, escape: Escape::Outside, line: String::new(), is_redrawing: false }
    }
}

impl OutputCleaner {
    /// The text that `bytes` make final.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.decode(bytes, false)
    }

    /// The line that has not ended yet.
    pub fn open_line(&self) -> &str {
        &self.line
    }

    pub fn take_open_line(&mut self) -> String {
        std::mem::take(&mut self.line)
    }

    /// All that is held back, including half a character.
    pub fn finish(&mut self) -> String {
        let mut ended = std::mem::take(self);
        ended.decode(&[], true) + &ended.line
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        // Each bad byte becomes three, and up to three more may be waiting in the decoder.
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let _ = self.decoder.decode_to_string(bytes, &mut text, is_last);
        let mut done = String::with_capacity(text.len());
        for c in text.chars() {
            self.step(c, &mut done);
        }
        done
    }

    fn step(&mut self, c: char, done: &mut String) {
        use Escape::{Control, Opened, Outside, Text};
        match (self.escape, c) {
            // A sequence that was never closed must not swallow the rest of the output.
            (_, '\n') => {
                done.extend([&self.line, "\n"]);
                self.line.clear();
                (self.escape, self.is_redrawing) = (Outside, false);
            }
            (_, '\x1b') => self.escape = Opened,
            (Opened, '[') => self.escape = Control,
            (Opened, ']' | 'P' | 'X' | '^' | '_') => self.escape = Text,
            (Opened, ' '..='/') | (Control, ' '..='?') => {}
            // Spinners go back to the first column this way instead of with a CR.
            (Control, 'G') => (self.escape, self.is_redrawing) = (Outside, true),
            (Opened | Control, _) | (Text, '\x07') => self.escape = Outside,
            (Text, _) | (Outside, '\x07') => {}
            (Outside, '\r') => self.is_redrawing = true,
            (Outside, '\x08') => drop(self.line.pop()),
            (Outside, _) => {
                if std::mem::take(&mut self.is_redrawing) {
                    self.line.clear();
                }
                match c {
                    ' '..='~' => self.line.push(c),
                    _ => self.line.push_str(&printable(c.encode_utf8(&mut [0; 4]))),
                }
                if self.line.len() >= MAX_OPEN_LINE {
                    done.push_str(&self.take_open_line());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_clean_however_it_is_split() {
        let bytes = b"\x1b[1;31mred\x1b(B\x1b[m\r\n10%\r50%\x1b[1G100%\r\n\x1b]0;title\x07\x1b]8;;url\x1b\\\
                      \xe8\xaa\x9e\xff\0ab\x08c\n\x1b]open\nend\xe8\xaa";
        for size in 1..=bytes.len() {
            let mut cleaner = OutputCleaner::default();
            let text: String = bytes.chunks(size).map(|chunk| cleaner.push(chunk)).collect();
            assert_eq!(text + &cleaner.finish(), "red\n100%\n語\u{fffd}␀ac\n\nend\u{fffd}");
        }
    }
}
