use std::io;
use std::path::{Path, PathBuf};

const MAX_NAMED: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("A worktree needs git, which was not found; install it, or work without a worktree.")]
    NoGit,
    #[error("{} is not the root of a git repository; run `git init` there, or work without a worktree.", shown(.0))]
    NotARepository(PathBuf),
    #[error("{} is in use or inside the project, so it cannot hold a worktree; choose another folder.", shown(.0))]
    Taken(PathBuf),
    #[error("{} is not a worktree of this project, or has been removed; start a new one.", shown(.0))]
    Missing(PathBuf),
    #[error("`git {command}` failed ({reason}); mend that and try again.")]
    Git { command: String, reason: String },
    #[error("{} cannot be read or written ({}); check its permissions and the free space.", shown(path), cause.kind())]
    Io { path: PathBuf, cause: io::Error },
    #[error("The changes in {} are over the 256 MiB that a merge holds; remove or ignore the large files.", shown(.0))]
    TooLarge(PathBuf),
    #[error("Nothing was changed, because of conflicts in {}; settle them and merge again.", listed(.0))]
    Conflicts(Vec<PathBuf>),
    #[error("Nothing was changed, because {} changed after the merge was worked out; merge again.", listed(.0))]
    Stale(Vec<PathBuf>),
    #[error("{cause} Some files could not be put back; their old contents are in {}.", shown(kept))]
    PartlyApplied { cause: Box<Self>, kept: PathBuf },
}

fn shown(path: &Path) -> String {
    prill_text::printable(&path.to_string_lossy()).replace('\n', " ")
}

fn listed(paths: &[PathBuf]) -> String {
    let named = paths.iter().take(MAX_NAMED).map(|path| shown(path)).collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

pub(crate) type Result<T> = std::result::Result<T, WorktreeError>;

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| WorktreeError::Io { path: path.to_owned(), cause })
    }
}
