//! Getting a server from npm.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use prill_config::Config;
use prill_host::{CommandRequest, Escalation, Host, Limits, Status};
use tokio_util::sync::CancellationToken;

use crate::launch::{Plan, quoted};

const LONGEST: Duration = Duration::from_secs(600);
const UNFINISHED: &str = ".unfinished-";

/// The folder appears whole or not at all. `Err` is what npm said.
pub async fn install(plan: &Plan, config: &Config, host: &dyn Host) -> Result<(), String> {
    let (parent, folder) = (config.home.language_servers(), plan.install_folder(config));
    let unwritable =
        |error: std::io::Error| format!("{} cannot be written ({})", parent.display(), error.kind());
    config.home.create().and_then(|()| fs::create_dir_all(&parent)).map_err(unwritable)?;
    remove_abandoned(&parent);
    let staging = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&parent).map_err(unwritable)?;

    // Away from the project, whose `.npmrc` could name another registry.
    let packages: Vec<String> = plan.definition.npm.iter().map(quoted).collect();
    let command = format!(
        "cd {} && npm install --prefix . --ignore-scripts --no-audit --no-fund --no-update-notifier \
         --fetch-retries 1 --loglevel error {}",
        quoted(staging.path()),
        packages.join(" ")
    );
    let limits = Limits { bytes: 1500, lines: 30 };
    let request = CommandRequest { command, limits, escalation: Some(Escalation::All) };
    let report = host.run(request, LONGEST, &|_| {}, &CancellationToken::new()).await;
    let report = report.map_err(|error| error.to_string())?;
    match report.status {
        Status::Exited(0) => {}
        Status::TimedOut => return Err(format!("npm took over {} minutes", LONGEST.as_secs() / 60)),
        _ => return Err(report.output.head),
    }
    // Another prill may have been quicker.
    if plan.program(config).is_none() {
        let _ = fs::remove_dir_all(&folder);
        fs::rename(staging.path(), &folder).map_err(unwritable)?;
    }
    Ok(())
}

/// What a prill that was killed left behind.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|folder| folder.modified());
        let is_old = changed.is_ok_and(|changed| changed + LONGEST < SystemTime::now());
        if is_old && entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
