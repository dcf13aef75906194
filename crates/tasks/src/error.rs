use std::io;
use std::path::Path;

/// One sentence with the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TaskError {
    /// The request, a task or a repository is at fault.
    #[error("{0}")]
    Invalid(String),
    /// Another process is writing the folder.
    #[error("{0}")]
    Busy(String),
    /// The disk, git, a set-up or a model failed.
    #[error("{0}")]
    Failed(String),
    #[error("It was cancelled.")]
    Cancelled,
}

impl TaskError {
    pub fn is_bad_usage(&self) -> bool {
        matches!(self, Self::Invalid(_))
    }
}

pub type Result<T, E = TaskError> = std::result::Result<T, E>;

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| {
            TaskError::Failed(format!(
                "{} cannot be used ({}); check the path, its permissions and the free space.",
                path.display(),
                error.kind()
            ))
        })
    }
}
