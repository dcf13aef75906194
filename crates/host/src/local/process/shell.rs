use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use rustix::process::Pid;

use super::spawn::{Launch, c_string};
use crate::local::lock;
use crate::local::paths::{find_program, is_program};
use crate::sandbox::Confinement;
use crate::{HostError, LocalOptions, ShellInfo};

const SHELLS: &str = include_str!("shells.txt");
const UNATTENDED: &str = include_str!("unattended.env");
/// These would run an rc file, or point a prompt at the user's terminal.
const REMOVED: [&str; 3] = ["BASH_ENV", "ENV", "GPG_TTY"];
pub const POSIX_SHELL: &str = "/bin/sh";

/// How a command line becomes a process.
pub struct Shell {
    options: LocalOptions,
    /// `None` until one is chosen or needed.
    program: Mutex<Option<PathBuf>>,
    environment: OnceLock<Vec<CString>>,
}

impl Shell {
    pub fn new(options: LocalOptions) -> Self {
        Self { options, program: Mutex::default(), environment: OnceLock::new() }
    }

    pub fn name(&self) -> String {
        name_of(&self.program())
    }

    /// The first of each name on `PATH`, and the current one.
    pub fn list(&self) -> Vec<ShellInfo> {
        let current = self.program();
        let names = known().filter_map(|mut words| words.next());
        let mut paths: Vec<PathBuf> = names.filter_map(|name| find_program(name, |_| true)).collect();
        if !paths.contains(&current) {
            paths.push(current.clone());
        }
        paths
            .into_iter()
            .map(|path| ShellInfo { name: name_of(&path), is_current: path == current, path })
            .collect()
    }

    pub fn choose(&self, wanted: Option<&str>) -> Result<ShellInfo, HostError> {
        let find = |wanted: &str| {
            let path = if wanted.contains('/') {
                Some(self.folder().join(wanted))
            } else {
                find_program(wanted, |_| true)
            };
            path.filter(|path| is_program(path) && arguments(&name_of(path)).is_some()).ok_or_else(|| {
                let names: Vec<String> = self.list().into_iter().map(|shell| shell.name).collect();
                HostError::NoSuchShell { wanted: prill_text::one_line(wanted, 80), found: names.join(", ") }
            })
        };
        let chosen = wanted.map(find).transpose()?;
        *lock(&self.program) = chosen;
        let path = self.program();
        Ok(ShellInfo { name: name_of(&path), path, is_current: true })
    }

    pub fn folder(&self) -> &Path {
        &self.options.workspace
    }

    pub fn spawn(
        &self,
        line: &str,
        confinement: Option<&Confinement>,
        input: BorrowedFd,
        output: BorrowedFd,
    ) -> io::Result<Pid> {
        let program = &self.program();
        let mut arguments: Vec<&str> = arguments(&name_of(program)).ok_or(io::ErrorKind::Unsupported)?;
        arguments.push(line);
        let environment = self.environment.get_or_init(|| self.environment());
        let launch = Launch { program, arguments: &arguments, environment, folder: self.folder() };
        match confinement {
            Some(confinement) => confinement.spawn(&launch, input, output),
            None => launch.spawn(input, output),
        }
    }

    fn program(&self) -> PathBuf {
        let automatic = || find_program("bash", |_| true).unwrap_or_else(|| POSIX_SHELL.into());
        lock(&self.program).get_or_insert_with(automatic).clone()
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

/// Each shell's name and then its options.
fn known() -> impl Iterator<Item = impl Iterator<Item = &'static str>> {
    SHELLS.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' '))
}

fn arguments(name: &str) -> Option<Vec<&'static str>> {
    known().map(Vec::from_iter).find(|words| words[0] == name)
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
