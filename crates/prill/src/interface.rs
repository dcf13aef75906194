//! From the settings to what an interactive front end starts with.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use prill_config::{Config, Notify, Source};
use prill_terminal::{Alert, ComposerOptions, Interface, Keymap};
use prill_view::{Look, Theme};

use crate::look::look;

/// Whether stdout is a terminal that the full screen and the REPL can draw on.
pub fn has_screen() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn interface(config: &Config, images: Vec<String>, mut warnings: Vec<String>) -> Interface {
    let ui = &config.settings.ui;
    let mut look = look(ui, &config.home);
    if config.source("ui.theme") != Source::Flag {
        look.theme = prill_config::remembered_theme(&config.home).or(look.theme);
    }
    let (keymap, problems) = Keymap::new(&ui.keys);
    warnings.extend(problems);
    let composer = ComposerOptions {
        keymap,
        cwd: config.cwd.clone(),
        is_remote: config.is_for_remote,
        home: config.env.get("HOME").map(PathBuf::from),
        scratch: config.home.cache().join("clipboard"),
        images,
    };
    let alert = match ui.notify {
        Notify::Auto => Alert::best(|name| std::env::var(name).ok()),
        Notify::Bell => Alert::Bell,
        Notify::Off => Alert::Off,
    };
    Interface { look, composer, alert, takes_mouse: ui.mouse, warnings }
}

/// What an interactive front end would warn of in the settings.
pub fn problems(config: &Config) -> Vec<String> {
    let Look { theme, themes_dir, depth, .. } = look(&config.settings.ui, &config.home);
    let of_theme = theme
        .map(|name| Theme::find(&name, &themes_dir, depth).map_or_else(|cause| vec![cause], |found| found.1));
    [Keymap::new(&config.settings.ui.keys).1, of_theme.unwrap_or_default()].concat()
}
