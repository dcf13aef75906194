//! The `pattern` of a rule: a command with wildcards, or a glob of paths.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::disk::resolved;
use crate::shell::{self, Arg, Command, Options, Start};

/// Whether `text` is `pattern` with anything in place of each `*`.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let found = inside.and_then(|inside| {
        middle.split('*').try_fold(inside, |text, piece| text.split_once(piece).map(|(_, after)| after))
    });
    found.is_some()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fit {
    Yes,
    No,
    /// It depends on a value that only running the command would show.
    Maybe,
}

#[derive(Debug)]
pub enum CommandPattern {
    Simple {
        assignments: Vec<String>,
        words: Vec<String>,
    },
    /// One with operators or expansions, which is compared with the whole text.
    Line(String),
}

impl CommandPattern {
    pub fn new(pattern: &str, restricts: bool) -> Result<Self, String> {
        match shell::simple_command(pattern).map_err(|_| "its pattern is not a shell command".to_owned())? {
            Some((assignments, words)) => Ok(Self::Simple { assignments, words }),
            None if restricts || !pattern.contains('*') => Ok(Self::Line(pattern.trim().into())),
            None => Err("a pattern that allows with `*` must be a single command".into()),
        }
    }

    /// Only the command as the pattern spells it.
    pub fn allows(&self, command: Option<&Command>, line: &str) -> bool {
        match (self, command) {
            (Self::Line(text), _) => text == line.trim(),
            (Self::Simple { .. }, None) => false,
            (Self::Simple { assignments, words }, Some(command)) => {
                let is_plain = |name: &Arg| {
                    let may_be_path = words.first().is_some_and(|first| first.contains('/'));
                    name.as_literal().is_some_and(|name| match may_be_path {
                        true => !name.contains("/../"),
                        false => !name.contains(['/', ' ']),
                    })
                };
                assignments.len() == command.assignments.len()
                    && assignments.iter().zip(&command.assignments).all(|(it, arg)| wildcard(it, &arg.text()))
                    && command.words.first().is_none_or(is_plain)
                    && spells(words, &command.words)
            }
        }
    }

    /// The command in any spelling.
    pub fn catches(&self, command: Option<&Command>, line: &str) -> Fit {
        let fit = |is_caught| if is_caught { Fit::Yes } else { Fit::No };
        let (assignments, words, command) = match (self, command) {
            (Self::Line(text), _) => {
                let squeezed = |text: &str| text.split_whitespace().collect::<String>();
                return fit(wildcard(&format!("*{}*", squeezed(text)), &squeezed(line)));
            }
            (Self::Simple { .. }, None) => return Fit::No,
            (Self::Simple { assignments, words }, Some(command)) => (assignments, words, command),
        };
        if !assignments.iter().all(|it| command.assignments.iter().any(|arg| wildcard(it, &arg.text()))) {
            return Fit::No;
        }
        let (Some((program, wanted)), Some((_, args))) = (words.split_first(), command.words.split_first())
        else {
            return fit(words.is_empty());
        };
        let name = command.name();
        let by_name: Vec<_> = name.iter().map(Arg::literal).chain(args.iter().cloned()).collect();
        match name {
            _ if spells(words, &command.words) => Fit::Yes,
            None => Fit::Maybe,
            Some(_) if spells(words, &by_name) => Fit::Yes,
            Some(name) if program != "*" && wildcard(&Arg::literal(program).file_name().text(), &name) => {
                rearranges(wanted, args, if name == "git" { crate::danger::git_options() } else { &[] })
            }
            Some(_) => Fit::No,
        }
    }

    /// Whether it spells out a program that the command starts, as `sudo apt *` does.
    pub fn names(&self, program: &Arg) -> bool {
        let Self::Simple { words, .. } = self else { return false };
        words.iter().skip(1).flat_map(|word| word.split_whitespace()).any(|word| program.is(word))
    }
}

/// A final ` *` also stands for no arguments.
fn spells(pattern: &[String], words: &[Arg]) -> bool {
    let pattern = pattern.join(" ");
    let text = words.iter().map(Arg::text).collect::<Vec<_>>().join(" ");
    wildcard(&pattern, &text) || pattern.strip_suffix(" *").is_some_and(|bare| wildcard(bare, &text))
}

/// Whether `args` has the pattern's options anywhere, and starts with its operands.
fn rearranges(pattern: &[String], args: &[Arg], valued: &[String]) -> Fit {
    let is_open = pattern.last().is_some_and(|last| last.ends_with('*'));
    let fixed = pattern.strip_suffix(&["*".to_owned()]).unwrap_or(pattern);
    let wanted = Options::anywhere(&fixed.iter().map(Arg::literal).collect::<Vec<_>>(), valued);
    let given = Options::anywhere(args, valued);
    let has_flags = wanted.flags.iter().all(|(flag, value)| {
        given.flags.iter().any(|(it, given)| {
            let has_value =
                |value: &Arg| given.as_ref().is_some_and(|it| wildcard(&value.text(), &it.text()));
            wildcard(flag, it) && value.as_ref().is_none_or(has_value)
        })
    });
    if !has_flags {
        return Fit::No;
    }
    for (index, operand) in wanted.operands.iter().enumerate() {
        match given.operands.get(index) {
            Some(arg) if wildcard(&operand.text(), &arg.text()) => {}
            Some(arg) if *arg == Arg::unknown() => return Fit::Maybe,
            _ => return Fit::No,
        }
    }
    if is_open || given.operands.len() == wanted.operands.len() { Fit::Yes } else { Fit::No }
}

/// Matches a path, and everything under a folder that it matches.
#[derive(Debug)]
pub struct PathPattern {
    glob: Glob,
    matcher: OnceLock<GlobMatcher>,
}

impl PathPattern {
    /// With `at_any_depth`, a pattern with no folder in it is looked for in every folder.
    pub fn new(pattern: &str, at_any_depth: bool, start: &Start) -> Result<Self, String> {
        let (base, rest) = match pattern.strip_prefix("~/").or((pattern == "~").then_some("")) {
            Some(rest) => (start.home.clone().ok_or("`~` is unknown because HOME is not set")?, rest),
            None if pattern.starts_with('/') => (PathBuf::from("/"), pattern),
            None => (start.project.clone(), pattern),
        };
        let mut parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
        if at_any_depth
            && !pattern.trim_end_matches('/').contains('/')
            && !["~", ".", "..", "/"].contains(&pattern)
        {
            parts.insert(0, "**");
        }
        if parts.last() == Some(&"**") {
            parts.pop();
        }
        // Calls name resolved paths, so the links before the first wildcard are resolved too.
        let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
        let folder = base.join(parts[..fixed].join("/"));
        let folder =
            start.far_links.as_ref().map_or_else(|| resolved(&folder), |links| links.resolved(&folder));
        let folder = globset::escape(&folder.to_string_lossy().replace('\\', "\\\\"));
        let glob = match parts[fixed..].join("/") {
            rest if rest.is_empty() => folder,
            rest => format!("{}/{rest}", folder.trim_end_matches('/')),
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| format!("its pattern is not a glob ({})", error.kind()))?;
        Ok(Self { glob, matcher: OnceLock::new() })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let matcher = self.matcher.get_or_init(|| self.glob.compile_matcher());
        path.ancestors().any(|path| matcher.is_match(path))
    }

    pub fn globs(&self) -> [String; 2] {
        [self.glob.glob().into(), format!("{}/**", self.glob.glob().trim_end_matches('/'))]
    }
}
