//! One server's life, from its install to its end.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use prill_config::Config;
use prill_host::{Attached, Host, Status};
use prill_text::one_line;
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::files::{File, Stamp};
use crate::launch::Plan;
use crate::position::uri_of;
use crate::rpc::{self, Connection, Failure};
use crate::table::{self, Quirks};
use crate::{Caller, install, lock};

/// Then the user hears of it, with what the server has printed.
const SLOW_START: Duration = Duration::from_secs(15);
const LONGEST_START: Duration = Duration::from_secs(60);
/// The user has just agreed to it, and it happens once.
const INSTALL_WAIT: Duration = Duration::from_secs(60);
const LAST_WORDS_WAIT: Duration = Duration::from_millis(300);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const TSSERVER_COMMAND: &str = "typescript.tsserverRequest";

pub struct Server {
    pub plan: Plan,
    pub config: Arc<Config>,
    pub host: Arc<dyn Host>,
    pub connection: Connection,
    /// Held while the server's copy of a file may be an older text than the disk's.
    pub turn: tokio::sync::Mutex<()>,
    pub foundations: Vec<Option<Stamp>>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
    stopped: CancellationToken,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Phase {
    Installing,
    Starting,
    /// It has answered `initialize`, and says that it is still reading the project.
    Loading,
    Ready,
    /// The cause follows the server's name in a sentence, and quotes nothing that the server said.
    Ended {
        cause: String,
        may_restart: bool,
    },
}

/// How a file's diagnostics are had.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Push,
    Pull,
    /// The legacy adapter pushes with no version, and nothing at all for a file that stays clean.
    Tsserver,
}

pub struct State {
    pub phase: Phase,
    /// When the install began, or else the process.
    pub since: Instant,
    pub source: Source,
    pub quirks: Quirks,
    pub wants_saves: bool,
    pub pushes_versions: bool,
    /// It has finished a check or a lookup, so what it pushes from now on comes of a change.
    pub is_warm: bool,
    /// And a file has been edited since.
    pub blames_edits: bool,
    /// Files may have changed behind its back.
    pub is_behind: bool,
    pub files: HashMap<PathBuf, File>,
    pub watched: HashMap<PathBuf, Stamp>,
    /// The conversation that hears what the last edit did to other files.
    pub last_editor: String,
    /// Gives versions, and the order of edits and uses.
    pub clock: u64,
    pub checks: usize,
    pub unchecked: usize,
}

impl State {
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn ending(&self) -> Option<&str> {
        match &self.phase {
            Phase::Ended { cause, .. } => Some(cause),
            _ => None,
        }
    }

    /// Why there is no answer yet, to follow the server's name.
    pub fn delay(&self) -> &'static str {
        match self.phase {
            Phase::Installing => "is being installed",
            Phase::Starting => "is starting",
            Phase::Ready if self.is_warm => "is still working",
            _ => "is loading the project",
        }
    }
}

/// Why a server ended.
struct End {
    cause: String,
    detail: String,
    may_restart: bool,
}

impl End {
    fn new(cause: impl Into<String>, detail: impl ToString) -> Self {
        Self { cause: cause.into(), detail: detail.to_string(), may_restart: true }
    }

    /// For what would only cost as much again.
    fn for_good(self) -> Self {
        Self { may_restart: false, ..self }
    }
}

impl Server {
    /// Returns at once. With no `program`, it is installed first.
    pub fn start(
        plan: Plan,
        program: Option<PathBuf>,
        config: Arc<Config>,
        host: Arc<dyn Host>,
        caller: &Caller,
    ) -> Arc<Self> {
        let state = State {
            phase: if program.is_some() { Phase::Starting } else { Phase::Installing },
            since: Instant::now(),
            source: Source::Push,
            quirks: Quirks::default(),
            wants_saves: false,
            pushes_versions: false,
            is_warm: false,
            blames_edits: false,
            is_behind: false,
            files: HashMap::new(),
            watched: HashMap::new(),
            last_editor: String::new(),
            clock: 0,
            checks: 0,
            unchecked: 0,
        };
        let (connection, queue) = Connection::new();
        let server = Arc::new(Self {
            foundations: Stamp::of_all(&plan.foundations()),
            plan,
            config,
            host,
            connection,
            turn: tokio::sync::Mutex::default(),
            state: Mutex::new(state),
            changed: watch::Sender::new(()),
            stopped: CancellationToken::new(),
        });
        let (this, caller) = (server.clone(), caller.clone());
        tokio::spawn(async move {
            if let Some(end) = this.stopped.run_until_cancelled(this.live(program, queue, &caller)).await {
                this.warn(&caller, &end.cause, &end.detail);
                this.end(end.cause, end.may_restart);
            }
        });
        server
    }

    pub fn name(&self) -> &str {
        &self.plan.definition.name
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.end("was stopped".to_owned(), true);
    }

    /// By prill, through no fault of its own.
    pub fn was_stopped(&self) -> bool {
        self.stopped.is_cancelled()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Wakes whatever waits on the state.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    pub async fn until<T>(&self, look: impl Fn(&State) -> Option<T>) -> Result<T, Failure> {
        let mut changes = self.changed.subscribe();
        loop {
            let (found, has_ended) = {
                let state = self.state();
                (look(&state), state.ending().is_some())
            };
            match found {
                Some(found) => return Ok(found),
                None if has_ended => return Err(Failure::Ended),
                None => drop(changes.changed().await),
            }
        }
    }

    pub async fn until_ready(&self) -> Result<(), Failure> {
        self.until(|state| (state.phase == Phase::Ready).then_some(())).await
    }

    /// Finishes when a call that began now has waited long enough. A server gets `usual` for each call,
    /// but only once while it has not answered `initialize`, and `first` in all for its first answer.
    pub async fn patience(&self, usual: Duration, first: Duration) {
        let (began, mut changes) = (Instant::now(), self.changed.subscribe());
        loop {
            let deadline = match &*self.state() {
                _ if usual.is_zero() => return,
                State { phase: Phase::Installing, since, .. } => *since + INSTALL_WAIT,
                State { phase: Phase::Starting, since, .. } => *since + usual,
                State { is_warm: false, since, .. } => (*since + first).max(began + usual),
                State { since, .. } => began.max(*since) + usual,
            };
            if tokio::time::timeout_at(deadline, changes.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Asks again for as long as the server says to, so the caller sets a limit.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Failure> {
        loop {
            match self.connection.request(method, &params).await {
                Err(Failure::TryAgain) => sleep(RETRY_PAUSE).await,
                answer => return answer,
            }
        }
    }

    pub async fn ask_tsserver(&self, command: &str, uri: &str) -> Result<Value, Failure> {
        let params = json!({"command": TSSERVER_COMMAND, "arguments": [command, {"file": uri}]});
        match self.request("workspace/executeCommand", params).await?["body"].take() {
            Value::Null => Err(Failure::Refused("tsserver is not running".to_owned())),
            body => Ok(body),
        }
    }

    /// To follow the server's name.
    pub fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::Ended => self.state().ending().unwrap_or("has stopped").to_owned(),
            Failure::Unsupported | Failure::TryAgain => "cannot do that".to_owned(),
            Failure::Refused(message) => format!("failed ({})", message.lines().next().unwrap_or_default()),
        }
    }

    fn end(&self, cause: String, may_restart: bool) {
        self.update(|state| {
            if state.ending().is_none() {
                state.phase = Phase::Ended { cause, may_restart };
            }
        });
        self.connection.close();
    }

    fn warn(&self, caller: &Caller, cause: &str, detail: &str) {
        let mut text = format!("the language server {} {cause}", self.name());
        if !detail.trim().is_empty() {
            text += &format!(" ({})", one_line(&caller.masker.mask(detail), 600));
        }
        let advice = self.plan.definition.advice.as_ref().filter(|_| !self.state().is_warm);
        let advice = advice.map_or("check it".to_owned(), |advice| format!("if it is missing, {advice}"));
        caller.user.warn(&format!("{text}; {advice}, or change it in `lsp.servers`"));
    }

    async fn live(
        &self,
        program: Option<PathBuf>,
        queue: tokio::sync::mpsc::UnboundedReceiver<Value>,
        caller: &Caller,
    ) -> End {
        let program = match program {
            Some(program) => program,
            None => match self.install().await {
                Ok(program) => program,
                Err(said) => return End::new("could not be installed", said).for_good(),
            },
        };
        let (process, stream) = match self.host.attach(&self.plan.script(&self.config, &program)).await {
            Ok(attached) => attached,
            Err(error) => return End::new("could not be started", error),
        };
        let (reader, writer) = stream.into_split();
        let mut reader = BufReader::new(reader);
        let listen = async {
            loop {
                match rpc::read(&mut reader).await {
                    Ok(Some(message)) => self.receive(message).await,
                    Ok(None) => return None,
                    Err(what) => return Some(End::new(format!("sent {what}"), "")),
                }
            }
        };
        let end = tokio::select! {
            end = listen => end,
            () = rpc::write_all(queue, writer) => None,
            _ = process.exited() => None,
            Err(end) = self.greet(&process, caller) => Some(end),
        };
        let status = timeout(LAST_WORDS_WAIT, process.exited()).await;
        let end = end.unwrap_or_else(|| match status {
            Ok(Status::Exited(code)) => End::new(format!("exited with code {code}"), ""),
            Ok(Status::Signalled(signal)) => End::new(format!("was killed by signal {signal}"), ""),
            _ => End::new("closed its connection", ""),
        });
        End { detail: format!("{} {}", end.detail, process.take_errors().await), ..end }
    }

    async fn install(&self) -> Result<PathBuf, String> {
        install::install(&self.plan, &self.config, &*self.host).await?;
        self.update(|state| (state.phase, state.since) = (Phase::Starting, Instant::now()));
        self.plan
            .program(&self.config)
            .ok_or_else(|| format!("npm did not supply {}", self.plan.definition.cmd))
    }

    async fn greet(&self, process: &Attached, caller: &Caller) -> Result<(), End> {
        let watched = self.survey().await;
        let (root, params) = (uri_of(&self.plan.root), include_str!("../data/initialize.json"));
        let mut params: Value = serde_json::from_str(params).expect("initialize.json is valid");
        params["workspaceFolders"] = json!([{"uri": root, "name": "project"}]);
        params["rootUri"] = root.into();
        params["initializationOptions"] = self.plan.definition.init_opts.clone().into();

        let mut answer = std::pin::pin!(self.request("initialize", params));
        let answer = match timeout(SLOW_START, &mut answer).await {
            Ok(answer) => answer,
            Err(_) => {
                let cause = format!("has not answered in {} s", SLOW_START.as_secs());
                self.warn(caller, &cause, &process.take_errors().await);
                let never = |_| End::new("never answered, and was stopped", "").for_good();
                timeout(LONGEST_START - SLOW_START, answer).await.map_err(never)?
            }
        };
        let answer = answer.map_err(|failure| End::new("refused to start", self.explain(&failure)))?;

        self.connection.notify("initialized", json!({}));
        let settings = &self.plan.definition.settings;
        if !settings.is_empty() {
            self.connection.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        }
        let abilities = &answer["capabilities"];
        let commands = abilities["executeCommandProvider"]["commands"].as_array();
        self.update(|state| {
            if commands.is_some_and(|commands| commands.iter().any(|it| it == TSSERVER_COMMAND)) {
                state.source = Source::Tsserver;
            } else if abilities["diagnosticProvider"].is_object() {
                state.source = Source::Pull;
            }
            let save = &abilities["textDocumentSync"]["save"];
            state.wants_saves = *save == true || save.is_object();
            state.quirks = table::quirks(answer["serverInfo"]["name"].as_str().unwrap_or_default());
            state.watched = watched;
            if state.phase == Phase::Starting {
                state.phase = if state.quirks.reports_loading { Phase::Loading } else { Phase::Ready };
            }
        });
        Ok(())
    }
}
