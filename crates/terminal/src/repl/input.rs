//! What keys and pastes do: a dialog has the first say, then the editor, and then the REPL itself.

use crossterm::event::{Event, KeyEvent};
use prill_protocol::{Command, Decision, Level, Op};
use prill_view::Theme;
use tokio::time::Instant;

use super::{Pen, Repl};
use crate::clipboard;
use crate::composer::Handled;
use crate::details::details;
use crate::dialog::Answered;
use crate::keys::{Action, Scope};

/// What the last key did, where pressing it again does more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pressed {
    Promote,
    Stop,
    Leave,
}

impl Repl {
    pub(super) fn on_input(&mut self, event: Event) {
        match event {
            Event::Resize(..) => self.resize(),
            _ if self.is_closing => {}
            Event::Key(key) => self.on_key(key),
            Event::Paste(text) if self.dialogs.on_paste(&text) => {}
            Event::Paste(text) => match self.theme_picker.as_mut().filter(|_| !self.dialogs.is_open()) {
                Some(picker) => drop(picker.on_paste(&text)),
                None => self.composer.on_paste(&text),
            },
            _ => {}
        }
        self.pass_on();
    }

    /// What pressing the last key again would do.
    pub(super) fn hint(&self) -> Option<String> {
        let (action, effect) = match self.pressed? {
            Pressed::Promote => (Action::Interrupt, "stops"),
            Pressed::Stop => (Action::Stop, "stops"),
            Pressed::Leave => (Action::Interrupt, "leaves"),
        };
        Some(format!("{} again {effect}", self.keymap.label(action)))
    }

    fn on_key(&mut self, key: KeyEvent) {
        let pressed = self.pressed.take();
        let answered = match self.theme_picker.as_mut().filter(|_| !self.dialogs.is_open()) {
            Some(picker) => {
                let answered = picker.on_key(key, &self.keymap);
                self.on_theme_key(answered)
            }
            None => self.dialogs.on_key(key),
        };
        let handled = match answered {
            Answered::Used => Handled::Used,
            Answered::Ignored => Handled::Ignored,
            Answered::Typing => self.composer.on_key(key, self.busy_since.is_some()),
            Answered::Op(op) => {
                self.session.send(op);
                Handled::Used
            }
        };
        match handled {
            Handled::Used => {}
            Handled::Ignored => self.on_own_key(key, pressed),
            Handled::Sent => self.send(),
            Handled::Local { command: Command::Theme, arguments } => self.theme_command(&arguments),
            Handled::Local { .. } => self.copy_reply(),
            Handled::WantsEditor => {
                self.leave_rows();
                self.screen.lend(|| self.composer.edit_outside());
                self.resize();
            }
        }
    }

    fn send(&mut self) {
        self.busy_since.get_or_insert_with(Instant::now);
        for op in self.composer.take_ops() {
            if let Op::Command { line } = &op {
                let command = Command::split(line).and_then(|(name, _)| Command::named(name));
                self.owes_keys |= command == Some(Command::Help);
            }
            self.session.send(op);
        }
    }

    fn on_own_key(&mut self, key: KeyEvent, pressed: Option<Pressed>) {
        let is_busy = self.busy_since.is_some() || self.dialogs.is_open() || self.transcript.can_stop();
        match self.keymap.action(key, Scope::Session).or_else(|| self.keymap.action(key, Scope::Editor)) {
            Some(Action::Interrupt) if !self.composer.is_empty() && !self.dialogs.is_open() => {
                self.composer.clear()
            }
            Some(Action::Interrupt) if is_busy => self.interrupt(pressed),
            Some(Action::Interrupt) if pressed == Some(Pressed::Leave) => self.close(),
            Some(Action::Interrupt) => self.pressed = Some(Pressed::Leave),
            Some(Action::Stop) if pressed == Some(Pressed::Stop) => self.session.send(Op::Cancel),
            Some(Action::Stop) if is_busy => self.pressed = Some(Pressed::Stop),
            Some(Action::Quit) if self.composer.is_empty() => self.close(),
            Some(Action::Suspend) => {
                self.leave_rows();
                self.screen.suspend();
                self.resize();
            }
            Some(Action::Withdraw) => self.session.send(Op::Withdraw),
            Some(Action::Details) => self.show_text(details(&self.transcript)),
            Some(Action::Outputs) => self.show_outputs(),
            Some(Action::Redraw) => self.leave_rows(),
            // The terminal does the scrolling here, so the arrows are free to do as in a shell.
            Some(Action::Up) => drop(self.composer.perform(Action::HistoryPrevious, is_busy)),
            Some(Action::Down) => drop(self.composer.perform(Action::HistoryNext, is_busy)),
            _ => {}
        }
    }

    fn interrupt(&mut self, pressed: Option<Pressed>) {
        if self.transcript.waiting.is_empty() || pressed == Some(Pressed::Promote) {
            self.session.send(Op::Cancel);
        } else {
            self.session.send(Op::Promote);
            self.pressed = Some(Pressed::Promote);
        }
    }

    fn copy_reply(&mut self) {
        match self.transcript.last_reply().map(clipboard::copy) {
            Some(Ok(())) => self.transcript.notice(Level::Info, "Copied the last reply."),
            Some(Err(error)) => self.transcript.notice(Level::Error, error.to_string()),
            None => self.transcript.notice(Level::Error, "there is no reply to copy yet"),
        }
    }

    fn theme_command(&mut self, name: &str) {
        if name.is_empty() {
            self.theme_picker = Some(self.themes.picker());
            return;
        }
        match self.themes.choose(name) {
            Ok((remember, problems)) => {
                self.paint(self.themes.chosen);
                self.session.send(remember);
                self.transcript.notice(Level::Info, format!("The theme is {name}."));
                problems.into_iter().for_each(|problem| self.transcript.notice(Level::Warning, problem));
            }
            Err(cause) => self.transcript.notice(Level::Error, cause),
        }
    }

    fn on_theme_key(&mut self, answered: Answered) -> Answered {
        let Answered::Op(Op::Decide { decision, .. }) = answered else {
            if let Some(picker) = &self.theme_picker {
                self.paint(self.themes.preview(picker));
            }
            return answered;
        };
        self.theme_picker = None;
        self.paint(self.themes.chosen);
        if let Decision::Answer { text } = decision {
            self.theme_command(&text);
        }
        Answered::Used
    }

    fn paint(&mut self, theme: Theme) {
        self.change_pen(Pen { theme: theme.without_background(), ..self.pen });
    }
}
