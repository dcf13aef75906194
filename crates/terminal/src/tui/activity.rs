//! The row above the editor: what is going on and for how long, or what the keys do now.

use std::time::Duration;

use prill_protocol::{Event, duration};
use prill_view::{Activity, Kind};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tokio::time::Instant;

use super::app::{App, Mode};
use super::parts::{INDENT, Part, fit, left, right};
use crate::keys::Action;

const SPINNER: [&str; 6] = ["⠋ ", "⠙ ", "⠸ ", "⠴ ", "⠦ ", "⠇ "];
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Clock {
    busy_since: Option<Instant>,
    worked_before: Duration,
    retry_at: Option<Instant>,
}

impl Clock {
    pub fn on_event(&mut self, event: &Event, is_busy: bool) {
        match event {
            Event::Retrying { wait_ms, .. } => {
                self.retry_at = Instant::now().checked_add(Duration::from_millis(*wait_ms));
            }
            Event::Session { .. } => self.worked_before = Duration::ZERO,
            _ => {}
        }
        if is_busy {
            self.busy_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = self.busy_since.take() {
            self.worked_before += since.elapsed();
        }
    }

    /// All the time that this conversation has been busy since it was opened.
    pub fn worked(&self, now: Instant) -> Duration {
        self.worked_before + self.busy_for(now)
    }

    pub fn next_tick(&self, now: Instant) -> Option<Instant> {
        self.busy_since.map(|since| since + TICK * (self.ticks(now) + 1))
    }

    fn busy_for(&self, now: Instant) -> Duration {
        self.busy_since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }

    fn ticks(&self, now: Instant) -> u32 {
        self.busy_for(now).div_duration_f64(TICK) as u32
    }
}

impl App {
    /// `None` if there is nothing to say.
    pub(super) fn activity_line(&self, columns: usize, now: Instant) -> Option<Line<'static>> {
        let theme = &self.viewport.theme;
        let accent = Style::new().fg(theme.accent);
        let (mut mark, mut parts) = (Span::raw(INDENT), Vec::new());
        if let Some(activity) = &self.transcript.activity {
            mark = Span::styled(SPINNER[self.clock.ticks(now) as usize % SPINNER.len()], accent);
            parts.push(left(1, self.doing(activity, now), theme.base()));
            parts.push(left(3, duration(self.clock.busy_for(now).as_secs()), theme.quiet()));
        }
        match &self.flash {
            Some(flash) => parts.push(right(0, &flash.text, accent)),
            None => parts.extend(self.hints()),
        }
        (!parts.is_empty()).then(|| fit(mark, parts, columns, theme.faint()))
    }

    fn doing(&self, activity: &Activity, now: Instant) -> String {
        let wait = self.clock.retry_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now));
        match activity {
            Activity::Retrying if !wait.is_zero() => {
                format!("Retrying in {}", duration(wait.as_secs_f64().ceil() as u64))
            }
            _ => {
                let mut letters = activity.label().chars();
                letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
            }
        }
    }

    fn hints(&self) -> Vec<Part> {
        let theme = &self.viewport.theme;
        let hint = |rank, text: &str| right(rank, text, theme.quiet());
        match &self.mode {
            Mode::Browsing(index) => {
                let block = &self.transcript.blocks()[*index];
                let enter = match block.kind {
                    Kind::User { is_automatic: false, .. } => "Enter to revert, fork or copy",
                    _ if !block.can_expand() => "Enter copies",
                    _ if block.is_expanded => "Enter folds",
                    _ => "Enter expands",
                };
                vec![hint(4, "↑↓ messages"), hint(5, "←→ blocks"), hint(0, enter), hint(2, "Esc closes")]
            }
            Mode::Searching(search) if search.current.is_none() && !search.needle().is_empty() => {
                vec![right(0, "No match", Style::new().fg(theme.warning)), hint(2, "Esc closes")]
            }
            Mode::Searching(_) => vec![hint(2, "↑ earlier"), hint(4, "↓ later"), hint(0, "Esc closes")],
            _ if self.viewport.has_more_below() => {
                let key = format!("{} goes there", self.keymap.label(Action::ScrollBottom));
                vec![right(2, "↓ More below", Style::new().fg(theme.accent)), hint(4, &key)]
            }
            _ if self.transcript.can_stop() => {
                let stop = self.keymap.label(Action::Stop);
                vec![right(4, format!("{stop} {stop} stops"), theme.faint())]
            }
            _ => self.composer.hint().iter().map(|text| hint(4, text)).collect(),
        }
    }
}
