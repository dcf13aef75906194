//! `prill rpc` and `prill acp`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_config::{Config, McpServerSettings};
use prill_editor::{
    Backend, Buffer, Checked, McpServer, Opened, Problem, Refusal, SettingsFiles, Severity, Wanted, Wire,
    Workspace,
};
use prill_protocol::{SessionInfo, TurnStatus};
use prill_runtime::{Consent, Opening, SessionOptions};
use prill_store::StoreError;
use prill_terminal::{Console, Signals};
use tokio_util::sync::CancellationToken;

use crate::arguments::{ConnectOptions, Options};
use crate::conversations::Shelf;
use crate::failure::Failure;
use crate::{block_on, settings, trust};

const UPLOADS_LAST: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub fn rpc(options: Options, prints_schema: bool, console: &mut Console) -> Result<u8, Failure> {
    if prints_schema {
        console.print(&format!("{:#}", prill_editor::rpc::schema()));
        return Ok(0);
    }
    serve(options, async |sessions, wire| prill_editor::rpc::serve(&sessions, wire).await)
}

pub fn acp(options: Options, connects: bool, console: &mut Console) -> Result<u8, Failure> {
    if connects {
        let wanted = ConnectOptions { name: None, base_url: None, no_test: false };
        return block_on(crate::connect::connect(wanted, &options, console));
    }
    serve(options, async |sessions, wire| prill_editor::acp::serve(Arc::new(sessions), wire).await)
}

/// The first signal ends the sessions, and the second does not wait for that.
fn serve(options: Options, server: impl AsyncFnOnce(Sessions, Wire)) -> Result<u8, Failure> {
    block_on(async {
        let (mut signals, stop, mut exit_code) = (Signals::catch()?, CancellationToken::new(), 0);
        let wire = Wire::on_stdio(stop.clone())?;
        let signalled_twice = async {
            signals.any().await;
            exit_code = TurnStatus::Interrupted.exit_code();
            stop.cancel();
            signals.any().await;
        };
        tokio::select! {
            () = server(Sessions(options), wire) => {}
            () = signalled_twice => {}
        }
        Ok(exit_code)
    })
}

struct Sessions(Options);

struct Prepared {
    options: Options,
    config: Config,
    problems: Vec<prill_config::Problem>,
    opening: Opening,
}

impl Sessions {
    fn options_in(&self, cwd: Option<PathBuf>) -> Options {
        Options { cwd: cwd.or_else(|| self.0.cwd.clone()), ..self.0.clone() }
    }

    fn prepare(&self, wanted: &Wanted) -> Result<Prepared, Refusal> {
        let options = self.options_in(wanted.cwd.clone());
        let (config, problems) = settings::load(&options, Vec::new()).map_err(failed)?;
        if let Err(failure) = settings::stop_on_error(&problems) {
            return Err(Refusal::Settings(failure.to_string(), for_editor(problems)));
        }
        settings::check_mode(&options, &config).map_err(failed)?;
        let opening = match &wanted.resume {
            Some(selector) => resumption(selector, &options, &config).map_err(|error| match error {
                StoreError::NotFound(_) | StoreError::NoLatest => {
                    Refusal::NoSuchConversation(error.to_string())
                }
                error => failed(error),
            })?,
            None => Opening::Draft,
        };
        Ok(Prepared { options, config, problems, opening })
    }
}

#[async_trait]
impl Backend for Sessions {
    async fn open(&self, wanted: Wanted) -> Result<Opened, Refusal> {
        let Prepared { options, mut config, problems, opening } = self.prepare(&wanted)?;
        // The user's rules and sign-ins go by a server's name, so the client cannot take one over.
        for (name, server) in wanted.servers {
            config.settings.mcp.servers.entry(name).or_insert_with(|| server_settings(server));
        }
        let uploads = config.home.uploads();
        // A home that cannot be written is reported by whatever first needs it.
        let _ = config.home.create().and_then(|()| fs::create_dir_all(&uploads));
        if !uploads.is_symlink() {
            remove_old_uploads(&uploads);
        }
        let workspace = Workspace {
            cwd: config.cwd.display().to_string(),
            project: config.project.display().to_string(),
            uploads: uploads.display().to_string(),
            problems: for_editor(problems),
        };
        let session = prill_runtime::start(SessionOptions {
            database: settings::database(&options, &config),
            config,
            remote: None,
            choice: options.choice(),
            consent: Consent { is_given: options.yes, can_ask: true },
            budget: None,
            opening,
            may_abridge: false,
            goal: None,
            save_task: Some(crate::bench::save_task),
            scores: Some(crate::bench::scores),
        });
        Ok(Opened { session: session.map_err(failed)?, workspace })
    }

    fn vet(&self, wanted: &Wanted) -> Result<(), Refusal> {
        self.prepare(wanted).map(drop)
    }

    async fn list(&self, cwd: Option<PathBuf>, all: bool, limit: u32) -> Result<Vec<SessionInfo>, Refusal> {
        let shelf = Shelf::open_anyway(&Options { all, ..self.options_in(cwd) }).map_err(failed)?;
        shelf.list(Some(limit)).map_err(failed)
    }

    fn check(&self, buffer: Option<&Buffer>) -> Result<Checked, Refusal> {
        let sources = settings::load_options(&self.0, Vec::new()).map_err(failed)?;
        let loaded = match buffer {
            Some(Buffer { path, text }) => prill_config::load_unsaved(&sources, path.as_ref(), text),
            None => prill_config::load(&sources),
        };
        let (config, problems) = settings::examine_loaded(&self.0, loaded);
        Ok(Checked {
            valid: settings::stop_on_error(&problems).is_ok(),
            problems: for_editor(problems),
            files: SettingsFiles {
                user: config.home.settings_file().display().to_string(),
                project: config.project_settings_file().display().to_string(),
            },
        })
    }

    fn trust_question(&self) -> Result<Option<String>, Refusal> {
        Ok(question(&settings::load(&self.0, Vec::new()).map_err(failed)?.0))
    }

    fn grant_trust(&self, shown: &str) -> Result<(), Refusal> {
        let (config, _) = settings::load(&self.0, Vec::new()).map_err(failed)?;
        match question(&config) {
            Some(asked) if asked == shown => config.grant_trust().map_err(failed),
            Some(_) => {
                Err(failed("what this project asks for has changed since it was shown; review it again"))
            }
            None => Ok(()),
        }
    }
}

/// It follows no link, and a folder goes only once it is empty.
fn remove_old_uploads(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (Ok(found), path) = (entry.metadata(), entry.path()) else { continue };
        if found.is_dir() {
            remove_old_uploads(&path);
        }
        if found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UPLOADS_LAST)) {
            let _ = if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    }
}

fn question(config: &Config) -> Option<String> {
    config.trust().state.is_lacking().then(|| trust::wishes(config))
}

fn resumption(selector: &str, options: &Options, config: &Config) -> Result<Opening, StoreError> {
    let shelf = Shelf::open(options, config)?;
    let number = shelf.find(selector)?.number;
    Ok(Opening::Resume { store: shelf.into_store()?, number })
}

fn server_settings(server: McpServer) -> McpServerSettings {
    let unset = McpServerSettings::default();
    match server {
        McpServer::Program { command, args, env } => {
            McpServerSettings { command: Some(command), args, env: env.into_iter().collect(), ..unset }
        }
        McpServer::Http { url, headers, is_sse } => {
            let transport = is_sse.then(|| "sse".to_owned());
            McpServerSettings { transport, url: Some(url), headers: headers.into_iter().collect(), ..unset }
        }
    }
}

fn for_editor(problems: Vec<prill_config::Problem>) -> Vec<Problem> {
    let convert = |prill_config::Problem { severity, origin, line, message }| {
        let is_error = severity == prill_config::Severity::Error;
        Problem {
            severity: if is_error { Severity::Error } else { Severity::Warning },
            origin,
            line,
            message,
        }
    };
    problems.into_iter().map(convert).collect()
}

fn failed(cause: impl ToString) -> Refusal {
    Refusal::Failed(cause.to_string())
}
