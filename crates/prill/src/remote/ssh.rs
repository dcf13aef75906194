//! `--remote ssh://…`, and its questions.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;

use prill_config::Config;
use prill_protocol::Level;
use prill_remote::Link;
use prill_remote::ssh::{Address, Ssh, User};
use prill_runtime::Destination;
use prill_terminal::{Console, ask_text, can_ask, is_yes};

use crate::arguments::Options;
use crate::failure::Failure;

pub async fn dial(
    address: &OsStr,
    options: &Options,
    config: &Config,
    console: &mut Console,
) -> Result<(Link, Destination), Failure> {
    let address = Address::parse(address).map_err(Failure::usage)?;
    let destination =
        Destination { origin: address.origin(), workspace: address.path.clone(), is_guest: false };
    let is_hidden_variable = prill_runtime::hidden_variables(&Arc::new(config.clone()));
    let ssh = Ssh { address, program: "ssh".into(), binary: this_binary()?, is_hidden_variable };
    let link =
        ssh.connect(&mut AtTerminal { console, has_agreed: options.yes }).await.map_err(Failure::new)?;
    Ok((link, destination))
}

/// The one that is running, also if its file has been replaced.
fn this_binary() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

struct AtTerminal<'a> {
    console: &'a mut Console,
    has_agreed: bool,
}

impl User for AtTerminal<'_> {
    fn tell(&mut self, line: &str) {
        self.console.notice(Level::Info, line);
    }

    /// Piped input is the message, so it is never taken for an answer.
    fn agrees(&mut self, question: &str) -> bool {
        let mut ask = || ask_text(&format!("{question} y or n:"), self.console).ok().flatten();
        self.has_agreed || can_ask() && ask().is_some_and(|answer| is_yes(&answer))
    }
}
