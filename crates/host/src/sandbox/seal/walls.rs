//! The strongest walls that this system can put round a seal.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use rustix::process::Pid;

use super::Held;
use super::reach::Reach;
use crate::local::Launch;
use crate::sandbox::policy::Policy;
#[cfg(target_os = "linux")]
use crate::sandbox::system;
use crate::sandbox::system::{Cell, System};

const WEAKER: &str = "a contender can reach the network or this machine's servers, see your processes and \
                      the names of your files, and leave a process running";

pub enum Walls {
    /// A root folder, a network and processes of its own.
    #[cfg(target_os = "linux")]
    Namespaces(system::Sealed),
    /// Landlock or Seatbelt: rules about the real disk.
    Rules(Arc<Cell>),
    None,
}

/// The most that a seal may use. Tests lower it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Means {
    #[cfg(all(test, target_os = "linux"))]
    Nothing,
    Rules,
    Namespaces,
}

impl Walls {
    /// With a sentence about what they lack. `scratch` is an empty folder that outlasts them.
    pub fn raise(
        policy: &Policy,
        reach: &mut Reach,
        scratch: &Path,
        has_network: bool,
        means: Means,
    ) -> Result<(Self, Option<String>), String> {
        #[cfg(target_os = "linux")]
        let (lack, system) = {
            let started = (means == Means::Namespaces).then(|| system::Sealed::start(policy));
            let cause = match started.unwrap_or_else(|| Err("not allowed".into())) {
                Ok(namespaces) => {
                    reach.rules.set_hidden("/".into(), true);
                    let layout = system::Layout {
                        folder: &policy.project,
                        scratch,
                        layers: &reach.rules.layers(),
                        links: &reach.links,
                    };
                    let sealed = system::Sealed::furnish(namespaces, policy, &layout, has_network)?;
                    return Ok((Self::Namespaces(sealed), None));
                }
                Err(cause) => cause,
            };
            (format!("Without user namespaces ({cause})"), System::without_namespaces(policy))
        };
        #[cfg(not(target_os = "linux"))]
        let (lack, system) = ("On macOS".to_owned(), System::start(policy));

        let Some(mut system) = system.ok().filter(|_| means >= Means::Rules) else {
            let gaps = format!(
                "{lack} nothing is sealed here: a contender can read the answer, and do all that you can."
            );
            return Ok((Self::None, Some(gaps)));
        };
        for folder in [&policy.project, scratch] {
            reach.rules.set_hidden(folder.to_owned(), false);
            reach.rules.set_writable(folder.to_owned(), true);
        }
        // Landlock cannot leave the loopback open alone, and the model is there.
        let cell = system.cell(policy, &mut reach.rules, has_network || cfg!(target_os = "linux"))?;
        Ok((Self::Rules(cell), Some(format!("{lack} the seal is partial: {WEAKER}."))))
    }

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn held(&self, has_network: bool) -> Held {
        match self {
            #[cfg(target_os = "linux")]
            Self::Namespaces(_) => Held { files: true, network: !has_network, processes: true },
            Self::Rules(_) => Held { files: true, network: false, processes: false },
            Self::None => Held::default(),
        }
    }

    /// Where the writable folder appears, if not where it is.
    pub fn place(&self) -> Option<&'static Path> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Namespaces(_) => Some(Path::new(system::SEALED_FOLDER)),
            _ => None,
        }
    }

    pub fn spawn(&self, launch: &Launch, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Namespaces(sealed) => sealed.cell.spawn(launch, input, output),
            Self::Rules(cell) => cell.spawn(launch, input, output),
            Self::None => launch.spawn(input, output),
        }
    }

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn listen(&self, has_network: bool) -> io::Result<TcpListener> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Namespaces(sealed) if !has_network => sealed.listen(),
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }

    /// Blocks until the processes in its namespaces are gone.
    pub fn empty(&self) {
        #[cfg(target_os = "linux")]
        if let Self::Namespaces(sealed) = self {
            sealed.empty();
        }
    }
}
