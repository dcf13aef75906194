//! The secret values that prill knows of, for masking. An ordinary value must never be among them:
//! masking `postgres` or `localhost` would wreck the model's view of the code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use prill_protocol::Secret;
use serde_json::Value;

use crate::{Config, Credentials, Environment, dotenv, files, redact};

const ORDINARY_WORDS: &str = include_str!("../data/ordinary-words.txt");
const EXAMPLE_WORDS: [&str; 9] =
    ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];
/// A name that ends in one of these is about a secret, or is an identifier that only looks random.
const PLAIN_ENDINGS: [&str; 24] = [
    "file", "path", "dir", "url", "uri", "endpoint", "host", "name", "id", "arn", "sha", "commit", "hash",
    "digest", "revision", "version", "address", "user", "username", "email", "model", "image", "bucket",
    "type",
];
const PUBLIC_WORDS: [&str; 3] = ["public", "publishable", "pub"];
const MIN_CHARS: usize = 6;
/// One word of up to this many letters may be in any text.
const MAX_WORD: usize = 14;
const MAX_SECRET_BYTES: usize = 16 << 10;
const MAX_TOTAL_BYTES: usize = 64 << 10;
const MAX_ENV_FILES: usize = 200;

/// The user's keys come first, then the project's. `env_files` are those found deeper in the project.
pub fn known_secrets(
    config: &Config,
    is_key_variable: &dyn Fn(&str) -> bool,
    env_files: &[PathBuf],
) -> Vec<String> {
    let mut own = Found::default();
    own.settings(config);
    for connection in Credentials::load(&config.home).unwrap_or_default().connections() {
        own.key(connection.api_key.as_ref());
        own.urls(connection.base_url.as_deref().unwrap_or_default());
    }
    own.0.extend(mcp_secrets(config));
    own.variables(&config.env, is_key_variable, false);
    own.variables(&read(&config.home.path().join(".env")), is_key_variable, true);
    if config.is_for_remote {
        own.within_limit()
    } else {
        with_projects(own, config, is_key_variable, env_files)
    }
}

/// Those that a command could print, for a user on another machine. None of prill's own files is read.
pub fn workspace_secrets(
    config: &Config,
    is_key_variable: &dyn Fn(&str) -> bool,
    env_files: &[PathBuf],
) -> Vec<String> {
    let mut own = Found::default();
    own.variables(&config.env, is_key_variable, false);
    with_projects(own, config, is_key_variable, env_files)
}

fn with_projects(
    mut own: Found,
    config: &Config,
    is_key_variable: &dyn Fn(&str) -> bool,
    env_files: &[PathBuf],
) -> Vec<String> {
    let nearby =
        BTreeSet::from([&config.project, &config.cwd]).into_iter().flat_map(|folder| env_files_in(folder));
    let paths: indexmap::IndexSet<_> = nearby.chain(env_files.iter().cloned()).collect();
    let (mut projects, mut examples) = (Found::default(), Found::default());
    for path in paths.iter().take(MAX_ENV_FILES) {
        let found = if is_example(path) { &mut examples } else { &mut projects };
        found.variables(&read(path), is_key_variable, true);
    }
    // What was copied from the example unchanged is public, and the example must stay readable.
    projects.0.retain(|value| !examples.0.contains(value) || redact::has_key_prefix(value));

    own.0.extend(projects.0);
    own.within_limit()
}

/// Those that MCP servers are given. Tokens are read afresh, since they change during a turn.
pub fn mcp_secrets(config: &Config) -> Vec<String> {
    let mut found = Found::default();
    for (name, value) in config.settings.mcp.servers.values().flat_map(|server| server.values()) {
        match config.expand(value, &mut |variable, value| found.named(variable, value, true)) {
            Ok(value) if name.eq_ignore_ascii_case("authorization") => found.add(&value),
            Ok(value) => found.named(name, &value, !name.is_empty()),
            Err(_) => {}
        }
    }
    for sign_in in Credentials::load(&config.home).unwrap_or_default().mcp.values() {
        found.key(sign_in.client_secret.as_ref());
        let grant: Value = serde_json::from_str(sign_in.grant.expose()).unwrap_or_default();
        for token in ["access_token", "refresh_token", "id_token"] {
            found.add(grant["token_response"][token].as_str().unwrap_or_default());
        }
    }
    found.0.into_iter().collect()
}

fn read(path: &Path) -> Environment {
    dotenv::read(path, &mut Vec::new())
}

fn env_files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".env"))
        .map(|it| it.path())
        .collect()
}

fn is_example(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word))
}

#[derive(Default)]
struct Found(indexmap::IndexSet<String>);

impl Found {
    fn within_limit(self) -> Vec<String> {
        let mut total = 0;
        let fits = |secret: &String| {
            total += secret.len();
            total <= MAX_TOTAL_BYTES
        };
        self.0.into_iter().take_while(fits).collect()
    }

    fn add(&mut self, value: &str) {
        let value = value.trim();
        let value =
            ["Bearer ", "Basic ", "Token "].iter().find_map(|it| value.strip_prefix(it)).unwrap_or(value);
        if value.len() <= MAX_SECRET_BYTES && !is_ordinary(value) {
            self.0.insert(value.to_owned());
            // As it stands between double quotes, in the file itself or in JSON.
            if value.contains(['"', '\\']) && !value.contains('\n') {
                self.0.insert(value.replace('\\', r"\\").replace('"', "\\\""));
            }
        }
    }

    fn key(&mut self, key: Option<&Secret>) {
        self.add(key.map_or("", Secret::expose));
    }

    fn settings(&mut self, config: &Config) {
        let settings = &config.settings;
        let variable =
            |name: &Option<String>| name.as_ref().and_then(|name| config.env.get(name)).unwrap_or_default();
        for model in settings.models.profiles.values().chain([&settings.app.model]) {
            self.key(model.api_key.as_ref());
            self.add(variable(&model.api_key_env));
            self.urls(model.base_url.as_deref().unwrap_or_default());
            model.extra_body.iter().flatten().for_each(|(name, value)| self.json(name, value));
        }
        self.key(settings.remote_exec.bootstrap_access_secret.as_ref());
        self.urls(&settings.web.proxy);
        for search in crate::SearchProvider::ALL.map(|it| settings.web.search_with(it, &config.env)) {
            self.key(search.api_key.as_ref());
            self.urls(search.base_url.as_deref().unwrap_or_default());
        }
        for provider in &settings.providers {
            self.key(provider.api_key.as_ref());
            self.add(variable(&provider.api_key_env));
            self.urls(provider.api_url.as_deref().unwrap_or_default());
            provider.headers.iter().for_each(|(name, value)| self.named(name, value.expose(), true));
        }
    }

    fn json(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.named(name, text, false),
            Value::Array(items) => items.iter().for_each(|item| self.json(name, item)),
            Value::Object(map) => map.iter().for_each(|(name, value)| self.json(name, value)),
            _ => {}
        }
    }

    fn variables(&mut self, variables: &Environment, is_key_variable: &dyn Fn(&str) -> bool, by_form: bool) {
        for (name, value) in variables.names().filter_map(|name| Some((name, variables.get(name)?))) {
            if is_key_variable(name) {
                self.add(value);
            }
            // The shell's folder, however many capitals it has, and not a password.
            if name != "PWD" || !value.starts_with('/') {
                self.named(name, value, by_form);
            }
        }
    }

    /// With `by_form`, a value that merely looks random counts. A process's variables have too many such.
    fn named(&mut self, name: &str, value: &str, by_form: bool) {
        let name = name.to_lowercase();
        let words: Vec<_> = name.split(['_', '-']).collect();
        let is_plain = words.last().is_some_and(|last| PLAIN_ENDINGS.contains(last))
            || words.iter().any(|word| PUBLIC_WORDS.contains(word)) && !name.contains("secret");
        // `SORT_KEY=created_at` and `USE_AUTH=oauth_proxy` name things in the code.
        let is_identifier = !value.contains(|c: char| c.is_ascii_digit()) && !is_mixed_case(value);
        let is_vague =
            !["secret", "pass", "pwd", "api", "private", "token"].iter().any(|word| name.contains(word));
        let by_name = redact::is_secret_name(&name) && !(is_vague && is_identifier);
        let is_word = !value.contains(char::is_whitespace);

        if value.contains("PRIVATE KEY-----") {
            self.private_key(value);
        } else if value.starts_with("-----BEGIN") {
            // A certificate or a public key.
        } else if let Ok(json @ Value::Object(_)) = serde_json::from_str(value) {
            self.json(&name, &json);
        } else if value.contains("://") {
            self.urls(value);
        } else if !is_plain && (by_name || by_form && is_word && redact::looks_like_key(value))
            || is_word && redact::has_key_prefix(value) && value.len() >= 20 && redact::looks_random(value)
        {
            self.add(value);
        } else {
            self.parameters(value);
        }
    }

    fn private_key(&mut self, value: &str) {
        match serde_json::from_str(value) {
            Ok(json @ Value::Object(_)) => self.json("", &json),
            _ => self.add(&value.replace(r"\n", "\n")),
        }
    }

    /// Only a URL's secret parts: its host and the rest are in the code too.
    fn urls(&mut self, text: &str) {
        for rest in text.split("://").skip(1) {
            let rest = rest.split_whitespace().next().unwrap_or_default();
            let login =
                rest.rsplit_once('@').filter(|(login, _)| !login.contains("/@") && !login.ends_with('/'));
            match login.map(|(login, _)| login.split_once(':').unwrap_or((login, ""))) {
                Some((user, _)) if user.contains(['/', '?']) => {}
                Some((user, password)) => {
                    self.add(password);
                    self.add(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
                    self.random(user);
                }
                None => {}
            }
            let address = login.map_or(rest, |(_, address)| address);
            let path = address.split(['?', '#']).next().unwrap_or_default();
            // A webhook's last segment is its key.
            self.random(path.trim_end_matches('/').rsplit_once('/').map_or("", |(_, last)| last));
        }
        self.parameters(text);
    }

    fn random(&mut self, word: &str) {
        if redact::looks_like_key(word) {
            self.add(word);
        }
    }

    /// In a query or a connection string, such as `Server=db;Password=…`.
    fn parameters(&mut self, text: &str) {
        for (name, value) in text.split(['?', '&', ';', ' ']).filter_map(|part| part.split_once('=')) {
            if redact::is_secret_name(name) {
                self.add(value);
            }
        }
    }
}

fn is_mixed_case(text: &str) -> bool {
    text.contains(char::is_lowercase) && text.chars().skip(1).any(char::is_uppercase)
}

/// Whether the value could well be in code or prose that has nothing to do with it.
fn is_ordinary(value: &str) -> bool {
    let count = |is: fn(&char) -> bool| value.chars().filter(is).count();
    let (length, letters, digits) =
        (count(|_| true), count(|c| c.is_alphabetic()), count(char::is_ascii_digit));
    let is_one_word = letters == length && length <= MAX_WORD && !is_mixed_case(value);
    let is_number = letters == 0 && digits < 13;
    let is_quantity = length <= 10
        && value.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(char::is_alphabetic)
        && value.starts_with(|c: char| c.is_ascii_digit());
    // A key in base 64 can start with a slash, but has many capitals.
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && count(char::is_ascii_uppercase) * 5 < length
        || [".json", ".pem", ".key", ".p12", ".txt"].iter().any(|end| value.ends_with(end));
    let is_reference = value.starts_with("${")
        || value.starts_with("$(")
        || value
            .strip_prefix('$')
            .is_some_and(|name| dotenv::is_variable_name(name) && !name.contains(char::is_lowercase))
        || value.starts_with('<') && value.ends_with('>');
    let lower = value.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_known = |word: &str| {
        word.bytes().all(|byte| byte == b'x') || files::listed_words(ORDINARY_WORDS).any(|it| it == word)
    };
    let is_counting = "01234567890".contains(&value.replace(|c: char| !c.is_ascii_digit(), ""));
    let is_placeholder = (digits <= 2 || is_counting) && words.all(is_known);
    length < MIN_CHARS || is_one_word || is_number || is_quantity || is_path || is_reference || is_placeholder
}
