//! What the commands that spend share: the estimate, the question, the bar, stopping and the ending.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use prill_protocol::{Ending, Level, TurnStatus, dollars};
use prill_terminal::{Console, ask_text, is_yes};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

pub const CAPPED: u8 = 3;
pub const TICK: Duration = Duration::from_millis(500);

/// `before` is a template for what stands left of it.
pub fn bar(before: &str, length: u64) -> ProgressBar {
    let template = [before, "{bar:24} {pos:>4}/{len:<4} {elapsed:>4}  {wide_msg}"].concat();
    let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style)
}

pub fn print_event(kind: &str, mut fields: Value, console: &mut Console) {
    fields["type"] = kind.into();
    console.print_json(&fields);
}

pub fn likely_cost(usd: Option<f64>) -> String {
    usd.map_or("price unknown".to_owned(), |usd| format!("about {}", dollars(usd)))
}

/// A sentence and a space, or nothing.
pub fn spent(usd: f64) -> String {
    if usd > 0.0 { format!("Spent {}. ", dollars(usd)) } else { String::new() }
}

pub fn may_go_ahead(console: &mut Console) -> Result<bool, Failure> {
    Ok(is_yes(&ask_text("Go ahead? y or n:", console)?.unwrap_or_default()))
}

/// Says why work is left, and gives the exit code. `None` if all is done. `again` is what does the rest.
pub fn report_rest(ending: Ending, left: usize, again: &str, console: &mut Console) -> Option<u8> {
    let (cause, exit_code) = match ending {
        Ending::Cancelled => ("Stopped", TurnStatus::Interrupted.exit_code()),
        Ending::Capped => ("The cap was reached", CAPPED),
        Ending::Complete if left > 0 => ("There were errors", TurnStatus::Failed.exit_code()),
        Ending::Complete => return None,
    };
    console.notice(Level::Warning, &format!("{cause}, with {left} left to do; {again} does the rest."));
    Some(exit_code)
}

pub fn cancel_on_signal() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let cancel = CancellationToken::new();
    let stop = cancel.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        stop.cancel();
    });
    Ok(cancel)
}
