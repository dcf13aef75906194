//! Who gets a key: an open question, then the current mode, then the editor, then the screen.

use crossterm::event::{Event, KeyCode, KeyEvent};
use prill_protocol::{Command, Decision, Level, Op, Thinking};

use super::app::{App, Mode, Request};
use super::search::Way;
use super::viewport::Place;
use crate::composer::Handled;
use crate::dialog::Answered;
use crate::keys::{Action, Scope};

impl App {
    pub(super) fn on_input(&mut self, event: Event) {
        match event {
            Event::Key(key) => self.on_key(key),
            Event::Paste(text) => self.on_paste(&text),
            Event::Mouse(mouse) => self.on_mouse(mouse),
            Event::Resize(..) => self.requests.push(Request::Repaint),
            Event::FocusGained | Event::FocusLost => {}
        }
        self.drain_composer();
        self.send_for_earlier();
    }

    fn on_paste(&mut self, text: &str) {
        if self.dialogs.is_open() && self.dialogs.on_paste(text) {
            return;
        }
        match &mut self.mode {
            Mode::Searching(search) => {
                search.field.on_paste(text);
                search.restart(&mut self.transcript, &mut self.viewport);
            }
            Mode::Theming(_) | Mode::Acting(..) => {}
            Mode::Typing | Mode::Browsing(_) => {
                self.mode = Mode::Typing;
                self.composer.on_paste(text);
            }
        }
    }

    fn on_key(&mut self, key: KeyEvent) {
        let armed = self.flash.take().and_then(|flash| flash.armed);
        // A release that the terminal never reported must not hold the view for ever.
        (self.pointer.selection, self.pointer.pressed) = (None, None);
        let is_used = if self.dialogs.is_open() { self.on_question_key(key) } else { self.on_mode_key(key) };
        if !is_used && let Some(action) = self.keymap.action(key, Scope::Screen) {
            self.on_action(action, armed == Some(action));
        }
    }

    fn on_question_key(&mut self, key: KeyEvent) -> bool {
        match self.dialogs.on_key(key) {
            Answered::Used => {}
            Answered::Ignored => return false,
            Answered::Typing => return self.on_editor_key(key),
            Answered::Op(op) => self.send(op),
        }
        true
    }

    fn on_mode_key(&mut self, key: KeyEvent) -> bool {
        let is_interrupt = self.keymap.is(key, Action::Interrupt) && !matches!(self.mode, Mode::Typing);
        let key = if is_interrupt { KeyCode::Esc.into() } else { key };
        match &mut self.mode {
            Mode::Typing => return self.on_editor_key(key),
            &mut Mode::Browsing(index) => {
                if !self.on_browsing_key(key, index) {
                    self.mode = Mode::Typing;
                    return self.on_editor_key(key);
                }
            }
            Mode::Acting(index, picker) => match (*index, picker.on_key(key, &self.keymap)) {
                (index, Answered::Op(Op::Decide { decision: Decision::Answer { text }, .. })) => {
                    self.on_action_chosen(index, &text);
                }
                (index, Answered::Op(_)) => self.mode = Mode::Browsing(index),
                (_, Answered::Ignored) => return false,
                _ => {}
            },
            Mode::Searching(_) => return self.on_search_key(key),
            Mode::Theming(_) => return self.on_theme_key(key),
        }
        true
    }

    fn on_search_key(&mut self, key: KeyEvent) -> bool {
        let Mode::Searching(search) = &mut self.mode else { return false };
        let (transcript, viewport) = (&mut self.transcript, &mut self.viewport);
        match key.code {
            KeyCode::Esc => self.mode = Mode::Typing,
            KeyCode::Up | KeyCode::Enter => search.step(Way::Earlier, transcript, viewport),
            KeyCode::Down => search.step(Way::Later, transcript, viewport),
            _ if self.keymap.is(key, Action::Search) => search.step(Way::Earlier, transcript, viewport),
            _ => {
                let before = search.needle();
                let is_used = search.field.on_key(key, &self.keymap);
                if search.needle() != before {
                    search.restart(transcript, viewport);
                }
                return is_used;
            }
        }
        true
    }

    fn on_editor_key(&mut self, key: KeyEvent) -> bool {
        match self.composer.on_key(key, self.transcript.is_busy()) {
            Handled::Used | Handled::Sent => {}
            Handled::Ignored => return false,
            Handled::WantsEditor => self.requests.push(Request::EditOutside),
            Handled::Local { command: Command::Theme, arguments } => self.on_theme_command(&arguments),
            Handled::Local { .. } => match self.transcript.last_reply() {
                Some(reply) => self.requests.push(Request::Copy(reply.to_owned())),
                None => self.notice(Level::Warning, "there is no reply to copy yet"),
            },
        }
        true
    }

    fn on_action(&mut self, action: Action, is_second_press: bool) {
        let page = self.viewport.height().saturating_sub(2).max(1) as isize;
        let is_typing = matches!(self.mode, Mode::Typing) && !self.dialogs.is_open();
        let is_busy = self.transcript.can_stop();
        match action {
            Action::Interrupt => self.interrupt(is_second_press),
            Action::Stop if is_busy && is_second_press => self.send(Op::Cancel),
            Action::Stop if is_busy => self.arm(action, "stop"),
            Action::Stop | Action::ScrollBottom => self.viewport.follow(),
            Action::Quit if self.composer.is_empty() => self.quit(),
            Action::Suspend => self.requests.push(Request::Suspend),
            Action::Redraw => self.requests.push(Request::Repaint),
            Action::Withdraw => self.send(Op::Withdraw),
            Action::ScrollUp => self.viewport.scroll(self.transcript.blocks(), -1),
            Action::ScrollDown => self.viewport.scroll(self.transcript.blocks(), 1),
            Action::PageUp => self.viewport.scroll(self.transcript.blocks(), -page),
            Action::PageDown => self.viewport.scroll(self.transcript.blocks(), page),
            Action::ScrollTop => self.viewport.go_to(Place::default()),
            Action::Search if is_typing => self.mode = Mode::Searching(Box::default()),
            Action::SelectMessage if is_typing => self.start_browsing(),
            Action::ExpandOne => self.toggle_latest(),
            Action::ExpandAll | Action::Outputs => {
                self.viewport.options.expand_all ^= true;
                self.flash(if self.viewport.options.expand_all { "All expanded" } else { "All folded" });
            }
            Action::Details => self.show_details(),
            Action::Thinking => self.cycle_thinking(),
            _ => {}
        }
    }

    fn interrupt(&mut self, is_second_press: bool) {
        if self.dialogs.is_open() {
            self.send(Op::Cancel);
        } else if !self.composer.is_empty() {
            self.composer.clear();
        } else if !self.transcript.can_stop() {
            if is_second_press { self.quit() } else { self.arm(Action::Interrupt, "leave") }
        } else if self.transcript.waiting.is_empty() || is_second_press {
            self.send(Op::Cancel);
        } else {
            self.send(Op::Promote);
            self.arm(Action::Interrupt, "stop");
        }
    }

    fn arm(&mut self, action: Action, outcome: &str) {
        self.flash(format!("{} again to {outcome}", self.keymap.label(action)));
        self.flash.iter_mut().for_each(|flash| flash.armed = Some(action));
    }

    fn show_details(&mut self) {
        let text = crate::details::details(&self.transcript);
        self.viewport.follow();
        self.on_event(&prill_protocol::Event::CommandOutput { text });
    }

    fn cycle_thinking(&mut self) {
        let (next, word) = match self.viewport.options.thinking {
            Thinking::Folded => (Thinking::Shown, "shown"),
            Thinking::Shown => (Thinking::Hidden, "hidden"),
            Thinking::Hidden => (Thinking::Folded, "folded"),
        };
        self.viewport.options.thinking = next;
        self.flash(format!("Reasoning is {word}"));
    }
}
