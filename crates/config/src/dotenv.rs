//! `.env` files. Nothing in a value is expanded: keys and passwords contain `$`.

use std::path::Path;

use crate::{Environment, Problem, Severity, files};

pub(crate) fn read(path: &Path, problems: &mut Vec<Problem>) -> Environment {
    let mut warn =
        |line, message: &str| problems.push(Problem::in_file(Severity::Warning, path, line, message));
    let text = files::read(path).unwrap_or_else(|error| {
        warn(None, &error.to_string());
        None
    });
    let mut variables = Vec::new();
    let mut rest = text.as_deref().unwrap_or_default();
    let mut number = 1;
    while !rest.is_empty() {
        let line = first_line(rest);
        let mut used = line.len();
        if !is_blank(line) {
            match assignment(rest) {
                Ok((name, value, length)) => {
                    variables.push((name, value));
                    used = length;
                }
                Err(message) => warn(Some(number), message),
            }
        }
        number += 1 + rest[..used].matches('\n').count();
        rest = rest.get(used + 1..).unwrap_or_default();
    }
    variables.into_iter().collect()
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

fn is_blank(text: &str) -> bool {
    matches!(text.trim_start().chars().next(), None | Some('#'))
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The name and value that `text` starts with, and how many bytes their lines take.
fn assignment(text: &str) -> Result<(&str, String, usize), &'static str> {
    const MALFORMED: &str = "this line was skipped; write it as NAME=value";
    const MISQUOTED: &str =
        "this line was skipped because its quotes do not pair up; put the whole value in one pair";

    let line = first_line(text);
    let (left, right) = line.split_once('=').ok_or(MALFORMED)?;
    let name = match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] if is_variable_name(name) => name,
        _ => return Err(MALFORMED),
    };
    let closing = match right.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => {
            let comment =
                right.match_indices('#').find(|(at, _)| right[..*at].ends_with(char::is_whitespace));
            return Ok((
                name,
                right[..comment.map_or(right.len(), |(at, _)| at)].trim().to_owned(),
                line.len(),
            ));
        }
    };
    let (value, after) = unquote(&text[line.len() - right.trim_start().len()..], closing).ok_or(MISQUOTED)?;
    let trailing = first_line(after);
    if !is_blank(trailing.strip_prefix(';').unwrap_or(trailing)) {
        return Err(MISQUOTED);
    }
    Ok((name, value, text.len() - after.len() + trailing.len()))
}

/// The value inside the quote that `text` starts with, which may span lines, and what follows it.
fn unquote(text: &str, closing: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    chars.next();
    loop {
        match chars.next()? {
            c if c == closing => return Some((value, chars.as_str())),
            '\\' if closing == '"' => match chars.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            c => value.push(c),
        }
    }
}
