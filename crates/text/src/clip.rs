/// The longest start of `text` that fits in `max_bytes`.
pub fn head(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// The longest end of `text` that fits in `max_bytes`.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

/// At most `max_bytes` of `text` round the byte `at`, with an ellipsis at each end that was cut.
pub fn window(text: &str, at: usize, max_bytes: usize) -> String {
    let start = at.saturating_sub(max_bytes / 3).min(text.len().saturating_sub(max_bytes));
    let start = text.ceil_char_boundary(start);
    let kept = head(&text[start..], max_bytes);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{kept}{}", mark(start > 0), mark(start + kept.len() < text.len()))
}

/// A size as people say it, such as `12 bytes` or `1.5 MiB`.
pub fn byte_size(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}

/// `text` with its white space folded, cut to `max_chars` with an ellipsis.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("語語", 4), tail("a語語", 4)), ("語", "語"));
        assert_eq!((head("ab", 9), tail("ab", 9)), ("ab", "ab"));
        assert_eq!(one_line(" 語\n\n語  語 ", 4), "語 語…");
        assert_eq!(one_line("a\tb", 3), "a b");
        assert_eq!((window("語語語x語語語", 9, 10), window("ab", 1, 9)), ("…語x語語…".into(), "ab".into()));
    }
}
