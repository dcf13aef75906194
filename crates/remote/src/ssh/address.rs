//! `ssh://[USER@]HOST[:PORT]/PATH`.
//!
//! ssh's config may put the user and the host in a shell command (`ProxyCommand`), so they hold no
//! shell syntax. The path never goes to ssh or a shell at all.

use std::ffi::OsStr;
use std::net::Ipv6Addr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const SCHEME: &str = "ssh://";
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    user: Option<String>,
    /// Without brackets.
    host: String,
    port: Option<u16>,
    /// As written, with no escapes. It is absolute, or starts with `~`.
    pub path: PathBuf,
}

impl Address {
    /// The error never repeats the address, which may hold a password.
    pub fn parse(text: &OsStr) -> Result<Self, String> {
        Self::read(text.as_bytes()).map_err(|cause| {
            format!(
                "the remote address {cause}; write it as ssh://[USER@]HOST[:PORT]/PATH, or end it in /~/PATH"
            )
        })
    }

    fn read(text: &[u8]) -> Result<Self, &'static str> {
        let rest = text.strip_prefix(SCHEME.as_bytes()).ok_or("does not start with ssh:// or relay://")?;
        let (authority, path) =
            rest.split_at(rest.iter().position(|byte| *byte == b'/').ok_or("has no folder")?);
        let authority = String::from_utf8_lossy(authority);
        let (user, place) =
            authority.rsplit_once('@').map_or((None, &*authority), |(user, it)| (Some(user), it));
        if user.is_some_and(|user| user.contains(':')) {
            return Err("holds a password, which ssh asks for by itself");
        }
        if user.is_some_and(|user| !is_name(user, "@+")) {
            return Err("has a user that is not a plain name");
        }
        let (host, port) =
            split_port(place).ok_or("has a host that is not a name, an alias or an IP address")?;
        let number = |port: &str| port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+'));
        let port =
            port.map(|port| number(port).ok_or("has a port that is not from 1 to 65535")).transpose()?;
        if path.len() > MAX_PATH_BYTES {
            return Err("has a path of more than 4096 bytes");
        }
        let path = if path == b"/~" || path.starts_with(b"/~/") { &path[1..] } else { path };
        Ok(Self {
            user: user.map(str::to_owned),
            host: host.into(),
            port,
            path: OsStr::from_bytes(path).into(),
        })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// All but the path.
    pub fn origin(&self) -> String {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        format!("{SCHEME}{user}{open}{}{close}{port}", self.host)
    }

    /// The last of ssh's arguments before the command.
    pub fn arguments(&self) -> Vec<String> {
        let user = self.user.iter().flat_map(|user| ["-l".into(), user.clone()]);
        let port = self.port.iter().flat_map(|port| ["-p".into(), port.to_string()]);
        user.chain(port).chain(["--".into(), self.host.clone()]).collect()
    }
}

fn split_port(place: &str) -> Option<(&str, Option<&str>)> {
    let Some(bracketed) = place.strip_prefix('[') else {
        let (host, port) = place.split_once(':').map_or((place, None), |(host, port)| (host, Some(port)));
        return is_name(host, "+").then_some((host, port));
    };
    let (host, rest) = bracketed.split_once(']')?;
    let (ip, zone) = host.split_once('%').unwrap_or((host, "0"));
    let port = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?) };
    (ip.parse::<Ipv6Addr>().is_ok() && is_name(zone, "")).then_some((host, port))
}

fn is_name(text: &str, also: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c))
}
