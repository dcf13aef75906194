// Helpers here are test code too, though clippy counts only `#[test]` functions as such.
#![allow(clippy::unwrap_used)]

mod answers;
mod inputs;
mod processes;

use std::fs;
use std::path::PathBuf;

use prill_config::{LoadOptions, load};
use prill_hooks::{HookOutcome, HookSession, Hooks, Occasion};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROMPT: Occasion = Occasion::UserPromptSubmit { prompt: "Hello" };
const STOP: Occasion = Occasion::Stop { stop_hook_active: true, last_message: Some("Done") };

/// A trusted repository, with the working directory `sub/` inside it.
struct Project {
    folder: TempDir,
    root: PathBuf,
    hooks: Hooks,
}

impl Project {
    /// A name that starts with `~` is in the user's folder.
    fn with_files(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("my repo");
        let mut project = Self { folder, root, hooks: Hooks::default() };
        for (name, text) in [(".git", ""), ("sub/file", "")].iter().chain(files) {
            project.write(name, text);
        }
        let env = [("HOME", project.folder.path().join("~").to_str().unwrap())].into_iter().collect();
        let options = LoadOptions { cwd: project.root.join("sub"), env, ..LoadOptions::default() };
        load(&options).0.grant_trust().unwrap();
        let (config, problems) = load(&options);
        assert_eq!(problems, []);
        project.hooks = Hooks::new(&config);
        project
    }

    fn with(event: &str, handlers: Value) -> Self {
        Self::with_files(&[(".prill/hooks.json", &json!({event: handlers}).to_string())])
    }

    fn write(&self, name: &str, text: &str) {
        let path = if name.starts_with('~') { self.folder.path() } else { &self.root }.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The file's text, with `ROOT` for the project's path. The file is removed.
    fn take(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.root.join(name)).ok()?;
        fs::remove_file(self.root.join(name)).unwrap();
        Some(text.replace(self.root.to_str().unwrap(), "ROOT"))
    }

    async fn run(&self, occasion: Occasion<'_>) -> HookOutcome {
        let session = HookSession {
            session_id: "s1".into(),
            cwd: self.root.join("sub"),
            transcript_path: None,
            model: "m".into(),
            permission_mode: "default".into(),
            far: None,
        };
        self.hooks.run(&session, occasion).await
    }

    async fn before(&self, tool: &str, input: Value) -> HookOutcome {
        self.run(Occasion::PreToolUse { tool, call_id: "c1", input: input.as_object().unwrap() }).await
    }

    async fn before_ls(&self) -> HookOutcome {
        self.before("run_command", json!({"command": "ls"})).await
    }
}

fn blocked(reason: &str) -> HookOutcome {
    HookOutcome { block: Some(reason.into()), ..HookOutcome::default() }
}

fn noticed(notice: &str) -> HookOutcome {
    HookOutcome { notices: vec![notice.into()], ..HookOutcome::default() }
}
