//! The namespaces of one seal.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::path::Path;

use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::fork::{self, Birth};
use super::landlock::{self, Abi};
use super::mounts::root::{self, Layout};
use super::namespaces::Namespaces;
use super::restrictions::{self, Restrictions, Sockets};
use super::{Cell, System};
use crate::error::cause;
use crate::sandbox::policy::Policy;
use crate::sandbox::rules::{Access, Layer};

const BACKLOG: i32 = 128;

pub struct Sealed {
    pub cell: Cell,
    namespaces: Namespaces,
}

impl System {
    pub fn without_namespaces(policy: &Policy) -> Result<Self, String> {
        Self::start_with(policy, Abi::of_kernel(), false)
    }
}

impl Sealed {
    /// An error means that this system allows none.
    pub fn start(policy: &Policy) -> Result<Namespaces, String> {
        if restrictions::has_seccomp() { Namespaces::start(policy) } else { Err("no seccomp filters".into()) }
    }

    pub fn furnish(
        namespaces: Namespaces,
        policy: &Policy,
        layout: &Layout,
        has_network: bool,
    ) -> Result<Self, String> {
        let script = root::sealed(layout).map_err(|error| cause(&error))?;
        let entrance = namespaces.entrance(script, has_network)?;
        let writable =
            |path: &Path| Layer { path: path.to_owned(), access: Access::Writable, around: Access::Hidden };
        // A rule belongs to a folder, and is not met on the way up from a mount of something in it.
        let temporary = std::fs::read_dir(layout.scratch).into_iter().flatten().flatten();
        let layers: Vec<Layer> =
            temporary.map(|it| writable(&it.path())).chain([writable(layout.folder)]).collect();
        let abi = Abi::of_kernel();
        let ruleset = (abi.is_usable())
            .then(|| landlock::over_mounts(abi, policy, &layers, &namespaces.devices(), has_network))
            .transpose()?;
        let cell = Cell { entrance: Some(entrance), restrictions: Restrictions::new(ruleset, Sockets::ALL)? };
        Ok(Self { cell, namespaces })
    }

    /// A socket stays in the network that it was made in, whoever holds it.
    pub fn listen(&self) -> io::Result<TcpListener> {
        let network = self.namespaces.open(&["user", "net"]).map_err(io::Error::other)?;
        let mut socket = None;
        fork::run(Birth::Direct(0), &mut || {
            network.enter()?;
            socket = Some(rustix::net::socket_with(
                AddressFamily::INET,
                SocketType::STREAM,
                SocketFlags::CLOEXEC,
                None,
            )?);
            Ok(())
        })?;
        let socket = socket.ok_or(io::ErrorKind::NotConnected)?;
        rustix::net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0))?;
        rustix::net::listen(&socket, BACKLOG)?;
        Ok(socket.into())
    }

    pub fn empty(&self) {
        self.namespaces.empty();
    }
}
