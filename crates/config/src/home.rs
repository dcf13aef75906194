use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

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
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("prill.db")
    }

    pub fn credentials_file(&self) -> PathBuf {
        self.0.join("credentials")
    }

    /// What can be fetched again.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    /// The whole output of commands whose result was cut.
    pub fn saved_output(&self) -> PathBuf {
        self.0.join("output")
    }

    pub fn traces(&self) -> PathBuf {
        self.0.join("traces")
    }
}
