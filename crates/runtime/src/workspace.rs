//! The settings, as the host, the tools and the snapshots take them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_config::{Config, SandboxSetting};
use prill_host::{Host, LocalHost, LocalOptions, SandboxMode, SandboxOptions};
use prill_tools::{ImageLimits, ToolOptions};
use prill_undo::{Limits, Tracker, TrackerOptions};

use crate::prompt;

/// `private` are prill's own files that may lie outside its home, which no tool may see.
pub(crate) fn host(config: &Arc<Config>, private: &[PathBuf]) -> Arc<dyn Host> {
    Arc::new(LocalHost::new(LocalOptions {
        workspace: config.cwd.clone(),
        saved_output: saved_output(config),
        is_hidden_variable: hidden_variables(config),
        sandbox: SandboxOptions {
            project: config.project.clone(),
            prill_home: config.home.path().to_owned(),
            user_home: config.env.get("HOME").map(PathBuf::from),
            ..sandbox_options(config, private)
        },
    }))
}

/// Without the folders, which are those of the workspace's machine.
pub(crate) fn sandbox_options(config: &Config, private: &[PathBuf]) -> SandboxOptions {
    let sandbox = &config.settings.sandbox;
    SandboxOptions {
        mode: match sandbox.mode {
            SandboxSetting::Workspace => SandboxMode::Workspace,
            SandboxSetting::ReadOnly => SandboxMode::ReadOnly,
            SandboxSetting::Off => SandboxMode::Off,
        },
        network: sandbox.network,
        writable: sandbox.writable.clone(),
        hide: [&sandbox.hide, private].concat(),
        expose: sandbox.expose.clone(),
        ..SandboxOptions::default()
    }
}

pub(crate) fn saved_output(config: &Config) -> Option<PathBuf> {
    let output = &config.settings.tool_output;
    let folder = output
        .store_dir
        .as_ref()
        .map_or_else(|| config.home.saved_output(), |folder| config.cwd.join(folder));
    output.store_full_output.then_some(folder)
}

/// prill's own keys, which no program that it starts inherits.
pub fn hidden_variables(config: &Arc<Config>) -> Arc<dyn Fn(&str) -> bool + Send + Sync> {
    let config = config.clone();
    Arc::new(move |name| {
        prill_providers::is_key_variable(&config, name)
            || prill_config::SearchProvider::ALL.iter().any(|it| it.key_variables().contains(&name))
    })
}

pub(crate) fn worktree_folder(config: &Config, conversation: &str) -> PathBuf {
    config
        .home
        .worktrees()
        .join(format!("w{}", conversation.replace(|c: char| !c.is_ascii_alphanumeric(), "")))
}

pub(crate) fn database_files(database: &Path) -> Vec<PathBuf> {
    let with_suffix = |suffix| {
        let mut name = database.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    };
    ["", "-wal", "-shm", "-journal"].map(with_suffix).into()
}

pub(crate) fn tracker(config: &Config, root: &Path, database: &Path) -> Tracker {
    let hidden = config.settings.sandbox.hide.iter().map(|path| root.join(path));
    Tracker::new(TrackerOptions {
        root: root.to_owned(),
        store_dir: config.home.snapshots(),
        excluded: hidden.chain(database_files(database)).collect(),
        limits: undo_limits(config),
    })
}

pub(crate) fn undo_limits(config: &Config) -> Limits {
    let undo = &config.settings.undo;
    Limits {
        max_file_bytes: undo.max_file_bytes,
        max_store_bytes: undo.max_store_bytes,
        keep_days: undo.keep_days,
        ..Limits::default()
    }
}

pub(crate) fn tool_options(config: &Config, lean: bool, window: u64) -> ToolOptions {
    let settings = &config.settings;
    ToolOptions {
        lean,
        max_chars: settings.tool_output.max_chars.min(prompt::result_chars(window)),
        max_lines: settings.tool_output.max_lines,
        command_timeout: Duration::try_from_secs_f64(settings.shell.timeout_seconds).unwrap_or(Duration::MAX),
        image_limits: image_limits(config),
    }
}

pub(crate) fn image_limits(config: &Config) -> ImageLimits {
    let settings = config.settings.attachments.image;
    ImageLimits {
        max_edge_px: settings.max_edge_px,
        max_bytes: settings.normal_max_bytes,
        import_max_bytes: settings.import_max_bytes,
        max_pixels: settings.max_pixels,
    }
}

/// Runs disk work off the thread that serves the session.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The process is on its way out.
        Err(_) => std::future::pending().await,
    }
}
