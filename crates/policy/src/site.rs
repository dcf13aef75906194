//! The `pattern` of a rule for web pages: a domain, perhaps with a port and a path.

use crate::pattern::wildcard;

#[derive(Debug)]
pub struct SitePattern {
    name: String,
    port: Option<String>,
    /// With no slash at either end.
    path: String,
    restricts: bool,
}

/// The host with its port, and the path.
fn parts(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (host, path) = rest.split(['?', '#']).next().unwrap_or(rest).split_once('/').unwrap_or((rest, ""));
    (host, path.trim_matches('/'))
}

fn name_and_port(host: &str) -> (&str, Option<&str>) {
    let split = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
    split.map_or((host, None), |(name, port)| (name, Some(port)))
}

/// A server reads `%61dmin` as `admin`.
fn unescaped(path: &str) -> String {
    percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned()
}

impl SitePattern {
    pub fn new(pattern: &str, restricts: bool) -> Result<Self, String> {
        let (host, path) = parts(pattern.strip_prefix("domain:").unwrap_or(pattern));
        let (name, port) = name_and_port(host);
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.*[]:".contains(c);
        let is_port = |port: &str| port == "*" || port.parse::<u16>().is_ok();
        if name.is_empty() || !name.chars().all(is_name) || !port.is_none_or(is_port) {
            return Err("its pattern is not an ASCII domain, such as `docs.rs` or `*.example.com`".into());
        }
        Ok(Self {
            name: name.trim_end_matches('.').to_ascii_lowercase(),
            port: port.map(str::to_owned),
            path: unescaped(path.trim_end_matches("/**").trim_end_matches("/*")),
            restricts,
        })
    }

    /// A rule that restricts also holds for the domains under its own.
    pub fn matches(&self, host: &str, url: &str) -> bool {
        let (name, port) = name_and_port(host);
        let port = port.unwrap_or(if url.starts_with("https:") { "443" } else { "80" });
        let path = unescaped(parts(url).1);
        let is_under = |path: &str| wildcard(&self.path, path) || wildcard(&format!("{}/*", self.path), path);
        (wildcard(&self.name, name) || (self.restricts && wildcard(&format!("*.{}", self.name), name)))
            && self.port.as_ref().is_none_or(|it| wildcard(it, port))
            && (self.path.is_empty() || (is_under(&path) && (self.restricts || !path.contains("../"))))
    }
}
