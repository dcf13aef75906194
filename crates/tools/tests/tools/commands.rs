use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use prill_agent::ToolOutput;
use serde_json::json;

use crate::rig::{HIDDEN_VARIABLE, Rig, assert_passes, eventually, is_alive, rerun};

/// Starts a plain child, one that ignores SIGTERM, and one in a process group of its own.
const FAMILY: &str = "sleep 600 & echo $! >>pids; (trap '' TERM; exec sleep 600) & echo $! >>pids; \
                      set -m; sleep 600 >/dev/null 2>&1 & echo $! >>pids; set +m; printf up";

fn living(rig: &Rig) -> Vec<bool> {
    rig.string("pids").lines().map(is_alive).collect()
}

#[tokio::test]
async fn output_comes_in_order_with_how_it_ended() {
    let rig = Rig::new();
    assert_eq!(rig.run("echo a; echo b >&2; echo c >f; cat f").await, ToolOutput::text("a\nb\nc\n"));
    assert_eq!(*rig.live.lock().unwrap(), "a\nb\nc\n");
    assert_eq!(rig.run("true").await, ToolOutput::text("The command succeeded, with no output."));
    assert_eq!(
        rig.run("printf no; exit 3").await,
        ToolOutput::error("no\n[The command exited with code 3.]")
    );
    assert_eq!(rig.run("kill -9 $$").await, ToolOutput::error("[The command was ended by signal 9.]"));
    assert_eq!(rig.run("yes | head -1").await, ToolOutput::text("y\n"));
    assert!(!rig.saved_output.exists());
}

#[tokio::test]
async fn output_is_clean() {
    let output = Rig::new().run(r"printf '\033[31mred\033[0m\n1%%\r50%%\r100%%\n\377\0語'").await;
    assert_eq!(output.text, "red\n100%\n\u{fffd}␀語");
}

#[tokio::test]
async fn what_a_command_leaves_behind_lives_until_shutdown() {
    let rig = Rig::new();
    assert_eq!(rig.run(FAMILY).await, ToolOutput::text("up"));
    assert_eq!(living(&rig), [true; 3]);
    rig.host.shutdown().await;
    assert_eq!(living(&rig), [false; 3]);
}

#[tokio::test]
async fn a_timeout_kills_everything_and_keeps_the_output() {
    let rig = Rig::new();
    let output =
        rig.call("run_command", json!({"command": format!("{FAMILY}; sleep 600 | cat"), "timeout": 1})).await;
    let text = "up\n[Killed after 1 s. If it needs longer, raise `timeout`, or run it in the background.]";
    assert_eq!((output, living(&rig)), (Ok(ToolOutput::error(text)), vec![false; 3]));
}

#[tokio::test]
async fn a_cancel_or_a_dropped_call_kills_everything() {
    let command = format!("{FAMILY}; sleep 600 | cat");
    let is_up = async |rig: &Rig| eventually("live output", || *rig.live.lock().unwrap() == "up").await;

    let rig = Rig::new();
    let (output, ()) = tokio::join!(rig.run(&command), async {
        is_up(&rig).await;
        rig.cancel.cancel();
    });
    assert_eq!((output, living(&rig)), (ToolOutput::error("up\n[The command was stopped.]"), vec![false; 3]));
    rig.run("touch late").await;
    assert!(!rig.root.join("late").exists());

    let rig = Rig::new();
    tokio::select! {
        output = rig.run(&command) => panic!("{output:?}"),
        () = is_up(&rig) => {}
    }
    eventually("all dead", || living(&rig) == [false; 3]).await;
}

#[tokio::test]
async fn commands_do_not_outlive_a_killed_prill() {
    let scratch = tempfile::tempdir().unwrap();
    let Some(mut command) = rerun("commands::commands_do_not_outlive_a_killed_prill", ":") else {
        let rig = Rig::new();
        println!("pid {}", rig.run("sleep 600 & echo $!").await.text);
        rig.run("sleep 600").await;
        return;
    };
    let mut prill = command.env("TMPDIR", scratch.path()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(prill.stdout.take().unwrap()).lines();
    let pid = lines.find_map(|line| Some(line.unwrap().split_once("pid ")?.1.to_owned())).unwrap();
    assert!(is_alive(&pid));
    prill.kill().unwrap();
    prill.wait().unwrap();
    eventually("the command died", || !is_alive(&pid)).await;
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    let setup = "export GIT_EDITOR='sleep 600;' EDITOR='sleep 600;' PAGER='sleep 600' BASH_ENV=./rc \
                 GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1";
    if let Some(child) = rerun("commands::nothing_waits_for_a_person", setup) {
        return assert_passes(child);
    }
    let rig = Rig::with("rc", "echo rc was run");
    let commit = rig.run("git init -q; git add .; git -c user.name=a -c user.email=a@b commit").await;
    assert!(commit.is_error && commit.text.contains("empty commit message"), "{commit:?}");
    let output = rig
        .run("read x; echo $?; $EDITOR rc; echo $?; echo paged | $PAGER; (: </dev/tty) 2>&- || echo no tty");
    assert_eq!(output.await.text, "1\n1\npaged\nno tty\n");
}

#[tokio::test]
async fn hidden_variables_are_not_passed_on() {
    assert!(std::env::var_os(HIDDEN_VARIABLE).is_some());
    let output = Rig::new().run(&format!("echo ${{{HIDDEN_VARIABLE}-hidden}} $CARGO_PKG_VERSION")).await;
    assert_eq!(output.text, format!("hidden {}\n", env!("CARGO_PKG_VERSION")));
}

fn spill_path(rig: &Rig) -> String {
    let mut files = fs::read_dir(&rig.saved_output).unwrap();
    files.next().unwrap().unwrap().path().to_str().unwrap().into()
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_the_rest_can_be_read() {
    let mut rig = Rig::new();
    rig.options.max_lines = 6;
    assert_eq!(rig.run("seq 6").await.text, "1\n2\n3\n4\n5\n6\n");
    let text = rig.run("seq 50000").await.text;
    let path = spill_path(&rig);
    let note = format!("[49994 lines (282.1 KiB) left out. All the output is in {path}]");
    assert_eq!(text, format!("1\n2\n{note}\n49997\n49998\n49999\n50000\n"));
    let page = rig.text("read_file", json!({"path": path, "offset": 777, "limit": 1})).await;
    assert_eq!(page, "777\t777\n[Lines 777-777 of 50000. Read on with offset 778.]");
    assert_eq!(fs::metadata(&rig.saved_output).unwrap().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn a_flood_is_bounded_everywhere() {
    let rig = Rig::new();
    let text = rig.run("yes 0123456789012345678901234567890123456789 | head -c 9000000").await.text;
    let path = spill_path(&rig);
    assert!(
        text.len() <= rig.options.max_chars && text.contains(&format!("The output's start is in {path}]"))
    );
    assert_eq!(fs::metadata(path).unwrap().len(), 8 << 20);
    assert!(rig.live.lock().unwrap().len() < 140_000);

    let endless = rig.call("run_command", json!({"command": "yes", "timeout": 0.5})).await.unwrap();
    assert!(endless.is_error && endless.text.lines().count() == rig.options.max_lines + 2, "{endless:?}");
}

#[tokio::test]
async fn wide_characters_cross_every_limit() {
    let mut rig = Rig::with("f", "語".repeat(30_000));
    for max_chars in (0..4).chain(1000..1009) {
        rig.options.max_chars = max_chars;
        let text = rig.run("cat f").await.text;
        assert!(
            text.ends_with('語') && !text.contains('\u{fffd}') && text.len() <= max_chars.max(400),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_missing_workspace_is_named() {
    let rig = Rig::new();
    fs::remove_dir(&rig.root).unwrap();
    let message = format!("Cannot start the command in {}: no such file or directory.", rig.root.display());
    assert_eq!(rig.refusal("run_command", json!({"command": "true"})).await, message);
}
