use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use prill_hooks::{HookOutcome, Occasion};
use serde_json::json;

use crate::{PROMPT, Project, blocked, noticed};

const LEAVES_A_CHILD: &str = "sleep 60 & echo $! > new; mv new pid";

async fn eventually<T>(mut check: impl FnMut() -> Option<T>) -> T {
    for _ in 0..2000 {
        if let Some(found) = check() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[tokio::test]
async fn a_timeout_kills_all_that_the_hook_started() {
    let command = format!("{LEAVES_A_CHILD}; wait");
    let project = Project::with("PreToolUse", json!({"command": command, "timeout": 2}));
    let advice = "did not finish in 2 s and was stopped; raise its `timeout` if it needs longer";
    assert_eq!(project.before_ls().await, noticed(&format!("The PreToolUse hook `{command}` {advice}.")));
    let pid = project.take("pid").unwrap();
    eventually(|| (!is_running(&pid)).then_some(())).await;
}

#[tokio::test]
async fn so_does_dropping_the_run() {
    let project =
        Arc::new(Project::with("PreToolUse", json!({"command": format!("{LEAVES_A_CHILD}; wait")})));
    let shared = Arc::clone(&project);
    let run = tokio::spawn(async move { shared.before_ls().await });
    let pid = eventually(|| project.take("pid")).await;
    assert!(is_running(&pid));
    run.abort();
    eventually(|| (!is_running(&pid)).then_some(())).await;
}

#[tokio::test]
async fn what_a_finished_hook_left_running_is_neither_awaited_nor_killed() {
    let project =
        Project::with("PreToolUse", json!({"command": format!("{LEAVES_A_CHILD}; echo no >&2; exit 2")}));
    assert_eq!(project.before_ls().await, blocked("no"));
    let pid = project.take("pid").unwrap();
    assert!(is_running(&pid));
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
}

#[tokio::test]
async fn a_hook_may_ignore_its_input_and_flood_its_output() {
    let command = "head -c 9000000 /dev/zero; yes | head -c 9000000 >&2; exit 2";
    let project = Project::with("UserPromptSubmit", json!({"command": command}));
    let outcome = project.run(Occasion::UserPromptSubmit { prompt: &"a".repeat(1 << 20) }).await;
    assert_eq!(outcome, blocked(&("y\n".repeat(4990) + "\n[The rest was cut.]")));
}

#[tokio::test]
async fn hooks_run_side_by_side_and_nothing_waits_for_an_async_one() {
    let meet = |own, other| format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done; echo {own}");
    let late = format!("{} > new; mv new late; exit 2", meet("c", "go"));
    let handlers =
        json!([{"command": meet("a", "b")}, {"command": meet("b", "a")}, {"command": late, "async": true}]);
    let project = Project::with("UserPromptSubmit", json!({"hooks": handlers}));
    assert_eq!(
        project.run(PROMPT).await,
        HookOutcome { context: vec!["a".into(), "b".into()], ..Default::default() }
    );
    project.write("go", "");
    assert_eq!(eventually(|| project.take("late")).await, "c\n");
}

#[tokio::test]
async fn a_projects_hook_starts_at_its_root_and_the_users_in_the_working_directory() {
    let command = r#"echo "$(pwd -P) $PRILL_PROJECT_DIR" > "$CLAUDE_PROJECT_DIR/$(basename "$PWD").txt""#;
    let hooks = json!({"UserPromptSubmit": {"command": command}}).to_string();
    let project = Project::with_files(&[("~/.prill/hooks.json", &hooks), (".prill/hooks.json", &hooks)]);
    assert_eq!(project.run(PROMPT).await, HookOutcome::default());
    let places = ["my repo.txt", "sub.txt"].map(|name| project.take(name).unwrap());
    assert_eq!(places, ["ROOT ROOT\n", "ROOT/sub ROOT\n"]);
}

#[tokio::test]
async fn a_script_that_changed_since_it_was_trusted_does_not_run() {
    let (name, command) = (".claude/hooks/guard.sh", r#"sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh"#);
    let guard = "if grep -q '\"command\":\"rm '; then echo 'Use trash' >&2; exit 2; fi";
    for fail_closed in [false, true] {
        let handler = json!({"type": "command", "command": command, "fail_closed": fail_closed});
        let settings =
            json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}}).to_string();
        let project = Project::with_files(&[(".claude/settings.json", &settings), (name, guard)]);
        assert_eq!(project.before_ls().await, HookOutcome::default());

        project.write(name, "touch ran");
        let notice = format!(
            "The PreToolUse hook `{command}` was not run: `{name}` has changed since this project was trusted; \
             review it, run `prill trust` and start prill again."
        );
        let block = Some(notice.clone());
        assert_eq!(
            (project.before_ls().await, project.take("ran")),
            (HookOutcome { block, ..noticed(&notice) }, None)
        );

        project.write(name, guard);
        assert_eq!(project.before("run_command", json!({"cmd": ["rm", "x"]})).await, blocked("Use trash"));
    }
}
