use prill_bench::BenchError;
use prill_protocol::{Outcome, TurnStatus};
use prill_providers::ProviderError;
use prill_store::StoreError;
use prill_terminal::{Console, Format, InputError, Printer};
use prill_undo::UndoError;

/// Why a command could not do its job, as one sentence and an exit code.
#[derive(Debug)]
pub struct Failure {
    message: String,
    exit_code: u8,
}

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), exit_code: TurnStatus::Failed.exit_code() }
    }

    /// The fault is in the arguments or the settings.
    pub fn usage(message: impl ToString) -> Self {
        Self { message: message.to_string(), exit_code: Outcome::BAD_USAGE }
    }

    pub fn interrupted(message: impl ToString) -> Self {
        Self { message: message.to_string(), exit_code: TurnStatus::Interrupted.exit_code() }
    }

    pub fn noting(self, sentence: &str) -> Self {
        Self { message: format!("{}. {sentence}", self.message.trim_end_matches('.')), ..self }
    }

    pub fn report(self, console: &mut Console, is_json: bool) -> u8 {
        let format = if is_json {
            Format::Json
        } else {
            Format::Text { shows_reasoning: false, notes_thinking: false }
        };
        Printer::new(console, format).refuse(self.message, self.exit_code)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        if error.is_bad_usage() { Self::usage(error) } else { Self::new(error) }
    }
}

impl From<UndoError> for Failure {
    fn from(error: UndoError) -> Self {
        if error.is_bad_usage() { Self::usage(error) } else { Self::new(error) }
    }
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        if error.is_bad_settings() { Self::usage(error) } else { Self::new(error) }
    }
}

impl From<BenchError> for Failure {
    fn from(error: BenchError) -> Self {
        if error.is_bad_usage() { Self::usage(error) } else { Self::new(error) }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::usage(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(format!(
            "the system refused what prill needs to run ({error}); check its limits and try again"
        ))
    }
}
