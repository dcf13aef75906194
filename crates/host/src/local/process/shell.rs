use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::Access;
use rustix::process::Pid;

use super::spawn::{Launch, c_string};
use crate::LocalOptions;

const UNATTENDED: &str = include_str!("unattended.env");
/// These would run an rc file, or point a prompt at the user's terminal.
const REMOVED: [&str; 3] = ["BASH_ENV", "ENV", "GPG_TTY"];
pub const POSIX_SHELL: &str = "/bin/sh";

/// How a command line becomes a process.
pub struct Shell {
    options: LocalOptions,
    bash: OnceLock<Option<PathBuf>>,
    environment: OnceLock<Vec<CString>>,
}

impl Shell {
    pub fn new(options: LocalOptions) -> Self {
        Self { options, bash: OnceLock::new(), environment: OnceLock::new() }
    }

    pub fn name(&self) -> &'static str {
        if self.bash().is_some() { "bash" } else { "sh" }
    }

    pub fn folder(&self) -> &Path {
        &self.options.workspace
    }

    pub fn spawn(&self, line: &str, input: BorrowedFd, output: BorrowedFd) -> io::Result<Pid> {
        let (program, arguments): (_, &[&str]) = match self.bash() {
            Some(bash) => (bash, &["bash", "--noprofile", "--norc", "-c", "--", line]),
            None => (Path::new(POSIX_SHELL), &["sh", "-c", "--", line]),
        };
        let environment = self.environment.get_or_init(|| self.environment());
        Launch { program, arguments, environment, folder: self.folder() }.spawn(input, output)
    }

    fn bash(&self) -> Option<&Path> {
        let find = || {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
            let mut candidates = folders.chain(["/bin".into()]).map(|folder| folder.join("bash"));
            candidates.find(|bash| rustix::fs::access(bash, Access::EXEC_OK).is_ok() && bash.is_file())
        };
        self.bash.get_or_init(find).as_deref()
    }

    fn environment(&self) -> Vec<CString> {
        let inherited = std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy();
            !REMOVED.contains(&&*name) && !(self.options.is_hidden_variable)(&name)
        });
        let mut variables: BTreeMap<OsString, OsString> = inherited.collect();
        let settings = UNATTENDED.lines().filter(|line| !line.starts_with('#'));
        let settings = settings.filter_map(|line| line.split_once('='));
        variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
        variables.insert("PWD".into(), self.folder().into());
        variables
            .into_iter()
            .filter_map(|(name, value)| c_string([name, value].join(OsStr::new("="))).ok())
            .collect()
    }
}
