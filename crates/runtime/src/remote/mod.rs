//! A workspace on another machine.
//!
//! No path from there is ever opened here. `Config::project` is a path that does not exist, so code
//! that looks for the project on this disk finds nothing, and never a folder of the same name.

mod calls;
mod host;
mod machine;
mod receipt;
mod watched;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prill_config::{Config, Hook, HookEvent, Source, Tightening};
use prill_host::{HostError, SandboxOptions};
use prill_policy::{Ground, Policy};
use prill_protocol::SessionInfo;
use prill_remote::{Link, Place, RemoteHost, RemoteOptions};
use prill_undo::TrackerOptions;
use tokio::runtime::{Handle, RuntimeFlavor};

pub use self::calls::peer_calls;
use self::calls::{Look, Survey};
pub(crate) use self::machine::{ComingGuidance, Machine};
pub(crate) use self::watched::{Aftermath, Rider};
use crate::workspace;

const MAX_PATH_BYTES: usize = 4096;
/// Hooks at these events judge what they are told. At the others they mostly work on files.
const GUARDING: [HookEvent; 3] =
    [HookEvent::UserPromptSubmit, HookEvent::PreToolUse, HookEvent::PermissionRequest];
/// What a project on this machine would be asked for.
const UNUSED: [&str; 12] = [
    ".prill/hooks.json",
    ".prill/skills",
    ".prill/commands",
    ".prill/agents",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/agents",
    ".agents/skills",
    ".codex/hooks.json",
];

pub struct Destination {
    /// A scheme and a name with no path, such as `ssh://me@box`. No other machine may be able to claim it.
    pub origin: String,
    /// Absolute, `~/…`, or relative to the peer's own folder.
    pub workspace: PathBuf,
    /// The person at the front end is the one at the peer, and may reach nothing on this machine.
    pub is_guest: bool,
}

/// For one session, or one [`crate::Rewinder`].
pub struct Remote {
    pub(crate) machine: Arc<Machine>,
    pub(crate) policy: Policy,
    /// About this machine's settings, which they quote.
    pub(crate) warnings: Vec<String>,
    pub(crate) about_project: Vec<String>,
    pub(crate) tightening: Tightening,
}

impl Remote {
    /// `config` comes from [`prill_config::load_for_remote`].
    pub async fn open(link: &Link, destination: Destination, config: &Config) -> Result<Self, String> {
        let Destination { origin, workspace, is_guest } = destination;
        if !config.is_for_remote || Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
            return Err("a remote workspace needs `load_for_remote` and a runtime with worker threads".into());
        }
        if origin_of(&format!("{origin}/")) != Some(&origin) {
            return Err(format!("`{origin}` does not name a machine; write it like ssh://HOST"));
        }
        let said = |error: HostError| error.to_string();
        let options = RemoteOptions { workspace, ..RemoteOptions::default() };
        let scout = RemoteHost::open(link, options).await.map_err(said)?;
        let place = scout.place().clone();
        let (temporary, present, guards) =
            scout.call(Survey(UNUSED.map(String::from).into())).await.map_err(said)?;
        let project = format!("{origin}{}", place.project.display());
        let (tightening, mut about_project) = guards.judge(config, &project);
        let mut config = config.clone();
        tightening.apply(&mut config.settings);
        file(&mut config, &project, is_guest);
        let config = &config;

        let ground = ground(&place, temporary, config)?;
        let look = async |inquiry| {
            scout
                .call(Look { inquiry, ground: ground.clone(), cover: None })
                .await
                .map(|(findings, _)| findings)
        };
        let (policy, warnings) = Policy::far(config, ground.clone(), look).await.map_err(said)?;

        let unreadable = Vec::from_iter(policy.unreadable_globs().into_iter().map(PathBuf::from));
        let options = RemoteOptions {
            workspace: place.workspace.clone(),
            sandbox: SandboxOptions {
                project: place.project.clone(),
                ..workspace::sandbox_options(config, &unreadable)
            },
            saves_output: config.settings.tool_output.store_full_output,
            hidden_variables: prill_providers::chosen_key_variables(config).map(str::to_owned).collect(),
        };
        let host = RemoteHost::open(link, options).await.map_err(said)?;
        let snapshots = TrackerOptions {
            root: place.project,
            store_dir: prill_config::Home::at(place.prill_home).snapshots(),
            excluded: ground.hidden.clone(),
            limits: workspace::undo_limits(config),
        };
        let machine = Arc::new(Machine::new(host, origin, is_guest, ground, snapshots));
        let unused =
            Vec::from_iter(UNUSED.into_iter().zip(present).filter_map(|(path, has)| has.then_some(path)));
        about_project.extend((!unused.is_empty()).then(|| {
            let unused = unused.join(", ");
            format!(
                "of a remote project, only the instruction files and the guards are used, and not {unused}"
            )
        }));
        Ok(Self { machine, policy, warnings, about_project, tightening })
    }

    /// What its conversations are filed under, such as `ssh://me@box/srv/app`.
    pub fn project(&self) -> String {
        self.machine.project()
    }
}

/// The address for `--remote`, if the conversation works on another machine.
pub fn remote_address(session: &SessionInfo) -> Option<&str> {
    origin_of(&session.project).map(|_| session.cwd.as_str())
}

/// `None` for a path on this machine.
pub(crate) fn origin_of(project: &str) -> Option<&str> {
    let (scheme, rest) = project.split_once("://").filter(|(scheme, _)| !scheme.contains('/'))?;
    Some(&project[..scheme.len() + "://".len() + rest.find('/')?])
}

/// A path that is not absolute would run into the origin before it, and so could name another machine.
fn ground(place: &Place, temporary: Option<String>, config: &Config) -> Result<Ground, String> {
    let is_plain = |path: &Path| {
        let is_short_text = |text: &str| text.len() <= MAX_PATH_BYTES && !text.contains(char::is_control);
        path.is_absolute() && path.to_str().is_some_and(is_short_text)
    };
    let paths = [&place.workspace, &place.project, &place.prill_home].into_iter().chain(&place.user_home);
    if let Some(path) = paths.into_iter().find(|path| !is_plain(path)) {
        let path = prill_text::one_line(&format!("{path:?}"), 200);
        return Err(format!("the remote folder {path} is not an absolute path in plain UTF-8; use another"));
    }
    let in_full = |path: &PathBuf| match (path.strip_prefix("~"), &place.user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => place.project.join(path),
    };
    Ok(Ground {
        cwd: place.workspace.clone(),
        project: place.project.clone(),
        home: place.user_home.clone(),
        temporary: temporary
            .map(PathBuf::from)
            .filter(|path| is_plain(path))
            .unwrap_or_else(|| "/tmp".into()),
        hidden: config.settings.sandbox.hide.iter().map(in_full).chain([place.prill_home.clone()]).collect(),
        max_file_bytes: config.settings.undo.max_file_bytes,
    })
}

/// This machine's user may work in the same project as a guest, and shares nothing remembered with them.
fn file(config: &mut Config, project: &str, is_guest: bool) {
    config.file_under(&format!("{}{project}", if is_guest { "guest at " } else { "" }));
}

/// Turns off what would work on this machine's files, and says what the user will miss.
pub(crate) fn fit(config: &mut Config, machine: &Machine) -> Vec<String> {
    file(config, &machine.project(), machine.has_guest);
    let mut missed = Vec::new();
    let is_off = |hook: &mut Hook| machine.has_guest || !GUARDING.contains(&hook.event);
    let off = BTreeSet::from_iter(config.hooks.extract_if(.., is_off).map(|hook| hook.event.to_string()));
    if !off.is_empty() {
        missed.push(format!(
            "your {} hooks are off in a remote workspace, since they would work on this machine's files",
            Vec::from_iter(off).join(", ")
        ));
    }
    if !config.hooks.is_empty() {
        missed.push(format!(
            "your hooks that guard prompts and calls run on this machine, and see paths as {}/…; \
             one that opens a file or expects a leading `/` must allow for that",
            machine.project()
        ));
    }
    let is_lsp_set = config.source("lsp") != Source::Default;
    let settings = &mut config.settings;
    settings.mcp.servers.retain(|name, server| {
        let is_program = server.command.is_some();
        if is_program && server.is_enabled() {
            missed.push(format!(
                "the MCP server `{name}` is off in a remote workspace, since it would work on this machine's files; \
                 one with a `url` can be used"
            ));
        }
        !is_program && !machine.has_guest
    });
    if std::mem::take(&mut settings.lsp.enabled) && is_lsp_set {
        missed.push(
            "language servers are off in a remote workspace; have the agent run a checker there".into(),
        );
    }
    settings.skills.scan_project = false;
    settings.tool_output.store_full_output = false;
    settings.cli.history_file = None;
    if machine.has_guest {
        settings.skills.enabled = false;
        settings.web.enabled = false;
        settings.prompt.system_append.clear();
    }
    missed
}
