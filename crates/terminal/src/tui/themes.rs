//! `/theme`: the whole screen is the preview.

use crossterm::event::KeyEvent;
use prill_protocol::{Decision, Item, Level, Memo, Op};
use prill_view::Theme;

use super::app::{App, Mode};
use crate::dialog::{Answered, Dialog};

impl App {
    pub(super) fn on_theme_command(&mut self, name: &str) {
        if !name.is_empty() {
            return self.choose_theme(name);
        }
        let item = |name: String| Item { is_current: name == self.theme_name, ..Item::new(name, "") };
        let items = Theme::names(&self.themes_dir).into_iter().map(item).collect();
        self.mode = Mode::Theming(Box::new((Dialog::picker("Theme", items), self.viewport.theme)));
    }

    pub(super) fn on_theme_key(&mut self, key: KeyEvent) -> bool {
        let Mode::Theming(theming) = &mut self.mode else { return false };
        let (picker, before) = &mut **theming;
        match picker.on_key(key, &self.keymap) {
            Answered::Ignored => return false,
            Answered::Op(op) => {
                self.viewport.theme = *before;
                self.mode = Mode::Typing;
                if let Op::Decide { decision: Decision::Answer { text }, .. } = op {
                    self.choose_theme(&text);
                }
            }
            Answered::Used | Answered::Typing => {
                let preview = |item: &Item| Theme::load(&item.value, &self.themes_dir, before.depth).0;
                self.viewport.theme = picker.highlighted().map_or(*before, preview);
            }
        }
        true
    }

    fn choose_theme(&mut self, name: &str) {
        let (theme, problems) = Theme::load(name, &self.themes_dir, self.viewport.theme.depth);
        let names = Theme::names(&self.themes_dir);
        if problems.is_empty() || names.iter().any(|known| known == name) {
            (self.viewport.theme, self.theme_name) = (theme, name.to_owned());
            self.send(Op::Remember(Memo::Theme { name: name.to_owned() }));
            self.flash(format!("The theme is {name}"));
            problems.into_iter().for_each(|problem| self.notice(Level::Warning, problem));
        } else {
            let advice = match prill_text::nearest(name, names.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "/theme lists them".to_owned(),
            };
            self.notice(Level::Error, format!("there is no theme `{name}`; {advice}"));
        }
    }
}
