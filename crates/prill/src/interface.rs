//! From the settings to what an interactive front end starts with.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use prill_config::{Config, Notify, Source};
use prill_terminal::composer::ComposerOptions;
use prill_terminal::keys::Keymap;
use prill_terminal::{Alert, Interface};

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
