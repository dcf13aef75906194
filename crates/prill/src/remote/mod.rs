//! `--remote`, and the peer at its other end.

pub mod peer;
mod ssh;

use std::ffi::OsStr;

use prill_config::{Config, Problem};
use prill_remote::Link;
use prill_runtime::{Destination, Remote};
use prill_terminal::Console;
use tokio::runtime::Runtime;
use tokio::signal::ctrl_c;
use tokio::task::JoinHandle;

use crate::arguments::Options;
use crate::failure::Failure;
use crate::{finish_on, new_runtime, relay, settings};

/// A workspace on another machine, and the runtime that its link lives on.
pub struct Reached {
    remote: Remote,
    runtime: Runtime,
    /// Once Ctrl+C has been caught, it no longer ends prill unless something makes it.
    interrupts: JoinHandle<()>,
}

impl Reached {
    pub fn project(&self) -> String {
        self.remote.project()
    }
}

/// With `--remote`, the folder that prill was started in is not the project.
pub fn load_settings(options: &Options) -> Result<(Config, Vec<Problem>), Failure> {
    let Some(address) = &options.remote else { return settings::load(options, Vec::new()) };
    let (mut config, problems) = prill_config::load_for_remote(&settings::load_options(options, Vec::new())?);
    if relay::address::is_relay(address) {
        relay::address::limit_commands(&mut config);
    }
    Ok((config, problems))
}

/// `None` without `--remote`. It may ask questions, so it comes before any front end opens.
pub fn reach(options: &Options, config: &Config, console: &mut Console) -> Result<Option<Reached>, Failure> {
    let Some(address) = &options.remote else { return Ok(None) };
    let runtime = new_runtime()?;
    let open = async {
        let (link, destination) = dial(address, options, config, console).await?;
        Remote::open(&link, destination, config).await.map_err(Failure::new)
    };
    let remote = runtime.block_on(async {
        tokio::select! {
            biased;
            Ok(()) = ctrl_c() => Err(Failure::interrupted("interrupted while connecting")),
            remote = open => remote,
        }
    })?;
    let interrupts = runtime.spawn(async {
        if ctrl_c().await.is_ok() {
            std::process::exit(prill_protocol::TurnStatus::Interrupted.exit_code().into());
        }
    });
    Ok(Some(Reached { remote, runtime, interrupts }))
}

async fn dial(
    address: &OsStr,
    options: &Options,
    config: &Config,
    console: &mut Console,
) -> Result<(Link, Destination), Failure> {
    match relay::address::is_relay(address) {
        true => relay::address::dial(address, config),
        false => ssh::dial(address, options, config, console).await,
    }
}

/// As [`crate::block_on`], with the remote workspace if there is one.
pub fn block_on<T>(
    reached: Option<Reached>,
    work: impl AsyncFnOnce(Option<Remote>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let Some(Reached { remote, runtime, interrupts }) = reached else { return crate::block_on(work(None)) };
    interrupts.abort();
    finish_on(runtime, work(Some(remote)))
}

/// The option again, for a command that the user is told to run. It ends with a space, or is empty.
pub fn as_argument(options: &Options) -> String {
    let Some(address) = &options.remote else { return String::new() };
    let address = address.to_string_lossy();
    format!("--remote {} ", shlex::try_quote(&address).unwrap_or_default())
}
