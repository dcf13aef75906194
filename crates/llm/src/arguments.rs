//! JSON as models write it.

use serde_json::{Map, Value, error::Category};

/// Reads a call's arguments. Empty text is `{}`. Only slips that cannot change the meaning are
/// forgiven: raw newlines in strings, trailing commas, and an object encoded twice.
pub fn parse_arguments(raw: &str) -> Result<Map<String, Value>, String> {
    if prill_text::has_too_many_json_values(raw.as_bytes()) {
        return Err("the arguments hold more than a million values".to_owned());
    }
    let read = |text: &str| match text.trim() {
        "" => Ok(Value::Null),
        text => parse_leniently(text),
    };
    let value = read(raw).map(|value| match value {
        Value::String(inner) => read(&inner).unwrap_or(Value::String(inner)),
        value => value,
    });
    match value {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err("the arguments are not a JSON object".to_owned()),
        Err(error) if error.classify() == Category::Eof => {
            Err("the arguments end before their JSON is complete".to_owned())
        }
        Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
    }
}

pub(crate) fn parse_leniently(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text)))
}

fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut nesting = Nesting::default();
    for (at, c) in text.char_indices() {
        let is_trailing_comma = || {
            text[at + 1..].trim_start().starts_with(['}', ']'])
                && !text[..at].trim_end().ends_with(['{', '[', ','])
        };
        match c {
            '\0'..='\x1f' if nesting.in_string && !nesting.is_escaped => {
                mended.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            ',' if !nesting.in_string && is_trailing_comma() => {}
            _ => mended.push(c),
        }
        nesting.step(u8::try_from(c).unwrap_or(u8::MAX));
    }
    mended
}

/// Follows brackets and strings through JSON text, to find where a value ends.
#[derive(Debug, Default)]
pub(crate) struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// The number of `bytes` up to and including the bracket that closes the outermost value.
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|&byte| self.step(byte)).map(|at| at + 1)
    }

    fn step(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            b'\\' if self.in_string => self.is_escaped = true,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                return self.depth == 0;
            }
            _ => {}
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn harmless_slips_are_forgiven() {
        for (raw, meant) in [
            (" ", json!({})),
            ("null", json!({})),
            ("{\"a\": \"x\n\ty\"}", json!({"a": "x\n\ty"})),
            (r#""{\"a\": 1}""#, json!({"a": 1})),
            (r#"{"a": [1, ], "b": "語\", }",}"#, json!({"a": [1], "b": "語\", }"})),
        ] {
            assert_eq!(parse_arguments(raw).map(Value::Object), Ok(meant), "{raw}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for raw in [r#"{"a": "rm -rf /tmp"#, r#"{"a": 1"#, r#"{"a": 1,"#] {
            assert_eq!(parse_arguments(raw).unwrap_err(), "the arguments end before their JSON is complete");
        }
        for raw in ["[1]", "\"ls\"", "{'a': 1}", r#"{"a": 1}{"a": 2}"#, r#"{"a": [,]}"#, r#"{"a": "\d"}"#] {
            assert!(parse_arguments(raw).is_err(), "{raw}");
        }
    }
}
