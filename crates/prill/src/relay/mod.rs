//! `prill relay`, `prill --server` and `--remote relay://…`.

pub mod address;
mod join;
pub mod server;

use clap::Subcommand;
use prill_protocol::Level;
use prill_relay::{Desk, Listed};
use prill_terminal::{Console, table};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::{block_on, settings};

#[derive(Debug, Subcommand)]
pub enum RelayCommand {
    /// List the peers of the relay that runs on this machine
    Peers,
    /// Disconnect a peer, and void its token
    Revoke {
        /// A name from `prill relay peers`
        name: String,
    },
    /// Join a relay as a peer; the bootstrap line runs this
    Join(join::JoinOptions),
}

pub fn run(command: RelayCommand, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let desk = || settings::load(options, Vec::new()).map(|(config, _)| Desk::of(&config.home));
    match command {
        RelayCommand::Join(wanted) => return join::join(wanted, options, console),
        RelayCommand::Peers => {
            let peers = block_on(async { desk()?.list().await.map_err(Failure::new) })?;
            list(&peers, options, console);
        }
        RelayCommand::Revoke { name } => {
            block_on(async { desk()?.revoke(&name).await.map_err(Failure::new) })?;
            let caveat = "With the secret it can join again; to stop that, change the secret";
            console.notice(Level::Info, &format!("Revoked {name}. {caveat}."));
        }
    }
    Ok(0)
}

fn list(peers: &[Listed], options: &Options, console: &mut Console) {
    if options.json {
        return console.print_json(&peers);
    }
    if peers.is_empty() {
        return console
            .notice(Level::Info, "No peer has joined. `prill --server` prints the line that adds one.");
    }
    let rows = peers.iter().map(|peer| {
        let state = match (peer.is_online, peer.is_chatting) {
            (false, _) => "offline",
            (true, false) => "online",
            (true, true) => "chatting",
        };
        [&peer.name, state, &peer.address, &peer.system, &peer.folder].map(str::to_owned)
    });
    let heading = ["PEER", "STATE", "FROM", "SYSTEM", "FOLDER"].map(str::to_owned);
    console.print(&table(std::iter::once(heading).chain(rows)));
}
