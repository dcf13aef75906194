use std::error::Error;
use std::io;
use std::path::Path;

/// One sentence with the cause and the next step.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum FleetError {
    /// The flags or the variables are at fault.
    #[error("{0}")]
    Invalid(String),
    /// The server, the store or the disk failed.
    #[error("{0}")]
    Failed(String),
}

impl FleetError {
    pub(crate) fn disk(path: &Path, error: &io::Error) -> Self {
        Self::Failed(format!(
            "{} cannot be used ({}); check its permissions and the free space.",
            path.display(),
            error.kind()
        ))
    }
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Runs disk work away from the threads that send heartbeats.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FleetError> + Send + 'static,
) -> Result<T, FleetError> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|error| FleetError::Failed(format!("prill has a fault ({error}); please report it.")))?
}
