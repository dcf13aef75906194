use std::io;
use std::path::{Path, PathBuf};

use crate::files;

/// prill's own folder, which may not exist yet.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Home(PathBuf);

impl Home {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the folder, for the user alone. One that exists is left as it is.
    pub fn create(&self) -> io::Result<()> {
        prill_disk::create_private_folder(&self.0)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    pub fn hooks_file(&self) -> PathBuf {
        self.0.join("hooks.json")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("prill.db")
    }

    pub fn credentials_file(&self) -> PathBuf {
        self.0.join("credentials")
    }

    /// What can be fetched or worked out again.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    /// The whole output of commands whose result was cut.
    pub fn saved_output(&self) -> PathBuf {
        self.0.join("output")
    }

    /// Files that an editor hands to the model. The sandbox leaves them readable.
    pub fn uploads(&self) -> PathBuf {
        self.0.join("uploads")
    }

    /// What undo keeps.
    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    /// Sub-agents' copies of projects.
    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    /// The folder for what is remembered about one project, which may not exist yet.
    pub fn project_state(&self, project: &Path) -> PathBuf {
        let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
        self.0.join("projects").join(&files::sha256(project.as_os_str().as_encoded_bytes())[..32])
    }

    /// Stands for a project on another machine, so that whatever looks for one here finds nothing.
    pub(crate) fn no_project(&self) -> PathBuf {
        self.0.join("remote-project")
    }

    /// Those of open conversations, for hooks to read.
    pub fn transcripts(&self) -> PathBuf {
        self.0.join("transcripts")
    }

    /// The relay's socket and peers; on a peer, its key and the binaries that it fetched.
    pub fn relay(&self) -> PathBuf {
        self.0.join("relay")
    }

    pub fn traces(&self) -> PathBuf {
        self.0.join("traces")
    }
}
