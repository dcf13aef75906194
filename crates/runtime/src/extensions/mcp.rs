//! MCP servers in a session: their tools, `/mcp`, their prompts, and what `prill doctor` says of them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prill_agent::Tool;
use prill_config::Config;
use prill_mcp::{Hub, Offer, Options, Phase, PromptCommand, Report, ResultLimits, Server};
use prill_protocol::{Command, Event, Form, Item, Level, Part, ToolSpec, UserMessage};
use prill_providers::{Finding, Status};
use prill_text::{counted, one_line, table};

use crate::commands::first_word;
use crate::events::Events;
use crate::gate::{Guards, Passage};
use crate::{browser, prompt, workspace};

const USAGE: &str = "/mcp takes `show [NAME]`, `enable NAME`, `disable NAME`, `login NAME` or `logout NAME`";
const NEEDS_TRUST: &str = "A project's own servers start only after `prill trust`.";
const SIGN_IN_WAIT: Duration = Duration::from_secs(600);
const MOST_TOOLS_SHOWN: usize = 100;
/// As much as a file that the user attaches.
const MOST_PROMPT_BYTES: usize = 48 << 10;

pub(crate) struct Mcp {
    hub: Arc<Hub>,
    config: Arc<Config>,
    events: Events,
    /// Each is given once, until the user starts a server by hand.
    warnings: Arc<Mutex<HashSet<String>>>,
}

impl Mcp {
    pub(super) fn new(config: &Arc<Config>, events: &Events) -> Self {
        let warnings = Arc::<Mutex<HashSet<String>>>::default();
        let (given, shown) = (warnings.clone(), events.clone());
        let hub = hub(config, move |text| {
            if given.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) {
                shown.notice(Level::Warning, text);
            }
        });
        Self { hub, config: config.clone(), events: events.clone(), warnings }
    }

    pub(crate) fn start(&self) {
        self.hub.start();
    }

    pub(super) async fn shutdown(&self) {
        self.hub.shutdown().await;
    }

    pub(super) async fn tools(
        &self,
        passage: &Passage,
        logged: Option<&[ToolSpec]>,
        window: u64,
    ) -> Vec<Arc<dyn Tool>> {
        let wait = Duration::from_secs_f64(self.config.settings.mcp.startup_wait_seconds);
        if logged.is_none() && !wait.is_zero() {
            passage.cancel.run_until_cancelled(self.hub.settle(wait)).await;
        }
        let options = workspace::tool_options(&self.config, false, window);
        let limits = ResultLimits { max_bytes: options.max_chars, images: options.image_limits };
        self.hub.tools(&Offer { logged, max_listed_bytes: prompt::result_chars(window), limits })
    }

    pub(crate) fn prompt_commands(&self) -> Vec<PromptCommand> {
        self.hub.prompt_commands()
    }

    pub(crate) fn takes_command(&self, name: &str) -> bool {
        self.hub.takes_command(name)
    }

    /// What a prompt's slash command sends. They are a server's words, so an `@path` in them attaches nothing.
    pub(crate) async fn message_for(&self, line: &str, guards: &Guards) -> Result<UserMessage, String> {
        let (name, arguments) = Command::split(line).unwrap_or_default();
        self.events.send(Event::Busy { doing: "Getting the prompt".to_owned() });
        let limits =
            ResultLimits { max_bytes: MOST_PROMPT_BYTES, images: workspace::image_limits(&self.config) };
        let mut parts = self.hub.prompt(name, arguments, limits).await?;
        let masker = guards.masker().await;
        for part in &mut parts {
            if let Part::Text { text } = part {
                *text = masker.mask(text).into_owned();
            }
        }
        Ok(UserMessage { parts, typed: Some(line.trim().to_owned()), ..UserMessage::default() })
    }

    /// The servers that may follow `/mcp VERB`.
    pub(crate) fn names_for(&self, verb: &str) -> Vec<Item> {
        let fits = |server: &&Arc<Server>| match verb {
            "enable" => server.phase() != Phase::Ready,
            "disable" => server.phase() != Phase::Disabled,
            "login" | "logout" => self.config.settings.mcp.servers[&server.name].url.is_some(),
            _ => verb == "show",
        };
        let servers = self.hub.servers().iter().filter(fits);
        servers.map(|server| Item::new(server.shown_name(), state(&server.report()))).collect()
    }

    /// `/mcp`, unless it has to wait. A script's `show` does, since it cannot look again later.
    pub(crate) fn at_once(&self, arguments: &str, can_ask: bool) -> Option<Result<String, String>> {
        match first_word(arguments) {
            ("login", _) => None,
            ("" | "show" | "list", _) if !can_ask => None,
            (verb, name) => Some(self.obey(verb, name)),
        }
    }

    pub(crate) async fn command(&self, arguments: &str, guards: &Guards) -> Result<String, String> {
        let (verb, name) = first_word(arguments);
        if verb == "login" && !name.is_empty() {
            return self.log_in(self.server(name)?, guards).await;
        } else if verb != "login" {
            match name {
                "" => self.hub.settle(Duration::MAX).await,
                name => self.server(name)?.settled().await,
            }
        }
        self.obey(verb, name)
    }

    fn obey(&self, verb: &str, name: &str) -> Result<String, String> {
        match (verb, name) {
            ("" | "show" | "list", "") => Ok(self.overview()),
            (_, "") => Err(USAGE.to_owned()),
            ("show" | "list", _) => Ok(details(self.server(name)?)),
            ("enable" | "disable", _) => Ok(self.switch(self.server(name)?, verb == "enable")),
            ("logout", _) => {
                let server = self.server(name)?;
                Ok(match server.log_out()? {
                    true => format!("Signed out of `{}`.", server.shown_name()),
                    false => format!("You were not signed in to `{}`.", server.shown_name()),
                })
            }
            _ => Err(USAGE.to_owned()),
        }
    }

    fn server(&self, name: &str) -> Result<&Arc<Server>, String> {
        let with_trust = |cause| {
            if self.config.trust().state.is_lacking() { format!("{cause}. {NEEDS_TRUST}") } else { cause }
        };
        self.hub.server(name).map_err(with_trust)
    }

    fn overview(&self) -> String {
        let reports = self.hub.servers().iter().map(|server| (server.shown_name(), server.report()));
        let reports: Vec<_> = reports.collect();
        let rows = reports.iter().map(|(name, it)| [name.clone(), state(it), one_line(&it.target, 60)]);
        let mut lines = vec![match reports.is_empty() {
            true => "There are no MCP servers. Add them under `mcp.servers`, or in `.mcp.json`.".to_owned(),
            false => table(rows).trim_end().to_owned(),
        }];
        lines.extend(reports.iter().filter_map(|(name, it)| Some(format!("{name}: {}", trouble(name, it)?))));
        lines.extend(self.config.trust().state.is_lacking().then(|| NEEDS_TRUST.to_owned()));
        lines.join("\n")
    }

    /// It takes effect even where the project's settings cannot be written.
    fn switch(&self, server: &Arc<Server>, is_on: bool) -> String {
        let name = server.shown_name();
        if is_on {
            self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clear();
            server.enable();
            self.tell_when_ready(server);
        } else {
            server.disable();
        }
        let now = format!("The MCP server `{name}` is {}", if is_on { "enabled" } else { "disabled" });
        let key = ["mcp", "servers", &server.name, "enabled"];
        match self.config.set_in_project(&key, &is_on.into()) {
            Ok(file) if is_on && self.config.trust_on_disk().is_lacking() => {
                format!("{now}. For the next start, {} needs `prill trust`.", file.display())
            }
            Ok(file) => format!("{now} in this project, as {} now says.", file.display()),
            Err(error) => format!("{now} until prill exits. That was not saved: {error}"),
        }
    }

    fn tell_when_ready(&self, server: &Arc<Server>) {
        let (server, events) = (server.clone(), self.events.clone());
        tokio::spawn(async move {
            server.settled().await;
            let report = server.report();
            if report.phase == Phase::Ready {
                let text = format!("The MCP server `{}` is {}.", server.shown_name(), state(&report));
                events.notice(Level::Info, text);
            }
        });
    }

    async fn log_in(&self, server: &Arc<Server>, guards: &Guards) -> Result<String, String> {
        let name = server.shown_name();
        self.events.send(Event::Busy { doing: format!("Asking {name} where to sign in") });
        let mut login = server.begin_login().await?;
        let is_open =
            browser::find(&self.config.env).is_some_and(|it| browser::open(it, login.url()).is_ok());
        let lead = if is_open { "If no browser has opened, sign" } else { "Sign" };
        self.events
            .send(Event::CommandOutput { text: format!("{lead} in to `{name}` at:\n{}", login.url()) });
        let detail =
            "If the browser is on another machine, its last page will not load. Paste that page's address.";
        let question =
            guards.questions.answer_to("Waiting for the sign-in", detail, Form::Text { is_secret: true });
        let address = tokio::select! {
            address = login.redirected() => address,
            pasted = question, if guards.consent.can_ask => pasted,
            () = tokio::time::sleep(SIGN_IN_WAIT) => None,
        };
        let unfinished = || format!("the sign-in was not finished; `/mcp login {name}` starts again");
        login.finish(&address.ok_or_else(unfinished)?).await?;
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clear();
        server.settled().await;
        Ok(format!("Signed in to `{name}`: {}.", state(&server.report())))
    }
}

/// Starts each enabled server, and stops it again.
pub async fn diagnose_mcp(config: &Config) -> Vec<Finding> {
    let hub = hub(&Arc::new(config.clone()), drop);
    hub.start();
    hub.settle(Duration::MAX).await;
    let finding = |server: &Arc<Server>| {
        let (name, report) = (server.shown_name(), server.report());
        let status = match report.phase {
            Phase::Ready | Phase::Disabled => Status::Ok,
            Phase::Starting | Phase::NeedsLogin => Status::Warn,
            Phase::Failed(_) => Status::Fail,
        };
        let detail = format!("{name}: {} ({})", state(&report), one_line(&report.target, 60));
        Finding { remedy: trouble(&name, &report), ..Finding::new("mcp", status, detail) }
    };
    let findings = hub.servers().iter().map(finding).collect();
    hub.shutdown().await;
    findings
}

fn hub(config: &Arc<Config>, on_warning: impl Fn(String) + Send + Sync + 'static) -> Arc<Hub> {
    Hub::new(Options {
        config: config.clone(),
        is_hidden_variable: workspace::hidden_variables(config),
        saved_output: workspace::saved_output(config),
        on_warning: Box::new(on_warning),
    })
}

fn state(report: &Report) -> String {
    match report.phase {
        Phase::Ready if report.prompts.is_empty() => {
            format!("ready, {}", counted(report.tools.len(), "tool"))
        }
        Phase::Ready => {
            format!(
                "ready, {}, {}",
                counted(report.tools.len(), "tool"),
                counted(report.prompts.len(), "prompt")
            )
        }
        Phase::Disabled => "disabled".to_owned(),
        Phase::Starting => "starting".to_owned(),
        Phase::NeedsLogin => "not signed in".to_owned(),
        Phase::Failed(_) => "failed".to_owned(),
    }
}

fn trouble(name: &str, report: &Report) -> Option<String> {
    match &report.phase {
        Phase::Failed(cause) => Some(cause.clone()),
        Phase::NeedsLogin => Some(format!("sign in with `/mcp login {name}`")),
        _ => None,
    }
}

fn details(server: &Server) -> String {
    let (name, report) = (server.shown_name(), server.report());
    let mut parts = vec![format!("{name}: {}\n{}", state(&report), report.target)];
    parts.extend(trouble(&name, &report));
    let tools = report.tools.iter().take(MOST_TOOLS_SHOWN).map(|(name, about)| [name.clone(), about.clone()]);
    let more = report.tools.len().checked_sub(MOST_TOOLS_SHOWN).filter(|more| *more > 0);
    parts.push(table(tools.chain(more.map(|more| [format!("and {more} more"), String::new()]))));
    parts.push(table(report.prompts.iter().map(|it| [format!("/{} {}", it.name, it.arguments)])));
    parts.extend(
        (!report.stderr.is_empty()).then(|| format!("Its stderr ends:\n{}", report.stderr.join("\n"))),
    );
    Vec::from_iter(parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty())).join("\n\n")
}
