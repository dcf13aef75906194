//! A way to reach a peer, so that the same tests run over each.
//!
//! A transport is a program, run as `PROGRAM ROOT PRILL` for each test. ROOT is the user's home,
//! ROOT/peer must be the peer's, and ROOT/bin comes first on the user's `PATH`. The program prints the
//! start of the address, such as `ssh://box`, and cleans up when its stdin ends. The peer has the
//! program's `CARGO_PKG_*` variables and its limit on file size.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const CHILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/transport/child.sh");

pub struct Transport {
    /// An address without its path.
    pub origin: String,
    pub root: PathBuf,
    program: Child,
}

impl Transport {
    pub const VARIABLE: &str = "PRILL_TEST_TRANSPORT";

    /// The program that the environment names, or else the default.
    pub fn chosen() -> OsString {
        std::env::var_os(Self::VARIABLE).unwrap_or(CHILD.into())
    }

    pub fn start(root: &Path, prill: &str) -> Self {
        let mut command = Command::new(Self::chosen());
        let mut program =
            command.arg(root).arg(prill).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let origin = BufReader::new(program.stdout.take().unwrap()).lines().next();
        Self { origin: origin.expect("the transport prints an address").unwrap(), root: root.into(), program }
    }

    /// prill's home on the peer.
    pub fn home(&self) -> PathBuf {
        self.root.join("peer/.prill")
    }

    pub fn path_variable(&self) -> OsString {
        let others = std::env::var_os("PATH").unwrap();
        std::env::join_paths([self.root.join("bin")].into_iter().chain(std::env::split_paths(&others)))
            .unwrap()
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        let _ = self.program.wait();
    }
}
