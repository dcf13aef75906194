//! Putting values into sentences and prompts.

/// Such as `1 prompt` or `3 prompts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Fills each `{{name}}` in one pass, so that a value is never taken for a template.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let value = |(name, value): &(&str, &str)| {
            Some([value, piece.strip_prefix(name)?.strip_prefix("}}")?].concat())
        };
        text += &values.iter().find_map(value).unwrap_or_else(|| format!("{{{{{piece}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_filled_again_and_other_braces_stay() {
        assert_eq!(fill("{{a}} {{b}} {{c}} {{", &[("a", "{{b}}"), ("b", "2")]), "{{b}} 2 {{c}} {{");
    }
}
