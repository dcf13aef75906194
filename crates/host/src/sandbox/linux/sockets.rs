//! The machine's own servers. A Unix socket leads out of a network namespace, so each is hidden.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::sandbox::policy::real;

const MAX_TABLE_BYTES: u64 = 16 << 20;
/// A desktop has thousands of sockets, and listing them costs more than a short command does.
const CHEAP_TABLE_BYTES: usize = 16 << 10;
const COSTLY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Finder {
    sockets: Vec<PathBuf>,
    good_until: Option<Instant>,
}

impl Finder {
    /// Those made inside belong to another network namespace, so they are not among these.
    pub fn find(&mut self) -> &[PathBuf] {
        if self.good_until.is_none_or(|time| time < Instant::now()) {
            let table = read("/proc/net/unix");
            let named = table.split(|byte| *byte == b'\n').filter_map(|line| {
                let start = memchr::memmem::find(line, b" /")?;
                Some(Path::new(OsStr::from_bytes(&line[start + 1..])))
            });
            let is_socket = |path: &&Path| path.metadata().is_ok_and(|file| file.file_type().is_socket());
            self.sockets = named.collect::<BTreeSet<_>>().into_iter().filter(is_socket).map(real).collect();
            self.good_until = (table.len() > CHEAP_TABLE_BYTES).then(|| Instant::now() + COSTLY_INTERVAL);
        }
        &self.sockets
    }
}

/// The TCP ports that are listened on outside the sandbox.
pub fn unreachable_ports() -> Vec<u16> {
    const LISTENING: &str = "0A";
    let port = |line: &str| match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
        [_, address, _, LISTENING] => u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok(),
        _ => None,
    };
    String::from_utf8_lossy(&[read("/proc/net/tcp"), read("/proc/net/tcp6")].concat())
        .lines()
        .filter_map(port)
        .collect()
}

fn read(table: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(CHEAP_TABLE_BYTES);
    let _ = File::open(table).and_then(|file| file.take(MAX_TABLE_BYTES).read_to_end(&mut bytes));
    bytes
}
