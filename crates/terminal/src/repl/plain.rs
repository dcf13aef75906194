//! A plain read-and-reply loop. From a pipe, each line is a turn. On a terminal, a line typed
//! during a turn steers it or answers an approval.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use prill_protocol::{
    Command, Decision, Delivery, Event, Form, Input, Level, Op, Outcome, Question, SessionHandle, TurnStatus,
};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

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
    /// The next line answers the first of these.
    asking: VecDeque<Event>,
    hides_typing: bool,
    /// Ctrl+C was the last thing pressed.
    is_leaving: bool,
    /// They go with the first message.
    images: Vec<String>,
    model: Option<String>,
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
        asking: VecDeque::new(),
        hides_typing: false,
        is_leaving: false,
        images,
        model: None,
        exit_code: 0,
    };
    let mut signals = signals.guard(&repl.session, repl.is_terminal);
    let mut lines = lines_of_stdin();
    if repl.is_terminal {
        let greeting =
            concat!("prill ", env!("CARGO_PKG_VERSION"), ". /help lists the commands; Ctrl+D leaves.");
        repl.printer.console.line(Style::Dim, greeting);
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
    repl.asking.clear();
    repl.ask();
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
        if let Some(asked) = self.asking.pop_front() {
            let is_command = Command::split(&line).is_some();
            let decision = match &asked {
                _ if is_command => Decision::Refuse { reason: None },
                Event::Question(question) => answer(&question.form, line.trim()),
                _ => decision(&line),
            };
            self.session.send(Op::Decide { id: id_of(&asked).unwrap_or_default(), decision });
            self.ask();
            if is_command {
                self.send(Op::Command { line });
            }
        } else if line.trim().is_empty() {
            self.prompt();
        } else if Command::split(&line).is_some() || (self.is_terminal && line.starts_with('!')) {
            self.send(Op::Command { line });
        } else {
            let input = Input { text: line, images: std::mem::take(&mut self.images) };
            self.send(Op::Submit { input, delivery: Delivery::Steer });
        }
    }

    /// A running turn may finish, unless it asks something that nobody can now answer.
    fn on_end_of_input(&mut self) {
        self.input_has_ended = true;
        if !self.is_busy || !self.asking.is_empty() {
            self.session.send(Op::Shutdown);
        }
    }

    fn on_signal(&mut self, caught: Caught) {
        if caught == Caught::End {
            self.exit_code = TurnStatus::Interrupted.exit_code();
        } else if self.is_busy {
            self.asking.clear();
            self.ask();
        } else if self.is_leaving {
            self.session.send(Op::Shutdown);
        } else {
            self.is_leaving = true;
            self.printer.console.line(Style::Dim, "Press Ctrl+C again to leave.");
            self.prompt();
        }
    }

    fn on_event(&mut self, event: &Event) {
        if id_of(event).is_none() {
            self.printer.show(event);
        }
        match event {
            Event::Session { history, .. } if self.is_terminal => self.printer.recall(history),
            Event::ApprovalRequested { .. } | Event::Question { .. } | Event::Idle
                if self.input_has_ended =>
            {
                self.session.send(Op::Shutdown);
            }
            Event::ApprovalRequested { .. } | Event::Question(_) => {
                self.asking.push_back(event.clone());
                if self.asking.len() == 1 {
                    self.ask();
                }
            }
            Event::QuestionWithdrawn { id } => {
                let was_shown = self.asking.front().and_then(id_of) == Some(*id);
                self.asking.retain(|asked| id_of(asked) != Some(*id));
                if was_shown {
                    self.printer.console.line(Style::Dim, "(that question is void)");
                    self.ask();
                }
            }
            // The lines after it count on it: they may be meant for another model or mode.
            Event::CommandFailed { changes_course, .. } if !self.is_terminal => {
                self.exit_code = Outcome::BAD_USAGE;
                self.input_has_ended |= changes_course;
            }
            Event::Result(outcome) if outcome.status != TurnStatus::Completed && !self.is_terminal => {
                self.exit_code = outcome.exit_code;
            }
            Event::Status(status) if self.is_terminal && self.model.is_none() => {
                self.model.clone_from(&status.model);
                self.model.iter().for_each(|model| self.printer.console.line(Style::Dim, model));
            }
            Event::TurnStarted => self.is_busy = true,
            Event::Idle => {
                self.is_busy = false;
                self.prompt();
            }
            _ => {}
        }
    }

    /// Shows the question that the next line will answer, if there is one.
    fn ask(&mut self) {
        let asked = self.asking.front();
        let is_secret =
            matches!(asked, Some(Event::Question(Question { form: Form::Text { is_secret: true }, .. })));
        if std::mem::replace(&mut self.hides_typing, is_secret) != is_secret {
            echo(!is_secret);
        }
        let Some(asked) = asked else { return };
        self.printer.show(asked);
        let question = match asked {
            Event::Question(Question { text, form: Form::Confirm, .. }) => format!("{text} y or n:"),
            Event::Question(Question { text, form: Form::Choose { .. }, .. }) => {
                format!("{text} (a number or a name):")
            }
            Event::Question(question) => question.text.clone(),
            Event::ApprovalRequested { can_remember: true, .. } => {
                "Allow it? y once, c for this conversation, p for this project, n, or say why not:".to_owned()
            }
            _ => "Allow it? y, n, or say why not:".to_owned(),
        };
        self.printer.console.err(Style::Yellow, &format!("{question} "));
    }

    fn prompt(&mut self) {
        if self.is_terminal && !self.is_busy {
            self.printer.console.end_lines();
            self.printer.console.err(Style::Bold, "> ");
        }
    }
}

fn id_of(event: &Event) -> Option<u64> {
    match event {
        Event::ApprovalRequested { id, .. } | Event::Question(Question { id, .. }) => Some(*id),
        _ => None,
    }
}

/// Whether what is typed shows. It means nothing to a pipe.
fn echo(is_on: bool) {
    if let Ok(mut modes) = tcgetattr(io::stdin()) {
        modes.local_modes.set(LocalModes::ECHO, is_on);
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
    }
}

fn answer(form: &Form, line: &str) -> Decision {
    let text = match form {
        Form::Confirm => return decision(line),
        Form::Text { .. } => Some(line),
        Form::Choose { items, takes_other } => {
            let numbered = line.parse::<usize>().ok().and_then(|number| items.get(number.checked_sub(1)?));
            let item =
                numbered.or_else(|| items.iter().find(|item| item.value == line || item.label == line));
            item.map(|item| item.value.as_str())
                .or(Some(line).filter(|line| *takes_other && !line.is_empty()))
        }
    };
    text.map_or(Decision::Refuse { reason: None }, |text| Decision::Answer { text: text.to_owned() })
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
