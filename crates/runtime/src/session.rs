//! A session's state, and running one turn in it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prill_agent::{Caps, Context, Ending, JournalError, Progress, Turn};
use prill_config::{Config, ImageRetention, instructions};
use prill_host::{Host, LocalHost, LocalOptions};
use prill_protocol::{Entry, Event, Level, Outcome, Record, TurnStatus, UserMessage};
use prill_providers::Choice;
use prill_store::{SessionLog, Store, StoreError};
use prill_tools::{ToolOptions, Toolbox};
use tokio_util::sync::CancellationToken;

use crate::approvals::{Approvals, Gatekeeper};
use crate::attachments::image_limits;
use crate::conversation::Conversation;
use crate::history::{open_store, take_over};
use crate::inbox::Mailbox;
use crate::model::ModelSlot;
use crate::prompt::{self, Prompt};
use crate::recorder::{Events, Recorder};

const TURNS_SHOWN_ON_RESUME: usize = 3;

pub struct SessionOptions {
    pub config: Config,
    pub database: PathBuf,
    pub choice: Choice,
    pub approvals: Approvals,
    pub opening: Opening,
}

pub enum Opening {
    /// Saved with its first message, so that looking in leaves nothing behind.
    Draft,
    /// Saved at once.
    New {
        name: Option<String>,
    },
    Resume {
        store: Store,
        number: i64,
    },
}

pub(crate) struct Session {
    pub config: Arc<Config>,
    pub events: Events,
    pub host: Arc<dyn Host>,
    pub mailbox: Arc<Mailbox>,
    pub gate: Arc<Gatekeeper>,
    pub conversation: Conversation,
    pub model: ModelSlot,
    database: PathBuf,
    store: Option<Store>,
    /// By this process, which is what the cost cap covers.
    spent_usd: f64,
    is_announced: bool,
}

/// Why a turn ended before the model was asked.
struct Setback {
    ending: Ending,
    is_bad_settings: bool,
}

impl From<JournalError> for Setback {
    fn from(error: JournalError) -> Self {
        Self { ending: error.into(), is_bad_settings: false }
    }
}

impl Session {
    pub(crate) fn open(options: SessionOptions, events: Events) -> Result<Self, StoreError> {
        let SessionOptions { config, database, choice, approvals, opening } = options;
        let config = Arc::new(config);
        let host = local_host(&config);
        let mailbox = Arc::new(Mailbox::new(config.clone(), events.clone()));
        let gate = Gatekeeper::new(
            config.settings.approval.default_mode,
            approvals,
            events.clone(),
            mailbox.clone(),
        );
        let mut session = Self {
            conversation: conversation(new_log(&config), &config, &host, &events),
            gate: Arc::new(gate),
            store: None,
            model: ModelSlot::new(config.clone(), events.clone(), choice),
            spent_usd: 0.0,
            is_announced: false,
            config,
            events,
            host,
            mailbox,
            database,
        };
        match opening {
            Opening::Draft => {}
            Opening::New { name } => session.save(name)?,
            Opening::Resume { store, number } => session.resume(store, number)?,
        }
        Ok(session)
    }

    pub(crate) fn start_draft(&mut self) {
        self.switch_to(new_log(&self.config));
    }

    fn switch_to(&mut self, log: SessionLog) {
        self.conversation = conversation(log, &self.config, &self.host, &self.events);
        self.mailbox.forget_instructions();
        self.is_announced = false;
    }

    fn resume(&mut self, store: Store, number: i64) -> Result<(), StoreError> {
        let (log, entries) = take_over(&store, number)?;
        let began_in = log.info().project.clone();
        self.store = Some(store);
        self.switch_to(log);
        self.announce(latest_turns(&entries).to_vec());
        if self.config.project.to_string_lossy() != began_in {
            let here = self.config.cwd.display();
            self.events.notice(
                Level::Warning,
                format!("conversation {number} began in {began_in}, and goes on in {here}"),
            );
        }
        entries.into_iter().for_each(|entry| self.conversation.replay(entry.record, &self.mailbox));
        self.model.remember(self.conversation.answered_under.take());
        Ok(())
    }

    pub(crate) fn save(&mut self, name: Option<String>) -> Result<(), StoreError> {
        let store = match &self.store {
            Some(store) => store,
            None => self.store.insert(open_store(&self.database)?),
        };
        self.conversation.recorder.with_log(|log| {
            name.map_or(Ok(()), |name| log.rename(name))?;
            log.save(store)
        })?;
        self.announce(Vec::new());
        Ok(())
    }

    fn announce(&mut self, history: Vec<Entry>) {
        self.is_announced = true;
        self.events.send(Event::Session { session: self.conversation.recorder.info(), history });
    }

    pub(crate) async fn turn(&mut self, message: UserMessage, cancel: CancellationToken) -> Outcome {
        let has_images = message.images().next().is_some();
        if let Err(error) = self.begin_turn(message) {
            return Outcome::failed(error.0, TurnStatus::Failed.exit_code());
        }
        let mut progress = Progress::default();
        let (mut ending, is_bad_settings) = match self.work(has_images, cancel, &mut progress).await {
            Ok(ending) => (ending, false),
            Err(setback) => (setback.ending, setback.is_bad_settings),
        };
        let Progress { spend, text } = progress;
        self.spent_usd += spend.priced_usd;
        if let Err(error) = self.conversation.end_turn(ending.clone()) {
            ending = error.into();
        }

        let info = self.conversation.recorder.info();
        self.events.send(Event::TurnEnded { turn: spend, conversation: info.spend });
        Outcome {
            session: Some(info.uuid),
            status: ending.status,
            text,
            usage: spend.usage,
            cost_usd: spend.cost_usd(),
            error: ending.reason,
            exit_code: if is_bad_settings { Outcome::BAD_USAGE } else { ending.status.exit_code() },
        }
    }

    /// The message is saved before the model is even looked for, so no failure there can lose it.
    fn begin_turn(&mut self, message: UserMessage) -> Result<(), JournalError> {
        self.conversation.finish_logging()?;
        match (self.is_announced, self.config.settings.session.auto_save) {
            (true, _) => {}
            (false, true) => self.save(None).map_err(|error| JournalError(error.to_string()))?,
            (false, false) => self.announce(Vec::new()),
        }
        self.events.send(Event::TurnStarted);
        self.conversation.append(Record::User(message))
    }

    async fn work(
        &mut self,
        has_images: bool,
        cancel: CancellationToken,
        progress: &mut Progress,
    ) -> Result<Ending, Setback> {
        let Some(resolved) = cancel.run_until_cancelled(self.model.get()).await else {
            return Ok(Ending::interrupted());
        };
        let resolved = resolved.map_err(|error| Setback {
            is_bad_settings: error.is_bad_settings(),
            ending: Ending::failed(error),
        })?;
        let endpoint = resolved.model.endpoint();
        if has_images && !endpoint.abilities.vision {
            let remedy = "if it can see, set `support_modal: [text, image]`";
            let text = format!("{} gets a placeholder for each image; {remedy}", endpoint.origin());
            self.events.notice(Level::Warning, text);
        }

        let window = endpoint.abilities.context_window;
        let tools = self.conversation.toolbox.tools(&tool_options(&self.config, resolved.lean, window));
        let (files, problems) = instructions::at_start(&self.config);
        self.mailbox.warn_once(problems);
        self.mailbox.mark_given(files.iter().map(prompt::instructions));
        let prompt = Prompt::new(resolved.lean, &self.config, self.host.as_ref(), &files);
        let specs = tools.iter().map(|tool| tool.spec().clone()).collect();
        let setup = self.conversation.setup_for(endpoint.origin(), resolved.profile.clone(), &prompt, specs);
        prompt
            .check_fits(&setup, window)
            .map_err(|cause| Setback { ending: Ending::failed(cause), is_bad_settings: false })?;
        self.conversation.brief(setup, &prompt)?;
        if !resolved.lean {
            self.conversation.tell_date()?;
        }

        let app = &self.config.settings.app;
        let turn = Turn {
            model: resolved.model.as_ref(),
            tools: &tools,
            gate: self.gate.as_ref(),
            inbox: self.mailbox.as_ref(),
            journal: self.conversation.recorder.clone(),
            cancel,
            caps: Caps { max_rounds: app.max_rounds, max_cost_usd: app.max_cost, spent_usd: self.spent_usd },
            cache_key: &self.conversation.recorder.info().uuid,
        };
        Ok(turn.run(&mut self.conversation.context, progress).await)
    }
}

fn local_host(config: &Arc<Config>) -> Arc<dyn Host> {
    let output = &config.settings.tool_output;
    let folder = output
        .store_dir
        .as_ref()
        .map_or_else(|| config.home.saved_output(), |folder| config.cwd.join(folder));
    let keys = config.clone();
    Arc::new(LocalHost::new(LocalOptions {
        workspace: config.cwd.clone(),
        saved_output: output.store_full_output.then_some(folder),
        is_hidden_variable: Arc::new(move |name| prill_providers::is_key_variable(&keys, name)),
        sandbox: prill_host::SandboxOptions::default(),
    }))
}

fn new_log(config: &Config) -> SessionLog {
    SessionLog::new(config.project.to_string_lossy().into(), config.cwd.to_string_lossy().into())
}

fn conversation(log: SessionLog, config: &Config, host: &Arc<dyn Host>, events: &Events) -> Conversation {
    let context = Context::new(config.settings.context.image_retention == ImageRetention::UserTurn);
    Conversation::new(Recorder::new(log, events.clone()), context, Toolbox::new(host.clone()))
}

fn tool_options(config: &Config, lean: bool, window: u64) -> ToolOptions {
    let settings = &config.settings;
    ToolOptions {
        lean,
        max_chars: settings.tool_output.max_chars.min(prompt::result_chars(window)),
        max_lines: settings.tool_output.max_lines,
        command_timeout: Duration::try_from_secs_f64(settings.shell.timeout_seconds).unwrap_or(Duration::MAX),
        image_limits: image_limits(config),
    }
}

fn latest_turns(entries: &[Entry]) -> &[Entry] {
    let mut ends =
        (0..entries.len()).rev().filter(|index| matches!(entries[*index].record, Record::TurnEnd { .. }));
    &entries[ends.nth(TURNS_SHOWN_ON_RESUME).map_or(0, |end| end + 1)..]
}
