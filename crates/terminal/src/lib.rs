//! The terminal front ends. They send ops and show events, and know nothing of how a turn is run.

mod ask;
mod clipboard;
mod composer;
mod console;
mod details;
mod dialog;
mod input;
mod interface;
mod keys;
mod one_shot;
mod printer;
mod repl;
mod screen;
mod signals;
mod themes;
mod tui;

pub use ask::{ask_secret, ask_text, can_ask, is_yes, pick};
pub use composer::ComposerOptions;
pub use console::Console;
pub use input::{InputError, with_piped_input};
pub use interface::{Farewell, Interface};
pub use keys::Keymap;
pub use one_shot::one_shot;
pub use prill_text::table;
pub use printer::{Format, Printer};
pub use repl::{repl, scrollback};
pub use screen::Alert;
pub use signals::Signals;
pub use tui::Tui;
