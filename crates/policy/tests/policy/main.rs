//! Commands here are only parsed and judged. None is run.

#![allow(clippy::unwrap_used)]

mod auto;
mod commands;
mod far;
mod memory;
mod modes;
mod outside;
mod rules;
mod syntax;

use std::fs;
use std::path::PathBuf;

use prill_config::{Config, Home};
use prill_policy::{Call, Policy, Ruling};
use prill_protocol::Effect;
use serde_json::{Value, json};
use tempfile::TempDir;

const IGNORED: &str =
    "/target\nnode_modules/\n__pycache__/\ndist/*\n.env\n/data/\n*.sqlite\n*.log\n!keep.sqlite\n";
const FILES: [&str; 24] = [
    ".git/HEAD",
    ".git/index.lock",
    ".git/refs/heads/main",
    ".env",
    ".env.example",
    "README.md",
    "notes.txt",
    "test.log",
    "excluded.csv",
    "src/main.rs",
    "src/old.rs",
    "src/keep.sqlite",
    "src/__pycache__/a.pyc",
    "app/main.py",
    "app/db/dev.sqlite",
    "build/run.sh",
    "build/.env",
    "data/raw/one.bin",
    "dist/app.js",
    "docs/a.txt",
    "lib/local.cfg",
    "node_modules/a/.env",
    "target/debug/app",
    "web/node_modules/b/index.js",
];

/// A repository with ignored files, beside a home of its own.
struct Project {
    folder: TempDir,
    config: Config,
}

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let root = base.join("home/project");
        let rules =
            [(".gitignore", IGNORED), ("lib/.gitignore", "*.cfg"), (".git/info/exclude", "excluded.csv")];
        for (name, text) in FILES.map(|name| (name, "")).into_iter().chain(rules) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        std::os::unix::fs::symlink("data", root.join("link")).unwrap();
        let config = Config {
            home: Home::at(base.join("home/.prill")),
            env: [("HOME", base.join("home").to_str().unwrap())].into_iter().collect(),
            cwd: root.clone(),
            project: root,
            ..Config::default()
        };
        Self { folder, config }
    }

    fn path(&self, name: &str) -> String {
        self.config.project.join(name).to_str().unwrap().into()
    }

    fn saved_file(&self) -> PathBuf {
        self.config.home.project_state(&self.config.project).join("approvals.json")
    }

    fn load(&self, settings: Value) -> (Policy, Vec<String>) {
        Policy::new(&Config { settings: serde_json::from_value(settings).unwrap(), ..self.config.clone() })
    }

    fn policy(&self, default_mode: &str, rules: Value) -> Policy {
        let (policy, warnings) =
            self.load(json!({"approval": {"default_mode": default_mode, "rules": rules}}));
        assert_eq!(warnings, [""; 0]);
        policy
    }

    fn read(&self, name: &str) -> Effect {
        Effect::Read { path: self.path(name) }
    }

    fn write(&self, name: &str) -> Effect {
        Effect::Write { path: self.path(name), diff: String::new() }
    }
}

fn command(text: &str) -> Effect {
    Effect::Command { command: text.into(), background: false }
}

fn mcp(server: &str, tool: &str) -> Effect {
    Effect::Mcp { server: server.into(), tool: tool.into(), arguments: "{}".into(), is_read_only: false }
}

fn call<'a>(tool: &'a str, effect: &'a Effect) -> Call<'a> {
    Call { tool, effect, leaves_sandbox: None, is_covered: true }
}

fn run(policy: &Policy, text: &str) -> Ruling {
    policy.rule_on(&call("run_command", &command(text)))
}

fn for_commands(action: &str, pattern: &str) -> Value {
    json!({"tool_name": "run_command", "pattern": pattern, "action": action})
}

fn kind(ruling: &Ruling) -> &'static str {
    match ruling {
        Ruling::Allow => "allow",
        Ruling::Warn(_) => "warn",
        Ruling::Ask(_) => "ask",
        Ruling::Deny(_) => "deny",
    }
}

/// A table has a command on each line, with `⏎` for a line break within it.
#[track_caller]
fn assert_all(policy: &Policy, expected: &str, table: &str) {
    let commands = table.lines().map(str::trim).filter(|line| !line.is_empty());
    let rulings = commands.map(|text| (text, run(policy, &text.replace('⏎', "\n"))));
    let wrong: Vec<_> = rulings.filter(|(_, it)| kind(it) != expected).map(|it| format!("{it:?}")).collect();
    assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
}
