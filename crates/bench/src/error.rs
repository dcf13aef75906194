use std::io;
use std::path::Path;

use prill_providers::ProviderError;

/// One sentence with the cause and the next step.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum BenchError {
    /// The request, the settings or a file is at fault.
    #[error("{0}")]
    Invalid(String),
    /// There is no such run or prompt.
    #[error("{0}")]
    NotFound(String),
    /// Another job is writing the run.
    #[error("{0}")]
    Busy(String),
    /// The disk or a model failed.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Provider(#[from] ProviderError),
}

impl BenchError {
    pub fn is_bad_usage(&self) -> bool {
        match self {
            Self::Invalid(_) | Self::NotFound(_) => true,
            Self::Busy(_) | Self::Failed(_) => false,
            Self::Provider(error) => error.is_bad_settings(),
        }
    }

    pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Self {
        Self::Failed(format!(
            "{} cannot be written ({}); check its folder's permissions and free space.",
            path.display(),
            error.kind()
        ))
    }
}

pub type Result<T, E = BenchError> = std::result::Result<T, E>;
