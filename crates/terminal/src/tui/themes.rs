//! `/theme`: the whole screen is the preview.

use crossterm::event::KeyEvent;
use prill_protocol::{Decision, Level, Op};

use super::app::{App, Mode};
use crate::dialog::Answered;

impl App {
    pub(super) fn on_theme_command(&mut self, name: &str) {
        if name.is_empty() {
            self.mode = Mode::Theming(Box::new(self.themes.picker()));
            return;
        }
        match self.themes.choose(name) {
            Ok((remember, problems)) => {
                self.viewport.theme = self.themes.chosen;
                self.send(remember);
                self.flash(format!("The theme is {name}"));
                problems.into_iter().for_each(|problem| self.notice(Level::Warning, problem));
            }
            Err(cause) => self.notice(Level::Error, cause),
        }
    }

    pub(super) fn on_theme_key(&mut self, key: KeyEvent) -> bool {
        let Mode::Theming(picker) = &mut self.mode else { return false };
        match picker.on_key(key, &self.keymap) {
            Answered::Ignored => return false,
            Answered::Op(op) => {
                (self.viewport.theme, self.mode) = (self.themes.chosen, Mode::Typing);
                if let Op::Decide { decision: Decision::Answer { text }, .. } = op {
                    self.on_theme_command(&text);
                }
            }
            Answered::Used | Answered::Typing => self.viewport.theme = self.themes.preview(picker),
        }
        true
    }
}
