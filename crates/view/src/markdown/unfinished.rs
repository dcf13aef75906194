//! The end of a text that is still arriving, made to look as it will when it has.

use std::borrow::Cow;

use pulldown_cmark::{Event, Tag};

use super::{parser, whole_lines};

/// A bracket that stays open for longer is not a link's.
const MAX_LINK_BYTES: usize = 300;

/// `text` with open marks closed and undecided ones held back, and the lines of a table at its end.
pub(super) fn mend(text: &str) -> (Cow<'_, str>, Option<&str>) {
    let whole = whole_lines(text);
    let line = &text[whole.len()..];
    let is_only = |marks: &str| line.chars().all(|c| c.is_whitespace() || marks.contains(c));
    if ends_in_code(text) {
        let opens_fence = is_fence(line) && !ends_in_code(&format!("{whole}x"));
        return (if opens_fence || is_only("`~") { whole } else { text }.into(), None);
    }
    let is_table_line = |line: &&str| line.trim_start().starts_with('|');
    let table: usize = text.split_inclusive('\n').rev().take_while(is_table_line).map(str::len).sum();
    if table > 0 {
        let (before, table) = text.split_at(text.len() - table);
        return (before.into(), Some(table));
    }
    if !line.is_empty() && line.trim().is_empty() {
        return mend(whole);
    }
    if is_only("-+*_=#>`~.)0123456789") {
        return (whole.into(), None);
    }
    (format!("{whole}{}", close_marks(line)).into(), None)
}

fn is_fence(line: &str) -> bool {
    line.contains("```") || line.contains("~~~")
}

fn ends_in_code(text: &str) -> bool {
    let end = text.trim_end().len();
    let mut events = parser(text).into_offset_iter();
    events.any(|(event, range)| matches!(event, Event::Start(Tag::CodeBlock(_))) && range.end >= end)
}

fn close_marks(line: &str) -> String {
    let line = line.trim_end_matches(['*', '_', '~', '\\', ' ', '\t', '\r']);
    let (mut open, mut at, mut end) = (Vec::<&str>::new(), 0, line.len());
    while let Some(c) = line[at..].chars().next() {
        let rest = &line[at..];
        let mut step = c.len_utf8();
        match c {
            '\\' => step += rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if rest.len() < MAX_LINK_BYTES && is_open_link(rest) => {
                end = line[..at].trim_end_matches(['!', '*', '_', '~', ' ']).len();
                // Marks that were opened only for the link go with it.
                return close_marks(&line[..end]);
            }
            '`' | '*' | '_' | '~' => {
                let (run, after) = rest.split_at(rest.len() - rest.trim_start_matches(c).len());
                let before = line[..at].chars().next_back().unwrap_or(' ');
                step = run.len();
                if c == '`' {
                    match after.find(run) {
                        Some(length) => step += length + run.len(),
                        None if after.is_empty() => return close_marks(&line[..at]),
                        None => {
                            end = line.trim_end_matches('`').len();
                            open.push(run);
                            break;
                        }
                    }
                } else if !before.is_whitespace() && open.last() == Some(&run) {
                    open.pop();
                } else if !before.is_alphanumeric() && !after.starts_with(char::is_whitespace) && run != "~" {
                    open.push(run);
                }
            }
            _ => {}
        }
        at += step;
    }
    [&line[..end]].into_iter().chain(open.into_iter().rev()).collect()
}

fn is_open_link(rest: &str) -> bool {
    match rest.split_once(']') {
        None | Some((_, "")) => true,
        Some((_, after)) => after.starts_with('(') && !after.contains(')'),
    }
}
