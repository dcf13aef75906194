//! What became of each commit, as it is reported and as it is remembered.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use prill_protocol::Ending;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result, TaskError};
use crate::making::Reason;
use crate::making::writing::PARTIAL;

const LEDGER: &str = ".dropped.jsonl";
const MAX_LEDGER_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MineEvent {
    Started {
        commits: usize,
        folder: PathBuf,
    },
    /// Those for the newest commit. Older ones may differ.
    Commands {
        setup: String,
        test: String,
    },
    Working {
        commit: String,
        subject: String,
        step: String,
    },
    Decided(Decision),
    Notice {
        message: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Decision {
    pub commit: String,
    pub subject: String,
    pub task: Option<String>,
    pub reason: Option<Reason>,
    pub detail: String,
    /// An earlier run found this out.
    pub is_remembered: bool,
}

impl Decision {
    /// Whether the commit changed both code and tests.
    pub fn is_candidate(&self) -> bool {
        self.reason.is_none_or(Reason::is_after_screening)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Funnel {
    pub folder: PathBuf,
    /// Those that were looked at.
    pub commits: usize,
    /// Those that changed both code and tests.
    pub candidates: usize,
    pub tasks: usize,
    pub dropped: Vec<Dropped>,
    pub decisions: Vec<Decision>,
    pub notices: Vec<String>,
    pub cost_usd: f64,
    pub ending: Ending,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Dropped {
    pub reason: Reason,
    pub label: String,
    pub count: usize,
}

impl Funnel {
    pub(super) fn count(&mut self) {
        self.commits = self.decisions.len();
        self.candidates = self.decisions.iter().filter(|decision| decision.is_candidate()).count();
        self.tasks = self.decisions.iter().filter(|decision| decision.task.is_some()).count();
        let mut counts = BTreeMap::<Reason, usize>::new();
        self.decisions.iter().filter_map(|it| it.reason).for_each(|it| *counts.entry(it).or_default() += 1);
        let dropped = |(reason, count): (Reason, _)| Dropped { reason, label: reason.to_string(), count };
        self.dropped = counts.into_iter().map(dropped).collect();
    }
}

/// The commits that an earlier run settled. While it is open, no other process mines into the folder.
pub(super) struct Ledger {
    file: File,
    path: PathBuf,
    /// A hash of the options. A commit that fell out is tried again with others.
    recipe: String,
    dropped: HashMap<String, (Reason, String)>,
    /// By commit.
    tasks: HashMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    commit: String,
    recipe: String,
    reason: Reason,
    detail: String,
}

impl Ledger {
    pub fn open(folder: &Path, recipe: String) -> Result<Self> {
        fs::create_dir_all(folder).at(folder)?;
        let path = folder.join(LEDGER);
        if path.is_symlink() {
            fs::remove_file(&path).at(&path)?;
        }
        let mut file = File::options().read(true).append(true).create(true).open(&path).at(&path)?;
        file.try_lock().map_err(|_| {
            TaskError::Busy(format!("Another prill is mining into {}; wait for it to end.", folder.display()))
        })?;
        let mut bytes = Vec::new();
        (&file).take(MAX_LEDGER_BYTES).read_to_end(&mut bytes).at(&path)?;
        if bytes.last().is_some_and(|last| *last != b'\n') {
            file.write_all(b"\n").at(&path)?;
        }
        let lines =
            bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
        let dropped =
            lines.filter(|line| line.recipe == recipe).map(|it| (it.commit, (it.reason, it.detail)));
        let dropped = dropped.collect();
        for item in fs::read_dir(folder).at(folder)?.flatten() {
            if item.file_name().to_string_lossy().starts_with(PARTIAL) {
                crate::remove(&item.path())?;
            }
        }
        let tasks =
            crate::load_all(folder)?.tasks.into_iter().filter_map(|it| Some((it.about?.commit?, it.name)));
        Ok(Self { file, path, recipe, dropped, tasks: tasks.collect() })
    }

    pub fn recall(&self, commit: &str) -> Option<Result<String, (Reason, String)>> {
        self.tasks.get(commit).cloned().map(Ok).or_else(|| self.dropped.get(commit).cloned().map(Err))
    }

    /// Only what took a run of the tests to find out. A failed set-up may have been the network's fault.
    pub fn remember(&mut self, commit: &str, reason: Reason, detail: &str) -> Result<()> {
        if reason <= Reason::SetupFailed {
            return Ok(());
        }
        let line = Line {
            commit: commit.to_owned(),
            recipe: self.recipe.clone(),
            reason,
            detail: detail.to_owned(),
        };
        self.file
            .write_all((serde_json::to_string(&line).unwrap_or_default() + "\n").as_bytes())
            .at(&self.path)
    }
}
