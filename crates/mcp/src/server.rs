//! One server's life: a task that connects, keeps its lists fresh, and starts it again if it dies.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prill_config::McpTarget;
use prill_text::Masker;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::catalogue::Catalogue;
use crate::connect::Holdings;
use crate::fault::Fault;
use crate::hub::Options;
use crate::link::Link;
use crate::prompts::PromptCommand;
use crate::stderr::Stderr;
use crate::{lock, names};

/// A server that dies this often, each time within `STEADY`, is left alone until it is needed.
const MOST_QUICK_DEATHS: u32 = 3;
const STEADY: Duration = Duration::from_secs(60);
const RESTART_PAUSE: Duration = Duration::from_millis(200);
/// One that has failed is tried again when it is needed, but no sooner than this.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// Keeps a server that announces changes without end from taking a core.
const REFRESH_PAUSE: Duration = Duration::from_millis(200);
const STDERR_LINES: usize = 30;

#[derive(Debug, Clone, PartialEq)]
pub enum Phase {
    Disabled,
    Starting,
    Ready,
    NeedsLogin,
    /// With the cause.
    Failed(String),
}

/// All of it is fit to print.
pub struct Report {
    pub phase: Phase,
    pub target: String,
    /// By their own names, each with its description.
    pub tools: Vec<(String, String)>,
    pub prompts: Vec<PromptCommand>,
    pub stderr: Vec<String>,
}

#[derive(Clone)]
enum State {
    Disabled,
    Starting,
    Ready(Arc<Link>),
    NeedsLogin { challenge: Option<String>, since: Instant },
    Failed { cause: String, since: Instant },
}

pub struct Server {
    pub name: String,
    pub(crate) prefix: String,
    pub(crate) options: Arc<Options>,
    state: watch::Sender<State>,
    /// The live one, or else that of an earlier run.
    catalogue: Mutex<Option<Arc<Catalogue>>>,
    stderr: Stderr,
    task: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

impl Server {
    pub(crate) fn new(name: &str, options: Arc<Options>) -> Self {
        Self {
            name: name.to_owned(),
            prefix: names::prefix(name),
            options,
            state: watch::Sender::new(State::Disabled),
            catalogue: Mutex::default(),
            stderr: Stderr::default(),
            task: Mutex::default(),
        }
    }

    /// Starts it in the background, or starts it again.
    pub fn enable(self: &Arc<Self>) {
        self.switch(State::Starting);
    }

    /// No call reaches it from now on. Its processes end in the background.
    pub fn disable(self: &Arc<Self>) {
        self.switch(State::Disabled);
    }

    fn switch(self: &Arc<Self>, state: State) {
        let mut task = lock(&self.task);
        let earlier = task.take().inspect(|(stop, _)| stop.cancel());
        let (this, stop, is_wanted) =
            (self.clone(), CancellationToken::new(), matches!(state, State::Starting));
        self.state.send_replace(state);
        *task = Some((
            stop.clone(),
            tokio::spawn(async move {
                if let Some((_, earlier)) = earlier {
                    let _ = earlier.await;
                }
                if is_wanted {
                    this.supervise(&stop).await;
                }
            }),
        ));
    }

    pub(crate) async fn shutdown(self: &Arc<Self>) {
        self.disable();
        let task = lock(&self.task).take();
        if let Some((_, task)) = task {
            let _ = task.await;
        }
    }

    async fn supervise(&self, stop: &CancellationToken) {
        let mut quick_deaths = 0;
        let fault = loop {
            let (mut holdings, started, mut was_ready) = (Holdings::default(), Instant::now(), false);
            let serving = Box::pin(self.serve(&mut holdings, &mut was_ready, stop));
            let Some(fault) = stop.run_until_cancelled(serving).await else {
                return holdings.abandon().await;
            };
            self.publish(State::Starting, stop);
            let fault = match (fault, holdings.release().await) {
                _ if stop.is_cancelled() => return,
                (Fault::Lost(_), Some(exit)) => Fault::Lost(exit),
                (fault, _) => fault,
            };
            quick_deaths = if started.elapsed() < STEADY { quick_deaths + 1 } else { 0 };
            if !was_ready {
                break fault;
            } else if quick_deaths > MOST_QUICK_DEATHS {
                break Fault::Lost(format!("it keeps stopping; last, {fault}"));
            }
            self.warn(&format!("stopped, and is starting again: {}", self.explain(&fault)));
            stop.run_until_cancelled(sleep(RESTART_PAUSE * quick_deaths)).await;
        };
        let since = Instant::now();
        let state = match fault {
            Fault::NeedsLogin(challenge) => {
                self.warn(&format!("needs a sign-in; run `/mcp login {}`", self.shown_name()));
                State::NeedsLogin { challenge, since }
            }
            fault => {
                let cause = self.explain(&fault);
                self.warn(&format!("is not available: {cause} (see `/mcp show {}`)", self.shown_name()));
                State::Failed { cause, since }
            }
        };
        self.publish(state, stop);
    }

    /// Returns why the connection ended, or never began.
    async fn serve(&self, holdings: &mut Holdings, was_ready: &mut bool, stop: &CancellationToken) -> Fault {
        let config = &self.options.config;
        let limit = Duration::from_secs_f64(config.settings.mcp.connect_timeout_seconds);
        let opening = async {
            let target = self.target().map_err(Fault::Lost)?;
            config.trust.check_server_scripts(&self.name).map_err(|error| Fault::Lost(error.to_string()))?;
            let link = holdings.connect(&target, &self.options, &self.stderr).await?;
            self.refresh(&link).await.map(|()| Arc::new(link))
        };
        let link = match timeout(limit, opening).await.unwrap_or(Err(Fault::Silent(limit))) {
            Ok(link) => link,
            Err(fault) => return fault,
        };
        *was_ready = true;
        self.publish(State::Ready(link.clone()), stop);
        let _break_on_leaving = link.broken.clone().drop_guard();
        let refreshing = async {
            loop {
                link.changed.notified().await;
                let _ = self.refresh(&link).await;
                sleep(REFRESH_PAUSE).await;
            }
        };
        tokio::select! {
            () = link.broken.cancelled() => {}
            () = holdings.has_failed() => {}
            () = refreshing => {}
        }
        Fault::Lost("the connection was lost".to_owned())
    }

    pub(crate) async fn refresh(&self, link: &Link) -> Result<(), Fault> {
        let (catalogue, warnings) = Catalogue::fetch(link, &self.masker()).await?;
        warnings.iter().for_each(|warning| self.warn(&format!("has a fault: {}", self.shown(warning))));
        if self.catalogue().as_deref() != Some(&catalogue) {
            // Without the file, the next conversation only has to use `mcp_find`.
            let _ = self.catalogue_file().map(|path| catalogue.save(&path));
            *lock(&self.catalogue) = Some(Arc::new(catalogue));
        }
        Ok(())
    }

    /// A task that has been stopped no longer speaks for the server.
    fn publish(&self, state: State, stop: &CancellationToken) {
        let _no_switch_meanwhile = lock(&self.task);
        if !stop.is_cancelled() {
            self.state.send_replace(state);
        }
    }

    fn warn(&self, text: &str) {
        (self.options.on_warning)(format!("the MCP server `{}` {text}", self.shown_name()));
    }

    fn explain(&self, fault: &Fault) -> String {
        let mut cause = self.shown(&fault.to_string());
        if matches!(fault, Fault::Silent(_)) {
            cause += "; if it is only slow, raise `mcp.connect_timeout_seconds`";
        }
        // A stack trace ends with the least useful line.
        let lines = self.stderr.lines(STDERR_LINES, &self.masker());
        let telling = lines.iter().rfind(|line| line.contains("Error:") || line.starts_with("error"));
        cause + &telling.or(lines.last()).map(|line| format!("; it said: {line}")).unwrap_or_default()
    }

    /// A server's words, or an error that may quote them, on one line and without its secrets.
    pub(crate) fn shown(&self, text: &str) -> String {
        prill_text::one_line(&self.masker().mask(text), 600)
    }

    pub fn shown_name(&self) -> String {
        prill_text::one_line(&self.name, 60)
    }

    pub(crate) fn masker(&self) -> Masker {
        Masker::new(prill_config::mcp_secrets(&self.options.config))
    }

    pub(crate) fn target(&self) -> Result<McpTarget, String> {
        self.options.config.mcp_target(&self.name)
    }

    fn catalogue_file(&self) -> Option<PathBuf> {
        Some(self.options.config.mcp_catalogue_file(&self.target().ok()?))
    }

    pub(crate) fn catalogue(&self) -> Option<Arc<Catalogue>> {
        let mut known = lock(&self.catalogue);
        if known.is_none() {
            *known = self.catalogue_file().and_then(|path| Catalogue::load(&path)).map(Arc::new);
        }
        known.clone()
    }

    pub(crate) fn forget_catalogue(&self) {
        let _ = self.catalogue_file().map(std::fs::remove_file);
        *lock(&self.catalogue) = None;
    }

    pub(crate) fn challenge(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::NeedsLogin { challenge, .. } => challenge.clone(),
            _ => None,
        }
    }

    pub fn phase(&self) -> Phase {
        match &*self.state.borrow() {
            State::Disabled => Phase::Disabled,
            State::Ready(link) if !link.broken.is_cancelled() => Phase::Ready,
            State::Starting | State::Ready(_) => Phase::Starting,
            State::NeedsLogin { .. } => Phase::NeedsLogin,
            State::Failed { cause, .. } => Phase::Failed(cause.clone()),
        }
    }

    /// Waits until it is no longer starting.
    pub async fn settled(&self) {
        self.settled_state().await;
    }

    async fn settled_state(&self) -> State {
        let is_settled = |state: &State| match state {
            State::Starting => false,
            State::Ready(link) => !link.broken.is_cancelled(),
            _ => true,
        };
        self.state.subscribe().wait_for(is_settled).await.map_or(State::Disabled, |state| state.clone())
    }

    /// Gives one that failed a while ago another try.
    pub(crate) fn revive(self: &Arc<Self>) {
        let is_due = matches!(
            &*self.state.borrow(),
            State::Failed { since, .. } | State::NeedsLogin { since, .. } if since.elapsed() > RETRY_AFTER
        );
        if is_due {
            self.enable();
        }
    }

    /// Waits for it to start. The error is a sentence.
    pub(crate) async fn link(self: &Arc<Self>) -> Result<Arc<Link>, String> {
        self.revive();
        match self.settled_state().await {
            State::Ready(link) => Ok(link),
            _ => Err(self.absence()),
        }
    }

    /// Why it cannot be used just now, as a sentence.
    pub(crate) fn absence(&self) -> String {
        let name = self.shown_name();
        match self.phase() {
            Phase::Disabled => {
                format!("The MCP server `{name}` is disabled; `/mcp enable {name}` starts it.")
            }
            Phase::NeedsLogin => {
                format!("The MCP server `{name}` needs the user to run `/mcp login {name}`.")
            }
            Phase::Failed(cause) => format!("The MCP server `{name}` is not available: {cause}"),
            Phase::Starting | Phase::Ready => format!("The MCP server `{name}` is still starting."),
        }
    }

    pub fn report(&self) -> Report {
        let phase = self.phase();
        let catalogue = self.catalogue().filter(|_| phase == Phase::Ready).unwrap_or_default();
        let tools = catalogue.tools.iter().map(|tool| {
            (prill_text::one_line(&tool.spec.name, 64), prill_text::one_line(&tool.spec.description, 60))
        });
        let settings = self.options.config.settings.mcp.servers.get(&self.name);
        Report {
            phase,
            target: self.shown(&settings.map(|settings| settings.shown()).unwrap_or_default()),
            tools: tools.collect(),
            prompts: catalogue.prompts.iter().map(|prompt| PromptCommand::of(&self.name, prompt)).collect(),
            stderr: self.stderr.lines(STDERR_LINES, &self.masker()),
        }
    }
}
