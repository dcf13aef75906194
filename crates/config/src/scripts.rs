//! The repository's own scripts that a command names, and what is in them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files;

/// A project's commands start at its root, so the working directory is the root too.
const ROOT_SPELLINGS: [&str; 4] =
    ["$(git rev-parse --show-toplevel)", "`git rev-parse --show-toplevel`", "$(pwd)", "`pwd`"];
const ROOT_VARIABLES: [&str; 3] = ["CLAUDE_PROJECT_DIR", "PRILL_PROJECT_DIR", "PWD"];
const INTERPRETERS: [&str; 16] = [
    "source", "sh", "bash", "dash", "zsh", "fish", "python", "node", "deno", "bun", "tsx", "ruby", "perl",
    "php", "lua", "awk",
];
const EXTENSIONS: [&str; 19] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "mts", "cts", "rb", "pl", "php", "lua",
    "awk", "jq", "go", "ps1",
];
/// A script in one of these is taken to load the others near it.
const AGENT_FOLDERS: [&str; 3] = [".prill", ".claude", ".codex"];
const MAX_NEIGHBOURS: usize = 1000;
const MAX_NESTING: usize = 3;
const MAX_BASES: usize = 8;
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// Each script's path from the project's root, and a fingerprint of its contents.
pub(crate) type Scripts = BTreeMap<PathBuf, String>;

/// `read` has the scripts read so far, which several commands often share.
pub(crate) fn named_by(command: &str, project: &Path, read: &mut Scripts) -> Scripts {
    let mut finder = Finder { project, bases: vec![project.to_owned()], found: BTreeSet::new() };
    finder.command(&with_root_as_word(command), 0);
    let mut found = finder.found;
    let is_agents = |folder: &&Path| AGENT_FOLDERS.iter().any(|name| folder.starts_with(name));
    let folders: BTreeSet<_> = found.iter().filter_map(|path| path.parent().filter(is_agents)).collect();
    let near: Vec<_> = folders.into_iter().flat_map(|folder| neighbours(folder, project)).collect();
    found.extend(near);
    let mut sum =
        |path: &PathBuf| read.entry(path.clone()).or_insert_with(|| fingerprint(&project.join(path))).clone();
    found.iter().map(|path| (path.clone(), sum(path))).collect()
}

/// Stands for the root while a command is split, since the root's own name may have spaces or quotes.
const ROOT: &str = "\0";

fn with_root_as_word(command: &str) -> String {
    let mut line =
        ROOT_SPELLINGS.iter().fold(command.to_owned(), |line, spelling| line.replace(spelling, ROOT));
    for name in ROOT_VARIABLES {
        // `${NAME}` may have a default before its closing brace, and that may have braces too.
        while let Some(start) = line.find(&format!("${{{name}")) {
            let mut depth = 0;
            let length = line[start..].find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == '}' && depth == 0
            });
            line.replace_range(start..length.map_or(line.len(), |length| start + length + 1), ROOT);
        }
        line = line.replace(&format!("${name}"), ROOT);
    }
    line
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Program,
    /// Given to an interpreter.
    Code,
    Argument,
    Folder,
    Output,
}

struct Finder<'a> {
    project: &'a Path,
    /// The root, and each folder that the command changes to.
    bases: Vec<PathBuf>,
    found: BTreeSet<PathBuf>,
}

impl Finder<'_> {
    /// Errs towards finding too much: this is no shell, and every word is tried as a path.
    fn command(&mut self, line: &str, nesting: usize) {
        let mut role = Role::Program;
        let mut word = String::new();
        let mut quote = None;
        let mut chars = line.chars().chain([' ']);
        while let Some(c) = chars.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (None | Some('"'), '\\') => word.extend(chars.next().filter(|c| *c != '\n')),
                (None, '"' | '\'') => quote = Some(c),
                (None, _) if is_separator(c) => {
                    if !word.is_empty() {
                        role = self.word(&std::mem::take(&mut word), role, nesting);
                    }
                    role = match c {
                        '>' => Role::Output,
                        ' ' | '\t' | '<' => role,
                        _ => Role::Program,
                    };
                }
                _ => word.push(c),
            }
        }
        // An apostrophe in a comment must not hide the rest.
        if quote.is_some() && nesting < MAX_NESTING {
            self.command(&word, nesting + 1);
        }
    }

    /// The role of the next word.
    fn word(&mut self, word: &str, role: Role, nesting: usize) -> Role {
        if role == Role::Output {
            return Role::Argument;
        }
        if word.contains(is_separator) && nesting < MAX_NESTING {
            self.command(word, nesting + 1);
        }
        self.path(word, role);
        if let Some((_, value)) = word.split_once('=') {
            self.path(value, Role::Argument);
            return role;
        }
        let program = word
            .rsplit('/')
            .next()
            .unwrap_or(word)
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        match word {
            "." => Role::Code,
            "cd" | "pushd" => Role::Folder,
            _ if word.starts_with('-') => role,
            _ if INTERPRETERS.contains(&program) => Role::Code,
            _ => Role::Argument,
        }
    }

    fn path(&mut self, word: &str, role: Role) {
        let given = match word.split_once('/').unwrap_or((word, "")) {
            (ROOT, rest) => self.project.join(format!("./{rest}")),
            // Another variable may well hold the root.
            (first, rest) if first.starts_with('$') || first.is_empty() && !Path::new(word).exists() => {
                rest.into()
            }
            _ => word.into(),
        };
        for path in self.bases.iter().map(|base| base.join(&given)).collect::<BTreeSet<_>>() {
            let Ok(metadata) = fs::metadata(&path) else { continue };
            let is_run = role == Role::Code || role == Role::Program && is_executable(&metadata);
            if metadata.is_dir() && role == Role::Folder && self.bases.len() < MAX_BASES {
                self.bases.push(path);
            } else if metadata.is_file() && (is_run || is_script(&path, &metadata)) {
                // A link counts wherever it leads, since the repository can point it elsewhere.
                let real = path.canonicalize().unwrap_or_default();
                let inside = path.strip_prefix(self.project).or(real.strip_prefix(self.project));
                self.found.extend(inside.map(|inside| inside.components().collect::<PathBuf>()));
            }
        }
    }
}

fn is_separator(c: char) -> bool {
    " \t\n;&|()<>`".contains(c)
}

fn is_executable(metadata: &fs::Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

/// A hook's notes and logs are not scripts, or it would void its own trust.
fn is_script(path: &Path, metadata: &fs::Metadata) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) if EXTENSIONS.contains(&extension) => true,
        None if is_executable(metadata) => true,
        _ => files::read_bytes(path, 2).is_ok_and(|start| start == b"#!"),
    }
}

/// The scripts in `folder`, and below it unless it is an agent's whole folder, which can hold worktrees.
fn neighbours(folder: &Path, project: &Path) -> Vec<PathBuf> {
    let descends = folder.components().count() > 1;
    let (mut found, mut folders, mut budget) = (Vec::new(), vec![folder.to_owned()], MAX_NEIGHBOURS);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(project.join(&folder)).into_iter().flatten().flatten().take(budget);
        for entry in entries {
            budget -= 1;
            let name = entry.file_name();
            let is_installed = name == "node_modules" || name.as_encoded_bytes().starts_with(b".");
            if descends && !is_installed && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(folder.join(name));
            } else if fs::metadata(entry.path())
                .is_ok_and(|file| file.is_file() && is_script(&entry.path(), &file))
            {
                found.push(folder.join(name));
            }
        }
    }
    found
}

/// A large program is not read before every hook: the time of its last change cannot be set back.
fn fingerprint(path: &Path) -> String {
    let Ok(file) = fs::metadata(path) else { return "gone".to_owned() };
    match (file.len() <= MAX_HASHED_BYTES).then(|| files::read_bytes(path, MAX_HASHED_BYTES + 1)) {
        Some(Ok(bytes)) => files::sha256(&bytes),
        _ => format!("{} {} {}.{}", file.len(), file.ino(), file.ctime(), file.ctime_nsec()),
    }
}
