//! A plain read-and-reply loop. From a pipe, each line is a turn. On a terminal, a line typed
//! during a turn steers it or answers an approval.

use std::io::{self, IsTerminal};

use prill_protocol::{
    Command, Decision, Delivery, Event, Input, Level, Op, Outcome, SessionHandle, TurnStatus,
};

use crate::console::Style;
use crate::input::lines_of_stdin;
use crate::signals::Caught;
use crate::{Printer, Signals};

struct Repl<'a> {
    session: SessionHandle,
    printer: Printer<'a>,
    is_terminal: bool,
    is_busy: bool,
    input_has_ended: bool,
    /// The question that the next line answers.
    asking: Option<u64>,
    /// Ctrl+C was the last thing pressed.
    is_leaving: bool,
    /// They go with the first message.
    images: Vec<String>,
    exit_code: u8,
}

/// Runs until the input ends. From a pipe, the exit code is that of the last turn that did not complete.
pub async fn repl(session: SessionHandle, images: Vec<String>, printer: Printer<'_>, signals: Signals) -> u8 {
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
    let mut signals = signals.guard(&repl.session, repl.is_terminal);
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
            Some(caught) = signals.recv() => repl.on_signal(caught),
            line = lines.recv(), if wants_line => match line {
                Some(Ok(line)) => repl.on_line(line),
                Some(Err(error)) => {
                    repl.printer.console.notice(Level::Error, &error.to_string());
                    repl.exit_code = Outcome::BAD_USAGE;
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
        if let Some(id) = self.asking.take() {
            let is_command = Command::split(&line).is_some();
            self.session.send(Op::Decide { id, decision: decision(if is_command { "no" } else { &line }) });
            if is_command {
                self.send(Op::Command { line });
            }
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
        if caught == Caught::End {
            self.exit_code = TurnStatus::Interrupted.exit_code();
        } else if self.is_busy {
            self.asking = None;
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
            Event::ApprovalRequested { .. } | Event::Question { .. } | Event::Idle
                if self.input_has_ended =>
            {
                self.session.send(Op::Shutdown);
            }
            Event::ApprovalRequested { id, can_remember: true, .. } => {
                self.ask(
                    *id,
                    "Allow it? y once, c for this conversation, p for this project, n, or say why not:",
                );
            }
            Event::ApprovalRequested { id, .. } => self.ask(*id, "Allow it? y, n, or say why not:"),
            Event::Question(question) => self.ask(question.id, &question.text),
            Event::QuestionWithdrawn { .. } => self.asking = None,
            // The lines after it count on it: they may be meant for another model or mode.
            Event::CommandFailed { changes_course, .. } if !self.is_terminal => {
                self.exit_code = Outcome::BAD_USAGE;
                self.input_has_ended |= changes_course;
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

    fn ask(&mut self, id: u64, question: &str) {
        self.asking = Some(id);
        self.printer.console.err(Style::Yellow, &format!("{question} "));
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
        "c" => Decision::AllowForConversation,
        "p" => Decision::AllowForProject,
        "" | "n" | "no" => Decision::Refuse { reason: None },
        _ => Decision::Refuse { reason: Some(line.trim().to_owned()) },
    }
}
