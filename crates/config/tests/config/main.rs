// Helpers here are test code too, though clippy counts only `#[test]` functions as such.
#![allow(clippy::unwrap_used)]

mod credentials;
mod definitions;
mod dotenv;
mod edit;
mod guards;
mod hooks;
mod inspect;
mod instructions;
mod layers;
mod lsp;
mod problems;
mod profiles;
mod project;
mod secrets;
mod spellings;
mod trust;
mod web;

use std::fs;
use std::path::PathBuf;

use prill_config::{Config, LoadOptions, Problem, Settings, load};
use serde_json::Value;
use tempfile::TempDir;

const USER: &str = "user/.prill/config.yaml";
const PROJECT: &str = "repo/.prill/config.yaml";

/// A user's folder `user/` beside a repository `repo/`, which is the working directory.
struct Machine {
    _folder: TempDir,
    root: PathBuf,
    options: LoadOptions,
}

impl Machine {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("repo/.git")).unwrap();
        let options = LoadOptions { cwd: root.join("repo"), ..LoadOptions::default() };
        Self { _folder: folder, root, options }.env(&[])
    }

    fn with_settings(text: impl AsRef<[u8]>) -> Self {
        Self::new().file(USER, text)
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn file(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::write(self.place(name), bytes).unwrap();
        self
    }

    fn link(self, name: &str, target: &str) -> Self {
        std::os::unix::fs::symlink(self.root.join(target), self.place(name)).unwrap();
        self
    }

    fn fifo(self, name: &str) -> Self {
        assert!(std::process::Command::new("mkfifo").arg(self.place(name)).status().unwrap().success());
        self
    }

    fn env(mut self, variables: &[(&str, &str)]) -> Self {
        let home = self.root.join("user");
        self.options.env = [("HOME", home.to_str().unwrap())].iter().chain(variables).copied().collect();
        self
    }

    fn set(mut self, overrides: &[&str]) -> Self {
        self.options.overrides = overrides.iter().map(|text| (*text).to_owned()).collect();
        self
    }

    fn extra(mut self, path: &str) -> Self {
        self.options.config_file = Some(path.into());
        self
    }

    fn cwd(mut self, name: &str) -> Self {
        self.options.cwd = self.root.join(name);
        fs::create_dir_all(&self.options.cwd).unwrap();
        self
    }

    fn short(&self, text: impl ToString) -> String {
        text.to_string().replace(&format!("{}/", self.root.display()), "")
    }

    fn shown(&self, problems: &[Problem]) -> Vec<String> {
        problems.iter().map(|problem| self.short(format!("{:?} {problem}", problem.severity))).collect()
    }

    fn load(&self) -> (Config, Vec<String>) {
        let (config, problems) = load(&self.options);
        (config, self.shown(&problems))
    }

    #[track_caller]
    fn config(&self) -> Config {
        let (config, problems) = self.load();
        assert_eq!(problems, [""; 0]);
        config
    }
}

fn settings(json: Value) -> Settings {
    serde_json::from_value(json).unwrap()
}

/// `text` as various editors and systems save it.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r").into(),
        text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\u{feff}{marked}").into(),
        marked.into(),
    ]
}
