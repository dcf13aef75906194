//! Questions outside a session, such as which conversation or provider to use.

use std::io::{self, IsTerminal};

use inquire::{InquireError, Password, PasswordDisplayMode, Select, Text};
use prill_protocol::Level;
use prill_text::printable;

use crate::input::read_line;
use crate::{Console, InputError};

const PAGE_ROWS: usize = 15;

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

/// A list that narrows as the user types. `None` if they leave it.
pub fn pick(question: &str, choices: Vec<String>) -> Result<Option<usize>, InputError> {
    let picked = Select::new(question, choices).with_page_size(PAGE_ROWS).raw_prompt();
    Ok(answer(picked)?.map(|choice| choice.index))
}

/// One trimmed line, typed or piped. `None` if the user leaves, or the pipe has ended.
pub fn ask_text(question: &str, console: &mut Console) -> Result<Option<String>, InputError> {
    ask(question, console, |question| Text::new(question).prompt())
}

/// As [`ask_text`], but what is typed shows only as dots.
pub fn ask_secret(question: &str, console: &mut Console) -> Result<Option<String>, InputError> {
    ask(question, console, |question| {
        Password::new(question).without_confirmation().with_display_mode(PasswordDisplayMode::Masked).prompt()
    })
}

fn ask(
    question: &str,
    console: &mut Console,
    prompt: impl FnOnce(&str) -> Result<String, InquireError>,
) -> Result<Option<String>, InputError> {
    let line = if io::stdin().is_terminal() {
        answer(prompt(&printable(question)))?
    } else {
        console.notice(Level::Info, question);
        read_line()?
    };
    Ok(line.map(|line| line.trim().to_owned()))
}

fn answer<T>(asked: Result<T, InquireError>) -> Result<Option<T>, InputError> {
    match asked {
        Ok(answer) => Ok(Some(answer)),
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => Ok(None),
        Err(error) => Err(io::Error::other(error).into()),
    }
}
