use std::borrow::Cow;

/// `text` with everything that a terminal would obey turned into something that it shows.
/// Newlines and tabs stay, and CRLF becomes a newline.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            _ if !is_obeyed(c) => shown.push(c),
            '\0'..='\x1f' => shown.extend(char::from_u32(CONTROL_PICTURES + c as u32)),
            _ => shown.extend(c.escape_unicode()),
        }
    }
    Cow::Owned(shown)
}

/// The same JSON with the characters that its encoder left raw, and a terminal would obey, escaped.
pub fn printable_json(json: String) -> String {
    if !json.contains(is_obeyed) {
        return json;
    }
    json.chars().map(|c| if is_obeyed(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect()
}

const CONTROL_PICTURES: u32 = 0x2400;

/// Direction overrides count: they can make a command in an approval read as another.
fn is_obeyed(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_meaning() {
        assert_eq!(printable_json("\"語\u{9b}\"".to_owned()), r#""語\u009b""#);
    }

    #[test]
    fn escape_sequences_are_shown() {
        assert_eq!(printable("a\x1b[2J\x07\r\n\tb\rc\u{9b}\u{202e}"), "a␛[2J␇\n\tb␍c\\u{9b}\\u{202e}");
    }
}
