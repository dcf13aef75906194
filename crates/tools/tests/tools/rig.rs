use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prill_agent::{Action, CallContext, ToolError, ToolOutput};
use prill_host::{Host, SandboxMode};
use prill_tools::{ImageLimits, ToolOptions, Toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub const IMAGE_LIMITS: ImageLimits =
    ImageLimits { max_edge_px: 200, max_bytes: 20_000, import_max_bytes: 1 << 20, max_pixels: 1_000_000 };
/// Cargo sets it for every test.
pub const HIDDEN_VARIABLE: &str = "CARGO_PKG_NAME";
const IS_CHILD: &str = "PRILL_TEST_IS_CHILD";

pub struct Rig {
    _folder: TempDir,
    pub root: PathBuf,
    pub saved_output: PathBuf,
    pub host: Arc<dyn Host>,
    pub toolbox: Toolbox,
    pub options: ToolOptions,
    pub cancel: CancellationToken,
    pub live: Arc<Mutex<String>>,
}

impl Rig {
    pub fn new() -> Self {
        Self::in_mode(SandboxMode::Off)
    }

    pub fn in_mode(mode: SandboxMode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("work");
        fs::create_dir(&root).unwrap();
        let (host, saved_output) = crate::machine::host(&root, mode);
        let options = ToolOptions {
            lean: false,
            max_chars: 4000,
            max_lines: 100,
            command_timeout: Duration::from_secs(60),
            image_limits: IMAGE_LIMITS,
        };
        let (toolbox, cancel, live) = (Toolbox::new(host.clone()), CancellationToken::new(), Arc::default());
        Self { _folder: folder, root, saved_output, host, toolbox, options, cancel, live }
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let rig = Self::new();
        rig.put(name, bytes);
        rig
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.root.join(name)).unwrap()
    }

    pub fn string(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn absolute(&self, name: &str) -> String {
        self.root.join(name).to_str().unwrap().into()
    }

    pub async fn prepare(&self, tool: &str, arguments: Value) -> Result<Action, ToolError> {
        let tools = self.toolbox.tools(&self.options);
        let tool = tools.iter().find(|it| it.spec().name == tool || it.aliases().contains(&tool)).unwrap();
        tool.on_results_sent();
        tool.prepare(arguments.as_object().unwrap().clone()).await
    }

    pub async fn finish(&self, action: Action) -> Result<ToolOutput, ToolError> {
        let live = Arc::clone(&self.live);
        let on_output = Arc::new(move |text: &str| live.lock().unwrap().push_str(text));
        action.run(CallContext { cancel: self.cancel.clone(), on_output }).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        self.finish(self.prepare(tool, arguments).await?).await
    }

    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.unwrap().text
    }

    pub async fn refusal(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.unwrap_err().to_string()
    }

    pub async fn read(&self, path: &str) -> String {
        self.text("read_file", json!({"path": path})).await
    }

    pub async fn write(&self, path: &str, content: &str) -> Result<ToolOutput, ToolError> {
        self.call("write_file", json!({"path": path, "content": content})).await
    }

    pub async fn edit(&self, path: &str, old: &str, new: &str) -> Result<ToolOutput, ToolError> {
        self.call("edit_file", json!({"path": path, "old_string": old, "new_string": new})).await
    }

    pub async fn run(&self, command: &str) -> ToolOutput {
        self.call("run_command", json!({"command": command})).await.unwrap()
    }
}

pub fn utf16(order: fn(u16) -> [u8; 2], text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

pub async fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_so() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A zombie counts as dead, since a container may have nobody to reap it.
pub fn is_alive(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().unwrap();
    let state = if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit(") ").next().unwrap().to_owned()
    } else {
        let listing = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
        String::from_utf8(listing.stdout).unwrap()
    };
    !state.is_empty() && !state.starts_with('Z')
}

/// For a test that needs a process of its own: a command that runs `test` again after the shell
/// line `setup`, or `None` in that process.
pub fn rerun(test: &str, setup: &str) -> Option<Command> {
    if std::env::var_os(IS_CHILD).is_some() {
        return None;
    }
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{setup}; exec \"$0\" --exact {test} --nocapture"));
    command.arg(std::env::current_exe().unwrap()).env(IS_CHILD, "1");
    Some(command)
}

pub fn assert_passes(mut command: Command) {
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}
