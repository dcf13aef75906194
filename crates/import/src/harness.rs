//! The agents, and where each keeps its conversations.

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use prill_config::Environment;

use crate::{ImportError, Source, claude_code, codex, grok, opencode, pi};

/// Codex's is the deepest layout: `sessions/year/month/day/file`.
const DEEPEST_FOLDER: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harness {
    ClaudeCode,
    Codex,
    OpenCode,
    Pi,
    GrokBuild,
}

impl Harness {
    pub const ALL: [Self; 5] = [Self::ClaudeCode, Self::Codex, Self::OpenCode, Self::Pi, Self::GrokBuild];

    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Pi => "pi",
            Self::GrokBuild => "grokbuild",
        }
    }

    /// The usual place first.
    pub(crate) fn places(self, env: &Environment) -> Vec<PathBuf> {
        let home = Path::new(env.get("HOME").unwrap_or("/"));
        let named = |variable| {
            let path = Path::new(env.get(variable)?);
            Some(path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| home.join(rest)))
        };
        let folder = |variable, usual| named(variable).unwrap_or_else(|| home.join(usual));
        match self {
            Self::ClaudeCode => vec![folder("CLAUDE_CONFIG_DIR", ".claude").join("projects")],
            Self::Codex => codex::FOLDERS.map(|name| folder("CODEX_HOME", ".codex").join(name)).into(),
            Self::OpenCode => {
                let root = folder("XDG_DATA_HOME", ".local/share").join("opencode");
                let database = named("OPENCODE_DB").map(|path| root.join(path));
                [root].into_iter().chain(database.filter(|path| path.is_file())).collect()
            }
            Self::Pi => {
                let usual = folder("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions");
                [usual].into_iter().chain(named("PI_CODING_AGENT_SESSION_DIR")).collect()
            }
            Self::GrokBuild => vec![folder("GROK_HOME", ".grok").join("sessions")],
        }
    }

    /// The conversations in these files and folders, the latest first, and why any file could not be read.
    pub(crate) fn find(self, places: &[PathBuf]) -> (Vec<Source>, Vec<ImportError>) {
        let (mut sources, mut problems) = (Vec::new(), Vec::new());
        for place in places {
            let files = if place.is_file() { vec![place.clone()] } else { self.files_under(place) };
            for file in files {
                self.peek(&file).map_or_else(|error| problems.push(error), |found| sources.extend(found));
            }
        }
        sources.sort_by(|one, other| (&one.id, other.updated_ms).cmp(&(&other.id, one.updated_ms)));
        // OpenCode leaves a stale copy behind each time that it changes its storage.
        sources.dedup_by(|older, newer| {
            older.id == newer.id && (self == Self::OpenCode || older.path == newer.path)
        });
        sources.sort_by_key(|source| Reverse(source.updated_ms));
        (sources, problems)
    }

    fn files_under(self, folder: &Path) -> Vec<PathBuf> {
        match self {
            Self::OpenCode => opencode::stores(folder),
            Self::GrokBuild => files(folder, grok::is_log),
            _ => files(folder, |name| name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")),
        }
    }

    fn peek(self, file: &Path) -> Result<Vec<Source>, ImportError> {
        let found = match self {
            Self::ClaudeCode => claude_code::peek(file)?,
            Self::Codex => codex::peek(file)?,
            Self::OpenCode => return opencode::peek(file),
            Self::Pi => pi::peek(file)?,
            Self::GrokBuild => grok::peek(file)?,
        };
        Ok(found.into_iter().collect())
    }
}

/// Those under `folder` whose names are wanted.
pub(crate) fn files(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).follow_links(true).max_depth(Some(DEEPEST_FOLDER));
    let found = walk.sort_by_file_name(Ord::cmp).build().flatten().filter(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_file())
            && entry.file_name().to_str().is_some_and(&is_wanted)
    });
    found.map(ignore::DirEntry::into_path).collect()
}

impl FromStr for Harness {
    type Err = ImportError;

    fn from_str(word: &str) -> Result<Self, ImportError> {
        match word.to_lowercase().replace(['-', '_', ' '], "").as_str() {
            "claudecode" | "claude" => Ok(Self::ClaudeCode),
            "codex" => Ok(Self::Codex),
            "opencode" => Ok(Self::OpenCode),
            "pi" => Ok(Self::Pi),
            "grokbuild" | "grok" => Ok(Self::GrokBuild),
            _ => Err(ImportError::UnknownHarness(word.to_owned())),
        }
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::OpenCode => "OpenCode",
            Self::Pi => "Pi",
            Self::GrokBuild => "Grok Build",
        })
    }
}
