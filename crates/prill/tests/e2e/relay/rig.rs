//! A running relay, and machines to join it from.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use prill_testkit::{Response, Scratch, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::harness::{PRILL, Project};

pub const SECRET: &str = "9b2e51c7d04af8e6b3a7";
pub const LINE: &str =
    r#"curl -fsSL -H "X-RC-Bootstrap-Secret: ${RC_BOOTSTRAP_SECRET}" "${RC_HOST}/remote/bootstrap.sh" | sh"#;

/// A process group that ends with its test. What it prints goes to a file.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).process_group(0).spawn().unwrap();
        Self { child, log }
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Returns all that it has printed.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        wait_until(|| self.printed().contains(text) || self.child.try_wait().unwrap().is_some());
        let printed = self.printed();
        assert!(printed.contains(text), "no {text:?} in:\n{printed}");
        printed
    }

    pub fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> Option<i32> {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

pub fn system() -> String {
    let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    format!("{os}-{}", std::env::consts::ARCH)
}

pub struct Relay {
    pub server: Running,
    pub url: String,
    pub host: Project,
}

impl Relay {
    /// `settings` are those of `remote_exec`. A debug build is too large to fetch in each test, so
    /// peers are given a script that starts it.
    pub fn new(replies: impl IntoIterator<Item = Response>, settings: &[&str]) -> Self {
        Self::of(Project::new(replies), settings, &[])
    }

    pub fn of(host: Project, settings: &[&str], arguments: &[&str]) -> Self {
        host.write(format!("binaries/prill-{}", system()), format!("#!/bin/sh\nexec '{PRILL}' \"$@\"\n"));
        let secret = format!("bootstrap_access_secret: {SECRET}");
        let all = [&[&*secret, "relay_bind: '127.0.0.1:0'", "binary_dir: binaries"], settings].concat();
        host.set(&format!("remote_exec: {{{}}}", all.join(", ")));
        let (server, url) = start(&host, arguments);
        Self { server, url, host }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// Kills the server, and starts another on its port.
    pub fn restart(&mut self, arguments: &[&str]) {
        self.server.signal(Signal::KILL);
        self.server.wait_exit();
        let bind = format!("remote_exec.relay_bind={}", self.address());
        self.server = start(&self.host, &[&["--set", &bind], arguments].concat()).0;
    }

    pub fn peers(&self) -> Vec<Value> {
        self.host.run(&["relay", "peers", "--json"]).ok().json().as_array().unwrap().clone()
    }

    /// The bootstrap line, for a machine called `box`.
    pub fn line(&self, machine: &Scratch) -> Command {
        let mut command = machine.command("sh");
        command.args(["-c", LINE]).env("RC_HOST", &self.url).env("RC_BOOTSTRAP_SECRET", SECRET);
        command.env("PRILL_PEER_NAME", "box");
        command
    }

    /// The tests may have a terminal, which the peer must leave alone.
    pub fn quiet_line(&self, machine: &Scratch) -> Command {
        let mut command = self.line(machine);
        command.env("PRILL_PEER_CHAT", "no");
        command
    }

    pub fn join(&self, machine: &Scratch) -> Running {
        join(&mut self.quiet_line(machine), machine)
    }
}

pub fn join(line: &mut Command, machine: &Scratch) -> Running {
    let mut peer = Running::start(line, machine.home().join("peer.log"));
    peer.wait_for("Online as");
    peer
}

fn start(host: &Project, arguments: &[&str]) -> (Running, String) {
    let mut server =
        Running::start(host.prill(&["--server"]).args(arguments), host.home().join("server.log"));
    let printed = server.wait_for(LINE);
    let url = printed.split_once("listens on ").unwrap().1.split_once(". ").unwrap().0.to_owned();
    (server, url)
}
