//! What the model is told, from `wording.txt`.

const WORDING: &str = include_str!("../wording.txt");

pub(crate) fn phrase(key: &str) -> &'static str {
    let mut lines = WORDING.lines();
    lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).expect("each phrase is in wording.txt")
}

/// Each phrase has at most one place, so a value is never searched for another.
pub(crate) fn filled(key: &str, value: impl ToString) -> String {
    phrase(key).replace("{}", &value.to_string())
}
