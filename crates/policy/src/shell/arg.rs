//! Words after expansion.

use std::fmt::{self, Write};

/// An argument, with control characters standing for what only running it would show.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Arg(pub(super) String);

pub(super) const UNKNOWN: char = '\0';
/// A part of a path that stands for any number of folders.
pub(super) const ANY_DEPTH: char = '\u{1}';
/// Each glob character, and what stands for it where it is not quoted.
const WILDCARDS: [(char, char); 3] = [('*', '\u{2}'), ('?', '\u{3}'), ('[', '\u{4}')];

/// A control character that the command itself holds must not pass for one of the marks here or in
/// `expand`, so Unicode's picture of it takes its place.
pub(super) fn unmarked(c: char) -> char {
    match c {
        '\u{1}'..='\u{7}' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(UNKNOWN),
        _ => c,
    }
}

fn wildcard(mark: char) -> Option<char> {
    WILDCARDS.iter().find(|(_, it)| *it == mark).map(|(c, _)| *c)
}

impl Arg {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn unknown() -> Self {
        Self(UNKNOWN.into())
    }

    /// `text` with its glob characters in force.
    pub(super) fn unquoted(text: &str) -> Self {
        let mark = |c| WILDCARDS.iter().find(|(it, _)| *it == c).map_or(c, |(_, mark)| *mark);
        Self(text.chars().map(mark).collect())
    }

    /// The text with its glob characters as they were written.
    pub fn text(&self) -> String {
        self.0.chars().map(|c| if c == ANY_DEPTH { UNKNOWN } else { wildcard(c).unwrap_or(c) }).collect()
    }

    pub fn is_known(&self) -> bool {
        !self.0.contains(UNKNOWN)
    }

    /// The text, if it holds no glob and nothing unknown.
    pub fn as_literal(&self) -> Option<&str> {
        let is_mark = |c| c == UNKNOWN || c == ANY_DEPTH || wildcard(c).is_some();
        Some(self.0.as_str()).filter(|text| !text.contains(is_mark))
    }

    pub fn is(&self, text: &str) -> bool {
        self.0 == text
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix)
    }

    pub fn after(&self, prefix: &str) -> Option<Self> {
        self.0.strip_prefix(prefix).map(Self::literal)
    }

    pub fn starts_unknown(&self) -> bool {
        self.0.starts_with(UNKNOWN)
    }

    pub fn any_depth() -> Self {
        Self(ANY_DEPTH.into())
    }

    pub fn is_any_depth(&self) -> bool {
        self.0.chars().eq([ANY_DEPTH])
    }

    /// The parts between slashes. A final slash gives a final `.`.
    pub fn components(&self) -> Vec<Self> {
        let parts = self.0.split('/').filter(|part| !part.is_empty());
        parts.chain(self.0.ends_with('/').then_some(".")).map(Self::literal).collect()
    }

    pub fn file_name(&self) -> Self {
        Self::literal(self.0.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
    }

    pub fn join(&self, path: &Self) -> Self {
        if path.starts_with("/") { path.clone() } else { Self(format!("{}/{}", self.0, path.0)) }
    }

    /// In `globset`'s syntax, with `*` for what is unknown.
    pub fn glob(&self) -> String {
        let mut glob = String::new();
        for c in self.0.chars() {
            match if c == UNKNOWN || c == ANY_DEPTH { Some('*') } else { wildcard(c) } {
                Some('*') if glob.ends_with('*') => {}
                Some(c) => glob.push(c),
                None if "*?[{}\\".contains(c) => glob.extend(['\\', c]),
                None => glob.push(c),
            }
        }
        glob
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().chars().try_for_each(|c| formatter.write_char(if c == UNKNOWN { '…' } else { c }))
    }
}

/// Arguments as `getopt` would read them, with `-rf` as `-r` and `-f`.
#[derive(Debug, Default)]
pub struct Options {
    pub flags: Vec<(String, Option<Arg>)>,
    pub operands: Vec<Arg>,
}

impl Options {
    /// `valued` names the options that take a value.
    pub fn anywhere(args: &[Arg], valued: &[String]) -> Self {
        Self::read(args, valued, true)
    }

    /// Everything from the first operand on is an operand.
    pub fn leading(args: &[Arg], valued: &[String]) -> Self {
        Self::read(args, valued, false)
    }

    fn read(args: &[Arg], valued: &[String], permutes: bool) -> Self {
        let mut options = Self::default();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            if arg.is("--") {
                break;
            } else if arg.starts_with("--") {
                options.flags.push(match arg.0.split_once('=') {
                    Some((name, value)) => (name.into(), Some(Arg::literal(value))),
                    None => (arg.0.clone(), valued.contains(&arg.0).then(|| args.next()).flatten()),
                });
            } else if arg.starts_with("-") && !arg.is("-") {
                for (at, letter) in arg.0.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if !valued.contains(&name) {
                        options.flags.push((name, None));
                        continue;
                    }
                    let attached = Some(&arg.0[at + letter.len_utf8()..]).filter(|it| !it.is_empty());
                    options.flags.push((name, attached.map(Arg::literal).or_else(|| args.next())));
                    break;
                }
            } else {
                options.operands.push(arg);
                if !permutes {
                    break;
                }
            }
        }
        options.operands.extend(args);
        options
    }

    /// A long option may be cut short, as `getopt` and git allow.
    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|(flag, _)| flag == name || (flag.len() > 4 && name.starts_with(flag)))
    }

    pub fn has_any(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn value(&self, names: &[String]) -> Option<&Arg> {
        self.flags.iter().rev().find(|(flag, _)| names.contains(flag))?.1.as_ref()
    }
}
