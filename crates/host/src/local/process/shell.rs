use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rustix::fs::Access;

use crate::LocalOptions;

const UNATTENDED: &str = include_str!("unattended.env");
/// These would run an rc file, or point a prompt at the user's terminal.
const REMOVED: [&str; 3] = ["BASH_ENV", "ENV", "GPG_TTY"];
pub const POSIX_SHELL: &str = "/bin/sh";

/// How a command line becomes a process.
pub struct Shell {
    options: LocalOptions,
    bash: OnceLock<Option<PathBuf>>,
    environment: OnceLock<Vec<(OsString, OsString)>>,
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

    pub fn command(&self, line: &str) -> Command {
        let mut command = in_own_session(self.bash().unwrap_or(Path::new(POSIX_SHELL)));
        if self.bash().is_some() {
            command.args(["--noprofile", "--norc"]);
        }
        let environment = self.environment.get_or_init(|| self.environment());
        command.arg0(self.name()).args(["-c", "--", line]).current_dir(self.folder());
        command.envs(environment.iter().map(|(name, value)| (name, value))).env("PWD", self.folder());
        command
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

    fn environment(&self) -> Vec<(OsString, OsString)> {
        let inherited = std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy();
            !REMOVED.contains(&&*name) && !(self.options.is_hidden_variable)(&name)
        });
        let set =
            UNATTENDED.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='));
        inherited.chain(set.map(|(name, value)| (name.into(), value.into()))).collect()
    }
}

/// With no controlling terminal, it can neither prompt there nor get the terminal's signals.
/// Its environment starts empty.
#[allow(unsafe_code)]
pub fn in_own_session(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    // SAFETY: between fork and exec this makes one async-signal-safe system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command
}
