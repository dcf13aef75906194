//! Linux: namespaces where they are allowed, and Landlock and seccomp in any case.
//!
//! One idle process holds the namespaces. A command joins them between fork and exec and stays
//! prill's own child, so it is waited for and ended like any other.

mod fork;
mod landlock;
mod mounts;
mod namespaces;
mod restrictions;
mod sealed;
mod sockets;

use std::fs::Metadata;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::process::Pid;

#[cfg(test)]
pub use landlock::Abi as LandlockAbi;
pub use mounts::root::{Layout, SEALED_FOLDER};
pub use sealed::Sealed;
pub use sockets::unreachable_ports;

use super::policy::Policy;
use super::rules::{Access, Layer, Rules};
use crate::local::Launch;
use fork::Birth;
use landlock::Abi;
use namespaces::{Entrance, Namespaces};
use restrictions::{Restrictions, Sockets};

/// Those that reach no hardware and no terminal of the user's.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const SHARED_MEMORY: &str = "/dev/shm";

pub struct System {
    abi: Abi,
    /// Why there are no namespaces.
    refusal: Option<String>,
    namespaces: Option<Namespaces>,
    sockets: sockets::Finder,
    /// The last one without the network, and the last one with it.
    cells: [Option<(Plan, Arc<Cell>)>; 2],
}

/// What a command steps into.
pub struct Cell {
    entrance: Option<Entrance>,
    restrictions: Restrictions,
}

/// A cell serves for as long as this stays the same. Mounts and Landlock's rules are tied to files,
/// not names, so saving a file by renaming another over it takes its protection away.
#[derive(PartialEq)]
struct Plan {
    layers: Vec<Layer>,
    pins: Vec<PathBuf>,
    identities: Vec<(u64, u64, Option<SystemTime>)>,
}

impl System {
    pub fn start(policy: &Policy) -> Result<Self, String> {
        Self::start_with(policy, Abi::of_kernel(), true)
    }

    /// With less than the kernel offers, this behaves as it does on an older or a stricter one.
    pub fn start_with(policy: &Policy, abi: Abi, may_use_namespaces: bool) -> Result<Self, String> {
        if !restrictions::has_seccomp() {
            return Err("There is no sandbox, because this kernel has no seccomp filters.".into());
        }
        let started = if may_use_namespaces { Namespaces::start(policy) } else { Err("not allowed".into()) };
        let (namespaces, refusal) = match started {
            Ok(namespaces) => (Some(namespaces), None),
            Err(cause) if abi.is_usable() => (None, Some(cause)),
            Err(cause) => {
                return Err(format!(
                    "There is no sandbox, because this system has neither user namespaces ({cause}) nor the \
                     Landlock of Linux 5.19 or later."
                ));
            }
        };
        Ok(Self { abi, refusal, namespaces, sockets: sockets::Finder::default(), cells: [None, None] })
    }

    pub fn gaps(&self, policy: &Policy, has_network: bool) -> Option<String> {
        let Some(refusal) = &self.refusal else {
            let gap = if !self.abi.is_usable() {
                "Without Landlock, commands can write to named pipes outside the sandbox, take over a command that \
                 has the network, and with the network use abstract sockets such as X11's."
            } else if has_network && !self.abi.has_scopes() {
                "With the network on and a kernel before 6.12, commands can reach abstract sockets such as X11's."
            } else {
                return None;
            };
            return Some(gap.into());
        };
        let holds_home = policy.home.as_ref().is_some_and(|home| home.starts_with(&policy.project));
        let can_write = policy.mode == crate::SandboxMode::Workspace;
        let gaps = [
            (can_write, "change `.git/hooks`, `.git/config` and `.prill`"),
            (can_write && holds_home, "read the credentials in your home folder"),
            (can_write, "read `.env` files and other hidden paths in writable folders"),
            (!self.abi.has_truncate(), "empty any of your files"),
            (!self.abi.has_scopes(), "signal your other processes"),
        ];
        let gaps: String =
            gaps.iter().filter(|(is_so, _)| *is_so).map(|(_, gap)| format!("{gap}, ")).collect();
        let and = if gaps.is_empty() { "" } else { "and " };
        let loopback = if has_network { "" } else { "; even a loopback server needs the network approved" };
        Some(format!(
            "Without user namespaces ({refusal}), commands can {gaps}{and}change any file's mode{loopback}."
        ))
    }

    pub fn can_nest(&self) -> bool {
        self.refusal.is_none()
    }

    /// Adds the sockets that lead out to `rules`.
    pub fn cell(
        &mut self,
        policy: &Policy,
        rules: &mut Rules,
        has_network: bool,
    ) -> Result<Arc<Cell>, String> {
        if self.can_nest() {
            if !self.namespaces.as_ref().is_some_and(Namespaces::is_alive) {
                self.shutdown();
                self.namespaces = Some(Namespaces::start(policy)?);
            }
            let is_exposed = |socket: &Path| policy.exposed.iter().any(|path| socket.starts_with(path));
            for socket in self.sockets.find().iter().filter(|socket| !is_exposed(socket)) {
                rules.set_hidden(socket.clone(), true);
            }
        }
        let plan = Plan::new(rules, self.can_nest());
        let slot = usize::from(has_network);
        if let Some((_, cell)) = self.cells[slot].as_ref().filter(|(old, _)| *old == plan) {
            return Ok(Arc::clone(cell));
        }
        let cell = Arc::new(self.build(policy, &plan, has_network)?);
        self.cells[slot] = Some((plan, Arc::clone(&cell)));
        Ok(cell)
    }

    pub fn shutdown(&mut self) {
        (self.cells, self.namespaces) = Default::default();
    }

    fn build(&self, policy: &Policy, plan: &Plan, has_network: bool) -> Result<Cell, String> {
        let Some(namespaces) = &self.namespaces else {
            let ruleset = landlock::alone(self.abi, policy, &plan.layers)?;
            let sockets = Sockets { internet: has_network, unix: self.abi.has_socket_rules() };
            return Ok(Cell { entrance: None, restrictions: Restrictions::new(Some(ruleset), sockets)? });
        };
        let entrance = namespaces.entrance(mounts::view(&plan.layers, &plan.pins), has_network)?;
        let ruleset: Option<OwnedFd> = (self.abi.is_usable())
            .then(|| {
                landlock::over_mounts(self.abi, policy, &plan.layers, &namespaces.devices(), has_network)
            })
            .transpose()?;
        Ok(Cell { entrance: Some(entrance), restrictions: Restrictions::new(ruleset, Sockets::ALL)? })
    }
}

impl Cell {
    pub fn spawn(&self, launch: &Launch, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
        let restrict = &mut || self.restrictions.apply_to_command();
        match &self.entrance {
            Some(entrance) => {
                fork::spawn(launch, [input, output], Birth::After(&mut || entrance.enter()), restrict)
            }
            None => fork::spawn(launch, [input, output], Birth::Direct(0), restrict),
        }
    }

    pub fn ends_with_prill(&self) -> bool {
        self.entrance.is_some()
    }
}

impl Plan {
    fn new(rules: &Rules, has_mounts: bool) -> Self {
        let mut identities = Vec::new();
        let mut exists =
            |path: &Path| path.symlink_metadata().map(|it| identities.push(identity(&it))).is_ok();
        let mut layers = rules.layers();
        layers.retain(|layer| exists(&layer.path));
        let mut pins = if has_mounts { rules.pins(&layers) } else { Vec::new() };
        pins.retain(|pin| exists(pin));
        if !has_mounts {
            // Each of a hidden path's neighbours has a rule of its own.
            let hidden =
                layers.iter().filter(|it| it.access == Access::Hidden && it.around != Access::Writable);
            let folders: std::collections::BTreeSet<&Path> =
                hidden.flat_map(|layer| layer.path.ancestors().skip(1)).collect();
            let times = folders.iter().filter_map(|folder| folder.metadata().ok());
            identities.extend(times.map(|folder| (folder.dev(), folder.ino(), folder.modified().ok())));
        }
        Self { layers, pins, identities }
    }
}

/// The number of a deleted file is soon given to another.
fn identity(file: &Metadata) -> (u64, u64, Option<SystemTime>) {
    let born = file.created().ok().or_else(|| file.modified().ok().filter(|_| !file.is_dir()));
    (file.dev(), file.ino(), born)
}
