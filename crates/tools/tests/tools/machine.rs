//! Where the tools run. crates/prill/tests/remote_tools runs the same tests with another such module.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prill_host::{Host, LocalHost, LocalOptions, SandboxMode, SandboxOptions};

use crate::rig::HIDDEN_VARIABLE;

/// With the folder that it saves output in.
pub fn host(workspace: &Path, mode: SandboxMode) -> (Arc<dyn Host>, PathBuf) {
    let saved_output = workspace.with_file_name("saved");
    let host = LocalHost::new(LocalOptions {
        workspace: workspace.into(),
        saved_output: Some(saved_output.clone()),
        is_hidden_variable: Arc::new(|name| name == HIDDEN_VARIABLE),
        sandbox: SandboxOptions {
            mode,
            prill_home: workspace.with_file_name("prill"),
            ..SandboxOptions::default()
        },
    });
    (Arc::new(host), saved_output)
}

pub fn user_home() -> PathBuf {
    std::env::home_dir().unwrap()
}
