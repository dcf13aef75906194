//! What a ruling needs to know of a disk that is on another machine.
//!
//! The judge runs twice. The first run notes each look that it would take, the other machine takes
//! them all at once, and the second run rules on what was found.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prill_config::{Config, without_dots};
use prill_text::one_line;
use serde::{Deserialize, Serialize};

use crate::coverage::Uncopied;
use crate::danger::Dangers;
use crate::disk::resolved;
use crate::shell::{self, Arg, Part, Start};

const MAX_DANGER_CHARS: usize = 500;

/// The folders that commands and rules speak of, on the machine that has the workspace.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ground {
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    pub temporary: PathBuf,
    /// What undo takes no copy of, whatever its size.
    pub hidden: Vec<PathBuf>,
    pub max_file_bytes: u64,
}

impl Ground {
    pub(crate) fn here(config: &Config) -> Self {
        let hidden = config.settings.sandbox.hide.iter().map(|path| config.project.join(path));
        Self {
            cwd: config.cwd.clone(),
            project: config.project.clone(),
            home: config.env.get("HOME").map(PathBuf::from),
            temporary: config.env.get("TMPDIR").unwrap_or("/tmp").into(),
            hidden: hidden.chain(config.home.snapshots().parent().map(PathBuf::from)).collect(),
            max_file_bytes: config.settings.undo.max_file_bytes,
        }
    }

    pub(crate) fn split(self, far_links: Option<FarLinks>) -> (Start, Uncopied) {
        let Self { cwd, project, home, temporary, hidden, max_file_bytes } = self;
        let cwd = Arg::literal(cwd.to_string_lossy());
        (Start { cwd, project, home, temporary, far_links }, Uncopied { max_file_bytes, hidden })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inquiry {
    line: String,
    /// It is typed to a process, whose folder is not known.
    is_input: bool,
    /// Each part of the line to look at, and whether its danger matters or only what it moves.
    parts: Vec<(usize, bool)>,
    paths: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    dangers: BTreeMap<usize, Option<String>>,
    resolved: BTreeMap<String, String>,
}

impl Inquiry {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.paths.is_empty()
    }

    /// Reads the disk of the machine that it is called on.
    pub fn answer(&self, ground: Ground) -> Findings {
        let (start, uncopied) = ground.split(None);
        let from = if self.is_input { Start { cwd: Arg::unknown(), ..start.clone() } } else { start.clone() };
        let script = shell::analyze(&self.line, &from);
        let (mut dangers, mut findings) = (Dangers::new(&start, &uncopied, &script), Findings::default());
        for &(index, matters) in &self.parts {
            match script.parts.get(index) {
                Some(part) if matters => _ = findings.dangers.insert(index, dangers.of(part)),
                Some(part) => dangers.follow(part),
                None => {}
            }
        }
        let resolve = |path: &String| (path.clone(), resolved(Path::new(path)).to_string_lossy().into());
        findings.resolved.extend(self.paths.iter().map(resolve));
        findings
    }
}

/// Where the judge gets its facts.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Disk,
    Noting(&'a RefCell<Inquiry>),
    Told(&'a Findings),
}

impl Source<'_> {
    pub(crate) fn begin_script(self, line: &str, is_input: bool) {
        if let Self::Noting(inquiry) = self {
            inquiry.replace(Inquiry { line: line.to_owned(), is_input, ..Inquiry::default() });
        }
    }

    pub(crate) fn danger(self, dangers: &mut Dangers, index: usize, part: &Part) -> Option<String> {
        match self {
            Self::Disk => dangers.of(part),
            Self::Noting(inquiry) => {
                inquiry.borrow_mut().parts.push((index, true));
                None
            }
            Self::Told(findings) => match findings.dangers.get(&index) {
                Some(found) => found.as_deref().map(|danger| one_line(danger, MAX_DANGER_CHARS)),
                None => Some("what it would destroy cannot be known".to_owned()),
            },
        }
    }

    pub(crate) fn follow(self, dangers: &mut Dangers, index: usize, part: &Part) {
        match self {
            Self::Disk => dangers.follow(part),
            Self::Noting(inquiry) => inquiry.borrow_mut().parts.push((index, false)),
            Self::Told(_) => {}
        }
    }

    /// `None` while it is being noted, so that no rule for a path hides a later look.
    pub(crate) fn resolved(self, path: &str) -> Option<PathBuf> {
        match self {
            Self::Disk => Some(resolved(Path::new(path))),
            Self::Noting(inquiry) => {
                inquiry.borrow_mut().paths.insert(path.to_owned());
                None
            }
            Self::Told(findings) => {
                Some(findings.resolved.get(path).map_or_else(|| without_dots(Path::new(path)), Into::into))
            }
        }
    }
}

/// Where the folders that rules name lead on the other machine. `None` for one not yet asked about.
#[derive(Debug, Clone, Default)]
pub struct FarLinks(Arc<Mutex<BTreeMap<String, Option<PathBuf>>>>);

impl FarLinks {
    pub(crate) fn resolved(&self, path: &Path) -> PathBuf {
        let known = self.lock().entry(path.to_string_lossy().into_owned()).or_default().clone();
        known.unwrap_or_else(|| without_dots(path))
    }

    pub(crate) fn inquiry(&self) -> Inquiry {
        let links = self.lock();
        let unknown = links.iter().filter(|(_, target)| target.is_none());
        Inquiry { paths: unknown.map(|(path, _)| path.clone()).collect(), ..Inquiry::default() }
    }

    pub(crate) fn learn(&self, findings: &Findings) {
        for (path, target) in self.lock().iter_mut().filter(|(_, target)| target.is_none()) {
            *target = findings.resolved.get(path).map(PathBuf::from);
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Option<PathBuf>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
