use serde::{Deserialize, Serialize};

use crate::ProcessId;

/// Each message names the cause and the next step, because a model reads it as it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum HostError {
    #[error("{name} does not exist; {}", match similar {
        Some(similar) => format!("did you mean {similar}?"),
        None => "list its folder to find the right name.".to_owned(),
    })]
    NotFound { name: String, similar: Option<String> },
    #[error("{0} is a folder; name a file in it.")]
    IsFolder(String),
    #[error("{name} is {kind}, not a regular file; use a command if you really need it.")]
    NotRegular { name: String, kind: String },
    #[error("{0} changed while this call waited, so nothing was done; read it again first.")]
    Changed(String),
    #[error("The path {0}; give another.")]
    BadPath(String),
    #[error("The glob is not valid ({0}); write one like `*.rs` or `src/**/*.{{ts,tsx}}`.")]
    BadGlob(String),
    #[error("The pattern is not a valid one-line regex ({0}); put a backslash before literal punctuation.")]
    BadPattern(String),
    #[error("There is no background process {0}; list the processes to see their ids.")]
    NoSuchProcess(ProcessId),
    #[error("{0} background processes are running already; stop one first.")]
    TooManyProcesses(usize),
    #[error("Process {0} does not take input now, so some or all of it was not sent; poll it to see why.")]
    InputRefused(ProcessId),
    #[error(
        "{0} is hidden because it may hold secrets; if it is needed, ask the user to add it to `sandbox.expose`."
    )]
    Hidden(String),
    #[error("The command was not run, because the sandbox could not be set up ({0}); tell the user.")]
    NoSandbox(String),
    #[error("{wanted} is not a shell that prill can use here; choose one of {found}.")]
    NoSuchShell { wanted: String, found: String },
    #[error("Cannot {action}: {cause}.")]
    Io { action: String, cause: String },
    /// The call did not reach another machine, or changes nothing there.
    #[error("{0}")]
    Link(String),
    #[error(
        "Outcome unknown: {0}. This was not sent again, and may have been done wholly, partly or not at all; \
         check before you repeat it."
    )]
    OutcomeUnknown(String),
}

impl HostError {
    pub(crate) fn io(action: impl Into<String>, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let advice = match error.kind() {
            StorageFull | QuotaExceeded => "; free some space and try again",
            PermissionDenied | ReadOnlyFilesystem => "; ask the user for access",
            NotADirectory => "; a part of the path is a file",
            ArgumentListTooLong => "; write it to a script and run that",
            _ => "",
        };
        Self::Io { action: action.into(), cause: cause(error) + advice }
    }
}

/// For the middle of a sentence.
pub(crate) fn cause(error: &std::io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}
