use std::sync::Arc;
use std::time::Duration;

use prill_host::{
    CommandRequest, Host, Limits, LocalHost, LocalOptions, Protection, SandboxMode, SandboxOptions, Status,
};
use tokio_util::sync::CancellationToken;

use crate::{World, sh};

#[tokio::test]
async fn a_confined_sub_agent_can_use_git_but_not_the_store() {
    let world = World::new("echo 1 > a; commit; echo 2 > a; echo SECRET=1 > .env");
    let worktree = world.worktree().await;
    let host = LocalHost::new(LocalOptions {
        workspace: worktree.path().to_owned(),
        saved_output: None,
        is_hidden_variable: Arc::new(|_| false),
        sandbox: SandboxOptions {
            mode: SandboxMode::Workspace,
            prill_home: world.home.join(".prill"),
            user_home: Some(world.home.clone()),
            hide: vec![world.project.join(".env")],
            ..SandboxOptions::default()
        },
    });
    if let Protection::Absent { cause } = host.protection().await {
        return eprintln!("skipped: {cause}");
    }
    let run = async |line: &str| {
        let command = format!("set -e; export HOME='{}'; {line}", world.home.display());
        let request =
            CommandRequest { command, limits: Limits { bytes: 8000, lines: 200 }, escalation: None };
        let report =
            host.run(request, Duration::from_secs(120), &|_| {}, &CancellationToken::new()).await.unwrap();
        (report.status == Status::Exited(0), report.output.head.trim_end().to_owned())
    };
    let work = "echo 3 > a; git status -s; git diff | tail -2; git show HEAD~:a; git commit -qam mine; git status -s";
    assert_eq!(run(work).await, (true, " M a\n-2\n+3\n1".to_owned()));
    let project = world.project.display();
    let stopped = [
        "echo >> ../one.base/config".to_owned(),
        format!("touch '{project}/.git/objects/a'"),
        format!("grep SECRET '{project}/.env'"),
    ];
    for line in &stopped {
        assert!(!run(line).await.0, "{line}");
    }
    host.shutdown().await;
    for line in &stopped {
        sh(worktree.path(), line);
    }
    let merge = worktree.merge().await.unwrap();
    assert_eq!(world.names(&merge.paths), "a");
    merge.apply().await.unwrap();
    assert_eq!(sh(&world.project, "cat a"), "3\n");
}
