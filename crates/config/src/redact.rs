//! Keeping secrets out of what is printed, also where they stand in fields not meant for them.

use prill_protocol::Secret;
use serde_json::Value;

const SECRET_ENDINGS: [&str; 12] = [
    "key",
    "keys",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "auth",
    "authorization",
    "credentials",
    "cookie",
    "signature",
];
const SECRET_WORDS: [&str; 8] = ["secret", "password", "credential", "bearer", "pass", "pwd", "pat", "sig"];
/// Maps in which any value may be a secret, whatever its name.
const SECRET_MAPS: [&str; 2] = ["env", "headers"];
const KEY_PREFIXES: [&str; 10] =
    ["sk-", "sk_", "gsk_", "xai-", "hf_", "ghp_", "github_pat_", "glpat-", "xox", "AIza"];
const MAX_NAMES: usize = 12;

/// The value at `path`, fit to print.
pub(crate) fn value(path: &[String], value: Value) -> Value {
    // A profile's name is the user's choice, and says nothing about its values.
    let path = if path.starts_with(&["models".into(), "profiles".into()]) {
        path.get(3..).unwrap_or_default()
    } else {
        path
    };
    match path.split_last() {
        Some((_, parents)) if parents.iter().any(|part| holds_secrets(part)) => mask(value),
        Some((key, _)) => field(key, value),
        None => value,
    }
}

fn field(key: &str, value: Value) -> Value {
    match value {
        _ if holds_secrets(key) => mask(value),
        Value::String(words) => text(&words, &mut false).into(),
        Value::Array(items) => {
            let mut follows_flag = false;
            let items = items.into_iter().map(|item| match item {
                Value::String(words) => text(&words, &mut follows_flag).into(),
                other if std::mem::take(&mut follows_flag) => mask(other),
                other => field("", other),
            });
            items.collect()
        }
        Value::Object(map) => map.into_iter().map(|(key, value)| (key.clone(), field(&key, value))).collect(),
        other => other,
    }
}

fn mask(value: Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value,
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, mask(value))).collect(),
        _ => Secret::MASK.into(),
    }
}

fn holds_secrets(key: &str) -> bool {
    is_secret_name(key) || SECRET_MAPS.contains(&key)
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.split(['_', '-', '.']).any(|word| SECRET_WORDS.contains(&word))
}

pub(crate) fn looks_like_key(word: &str) -> bool {
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= 20 && looks_random(run)) || has_key_prefix(word)
}

pub(crate) fn looks_random(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic)
}

pub(crate) fn has_key_prefix(word: &str) -> bool {
    // Without a hyphen it may be a variable's name, such as `hf_token`.
    word.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_')).any(|token| {
        token.len() >= if token.contains('-') { 8 } else { 20 }
            && KEY_PREFIXES.iter().any(|prefix| token.starts_with(prefix))
    })
}

/// Word by word. `follows_flag` says that the last word announced a secret, as `--token` does.
fn text(words: &str, follows_flag: &mut bool) -> String {
    let mut shown = String::new();
    for piece in words.split_inclusive(char::is_whitespace) {
        let word = piece.trim_end();
        if !word.is_empty() {
            let bare = word.trim_matches(['"', '\'']);
            let is_scheme = matches!(bare, "Bearer" | "Basic");
            let announces = is_scheme
                || (bare.starts_with('-') && !bare.contains('=') || bare.ends_with(':'))
                    && is_secret_name(bare.trim_end_matches(':'));
            if std::mem::replace(follows_flag, announces) && !is_scheme {
                shown.push_str(Secret::MASK);
            } else {
                shown.push_str(&address(word));
            }
        }
        shown.push_str(&piece[word.len()..]);
    }
    shown
}

/// One word, which may be a URL with a password and a query, or a `name=value`.
fn address(word: &str) -> String {
    let (scheme, mut rest) = word.split_at(word.find("://").map_or(0, |at| at + 3));
    let mut shown = scheme.to_owned();
    // A password that was not escaped can hold `/` and `@`, so the last `@` ends it.
    if let Some((login, host)) = rest.rsplit_once('@') {
        match login.split_once(':') {
            Some((user, _)) if !user.contains(['/', '?']) && !looks_like_key(user) => {
                shown.push_str(&format!("{user}:{}@", Secret::MASK));
                rest = host;
            }
            _ if !scheme.is_empty() && !login.contains(['/', '?']) => {
                shown.push_str(&format!("{}@", Secret::MASK));
                rest = host;
            }
            _ => {}
        }
    }
    for piece in rest.split_inclusive(['?', '&', ';', '#']) {
        let part = piece.trim_end_matches(['?', '&', ';', '#']);
        match part.split_once('=') {
            Some((name, _)) if is_secret_name(name) || name == "code" => {
                shown.push_str(&format!("{name}={}", Secret::MASK));
            }
            _ => {
                let segments =
                    part.split('/').map(|part| if looks_like_key(part) { Secret::MASK } else { part });
                shown.push_str(&segments.collect::<Vec<_>>().join("/"));
            }
        }
        shown.push_str(&piece[part.len()..]);
    }
    shown
}

/// A key's or profile's name for a message. With no space after its colon, a value is part of the name.
pub(crate) fn name(name: &str) -> String {
    let start = name.split(|c: char| c == ':' || c == '=' || c.is_whitespace()).next().unwrap_or_default();
    match prill_text::one_line(start, 60) {
        _ if looks_like_key(start) => Secret::MASK.to_owned(),
        shown if start.len() < name.len() => format!("{shown}…"),
        shown => shown,
    }
}

pub(crate) fn dotted(path: &[&str]) -> String {
    path.iter().map(|part| name(part)).collect::<Vec<_>>().join(".")
}

/// A list short enough for one line.
pub(crate) fn names(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MAX_NAMES);
    let shown = names.take(MAX_NAMES).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
