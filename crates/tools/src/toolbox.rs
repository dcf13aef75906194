use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prill_agent::{Action, Arguments, Tool, ToolError};
use prill_host::{Host, HostError, Limits, Location};
use prill_protocol::{Effect, FileStamp, Intent, Reach, ToolSpec};
use serde::Deserialize;

use crate::arguments::Args;
use crate::seen::Seen;
use crate::{ImageLimits, change, command, find, read};

const FULL_SPECS: &str = include_str!("../specs/full.json");
const LEAN_SPECS: &str = include_str!("../specs/lean.json");
/// Kept free in each result for the note that says how to get the rest.
const NOTE_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ToolOptions {
    /// Four tools and plain results, for a small model.
    pub lean: bool,
    pub max_chars: usize,
    pub max_lines: usize,
    /// For a command that does not give its own.
    pub command_timeout: Duration,
    pub image_limits: ImageLimits,
}

/// The tools of one conversation. Every set that it hands out shares what the model has seen.
pub struct Toolbox {
    host: Arc<dyn Host>,
    seen: Seen,
}

impl Toolbox {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, seen: Seen::default() }
    }

    pub fn tools(&self, options: &ToolOptions) -> Vec<Arc<dyn Tool>> {
        let kit = Kit { host: Arc::clone(&self.host), seen: self.seen.clone(), options: *options };
        let specs: Vec<ToolSpec> = serde_json::from_str(if options.lean { LEAN_SPECS } else { FULL_SPECS })
            .expect("the built-in specs are valid");
        let build = |spec: ToolSpec| -> Arc<dyn Tool> {
            let kind =
                serde_json::from_value(spec.name.as_str().into()).expect("each spec names a built-in tool");
            Arc::new(BuiltIn { kind, spec, kit: kit.clone() })
        };
        specs.into_iter().map(build).collect()
    }

    /// Takes the stamps of a resumed conversation, oldest first.
    pub fn remember(&self, stamp: &FileStamp) {
        self.seen.remember(stamp);
    }
}

/// What every tool works with.
#[derive(Clone)]
pub struct Kit {
    pub host: Arc<dyn Host>,
    pub seen: Seen,
    pub options: ToolOptions,
}

impl Kit {
    /// The room for a result's content. It is counted in bytes, which track tokens better than characters do.
    pub fn limits(&self) -> Limits {
        let ToolOptions { max_chars, max_lines, .. } = self.options;
        Limits { bytes: (max_chars - NOTE_BYTES.min(max_chars / 2)).max(4), lines: max_lines.max(1) }
    }
}

pub fn absolute(file: &Location) -> String {
    file.path.to_string_lossy().into_owned()
}

pub fn read_intent(title: String, file: &Location) -> Intent {
    Intent { title, effect: Effect::Read { path: absolute(file) }, reach: Reach::Confined }
}

pub fn failed(error: HostError) -> ToolError {
    ToolError::Failed(error.to_string())
}

/// Runs work that can take a while on a large file off the async threads.
pub async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|error| ToolError::Failed(format!("The tool broke ({error}); try another way.")))?
}

/// How many of `lines` fit in `bytes`, and at least one.
pub fn count_fitting(lines: &[String], bytes: usize) -> usize {
    let mut used = 0;
    let fitting = lines.iter().take_while(|line| {
        used += line.len() + 1;
        used <= bytes
    });
    fitting.count().max(1).min(lines.len())
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    ReadFile,
    WriteFile,
    EditFile,
    DeleteFile,
    ListFiles,
    Search,
    RunCommand,
    Process,
}

struct BuiltIn {
    kind: Kind,
    spec: ToolSpec,
    kit: Kit,
}

#[async_trait]
impl Tool for BuiltIn {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn aliases(&self) -> &[&str] {
        match self.kind {
            Kind::ReadFile => &["read", "readfile", "view", "view_file", "view_image", "open_file", "cat"],
            Kind::WriteFile => &["write", "writefile", "create_file", "write_to_file", "save_file"],
            Kind::EditFile => {
                &["edit", "editfile", "str_replace", "replace", "replace_in_file", "search_replace"]
            }
            Kind::DeleteFile => &["delete", "remove_file", "rm"],
            Kind::ListFiles => &["ls", "list", "glob", "find", "list_dir", "list_directory", "find_files"],
            Kind::Search => &["grep", "rg", "grep_search", "search_files", "search_file_content"],
            Kind::RunCommand => &[
                "bash",
                "shell",
                "sh",
                "run",
                "exec",
                "exec_command",
                "execute_command",
                "shell_command",
                "run_shell_command",
                "run_terminal_cmd",
                "terminal",
            ],
            Kind::Process => &[],
        }
    }

    fn is_read_only(&self) -> bool {
        matches!(self.kind, Kind::ReadFile | Kind::ListFiles | Kind::Search)
    }

    fn on_results_sent(&self) {
        self.kit.seen.confirm_reads();
    }

    async fn prepare(&self, arguments: Arguments) -> Result<Action, ToolError> {
        let (kit, args) = (self.kit.clone(), Args::new(arguments));
        match self.kind {
            Kind::ReadFile => read::read_file(kit, args).await,
            Kind::WriteFile => change::write_file(kit, args).await,
            Kind::EditFile => change::edit_file(kit, args).await,
            Kind::DeleteFile => change::delete_file(kit, args).await,
            Kind::ListFiles => find::list_files(kit, args).await,
            Kind::Search => find::search(kit, args).await,
            Kind::RunCommand => command::run_command(kit, args).await,
            Kind::Process => command::process(kit, args).await,
        }
    }
}
