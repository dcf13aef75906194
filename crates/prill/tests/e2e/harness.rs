use std::io::Write;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use prill_testkit::model::ScriptedModel;
use prill_testkit::{Response, Scratch, Transport};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub const PRILL: &str = env!("CARGO_BIN_EXE_prill");

/// A scratch project whose default model is a scripted one. If the environment names a transport, prill
/// reaches it through that.
pub struct Project {
    transport: Option<Transport>,
    scratch: Scratch,
    pub model: ScriptedModel,
}

impl Deref for Project {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Project {
    pub fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        Self::with(ScriptedModel::new(replies))
    }

    pub fn with(model: ScriptedModel) -> Self {
        let project = Self { transport: None, scratch: Scratch::default(), model };
        if std::env::var_os(Transport::VARIABLE).is_some() { project.on_a_peer() } else { project }
    }

    pub fn on_a_peer(mut self) -> Self {
        self.transport.get_or_insert_with(|| Transport::start(self.scratch.root(), PRILL));
        self
    }

    /// prill's home on the machine that has the project.
    pub fn home_there(&self) -> PathBuf {
        self.transport.as_ref().map_or_else(|| self.home(), Transport::home)
    }

    /// The arguments that lead prill to a folder of the project.
    pub fn way_to(&self, folder: &str) -> [String; 2] {
        let folder = self.project().join(folder).components().as_path().display().to_string();
        match &self.transport {
            Some(transport) => ["--remote".into(), format!("{}{folder}", transport.origin)],
            None => ["--cwd".into(), folder],
        }
    }

    pub fn prill(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(PRILL);
        if let Some(transport) = &self.transport {
            // Away from the project, so that nothing works by finding it on this side.
            command.env("PATH", transport.path_variable()).current_dir(self.home());
            command.args(self.way_to("").iter().filter(|_| !arguments.contains(&"--remote")));
        }
        command.args(arguments).env("DEFAULT_PROVIDER", "compatible").env("COMPATIBLE_MODEL", "mock");
        command.env("COMPATIBLE_BASE_URL", self.model.base_url());
        command
    }

    /// prill as started by another program, which gets `own` arguments first.
    pub fn through(&self, program: &str, own: &[&str], arguments: &[&str]) -> Command {
        let mut command = self.command(program);
        let prill = self.prill(arguments);
        command.envs(prill.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(own).arg(PRILL).args(prill.get_args());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.prill(arguments))
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run_with_input(&mut self.prill(arguments), input)
    }
}

pub fn run(command: &mut Command) -> Ran {
    finish(command.spawn().unwrap())
}

pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // prill may refuse the input before it has read all of it.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    finish(child)
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn command(line: &str) -> (&'static str, Value) {
    ("run_command", json!({"command": line}))
}

/// A `sleep` that no other test runs, since process ids mean nothing outside the sandbox.
pub struct Sleeper(pub String);

impl Sleeper {
    pub fn new(tag: u8) -> Self {
        Self(format!("sleep 600.{}{tag}", std::process::id()))
    }

    pub fn is_running(&self) -> bool {
        let listed = Command::new("ps").args(["-A", "-o", "args="]).output().unwrap().stdout;
        String::from_utf8_lossy(&listed).lines().any(|line| line.trim() == self.0)
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exited(0)
    }

    /// It said one line, which holds each of `words`, and printed no answer.
    #[track_caller]
    pub fn refused(self, code: i32, words: &[&str]) {
        let ran = self.exited(code);
        assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("", 1), "{ran:#?}");
        assert_has(&ran.stderr, words);
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn json(&self) -> Value {
        self.json_lines().pop().unwrap()
    }
}

/// `text` holds each of `parts`, in that order.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1;
    }
}
