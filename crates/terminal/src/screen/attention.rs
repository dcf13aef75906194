//! Calling a user who is looking elsewhere.

use std::time::Duration;

use crossterm::event::Event;
use tokio::time::Instant;

/// Without a key for this long, a user whose terminal does not report its focus is taken to be away.
const AWAY_AFTER: Duration = Duration::from_secs(5);
const MAX_NOTIFICATION_COLUMNS: usize = 120;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Alert {
    #[default]
    Off,
    Bell,
    /// OSC 9, which the desktop shows.
    Notification,
}

impl Alert {
    /// A notification where the terminal is known to show one, and otherwise the bell.
    pub fn best(variable: impl Fn(&str) -> Option<String>) -> Self {
        let names = ["TERM_PROGRAM", "TERM"].map(|name| variable(name).unwrap_or_default().to_lowercase());
        let is_known = ["iterm", "wezterm", "ghostty", "kitty"]
            .iter()
            .any(|known| names.iter().any(|name| name.contains(known)));
        // A multiplexer passes on only the bell.
        let is_direct = ["TMUX", "STY", "ZELLIJ"].iter().all(|name| variable(name).is_none());
        if is_known && is_direct { Self::Notification } else { Self::Bell }
    }

    pub(super) fn sequence(self, message: &str) -> String {
        match self {
            Self::Off => String::new(),
            Self::Bell => "\x07".to_owned(),
            Self::Notification => {
                format!("\x1b]9;prill: {}\x07", prill_view::clip(message, MAX_NOTIFICATION_COLUMNS))
            }
        }
    }
}

pub(super) struct Attention {
    is_focused: Option<bool>,
    touched: Instant,
}

impl Attention {
    pub fn new() -> Self {
        Self { is_focused: None, touched: Instant::now() }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::FocusGained | Event::FocusLost => self.is_focused = Some(*event == Event::FocusGained),
            _ => self.touched = Instant::now(),
        }
    }

    pub fn is_away(&self) -> bool {
        self.is_focused.map_or_else(|| self.touched.elapsed() > AWAY_AFTER, |is_focused| !is_focused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notification_needs_a_terminal_that_shows_it() {
        let best = |set: &[(&str, &str)]| {
            Alert::best(|name| set.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
        };
        assert_eq!(best(&[("TERM_PROGRAM", "iTerm.app")]), Alert::Notification);
        assert_eq!(best(&[("TERM", "xterm-kitty"), ("TMUX", "/tmp/socket")]), Alert::Bell);
        assert_eq!(best(&[("TERM", "xterm-256color")]), Alert::Bell);
    }

    #[test]
    fn a_message_cannot_end_its_notification() {
        let sequence = Alert::Notification.sequence("a\x07\x1b[2J\nb");
        assert_eq!(sequence.chars().filter(|letter| letter.is_control()).collect::<String>(), "\x1b\x07");
    }
}
