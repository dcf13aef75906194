//! A plain read-and-reply loop. From a pipe, each line is a turn. On a terminal, a line typed
//! during a turn steers it or answers an approval.

use std::io::{self, IsTerminal};

use prill_protocol::{Command, Decision, Delivery, Event, Input, Level, Op, SessionHandle, TurnStatus};

use crate::console::Style;
use crate::input::lines_of_stdin;
use crate::signals::Caught;
use crate::{Printer, Signals};

const INTERRUPTED: u8 = 130;

struct Repl<'a> {
    session: SessionHandle,
    printer: Printer<'a>,
    is_terminal: bool,
    is_busy: bool,
    input_has_ended: bool,
    /// The call that the next line approves or refuses.
    asking: Option<String>,
    /// Ctrl+C was the last thing pressed.
    is_leaving: bool,
    /// They go with the first message.
    images: Vec<String>,
    exit_code: u8,
}

/// Runs until the input ends. From a pipe, the exit code is that of the last turn that did not complete.
pub async fn repl(
    session: SessionHandle,
    images: Vec<String>,
    printer: Printer<'_>,
    mut signals: Signals,
) -> u8 {
    let mut repl = Repl {
        session,
        printer,
        is_terminal: io::stdin().is_terminal(),
        is_busy: false,
        input_has_ended: false,
        asking: None,
        is_leaving: false,
        images,
        exit_code: 0,
    };
    let mut lines = lines_of_stdin();
    if repl.is_terminal {
        let greeting =
            concat!("prill ", env!("CARGO_PKG_VERSION"), ". /help lists the commands; Ctrl+D leaves.");
        repl.printer.console.line(Style::Dim, greeting);
        repl.send(Op::Command { line: "/model".to_owned() });
    }
    loop {
        let wants_line = !repl.input_has_ended && (repl.is_terminal || !repl.is_busy);
        tokio::select! {
            biased;
            caught = signals.next() => repl.on_signal(caught),
            line = lines.recv(), if wants_line => match line {
                Some(Ok(line)) => repl.on_line(line),
                Some(Err(error)) => {
                    repl.printer.console.notice(Level::Error, &error.to_string());
                    repl.exit_code = prill_protocol::Outcome::BAD_USAGE;
                }
                None => repl.on_end_of_input(),
            },
            event = repl.session.next() => match event {
                Some(event) => repl.on_event(&event),
                None => break,
            },
            () = repl.printer.count_down() => {}
        }
    }
    repl.printer.console.end_lines();
    repl.exit_code
}

impl Repl<'_> {
    fn send(&mut self, op: Op) {
        self.is_busy = true;
        self.session.send(op);
    }

    fn on_line(&mut self, line: String) {
        self.printer.console.note_enter();
        self.is_leaving = false;
        if let Some(call_id) = self.asking.take() {
            self.session.send(Op::Decide { call_id, decision: decision(&line) });
        } else if line.trim().is_empty() {
            self.prompt();
        } else if Command::split(&line).is_some() {
            self.send(Op::Command { line });
        } else {
            let input = Input { text: line, images: std::mem::take(&mut self.images) };
            self.send(Op::Submit { input, delivery: Delivery::Steer });
        }
    }

    /// A running turn may finish, unless it asks something that nobody can now answer.
    fn on_end_of_input(&mut self) {
        self.input_has_ended = true;
        if !self.is_busy || self.asking.is_some() {
            self.session.send(Op::Shutdown);
        }
    }

    fn on_signal(&mut self, caught: Caught) {
        if caught == Caught::End || !self.is_terminal {
            self.exit_code = INTERRUPTED;
            self.session.send(Op::Shutdown);
        } else if self.is_busy {
            self.asking = None;
            self.session.send(Op::Cancel);
        } else if self.is_leaving {
            self.session.send(Op::Shutdown);
        } else {
            self.is_leaving = true;
            self.printer.console.line(Style::Dim, "Press Ctrl+C again to leave.");
            self.prompt();
        }
    }

    fn on_event(&mut self, event: &Event) {
        self.printer.show(event);
        match event {
            Event::Session { history, .. } if self.is_terminal => self.printer.recall(history),
            Event::ApprovalRequested { .. } | Event::Idle if self.input_has_ended => {
                self.session.send(Op::Shutdown)
            }
            Event::ApprovalRequested { call_id, .. } => {
                self.asking = Some(call_id.clone());
                self.printer.console.err(Style::Yellow, "Allow it? y, n, or say why not: ");
            }
            Event::Result(outcome) if outcome.status != TurnStatus::Completed && !self.is_terminal => {
                self.exit_code = outcome.exit_code;
            }
            Event::TurnStarted => self.is_busy = true,
            Event::Idle => {
                self.is_busy = false;
                self.prompt();
            }
            _ => {}
        }
    }

    fn prompt(&mut self) {
        if self.is_terminal && !self.is_busy {
            self.printer.console.end_lines();
            self.printer.console.err(Style::Bold, "> ");
        }
    }
}

/// Only a plain yes approves, so steering that was being typed as the question came cannot.
fn decision(line: &str) -> Decision {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Decision::Allow,
        "" | "n" | "no" => Decision::Refuse { reason: None },
        _ => Decision::Refuse { reason: Some(line.trim().to_owned()) },
    }
}
