//! What a script can rely on: the streams, the exit codes and `--json`.

use std::process::Stdio;

use prill_testkit::Response;
use prill_testkit::model::{call, calls_chunk, chunk, ending, say};
use serde_json::json;

use crate::harness::{Project, assert_has, finish};

#[test]
fn json_is_events_and_then_the_result() {
    let project = Project::new([call("run_command", json!({"command": "echo hi"})), say("Done.")]);
    let mut events = project.run(&["--json", "--yes", "-p", "go"]).ok().json_lines();
    let result = events.pop().unwrap();
    let expected = json!({
        "type": "result", "session": events[0]["session"]["uuid"], "status": "completed", "text": "Done.",
        "usage": {"input_tokens": 2000, "cached_tokens": 800, "output_tokens": 40}, "cost_usd": null, "exit_code": 0,
    });
    assert_eq!(result, expected);
    let kinds: Vec<&str> = events
        .iter()
        .map(|event| event["entry"]["kind"].as_str().or(event["type"].as_str()).unwrap())
        .collect();
    let order = "session turn_started user setup note assistant tool_started tool_output tool_result text_delta assistant turn_end turn_ended idle";
    assert_eq!(kinds.join(" "), order);
}

#[test]
fn json_ends_with_a_result_even_when_nothing_could_start() {
    assert_eq!(
        Project::new([]).run(&["--json", "--max-rounds", "0", "go"]).exited(2).json()["type"],
        "result"
    );
    let result = Project::new([]).run(&["--json", "-r", "7", "go"]).exited(2).json();
    assert_eq!(
        (&result["type"], &result["status"], &result["session"]),
        (&json!("result"), &json!("failed"), &json!(null))
    );
}

#[test]
fn piped_input_is_attached_however_it_was_saved() {
    let project = Project::new([say("a"), say("b")]);
    let utf16: Vec<u8> = "\u{feff}Müller\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.run_with_input(&["Who", "is", "this?"], utf16).ok();
    assert!(
        project.model.last_request().texts("user")[0]
            .starts_with("Who is this?\n\n<stdin>\nMüller\n</stdin>")
    );
    project.run_with_input(&["-"], "only this").ok();
    assert!(project.model.last_request().texts("user")[0].starts_with("only this\n"));
}

#[test]
fn input_that_cannot_be_sent_is_refused() {
    let project = Project::new([]);
    project.run_with_input(&["look"], b"\x7fELF\x02\x01\0\0\0").refused(2, &["not text", "--image"]);
    project.run_with_input(&["look"], vec![b'a'; 9 << 20]).refused(2, &["over 8 MiB"]);
    project.run(&[" "]).refused(2, &["the message is empty"]);
    project.run(&["lsit"]).refused(2, &["did you mean `prill list`?"]);
    project.run(&["--cwd", "nowhere", "go"]).refused(2, &["cannot work in nowhere"]);
    assert_eq!(project.model.requests().len(), 0);
}

#[test]
fn a_silent_stdin_does_not_hold_up_the_turn() {
    let project = Project::new([say("Done.")]);
    let mut child = project.prill(&["go"]).stdin(Stdio::piped()).spawn().unwrap();
    let _held_open = child.stdin.take();
    assert_has(&finish(child).ok().stderr, &["no input came on stdin in 3 seconds"]);
}

#[test]
fn the_piped_repl_takes_each_line_as_a_turn_or_a_command() {
    let project = Project::new([say("First."), say("Second."), say("Third.")]);
    let ran = project
        .run_with_input(
            &[],
            "\u{feff}one\r\n\r\ntwo\r\n/tokns\r\n/tokens\r\n/new\r\n/usr/bin is slow\n/quit\nnever\n",
        )
        .exited(2);
    assert_has(&ran.stdout, &["First.\nSecond.\n", "2,000 tokens in (40% cached), 40 out", "Third.\n"]);
    assert_has(&ran.stderr, &["did you mean /tokens?"]);
    let requests = project.model.requests();
    assert_eq!(requests.len(), 3);
    assert_eq!(requests[1].texts("user")[1], "two");
    assert_eq!(requests[2].roles(), ["system", "user"]);
}

#[test]
fn the_piped_repl_goes_on_after_a_failure_and_reports_it() {
    let project = Project::new([Response::json(400, &json!({"error": {"message": "no"}})), say("Second.")]);
    assert_eq!(project.run_with_input(&[], "one\ntwo").exited(1).stdout, "Second.\n");
    project.model.assert_requests_only_grew();
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let hostile = "\x1b]0;title\x07\x1b[2J\u{9b}";
    let reply = chunk(json!({"content": hostile}))
        + &calls_chunk(&[("write_file", json!({"path": hostile, "content": hostile}))]);
    let project = Project::new([Response::events(reply + &ending("tool_calls")), say(hostile)]);
    for arguments in
        [&["--yes", hostile][..], &["list"], &["show", "1"], &["export", "1", "--format", "json"]]
    {
        let ran = project.run(arguments).ok();
        assert!(!(ran.stdout.clone() + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{ran:?}");
        assert!(ran.stdout.contains("]0;title"), "{ran:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let project = Project::new([say("Done.")]);
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = finish(project.prill(&["go"]).stdout(full).spawn().unwrap());
    assert_has(&ran.exited(1).stderr, &["cannot write the output"]);
}
