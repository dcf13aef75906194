//! The real kernel, on files and servers that each test makes. Every guard has a control: the same
//! command must succeed when it is let out.
#![allow(clippy::unwrap_used)]

mod file_tools;
mod files;
mod kernels;
mod probe;
mod processes;
mod secrets;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::Sandbox;
use super::linux::{LandlockAbi, System};
use crate::{
    CommandRequest, Escalation, Host, Limits, LocalHost, LocalOptions, Report, SandboxMode, SandboxOptions,
    Status,
};

/// The most that the sandbox may use of the kernel.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Kernel {
    namespaces: bool,
    landlock: i32,
}

const NEWEST: Kernel = Kernel { namespaces: true, landlock: 9 };
const MOUNTS: [Kernel; 3] = [NEWEST, Kernel { landlock: 4, ..NEWEST }, Kernel { landlock: 0, ..NEWEST }];
const DEGRADED: [Kernel; 2] =
    [Kernel { namespaces: false, ..NEWEST }, Kernel { namespaces: false, landlock: 4 }];
const ALL: [Kernel; 5] = [MOUNTS[0], MOUNTS[1], MOUNTS[2], DEGRADED[0], DEGRADED[1]];
const GIT: &str = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a \
                   EMAIL=a@example.com";

/// A home folder with a project in it, under the temporary folder.
struct World {
    _folder: TempDir,
    home: PathBuf,
    project: PathBuf,
    kernel: Kernel,
    sandbox: Arc<Sandbox>,
    host: LocalHost,
}

impl World {
    /// `None`, with a line that says why, if this machine has less than `kernel`.
    fn new(kernel: Kernel, adjust: impl Fn(&mut LocalOptions)) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let mut options = LocalOptions {
            workspace: home.join("project"),
            saved_output: Some(home.join(".prill/output")),
            is_hidden_variable: Arc::new(|_| false),
            sandbox: SandboxOptions {
                mode: SandboxMode::Workspace,
                prill_home: home.join(".prill"),
                user_home: Some(home.clone()),
                ..SandboxOptions::default()
            },
        };
        adjust(&mut options);
        let project = options.workspace.clone();
        fs::create_dir_all(&project).unwrap();
        let sandbox = Sandbox::new(options);
        let system = System::start_with(sandbox.policy(), LandlockAbi(kernel.landlock), kernel.namespaces);
        match system {
            Ok(system)
                if system.can_nest() == kernel.namespaces
                    && LandlockAbi::of_kernel().0 >= kernel.landlock =>
            {
                sandbox.enforcer.get_or_init(|| Ok(sandbox.enforce_with(system)));
            }
            _ => {
                eprintln!("skipped: this machine lacks the user namespaces or the Landlock of {kernel:?}");
                return None;
            }
        }
        let sandbox = Arc::new(sandbox);
        Some(Self {
            _folder: folder,
            home,
            project,
            kernel,
            host: LocalHost::with(Arc::clone(&sandbox)),
            sandbox,
        })
    }

    fn each(kernels: &[Kernel]) -> impl Iterator<Item = Self> {
        kernels.iter().filter_map(|kernel| Self::new(*kernel, |_| {}))
    }

    /// `$H` is the home folder, and `probe` runs [`probe::probe`].
    fn request(&self, line: &str, escalation: Option<Escalation>) -> CommandRequest {
        let (home, tests) = (self.home.display(), std::env::current_exe().unwrap());
        let probe = format!("PROBE=\"$*\" '{}' --ignored --nocapture sandbox::tests::probe", tests.display());
        let command = format!("set -e; H='{home}'; export HOME=$H; {GIT}; probe() {{ {probe}; }}; {line}");
        CommandRequest { command, limits: Limits { bytes: 8000, lines: 200 }, escalation }
    }

    async fn run(&self, line: &str, escalation: Option<Escalation>) -> Report {
        let (request, limit) = (self.request(line, escalation), Duration::from_secs(60));
        self.host.run(request, limit, &|_| {}, &CancellationToken::new()).await.unwrap()
    }

    async fn succeeds(&self, line: &str, escalation: Option<Escalation>) -> String {
        let report = self.run(line, escalation).await;
        let (output, kernel) = (report.output.head, self.kernel);
        assert_eq!(
            (report.status, report.obstacle),
            (Status::Exited(0), None),
            "{kernel:?} {line}\n{output}"
        );
        output
    }

    /// What the user does, outside.
    async fn user(&self, line: &str) -> String {
        self.succeeds(line, Some(Escalation::All)).await
    }

    async fn allows(&self, line: &str) -> String {
        self.succeeds(line, None).await
    }

    /// Each line fails inside, and only then is each tried outside.
    async fn stops(&self, lines: &[&str]) {
        for line in lines {
            let report = self.run(line, None).await;
            assert_ne!(report.status, Status::Exited(0), "{:?} {line}\n{}", self.kernel, report.output.head);
        }
        for line in lines {
            self.user(line).await;
        }
    }
}
