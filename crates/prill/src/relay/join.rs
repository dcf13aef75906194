//! `prill relay join`: chats if it has a terminal, and otherwise stays online for the host.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use prill_config::Config;
use prill_protocol::{Level, SessionHandle};
use prill_relay::{Chat, Invitation, Member, TOKEN_VARIABLE};
use prill_remote::PeerOptions;
use prill_terminal::{Console, Farewell, Format, Printer, Signals, Tui};
use tokio_util::sync::CancellationToken;

use crate::arguments::Options;
use crate::failure::Failure;
use crate::interface::{has_screen, interface};
use crate::remote::peer::peer_options;
use crate::{block_on, settings};

#[derive(Debug, Args)]
#[command(after_help = "The token is never an argument. It is read from PRILL_BOOTSTRAP_TOKEN.")]
pub struct JoinOptions {
    /// Where the relay is
    url: String,
    /// The name to ask for
    #[arg(long, default_value = "peer")]
    name: String,
    /// Trust only the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Accept an http:// URL off loopback
    #[arg(long)]
    allow_plain_http: bool,
}

pub fn join(wanted: JoinOptions, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let token = std::env::var(TOKEN_VARIABLE).map_err(|_| {
        Failure::usage(format!("{TOKEN_VARIABLE} is not set; run the line that `prill --server` prints"))
    })?;
    let JoinOptions { url, name, ca_file, allow_plain_http } = wanted;
    let invitation = Invitation { url, token, name, ca_file, allows_plain_http: allow_plain_http };
    let mut tools = peer_options(options)?;
    let is_key = tools.is_hidden_variable.clone();
    tools.is_hidden_variable = Arc::new(move |name| name == TOKEN_VARIABLE || is_key(name));
    // Only for how the front end looks: the session's settings are the host's.
    let (config, _) = settings::load(options, Vec::new())?;

    block_on(async {
        let member = Member::join(invitation, &config.home, &config.cwd).await.map_err(Failure::new)?;
        let signals = Signals::catch()?;
        match prill_terminal::can_ask() {
            true => chat(member, tools, signals, &config, options, console).await,
            false => stay_online(member, tools, signals, console).await,
        }
    })
}

async fn stay_online(
    member: Member,
    tools: PeerOptions,
    mut signals: Signals,
    console: &mut Console,
) -> Result<u8, Failure> {
    let stop = CancellationToken::new();
    let stopper = stop.clone();
    tokio::spawn(async move {
        signals.any().await;
        stopper.cancel();
    });
    member.stay(tools, stop, |level, news| console.notice(level, news)).await.map_err(Failure::new)?;
    console.notice(Level::Info, "Left the relay.");
    Ok(0)
}

async fn chat(
    member: Member,
    tools: PeerOptions,
    signals: Signals,
    config: &Config,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let (Chat { session, ending }, stop) = (member.chat(config.home.clone()), CancellationToken::new());
    let stopper = stop.clone();
    // On the worker, so that heartbeats go on while an editor has the terminal.
    let staying = tokio::spawn(async move { member.stay(tools, stop, |_, _| {}).await });
    let farewell = show(session, signals, config, options, console).await;
    let chatted = ending.await.map_err(Failure::new)?;
    stopper.cancel();
    staying.await.map_err(Failure::new)?.and(chatted).map_err(Failure::new)?;
    let Farewell { exit_code, session } = farewell?;
    if let Some(session) = session {
        let advice = format!("join from this folder again, and type /resume {}", session.number);
        console.notice(Level::Info, &format!("To go on with this conversation, {advice}"));
    }
    Ok(exit_code)
}

async fn show(
    session: SessionHandle,
    signals: Signals,
    config: &Config,
    options: &Options,
    console: &mut Console,
) -> io::Result<Farewell> {
    if !has_screen() {
        let printer = Printer::new(console, Format::Text { shows_reasoning: false, notes_thinking: true });
        let exit_code = prill_terminal::repl(session, Vec::new(), printer, signals).await;
        return Ok(Farewell { exit_code, session: None });
    }
    let interface = interface(config, Vec::new(), Vec::new());
    match options.repl {
        true => prill_terminal::scrollback(session, interface, signals).await,
        false => Tui::open(interface)?.run(session, signals).await,
    }
}
