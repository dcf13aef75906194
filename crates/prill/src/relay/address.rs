//! `relay://NAME[/PATH]`, and the limits on a session that works on a relay's peer.

use std::ffi::OsStr;
use std::time::Duration;

use prill_config::Config;
use prill_relay::Desk;
use prill_remote::{Dial, Link};
use prill_runtime::Destination;

use crate::failure::Failure;

const SCHEME: &str = "relay://";
const MAX_BYTES: usize = 4096;

pub fn is_relay(address: &OsStr) -> bool {
    address.as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

pub fn dial(address: &OsStr, config: &Config) -> Result<(Link, Destination), Failure> {
    let (name, path) = split(address).ok_or_else(|| {
        Failure::usage("the remote address names no peer; write it as relay://NAME[/PATH], with a name from `prill relay peers`")
    })?;
    let workspace = match path {
        "" => ".",
        _ if path == "/~" || path.starts_with("/~/") => &path[1..],
        _ => path,
    };
    let link = link(name, Desk::of(&config.home).dialer(name), config);
    Ok((link, Destination { origin: origin(name), workspace: workspace.into(), is_guest: false }))
}

fn split(address: &OsStr) -> Option<(&str, &str)> {
    let rest = address.to_str().filter(|text| text.len() <= MAX_BYTES)?.strip_prefix(SCHEME)?;
    let (name, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then_some((name, path))
}

pub(super) fn origin(name: &str) -> String {
    format!("{SCHEME}{name}")
}

pub(super) fn link(name: &str, dialer: impl Dial + 'static, config: &Config) -> Link {
    let link = Link::new(name, dialer);
    link.limit_brief_calls(Duration::from_secs_f64(config.settings.remote_exec.default_tool_timeout_sec));
    link
}

pub fn limit_commands(config: &mut Config) {
    if let Some(seconds) = config.settings.remote_exec.shell_timeout_sec {
        config.settings.shell.timeout_seconds = seconds;
    }
}
