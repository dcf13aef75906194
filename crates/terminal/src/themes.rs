//! Choosing a theme, as both interactive front ends do.

use std::path::PathBuf;

use prill_protocol::{Item, Memo, Op};
use prill_view::{Depth, Look, Theme};

use crate::dialog::Dialog;

pub(crate) struct Themes {
    folder: PathBuf,
    depth: Depth,
    name: String,
    pub chosen: Theme,
}

impl Themes {
    /// With what is wrong with the theme that `look` names.
    pub fn new(look: &Look) -> (Self, Vec<String>) {
        let name = look.theme.clone().unwrap_or_else(|| "default".to_owned());
        let (chosen, problems) = Theme::load(&name, &look.themes_dir, look.depth);
        (Self { folder: look.themes_dir.clone(), depth: look.depth, name, chosen }, problems)
    }

    pub fn picker(&self) -> Dialog {
        let item =
            |name: String| Item { is_current: name.eq_ignore_ascii_case(&self.name), ..Item::new(name, "") };
        Dialog::picker("Theme", Theme::names(&self.folder).into_iter().map(item).collect())
    }

    /// The one that `picker` has marked, or else the chosen one.
    pub fn preview(&self, picker: &Dialog) -> Theme {
        let marked =
            picker.highlighted().and_then(|item| Theme::find(&item.value, &self.folder, self.depth).ok());
        marked.map_or(self.chosen, |(theme, _)| theme)
    }

    /// Returns the op that remembers it, and what is wrong with its fields. A failure changes nothing.
    pub fn choose(&mut self, name: &str) -> Result<(Op, Vec<String>), String> {
        let (theme, problems) = Theme::find(name, &self.folder, self.depth)?;
        (self.chosen, self.name) = (theme, name.to_owned());
        Ok((Op::Remember(Memo::Theme { name: name.to_owned() }), problems))
    }
}
