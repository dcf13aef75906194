//! Questions outside a session, such as which conversation or provider to use.

use std::io::{self, IsTerminal};

use inquire::{InquireError, Select};

use crate::InputError;

const PAGE_ROWS: usize = 15;

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// A list that narrows as the user types. `None` if they leave it.
pub fn pick(question: &str, choices: Vec<String>) -> Result<Option<usize>, InputError> {
    let picked = Select::new(question, choices).with_page_size(PAGE_ROWS).raw_prompt();
    Ok(answer(picked)?.map(|choice| choice.index))
}

fn answer<T>(asked: Result<T, InquireError>) -> Result<Option<T>, InputError> {
    match asked {
        Ok(answer) => Ok(Some(answer)),
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => Ok(None),
        Err(error) => Err(io::Error::other(error).into()),
    }
}
