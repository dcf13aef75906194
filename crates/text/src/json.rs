//! JSON as JavaScript writes it.

use std::borrow::Cow;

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

const MAX_VALUES: usize = 1_000_000;

/// Whether `json` holds over a million values. Parsed, each takes some 70 bytes or more, so a limit on
/// its length does not bound the memory.
pub fn has_too_many_json_values(json: &[u8]) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let mut starts = json.iter().filter(|&&byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' => return !in_string,
            _ => {}
        }
        false
    });
    json.len() > MAX_VALUES && starts.nth(MAX_VALUES).is_some()
}
