//! Names that every provider takes: at most 64 ASCII letters, digits, `_` and `-`.
//!
//! A name that has to change gets a hash of the original. So it means the same in every run, whatever
//! else its server offers by then.

use sha2::{Digest, Sha256};

const PREFIX: &str = "mcp__";
const MAX_BYTES: usize = 64;
const MAX_SERVER_BYTES: usize = 30;
const HASH_BYTES: usize = 4;

pub fn is_mcp_name(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// No server's prefix is the start of another's.
pub(crate) fn prefix(server: &str) -> String {
    if is_valid(server, MAX_SERVER_BYTES) && !server.contains("__") && !server.ends_with('_') {
        return format!("{PREFIX}{server}__");
    }
    format!("{PREFIX}{}__", hashed(server, MAX_SERVER_BYTES))
}

pub(crate) fn qualified(server: &str, own: &str) -> String {
    let prefix = prefix(server);
    let room = MAX_BYTES - prefix.len();
    prefix + &if is_valid(own, room) { own.to_owned() } else { hashed(own, room) }
}

/// With the server's own names, as a rule has it.
pub(crate) fn unchanged(server: &str, own: &str) -> String {
    format!("{PREFIX}{server}__{own}")
}

/// Anthropic refuses a whole request for one parameter such as `$top` or `ids[]`.
pub(crate) fn parameter(own: &str) -> String {
    if is_valid(&own.replace('.', "_"), MAX_BYTES) { own.to_owned() } else { hashed(own, MAX_BYTES) }
}

fn is_valid(name: &str, room: usize) -> bool {
    (1..=room).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn hashed(name: &str, room: usize) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty());
    let plain = words.collect::<Vec<_>>().join("_");
    let plain = prill_text::head(&plain, room - 2 * HASH_BYTES - 1).trim_end_matches('_');
    let hash = hex::encode(&Sha256::digest(name)[..HASH_BYTES]);
    if plain.is_empty() { hash } else { format!("{plain}_{hash}") }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn any_pair_gets_a_valid_name_of_its_own() {
        let (long, longer) = ("x".repeat(90), "x".repeat(91));
        let odd = ["a", "a_", "a__b", "b", "_b", "a.b/c", "a/b.c", "a_b_c", "", "天气", "天", &long, &longer];
        let mut seen = HashSet::new();
        for (server, own) in odd.iter().flat_map(|server| odd.map(|own| (server, own))) {
            let name = qualified(server, own);
            assert!(is_valid(&name, 64), "{name}");
            assert_eq!(odd.iter().filter(|it| name.starts_with(&prefix(it))).count(), 1, "{name}");
            assert!(seen.insert(name));
        }
        assert_eq!(qualified("git-hub", "create_issue"), "mcp__git-hub__create_issue");
    }
}
