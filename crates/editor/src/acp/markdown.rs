//! Editors draw text as Markdown, so what is not Markdown goes in a fence.

/// No run of backticks in `text` can close the fence.
pub(super) fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", prill_text::printable(text).trim_end_matches('\n'))
}
