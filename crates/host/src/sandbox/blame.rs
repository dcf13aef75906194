//! Tells from a command's output whether the sandbox got in its way.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use super::policy::{Policy, Subject, real};
use super::rules::{Access, Rules};
use super::system;
use crate::Obstacle;

const SIGNS: &str = include_str!("signs.txt");
const MAX_WORDS: usize = 40;

pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub rules: &'a Rules,
    pub subject: Subject,
    pub workspace: &'a Path,
    /// If not, the output may well be a file that only mentions an error, so more proof is needed.
    pub has_failed: bool,
}

impl Scene<'_> {
    pub fn blame<'a>(&self, lines: impl DoubleEndedIterator<Item = &'a str>) -> Option<Obstacle> {
        let lines: Vec<&str> = lines.filter(|line| self.has_failed || is_complaint(line)).collect();
        if lines.is_empty() {
            return None;
        }
        let signs: Vec<(&str, &str)> = SIGNS
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once(' '))
            .collect();
        let mut found = lines.iter().rev().filter_map(|line| {
            let lower = line.to_lowercase();
            let is_said = |text: &str| {
                lower.split_once(text).is_some_and(|(before, _)| self.has_failed || !ends_in_quote(before))
            };
            let mut kinds = signs.iter().filter(|(_, text)| is_said(text)).map(|(kind, _)| *kind);
            let obstacle = kinds.find_map(|kind| self.judge(kind, line, &lines))?;
            match obstacle {
                _ if !self.has_failed && !self.is_proven(&obstacle, line) => None,
                Obstacle::Hidden(path) if is_started_by("walkers ", line) => Some(Obstacle::PassedOver(path)),
                obstacle => Some(obstacle),
            }
        });
        // An install that is offline often fails to write its log as well.
        let last = found.next()?;
        Some(found.find(|obstacle| *obstacle == Obstacle::Network).unwrap_or(last))
    }

    fn is_proven(&self, obstacle: &Obstacle, line: &str) -> bool {
        let word = first_word(line);
        // A search puts the file's name first, and so does a script with its own errors.
        if self.workspace.join(word).is_file() && !line.contains(": line ") {
            return false;
        }
        match obstacle {
            Obstacle::Hidden(_) | Obstacle::PassedOver(_) => true,
            Obstacle::Write | Obstacle::Cache => {
                self.paths(line).any(|path| self.rules.access(&path) != Access::Writable)
            }
            _ => is_started_by("speakers ", line) || word.ends_with("Error") || word.ends_with("Exception"),
        }
    }

    /// The line may give the path from another folder, or that of a copy.
    fn hidden_namesake(&self, line: &str) -> Option<PathBuf> {
        let hidden = self.rules.hidden_in(&self.policy.project);
        self.paths(line).find_map(|path| hidden.iter().find(|it| it.file_name() == path.file_name()).cloned())
    }

    fn judge(&self, kind: &str, line: &str, all: &[&str]) -> Option<Obstacle> {
        let is_offline = !self.subject.has_network;
        let hidden = || self.paths(line).find(|path| self.rules.access(path) == Access::Hidden);
        match kind {
            "passed" => hidden().or_else(|| self.hidden_namesake(line)).map(Obstacle::PassedOver),
            "offline" => is_offline.then_some(Obstacle::Network),
            "unanswered" => hidden()
                .map(Obstacle::Hidden)
                .or_else(|| (is_offline && names_outside_server(line)).then_some(Obstacle::Network)),
            "unwritable" => Some(hidden().map_or_else(|| self.refused_write(all), Obstacle::Hidden)),
            "denied" => hidden().map(Obstacle::Hidden).or_else(|| self.denied(line, all)),
            // Node reports a folder that it may not make as missing.
            "missing" if line.contains(", mkdir '") => {
                let is_refused = self.paths(line).any(|path| self.rules.access(&path) != Access::Writable);
                is_refused.then(|| self.refused_write(all))
            }
            "missing" => hidden().filter(|path| path.exists()).map(Obstacle::Hidden),
            "privilege" => Some(Obstacle::Privilege),
            _ => None,
        }
    }

    fn denied(&self, line: &str, all: &[&str]) -> Option<Obstacle> {
        let lower = line.to_lowercase();
        let paths: Vec<PathBuf> = self.paths(line).collect();
        if lower.contains("busy") {
            let layers = self.rules.layers();
            let is_held = |path: &PathBuf| layers.iter().any(|layer| layer.path.starts_with(path));
            return paths.iter().any(is_held).then_some(Obstacle::Write);
        }
        // Mounts refuse a write in other words than these, and only Seatbelt says "not permitted".
        let is_refusal = lower.contains("not permitted") || lower.contains("eperm");
        let is_sandbox_wording = if cfg!(target_os = "macos") { is_refusal } else { !is_refusal };
        let is_protected = |path: &PathBuf| {
            let is_socket =
                path.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type()));
            self.rules.access(path) == Access::ReadOnly
                && (is_socket || cfg!(target_os = "macos") || !self.subject.can_nest)
                && is_writable_outside(path)
        };
        if is_sandbox_wording && paths.iter().any(is_protected) {
            return Some(self.refused_write(all));
        }
        let names_call = ["socket", "mount", "kill", "io_uring"].iter().any(|call| lower.contains(call));
        (is_refusal && names_call).then_some(Obstacle::Privilege)
    }

    /// Programs often give the path on one line and the cause on another.
    fn refused_write(&self, lines: &[&str]) -> Obstacle {
        let mut paths = lines.iter().filter(|line| line.contains('/')).flat_map(|line| self.paths(line));
        let is_cache = !self.subject.has_network && paths.any(|path| self.policy.is_download_cache(&path));
        if is_cache { Obstacle::Cache } else { Obstacle::Write }
    }

    /// The words that could be paths, but for a program's name at the start.
    fn paths<'a>(&'a self, line: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let is_program = |name: &str| !name.contains(' ') && !name.starts_with('.');
        let line = line.split_once(": ").filter(|(name, _)| is_program(name)).map_or(line, |(_, rest)| rest);
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c)).take(MAX_WORDS);
        let words = words.map(|word| word.trim_end_matches('.'));
        let full = words.filter(|word| !word.is_empty()).map(|word| (word, self.workspace.join(word)));
        full.filter(|(word, path)| {
            word.contains(['/', '.']) || path.exists() || line.contains(&format!("{word}: "))
        })
        .map(|(_, path)| real(&path))
    }
}

/// Shaped like `program: what went wrong`, and not like code, a comment, a diff or a numbered line.
fn is_complaint(line: &str) -> bool {
    let word = first_word(line);
    let rest = &line[word.len()..];
    let has_label = rest.starts_with(": ") && !rest.starts_with(":  ") || word == "npm";
    has_label
        && word.starts_with(|c: char| c.is_alphabetic() || "./".contains(c))
        && !line.ends_with([',', ';', '{', '\\'])
}

fn first_word(line: &str) -> &str {
    line.split([':', ' ']).next().unwrap_or_default()
}

/// `list` is the start of a line of the signs.
fn is_started_by(list: &str, line: &str) -> bool {
    let program = first_word(line).rsplit('/').next().unwrap_or_default();
    let mut names = SIGNS.lines().filter_map(|line| line.strip_prefix(list)).flat_map(|it| it.split(' '));
    names.any(|name| name.eq_ignore_ascii_case(program))
}

fn ends_in_quote(text: &str) -> bool {
    text.ends_with(['\'', '`']) || text.matches('"').count() % 2 == 1
}

fn is_writable_outside(path: &Path) -> bool {
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok())
}

fn names_outside_server(line: &str) -> bool {
    let words =
        || line.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').map(|it| it.trim_end_matches('.'));
    let is_remote = |address: Ipv4Addr| !address.is_loopback() && !address.is_unspecified();
    let open_ports = system::unreachable_ports();
    words().any(|word| {
        word.parse().is_ok_and(is_remote) || word.parse().is_ok_and(|port| open_ports.contains(&port))
    })
}
