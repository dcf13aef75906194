//! JSON that other programs send.

use std::borrow::Cow;

/// serde gives up at 128.
const MAX_DEPTH: usize = 100;
/// A parsed value takes some 40 times the two bytes that it can be written in.
const MAX_VALUES: usize = 1_000_000;

/// Why `json` should not be parsed, if it should not, in words that follow "the message".
pub fn json_excess(json: &str) -> Option<&'static str> {
    let mut depth = 0_usize;
    for mark in marks(json.as_bytes()) {
        match mark {
            b'[' | b'{' if depth == MAX_DEPTH => return Some("nests over 100 levels deep"),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    has_too_many_json_values(json.as_bytes()).then_some("holds over 1,000,000 values")
}

/// A limit on the length of `json` does not bound the memory that parsing it takes.
pub fn has_too_many_json_values(json: &[u8]) -> bool {
    json.len() > MAX_VALUES && marks(json).filter(|mark| b",[{".contains(mark)).nth(MAX_VALUES).is_some()
}

/// The brackets and commas outside strings.
fn marks(json: &[u8]) -> impl Iterator<Item = u8> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.iter().copied().filter(move |byte| {
        match *byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' | b']' | b'}' => return !in_string,
            _ => {}
        }
        false
    })
}

/// JavaScript may cut a string between the halves of a character, which serde refuses. Each half becomes `�`.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return json.into();
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (kept, skipped) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&rest[..12], 12),
            (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended += kept;
        rest = &rest[skipped..];
    }
    (mended + rest).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_values_are_counted_outside_strings() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(json_excess(&format!("[{0},{0}]", nested(99))), None);
        assert_eq!(json_excess(&nested(101)), Some("nests over 100 levels deep"));
        assert_eq!(json_excess(&format!(r#""\\\"{}""#, "[,".repeat(MAX_VALUES))), None);
        assert_eq!(
            json_excess(&format!("[{}0]", "0,".repeat(MAX_VALUES))),
            Some("holds over 1,000,000 values")
        );
    }
}
