mod depth;
mod file;
#[cfg(test)]
mod tests;

use std::path::Path;

use ratatui::style::{Color, Style};

pub(crate) use depth::ANSI;
pub use depth::Depth;

macro_rules! theme {
    ($($field:ident)*) => {
        /// Colours that are ready for the terminal. Any may be `Color::Reset`, so the methods that give
        /// a style are the way to draw what must stand out, or recede, at every depth.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct Theme {
            $(pub $field: Color,)*
            pub depth: Depth,
        }

        impl Theme {
            fn fields(&mut self) -> impl Iterator<Item = (&'static str, &mut Color)> {
                [$((stringify!($field), &mut self.$field)),*].into_iter()
            }
        }
    };
}

theme! {
    bg panel_bg text muted dim border accent ok warning error
    user_bg user_fg sel_bg sel_fg revert_bg revert_fg
    tool_pending_bg tool_ok_bg tool_err_bg tool_title_fg tool_call_fg tool_args_fg tool_out_fg tool_err_fg
    diff_add_fg diff_del_fg diff_hunk_fg diff_add_bg diff_del_bg diff_add_word_bg diff_del_word_bg
    subagent_pending_bg subagent_pending_fg subagent_ok_bg subagent_ok_fg
    md_heading md_link md_code md_code_bg md_quote
    md_red md_orange md_yellow md_green md_cyan md_blue md_purple
}

impl Theme {
    /// The theme of that name, and a sentence for each of its fields that cannot be used.
    pub fn find(name: &str, themes_dir: &Path, depth: Depth) -> Result<(Self, Vec<String>), String> {
        file::find(name, themes_dir).map(|(theme, problems)| (depth::fit(theme, depth), problems))
    }

    /// As [`Self::find`], with `default` in the place of one that is missing or broken.
    pub fn load(name: &str, themes_dir: &Path, depth: Depth) -> (Self, Vec<String>) {
        Self::find(name, themes_dir, depth).unwrap_or_else(|cause| {
            (
                depth::fit(file::built_in("default"), depth),
                vec![format!("The default theme is used, since {cause}")],
            )
        })
    }

    /// The built-in themes, and then the user's.
    pub fn names(themes_dir: &Path) -> Vec<String> {
        file::names(themes_dir)
    }

    /// For scrollback, where the terminal's own background and text colour stay.
    pub fn without_background(mut self) -> Self {
        let text = self.text;
        for (name, colour) in self.fields() {
            // These are drawn as pairs, which read well on any background.
            let is_paired = ["diff_", "sel_", "revert_"].iter().any(|group| name.starts_with(group));
            if !is_paired && (name.ends_with("bg") || *colour == text || name == "user_fg") {
                *colour = Color::Reset;
            }
        }
        self
    }

    /// What the screen is filled with first.
    pub fn base(&self) -> Style {
        Style::new().fg(self.text).bg(self.bg)
    }

    /// Secondary text, such as hints and the status bar.
    pub fn quiet(&self) -> Style {
        receding(self.muted)
    }

    /// What is seldom read, such as line numbers and placeholders.
    pub fn faint(&self) -> Style {
        receding(self.dim)
    }

    /// Rules and frames.
    pub fn frame(&self) -> Style {
        receding(self.border)
    }

    /// Selected text, and the chosen item of a list.
    pub fn selection(&self) -> Style {
        marked(self.sel_fg, self.sel_bg)
    }

    /// The message that a revert or a fork would start from.
    pub fn revert(&self) -> Style {
        marked(self.revert_fg, self.revert_bg)
    }
}

pub(crate) fn receding(colour: Color) -> Style {
    if colour == Color::Reset { Style::new().fg(colour).dim() } else { Style::new().fg(colour) }
}

fn marked(fg: Color, bg: Color) -> Style {
    let style = Style::new().fg(fg).bg(bg).not_dim();
    if bg == Color::Reset { style.reversed() } else { style }
}

/// A background. One that is `Reset` leaves what is under it, which may be the theme's own.
pub(crate) fn band(colour: Color) -> Style {
    if colour == Color::Reset { Style::new() } else { Style::new().bg(colour) }
}
