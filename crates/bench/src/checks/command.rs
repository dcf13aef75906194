//! A command on an answer, in a folder of its own inside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Config, SandboxSetting};
use prill_host::{
    CommandRequest, Host, Limits, LocalHost, LocalOptions, Protection, SandboxMode, SandboxOptions, Status,
};
use tokio_util::sync::CancellationToken;

use crate::models::holds_a_key;

const TIMEOUT: Duration = Duration::from_secs(30);
const NOT_FOUND: i32 = 127;

/// Why commands cannot be run safely here, if they cannot.
pub(crate) async fn obstacle(config: &Arc<Config>) -> Option<String> {
    let folder = tempfile::tempdir().ok().filter(|_| config.settings.sandbox.mode != SandboxSetting::Off)?;
    match host(folder.path(), config).protection().await {
        Protection::Absent { cause } => Some(format!(
            "Its check runs the answer, and there is no sandbox. {cause} `--sandbox off` runs it without one."
        )),
        _ => None,
    }
}

/// What went wrong, if the command did not pass.
pub(super) async fn run(command: &str, answer: &str, config: &Arc<Config>) -> Result<Option<String>, String> {
    let prepare = || {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("answer.txt"), answer)?;
        fs::write(folder.path().join("code.txt"), crate::text::code(answer))?;
        Ok(folder)
    };
    let folder = prepare().map_err(|error: std::io::Error| {
        format!("The check has no folder to run in ({error}); check TMPDIR.")
    })?;
    let host = host(folder.path(), config);
    let limits = Limits { bytes: 2000, lines: 40 };
    let request = CommandRequest { command: command.to_owned(), limits, escalation: None };
    let report = host.run(request, TIMEOUT, &|_| {}, &CancellationToken::new()).await;
    host.shutdown().await;
    let report = report.map_err(|error| format!("The check could not be run: {error}"))?;
    let output = report.output.omitted.map_or(report.output.head, |omitted| omitted.tail);
    let last_line = output.trim_end().lines().last().unwrap_or_default();
    let program = command.split_whitespace().next().unwrap_or_default();
    match report.status {
        Status::Exited(0) => Ok(None),
        Status::Exited(NOT_FOUND) if last_line.contains(&format!(" {program}: ")) => {
            Err(format!("The check needs `{program}`, which was not found; install it."))
        }
        Status::Exited(code) => Ok(Some(format!("it exited with {code} {last_line}"))),
        Status::TimedOut => Ok(Some(format!("it ran for over {} s", TIMEOUT.as_secs()))),
        _ => Ok(Some("a signal ended it".to_owned())),
    }
}

fn host(folder: &Path, config: &Arc<Config>) -> LocalHost {
    let (keys, sandbox) = (Arc::clone(config), &config.settings.sandbox);
    let is_key = move |name: &str| holds_a_key(&keys, name);
    let key_files = [&config.cwd, &config.bench_folder()].map(|folder| folder.join(".env"));
    LocalHost::new(LocalOptions {
        workspace: folder.canonicalize().unwrap_or_else(|_| folder.to_owned()),
        saved_output: None,
        is_hidden_variable: Arc::new(is_key),
        sandbox: SandboxOptions {
            mode: if sandbox.mode == SandboxSetting::Off { SandboxMode::Off } else { SandboxMode::Workspace },
            hide: sandbox
                .hide
                .iter()
                .cloned()
                .chain(key_files.into_iter().filter(|file| file.exists()))
                .collect(),
            prill_home: config.home.path().to_owned(),
            user_home: config.env.get("HOME").map(PathBuf::from),
            ..SandboxOptions::default()
        },
    })
}
