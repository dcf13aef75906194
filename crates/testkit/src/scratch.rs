use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A home and a project of a test's own.
pub struct Scratch {
    root: PathBuf,
    _folder: TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("project/.git")).unwrap();
        let scratch = Self { root, _folder: folder };
        scratch.set("");
        scratch
    }
}

impl Scratch {
    /// The user's home.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    /// prill's home, under the user's.
    pub fn home(&self) -> PathBuf {
        self.root.join(".prill")
    }

    /// Replaces the user's settings. No port is probed, unless they say which.
    pub fn set(&self, yaml: &str) {
        let ports = if yaml.contains("discovery:") { "" } else { "discovery: {ports: []}" };
        self.write(self.home().join("config.yaml"), format!("{yaml}\n{ports}\n"));
    }

    /// A relative `path` is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.project().join(path)).ok()
    }

    /// `program` in the project, with nothing of the real environment but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.root);
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
            .current_dir(self.project())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

/// Waits for what another process is about to do. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !has_happened() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
