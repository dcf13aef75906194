//! MCP servers, from the settings and from a project's `.mcp.json`. The comments on settings are what
//! `prill config describe` prints.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::dotenv::is_variable_name;
use crate::merge::{self, Entry};
use crate::settings::{MAX_COUNT, MAX_SECONDS};
use crate::{Config, Problem, Severity, Source, files, json, redact};

pub(crate) const PROJECT_FILE: &str = ".mcp.json";
const ROOT_VARIABLES: [&str; 3] = ["PRILL_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "workspaceFolder"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpSettings {
    /// The most tools that each request lists. The model finds the others with `mcp_find`.
    #[schemars(range(min = 0, max = MAX_COUNT))]
    pub max_listed_tools: usize,
    /// How long the first turn waits for servers, so that it can list their tools.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub startup_wait_seconds: f64,
    /// How long a server may take to start and list its tools.
    #[schemars(range(min = 0.01, max = MAX_SECONDS))]
    pub connect_timeout_seconds: f64,
    /// How long a call may go without an answer or a report of progress.
    #[schemars(range(min = 0.01, max = MAX_SECONDS))]
    pub call_timeout_seconds: f64,
    /// The MCP servers, by name. `${VAR}` and `${VAR:-default}` expand in their values.
    pub servers: IndexMap<String, McpServerSettings>,
}

impl Default for McpSettings {
    fn default() -> Self {
        Self {
            max_listed_tools: 40,
            startup_wait_seconds: 0.0,
            connect_timeout_seconds: 60.0,
            call_timeout_seconds: 300.0,
            servers: IndexMap::new(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpServerSettings {
    /// `false` leaves the server stopped.
    pub enabled: Option<bool>,
    /// The transport, `stdio`, `http` or `sse`; what `command` or `url` implies if unset.
    #[serde(rename = "type")]
    pub transport: Option<String>,
    /// The program to run, outside the sandbox.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Variables to add to the program's environment.
    pub env: IndexMap<String, String>,
    /// The program's working folder, from the project's root.
    pub cwd: Option<String>,
    /// The address of a server that speaks HTTP.
    pub url: Option<String>,
    /// Headers for each request to `url`.
    pub headers: IndexMap<String, String>,
    /// How `/mcp login` signs in.
    pub oauth: McpOauthSettings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpOauthSettings {
    /// The id of an OAuth client that you have registered; prill registers one if unset.
    pub client_id: Option<String>,
    /// The OAuth client's secret, if it has one.
    pub client_secret: Option<String>,
    /// The OAuth scopes to ask for; those that the server names if unset.
    pub scopes: Vec<String>,
    /// The port of the redirect address `http://127.0.0.1:PORT/callback`; any free one if unset.
    #[schemars(range(min = 1, max = 65_535))]
    pub callback_port: Option<u16>,
}

/// How to reach a server, with its variables expanded. It holds secrets, so it cannot be printed.
#[derive(Clone, Serialize)]
pub enum McpTarget {
    Program { command: PathBuf, args: Vec<String>, env: IndexMap<String, String>, folder: PathBuf },
    Http { url: String, headers: IndexMap<String, String>, oauth: McpOauthSettings, is_sse: bool },
}

impl McpServerSettings {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Its command line or its address as written, fit to print.
    pub fn shown(&self) -> String {
        let words: Vec<&str> =
            self.url.iter().chain(&self.command).chain(&self.args).map(String::as_str).collect();
        let shown = redact::value(&["args".to_owned()], words.join(" ").into());
        prill_text::one_line(shown.as_str().unwrap_or_default(), 200)
    }

    /// Each value in which variables expand, with the name that it goes by.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        let flags = [""].into_iter().chain(self.args.iter().map(String::as_str));
        let args = flags.map(|flag| if flag.starts_with('-') && !flag.contains('=') { flag } else { "" });
        let named = self.env.iter().chain(&self.headers).map(|(name, value)| (name.as_str(), value));
        (named.chain(args.zip(&self.args)))
            .chain(self.url.iter().map(|url| ("url", url)))
            .chain(self.oauth.client_secret.iter().map(|secret| ("secret", secret)))
            .map(|(name, value)| (name, value.as_str()))
    }
}

impl Config {
    /// The error is the cause and the next step.
    pub fn mcp_target(&self, name: &str) -> Result<McpTarget, String> {
        let server = self.settings.mcp.servers.get(name).ok_or("it is not in the settings")?;
        let expand = |text: &String| self.expand(text, &mut |_, _| {});
        let expand_all = |map: &IndexMap<String, String>| -> Result<_, String> {
            map.iter().map(|(name, value)| Ok((name.clone(), expand(value)?))).collect()
        };
        let transport = server.transport.as_ref().map(|name| name.to_lowercase().replace(['-', '_'], ""));
        match (transport.as_deref(), &server.command, &server.url) {
            (None, Some(_), Some(_)) => Err("it has both `command` and `url`; remove one".to_owned()),
            (None | Some("stdio"), Some(command), _) => {
                let cwd = server.cwd.as_ref().map(expand).transpose()?.unwrap_or_default();
                let folder = files::resolve(cwd.as_ref(), &self.project, &self.env);
                let command = match expand(command)? {
                    path if path.contains('/') => files::resolve(path.as_ref(), &folder, &self.env),
                    name => name.into(),
                };
                let args = server.args.iter().map(expand).collect::<Result<_, _>>()?;
                Ok(McpTarget::Program { command, args, env: expand_all(&server.env)?, folder })
            }
            (None | Some("http" | "streamablehttp" | "sse"), _, Some(url)) => {
                let oauth = McpOauthSettings {
                    client_id: server.oauth.client_id.as_ref().map(expand).transpose()?,
                    client_secret: server.oauth.client_secret.as_ref().map(expand).transpose()?,
                    ..server.oauth.clone()
                };
                let is_sse = transport.as_deref() == Some("sse");
                Ok(McpTarget::Http {
                    url: expand(url)?,
                    headers: expand_all(&server.headers)?,
                    oauth,
                    is_sse,
                })
            }
            _ => {
                Err("its `type` must be `stdio` with a `command`, or `http` or `sse` with a `url`".to_owned())
            }
        }
    }

    /// `on_use` hears of each variable of the user's that goes in, and its value.
    pub(crate) fn expand(&self, text: &str, on_use: &mut dyn FnMut(&str, &str)) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            let Some((inside, after)) = closed(after) else { return Ok(format!("{expanded}${{{after}")) };
            rest = after;
            let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
            let name = name.strip_prefix("env:").unwrap_or(name);
            match (self.env.get(name), default) {
                _ if ROOT_VARIABLES.contains(&name) => expanded += &self.project.to_string_lossy(),
                // Such as `${1}` or `${x%y}`, in a script for `sh -c`.
                _ if !is_variable_name(name) => expanded += &format!("${{{inside}}}"),
                (Some(value), _) => {
                    on_use(name, value);
                    expanded += value;
                }
                (None, Some(default)) => expanded += &self.expand(default, on_use)?,
                (None, None) => {
                    let name = redact::name(name);
                    return Err(format!(
                        "the variable {name} is not set; set it and start prill again, or write \
                         `${{{name}:-default}}`"
                    ));
                }
            }
        }
        Ok(expanded + rest)
    }

    /// Where a server's last list of tools is kept. A change to how it is reached makes another file.
    pub fn mcp_catalogue_file(&self, target: &McpTarget) -> PathBuf {
        let hash = files::sha256(&serde_json::to_vec(target).unwrap_or_default());
        self.home.path().join("mcp").join(format!("{}.json", &hash[..32]))
    }
}

/// What comes before and after the brace that closes one already open.
fn closed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0 || depth > 8
    })?;
    (depth == 0).then(|| (&text[..end], &text[end + 1..]))
}

pub(crate) fn read_project_file(path: &Path, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let Some((file, text)) = json::read(path, "servers", problems) else { return Vec::new() };
    let mut warn = |line, message: &str| {
        problems.push(Problem::in_file(Severity::Warning, path, line, message));
        Vec::new()
    };
    let Some(servers) = file.get("mcpServers").or(file.get("servers")).and_then(Value::as_object) else {
        return warn(None, "it has no map named `mcpServers`; put the servers in one");
    };
    let mut entries = Vec::new();
    for (name, server) in servers {
        let quoted = Value::from(name.as_str()).to_string();
        let line = text.lines().position(|line| line.contains(&quoted)).map_or(1, |index| index + 1);
        match fields(server) {
            Ok(fields) => entries.extend(fields.into_iter().map(|(key, value)| Entry {
                path: ["mcp", "servers", name].into_iter().chain(key.split('.')).map(Into::into).collect(),
                value,
                source: Source::Project { path: path.to_owned(), line },
                is_active: true,
            })),
            Err(cause) => {
                warn(Some(line), &format!("the server `{}` was skipped: {cause}", redact::name(name)));
            }
        }
    }
    entries
}

/// One server of `.mcp.json`, under the settings' keys. Other programs' own keys are left out.
fn fields(server: &Value) -> Result<Map<String, Value>, String> {
    fn text(value: &Value) -> Option<Value> {
        match value {
            Value::String(_) => Some(value.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
            _ => None,
        }
    }
    fn list(value: &Value) -> Option<Value> {
        value.as_array()?.iter().map(text).collect()
    }
    fn map(value: &Value) -> Option<Value> {
        value.as_object()?.iter().map(|(name, value)| Some((name.clone(), text(value)?))).collect()
    }
    fn words(value: &Value) -> Option<Value> {
        value.as_str().map(|words| words.split_whitespace().collect()).or_else(|| list(value))
    }
    fn port(value: &Value) -> Option<Value> {
        u16::try_from(value.as_u64()?).ok().map(Value::from)
    }
    type Reader = fn(&Value) -> Option<Value>;
    let known: [(&str, &str, Reader, &str); 11] = [
        ("type", "type", text, "text"),
        ("command", "command", text, "text"),
        ("args", "args", list, "a list of text"),
        ("env", "env", map, "a map of text"),
        ("cwd", "cwd", text, "text"),
        ("url", "url", text, "text"),
        ("headers", "headers", map, "a map of text"),
        ("oauth.clientId", "oauth.client_id", text, "text"),
        ("oauth.clientSecret", "oauth.client_secret", text, "text"),
        ("oauth.scopes", "oauth.scopes", words, "a list of text"),
        ("oauth.callbackPort", "oauth.callback_port", port, "a port's number"),
    ];
    let mut fields = Map::new();
    for (written, key, read, kind) in known {
        let value = written.split('.').fold(server, |value, part| &value[part]);
        if !value.is_null() && *value != "" {
            fields.insert(key.to_owned(), read(value).ok_or_else(|| format!("`{written}` must be {kind}"))?);
        }
    }
    if !fields.contains_key("command") && !fields.contains_key("url") {
        return Err("it needs a `command` or a `url`".to_owned());
    }
    if server["disabled"] == true || server["enabled"] == false {
        fields.insert("enabled".to_owned(), false.into());
    }
    Ok(fields)
}

/// The servers for which these entries say where they are.
pub(crate) fn defined_by(layer: &[Entry]) -> IndexSet<&str> {
    let names = layer.iter().filter(|entry| !entry.value.is_null()).filter_map(|it| match it.parts()[..] {
        ["mcp", "servers", name, "command" | "url"] => Some(name),
        _ => None,
    });
    names.collect()
}

/// A server that is defined again starts afresh, so that one's secrets never go to the other.
pub(crate) fn drop_redefined(weaker: &mut Vec<Entry>, stronger: &[Entry]) {
    let names = defined_by(stronger);
    if !names.is_empty() {
        weaker.retain(|entry| match entry.parts()[..] {
            ["mcp", "servers", name, key, ..] => key == "enabled" || !names.contains(name),
            _ => true,
        });
    }
}

/// Drops the servers that are only a name, as after `/mcp disable` of one that has since been removed.
pub(crate) fn drop_undefined(settings: &mut McpSettings, mut warn: impl FnMut(&str, String)) {
    settings.servers.retain(|name, server| {
        let is_defined = server.command.is_some() || server.url.is_some();
        if !is_defined && *server != (McpServerSettings { enabled: server.enabled, ..Default::default() }) {
            let message = format!(
                "the MCP server `{}` was skipped; give it a `command` or a `url`",
                redact::name(name)
            );
            warn(&format!("mcp.servers.{name}"), message);
        }
        is_defined
    });
}

/// How a server's line from [`command_lines`] starts.
pub(crate) fn line_start(name: &str) -> String {
    format!(": mcp-{}; ", files::sha256(name.as_bytes()))
}

/// What each of a project's servers runs, as a shell line in which to find the scripts that trust covers.
pub(crate) fn command_lines(entries: &[&Entry]) -> Vec<String> {
    let own: Vec<Entry> = entries.iter().filter(|it| it.path[0] == "mcp").map(|it| (*it).clone()).collect();
    let settings: McpSettings = serde_json::from_value(merge::tree(&own)["mcp"].clone()).unwrap_or_default();
    let lines = settings.servers.iter().map(|(name, server)| {
        let words: Vec<_> =
            server.command.iter().chain(&server.args).map(|it| prill_text::shell_word(it)).collect();
        let folder = prill_text::shell_word(server.cwd.as_deref().unwrap_or("."));
        format!("{}cd {folder}; {}", line_start(name), words.join(" "))
    });
    lines.collect()
}
