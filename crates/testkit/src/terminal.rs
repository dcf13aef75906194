//! A program on a pseudo-terminal, with an emulator that shows what a user would see.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::LocalModes;

const SCROLLBACK_ROWS: usize = 20_000;
/// This only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

struct Emulator {
    parser: vt100::Parser,
    raw: Vec<u8>,
    /// How much of `raw` is on the screen.
    shown: usize,
    has_ended: bool,
}

impl Emulator {
    /// As a real terminal does, it shows nothing of a synchronized frame until the frame ends.
    fn take(&mut self, bytes: &[u8]) {
        self.raw.extend(bytes);
        let waiting = &self.raw[self.shown..];
        let last = |mark: &[u8]| waiting.windows(mark.len()).rposition(|window| window == mark);
        let cut_start = (1..FRAME_START.len()).find(|count| waiting.ends_with(&FRAME_START[..*count]));
        let open = last(FRAME_START).filter(|start| last(FRAME_END) < Some(*start));
        let end = open.unwrap_or(waiting.len() - cut_start.unwrap_or(0));
        self.parser.process(&waiting[..end]);
        self.shown += end;
    }
}

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    emulator: Arc<Mutex<Emulator>>,
}

fn size(columns: u16, rows: u16) -> PtySize {
    PtySize { rows, cols: columns, ..PtySize::default() }
}

fn count(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap()
}

impl Terminal {
    /// The program gets only the variables that are set on `command`, and a `TERM` if that has none.
    pub fn spawn(command: &Command, columns: u16, rows: u16) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            }
        }
        builder.cwd(command.get_current_dir().expect("a test runs its program in a folder of its own"));
        let pair = native_pty_system().openpty(size(columns, rows)).unwrap();
        let child = pair.slave.spawn_command(builder).unwrap();
        let parser = vt100::Parser::new(count(rows), count(columns), SCROLLBACK_ROWS);
        let emulator = Arc::new(Mutex::new(Emulator { parser, raw: Vec::new(), shown: 0, has_ended: false }));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), emulator.clone());
        thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().take(&bytes[..count]);
            }
            shared.lock().unwrap().has_ended = true;
        });
        Self { child, keyboard: pair.master.take_writer().unwrap(), master: pair.master, emulator }
    }

    /// Bytes as a keyboard sends them: `\r` is Enter, `\x03` Ctrl+C, and `\x1b\r` Alt+Enter.
    pub fn type_text(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// A bracketed paste.
    pub fn paste(&mut self, text: &str) {
        self.type_text(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// The emulator cuts rows that no longer fit, as xterm does; it does not wrap them again.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.emulator().parser.set_size(count(rows), count(columns));
        self.master.resize(size(columns, rows)).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id().cast_signed()).unwrap(), signal).unwrap();
    }

    /// Returns the screen that has it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Returns the screen that `is_so` accepted. `what` is for the message if none ever is.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut is_so: impl FnMut(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let has_ended = self.emulator().has_ended;
            let screen = self.screen();
            if is_so(&screen) {
                return screen;
            }
            assert!(!has_ended && Instant::now() < deadline, "never saw {what:?} in:\n{}", self.scrollback());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// The exit code, once all the output has been read. It is 1 if a signal ended the program.
    #[track_caller]
    pub fn wait_exit(&mut self) -> u32 {
        self.wait_until("the end", |_| self.emulator().has_ended);
        self.child.wait().unwrap().exit_code()
    }

    /// The rows in view, with no blanks at their ends and no empty rows at the bottom.
    pub fn screen(&self) -> String {
        joined(self.emulator().parser.screen().rows(0, u16::MAX))
    }

    /// The rows that have scrolled off, and then those in view.
    pub fn scrollback(&self) -> String {
        let mut emulator = self.emulator();
        let screen = emulator.parser.screen_mut();
        let mut rows = Vec::new();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        joined(rows.into_iter().chain(screen.rows(0, u16::MAX)))
    }

    /// Its column and row, from 0; `None` while it is hidden.
    pub fn cursor(&self) -> Option<(u16, u16)> {
        self.inspect(|screen| {
            let (row, column) = screen.cursor_position();
            (!screen.hide_cursor()).then_some((column, row))
        })
    }

    /// For what the other methods leave out, such as a cell's colours.
    pub fn inspect<T>(&self, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        look(self.emulator().parser.screen())
    }

    /// Each mode that is not as a shell expects it: `raw`, `kitty keys`, or a private mode's number,
    /// such as `1049` for the alternate screen, `2004` for bracketed paste and `25` for a hidden cursor.
    pub fn modes(&self) -> BTreeSet<String> {
        let (mut modes, mut pushed) = (BTreeSet::new(), 0);
        for sequence in self.raw().split("\x1b[").skip(1) {
            let Some(end) = sequence.find(|c: char| c.is_ascii_alphabetic()) else { continue };
            match (&sequence[..end], sequence.as_bytes()[end]) {
                (private, switch @ (b'h' | b'l')) if private.starts_with('?') => {
                    for mode in private[1..].split(';') {
                        let is_usual = (switch == b'h') == matches!(mode, "7" | "25");
                        let _ = if is_usual { modes.remove(mode) } else { modes.insert(mode.to_owned()) };
                    }
                }
                (stack, b'u') => {
                    pushed += i32::from(stack.starts_with('>')) - i32::from(stack.starts_with('<'))
                }
                _ => {}
            }
        }
        let local = LocalModes::from_bits_retain(self.master.get_termios().unwrap().local_flags.bits() as _);
        modes.extend((pushed != 0).then(|| "kitty keys".to_owned()));
        modes.extend((!local.contains(LocalModes::ICANON | LocalModes::ECHO)).then(|| "raw".to_owned()));
        modes
    }

    /// All that the program has written.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.emulator().raw).into_owned()
    }

    fn emulator(&self) -> MutexGuard<'_, Emulator> {
        self.emulator.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = (self.child.kill(), self.child.wait());
        }
    }
}

fn joined(rows: impl Iterator<Item = String>) -> String {
    rows.map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scratch;

    #[test]
    fn it_shows_what_a_program_did_to_the_terminal() {
        let scratch = Scratch::default();
        let script = r"seq 5; printf '\033[?2004h\033[>1u語'; stty -echo; printf '> '; read a; stty echo size; printf '\033[?2004l\033[<u%s' $a; exit 7";
        let mut terminal = Terminal::spawn(scratch.command("sh").args(["-c", script]), 20, 3);
        assert_eq!(terminal.wait_for(">"), "4\n5\n語>");
        assert_eq!(terminal.cursor(), Some((4, 2)));
        assert_eq!(Vec::from_iter(terminal.modes()), ["2004", "kitty keys", "raw"]);
        terminal.resize(30, 3);
        terminal.type_text("bye\r");
        assert_eq!(terminal.wait_exit(), 7);
        assert_eq!(terminal.scrollback(), "1\n2\n3\n4\n5\n語> 3 30\nbye");
        assert_eq!(terminal.modes(), BTreeSet::new());
    }
}
