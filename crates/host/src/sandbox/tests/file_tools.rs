//! File tools obey the commands' rules, with no help from the kernel.

use std::path::Path;

use super::*;
use crate::{HostError, Links, ListRequest, Permit, SearchRequest};

/// Makes the files, and a host for them.
fn host(home: &Path, mode: SandboxMode) -> LocalHost {
    let files = ".ssh/id .prill/credentials .prill/skills/s diary project/.env project/.env.example \
                 project/.env.test project/.env.shared project/a/.env project/private/f data/f";
    let line = format!(
        "for f in {files}; do mkdir -p $(dirname $f); echo text > $f; done; cd project; \
         ln -s ../.ssh ssh; ln -s .env alias; ln -s ../diary .env.link; ln -s .git/hooks hooks; \
         ln -s codex .codex; git init -q; git add .env.test"
    );
    assert!(
        std::process::Command::new("sh").args(["-ec", &line]).current_dir(home).status().unwrap().success()
    );
    LocalHost::new(LocalOptions {
        workspace: home.join("project"),
        saved_output: None,
        is_hidden_variable: Arc::new(|_| false),
        sandbox: SandboxOptions {
            mode,
            writable: vec!["~/data".into()],
            hide: vec!["private".into()],
            expose: vec![".env.shared".into()],
            prill_home: home.join(".prill"),
            user_home: Some(home.into()),
            ..SandboxOptions::default()
        },
    })
}

#[tokio::test]
async fn hidden_paths_cannot_be_reached_even_with_the_sandbox_off() {
    for mode in [SandboxMode::Workspace, SandboxMode::Off] {
        let home = tempfile::tempdir().unwrap();
        let host = host(home.path(), mode);
        let hidden = "~/.ssh ~/.ssh/new ssh/id a/../ssh/id ~/.prill/credentials .env alias .env.link a/.env \
                      private/f /proc/self/environ";
        for path in hidden.split(' ') {
            assert!(matches!(host.locate(path).await, Err(HostError::Hidden(_))), "{path}");
            assert!(matches!(host.load(path, Links::Follow).await, Err(HostError::Hidden(_))), "{path}");
        }
        assert_eq!(host.load(".env", Links::Keep).await, Err(HostError::Hidden(".env".into())));

        let request = SearchRequest {
            root: host.locate("~").await.unwrap(),
            pattern: "text".into(),
            glob: None,
            limit: 99,
        };
        let found = host.search(request).await.unwrap().items;
        let names: Vec<&str> = found.iter().map(|found| found.name.rsplit('/').next().unwrap()).collect();
        assert_eq!(names, ["f", "diary", ".env.example", ".env.shared", ".env.test"]);
        let request =
            ListRequest { root: host.locate(".").await.unwrap(), glob: Some("f".into()), limit: 99 };
        assert_eq!(host.list(request).await.unwrap().items, [""; 0]);
        host.locate("~/.prill/skills/s").await.unwrap();
    }
}

#[tokio::test]
async fn a_change_that_a_command_could_not_make_says_why() {
    let outside = |reason: &str| Permit::Outside { reason: reason.into() };
    let git = outside("git's hooks and settings run programs outside the sandbox");
    let (settings, read_only) =
        (outside("`.prill` holds prill's own settings"), outside("the sandbox is read-only"));
    let elsewhere = outside("that folder is not in `sandbox.writable`");
    let hooks = outside("it sets up hooks, which run outside the sandbox");
    let cases = [
        (".claude/skills/s/SKILL.md", Permit::Inside, Permit::Inside),
        (".claude/settings.json", hooks.clone(), hooks.clone()),
        ("a/.Claude/settings.local.json", hooks.clone(), hooks.clone()),
        (".claude/hooks/h", hooks.clone(), hooks.clone()),
        (".codex/hooks.json", hooks.clone(), hooks.clone()),
        ("codex/hooks.json", hooks.clone(), hooks),
        ("new/file", Permit::Inside, Permit::Inside),
        (".git/refs/heads/config", Permit::Inside, Permit::Inside),
        ("~/data/f", Permit::Inside, Permit::Unconfined),
        ("~/diary", elsewhere.clone(), Permit::Unconfined),
        ("~/.prill/skills/s", elsewhere, Permit::Unconfined),
        (".git/config", git.clone(), git.clone()),
        ("hooks/pre-commit", git.clone(), git.clone()),
        (".git/commondir", git.clone(), git.clone()),
        ("a/.git", git.clone(), git),
        (".prill/config.yaml", settings.clone(), settings),
    ];
    for mode in [SandboxMode::Workspace, SandboxMode::Off, SandboxMode::ReadOnly] {
        let home = tempfile::tempdir().unwrap();
        let host = host(home.path(), mode);
        for (path, when_on, when_off) in &cases {
            let expected = match mode {
                SandboxMode::Workspace => when_on,
                SandboxMode::Off => when_off,
                SandboxMode::ReadOnly => &read_only,
            };
            assert_eq!(&host.load(path, Links::Follow).await.unwrap().permit, expected, "{mode:?} {path}");
        }
    }
}
