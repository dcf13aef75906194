//! What people see of a command while it runs.

use std::time::Duration;

use super::capture::last_lines;
use crate::Limits;

pub const TICK: Duration = Duration::from_millis(100);
const PER_TICK: Limits = Limits { bytes: 4096, lines: 60 };
const MAX_TOTAL_BYTES: usize = 128 << 10;
/// What has been shown cannot be taken back, so each state of a progress bar costs a line.
const TICKS_PER_REDRAW: u32 = 20;
const GAP: &str = "[…]\n";
const ENDED: &str = "\n[Too much output to show live; the result will have its end.]\n";

#[derive(Default)]
pub struct Live {
    unsent: String,
    has_gap: bool,
    /// The part of the unfinished line that has been sent.
    shown: String,
    ticks_held: u32,
    total_bytes: usize,
}

impl Live {
    pub fn push(&mut self, text: &str) {
        self.unsent.push_str(text);
        let surplus = self.unsent.len() - last_lines(&self.unsent, PER_TICK).len();
        self.has_gap |= surplus > 0;
        self.unsent.drain(..surplus);
    }

    /// What to show at this tick, which is often nothing.
    pub fn take(&mut self, open_line: &str) -> String {
        if self.total_bytes >= MAX_TOTAL_BYTES {
            return String::new();
        }
        let open_line = prill_text::head(open_line, PER_TICK.bytes);
        let text = format!("{}{}{open_line}", if self.has_gap { GAP } else { "" }, self.unsent);
        let mut news = match text.strip_prefix(&self.shown) {
            Some(news) => news.to_owned(),
            None if self.unsent.is_empty() && self.ticks_held < TICKS_PER_REDRAW => {
                self.ticks_held += 1;
                return String::new();
            }
            None => format!("\n{text}"),
        };
        *self =
            Self { shown: open_line.into(), total_bytes: self.total_bytes + news.len(), ..Self::default() };
        if self.total_bytes >= MAX_TOTAL_BYTES {
            news.push_str(ENDED);
        }
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_line_is_shown_once_and_a_redrawn_one_seldom() {
        let mut live = Live::default();
        assert_eq!([live.take("1"), live.take("10%"), live.take("20%")], ["1", "0%", ""]);
        live.push("100%\n");
        assert_eq!([live.take("ok? "), live.take("ok? ")], ["\n100%\nok? ", ""]);
    }

    #[test]
    fn a_flood_is_bounded_in_rate_and_in_total() {
        let mut live = Live::default();
        let flood = "語語語語語語語語語語語語語語語語語語語語語語語語語語\n".repeat(100);
        let tick = |_| {
            live.push(&flood);
            live.take("")
        };
        let sent: Vec<String> = (0..100).map(tick).filter(|news| !news.is_empty()).collect();
        assert!(sent.iter().all(|news| news.starts_with(GAP) && news.len() < PER_TICK.bytes + 100));
        assert_eq!((sent.len(), sent.concat().ends_with(ENDED)), (33, true));
    }
}
