//! Bad input to `prill rpc` and `prill acp`, and the ways in which they end.

use prill_testkit::model::{ScriptedModel, calls, say};
use prill_testkit::wait_until;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::acp::{new_session, text};
use crate::client::Client;
use crate::harness::{PRILL, Project, Sleeper, assert_has, command, signal};
use crate::tui::{said, unfinished};

#[track_caller]
fn assert_refused(client: &mut Client, line: impl AsRef<[u8]>, id: Value, code: i32) {
    client.write(line);
    let answer = client.until(|message| message["method"].is_null());
    assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{answer}");
}

fn send_bad_lines(client: &mut Client) {
    assert_refused(client, "{not json", Value::Null, -32700);
    assert_refused(client, b"\"\xff\xfe\"", Value::Null, -32700);
    assert_refused(client, "[".repeat(10_000), Value::Null, -32600);
    let wide =
        format!(r#"{{"jsonrpc":"2.0","id":"w","method":"op","params":[{}0]}}"#, "0,".repeat(1_000_000));
    assert_refused(client, wide, json!("w"), -32600);
    assert_refused(client, "42", Value::Null, -32600);
    assert_refused(client, r#"[{"jsonrpc":"2.0","id":"b","method":"session/list"}]"#, Value::Null, -32600);
    assert_refused(
        client,
        r#"{"jsonrpc":"2.0","id":"u","method":"nonsense","params":{}}"#,
        json!("u"),
        -32601,
    );
    let long = format!(r#"{{"jsonrpc":"2.0","id":"l","method":"op","params":"{}"}}"#, "x".repeat(32 << 20));
    assert_refused(client, long, json!("l"), -32600);
    client.write(" \r");
    client.notify("nonsense", json!({}));
    assert_refused(
        client,
        r#"{"jsonrpc":"2.0","id":"p","method":"session/list","params":{"all":3,"cwd":"."}}"#,
        json!("p"),
        -32602,
    );
}

#[test]
fn rpc_answers_bad_input_and_lives() {
    let project = Project::new([say("Still\u{2028}here.")]);
    let mut client = Client::spawn(&mut project.prill(&["--rpc-stdio"]));
    client.refused("session/open", json!({}), -32002);
    assert_eq!(client.refused("initialize", json!({"version": 2}), -32003)["data"]["versions"], json!([1]));
    client.call("initialize", json!({"version": 1}));
    client.open(json!({}));

    send_bad_lines(&mut client);
    assert_refused(&mut client, r#"{"id":"v","method":"session/list"}"#, json!("v"), -32600);
    assert_refused(&mut client, r#"{"jsonrpc":"2.0","id":{},"method":"session/list"}"#, Value::Null, -32600);
    assert_has(&client.refused("op", json!({"type": "explode"}), -32602).to_string(), &["explode"]);
    client.op(json!({"type": "decide", "id": 99, "decision": {"answer": "allow"}}));

    client.write(r#"{"jsonrpc":"2.0","method":"op","params":{"type":"submit","text":"Half \ud83d"}}"#);
    assert_eq!(client.event("result")["text"], "Still\u{2028}here.");
    assert_has(&project.model.last_request().texts("user")[0], &["Half \u{fffd}"]);
}

#[test]
fn acp_answers_bad_input_and_lives() {
    let project = Project::new([say("Still here.")]);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    send_bad_lines(&mut client);

    client.refused("session/new", json!({"cwd": "relative", "mcpServers": []}), -32602);
    let missing = json!({"cwd": project.project().join("missing"), "mcpServers": []});
    assert_has(&client.refused("session/new", missing, -32602).to_string(), &["is not a folder"]);
    client.refused(
        "session/load",
        json!({"sessionId": "none", "cwd": project.project(), "mcpServers": []}),
        -32002,
    );
    client.refused("session/prompt", text(&json!("none"), "Hi"), -32002);
    client.refused("session/set_mode", json!({"sessionId": id, "modeId": "reckless"}), -32602);
    client.refused(
        "session/set_config_option",
        json!({"sessionId": id, "configId": "sandbox", "value": "off"}),
        -32602,
    );
    let audio = json!([{"type": "audio", "data": "AA==", "mimeType": "audio/wav"}]);
    client.refused("session/prompt", json!({"sessionId": id, "prompt": audio}), -32602);
    assert_has(&client.refused("session/prompt", text(&id, " "), -32603).to_string(), &["empty"]);
    client.notify("session/cancel", json!({"sessionId": "none"}));
    client.notify("session/cancel", json!({"sessionId": 7}));

    assert_eq!(client.call("session/prompt", text(&id, "Hi"))["stopReason"], "end_turn");
    assert_has(
        &client.refused("session/prompt", text(&id, "More"), -32603).to_string(),
        &["script has ended"],
    );
    project.set("app: {max_tokens: many}");
    let again = json!({"cwd": project.project(), "mcpServers": []});
    assert_has(&client.refused("session/new", again, -32603).to_string(), &["config.yaml:1"]);
}

#[test]
fn the_end_of_input_or_a_signal_leaves_a_whole_log_and_no_process() {
    let ends = [(None, 0), (Some(Signal::TERM), 130)];
    for (tag, (is_acp, (end, code))) in
        (40..).zip([false, true].into_iter().flat_map(|it| ends.map(|end| (it, end))))
    {
        let sleeper = Sleeper::new(tag);
        let project = Project::new([calls(&[command(&sleeper.0)])]);
        project.set("approval: {default_mode: allow}");
        let mut client = if is_acp { Client::acp(&project, json!({})) } else { Client::rpc(&project) };
        if is_acp {
            let id = new_session(&mut client, &project.project());
            client.send("session/prompt", text(&id, "Sleep"));
        } else {
            client.open(json!({}));
            client.op(json!({"type": "submit", "text": "Sleep"}));
        }
        wait_until(|| sleeper.is_running());
        let exit_code = match end {
            Some(end) => {
                signal(&client.child, end);
                client.wait()
            }
            None => client.hang_up(),
        };
        assert_eq!((exit_code, sleeper.is_running()), (Some(code), false));
        let saved = project.run(&["export", "latest", "--json"]).ok().stdout;
        assert!(saved.contains("turn_end") && !saved.contains("before it finished"), "{saved}");
    }
}

#[test]
fn a_client_that_stops_listening_ends_the_server() {
    let project = Project::new([]);
    let mut child = project.prill(&["rpc"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let mut stdin = child.stdin.take().unwrap();
    // Another test's fork may hold the pipe open for a moment, and let a first answer through.
    wait_until(|| {
        let _ = std::io::Write::write_all(&mut stdin, b"{}\n");
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_message_on_the_command_line_is_refused() {
    let project = Project::new([]);
    project.run(&["rpc", "-p", "Hi"]).refused(2, &["--prompt", "leave it out"]);
    project.run(&["acp", "-r", "1"]).refused(2, &["--session", "leave it out"]);
}

#[test]
fn another_machine_is_refused_and_its_conversations_are_not_offered() {
    let project = Project::new([say("There.")]).on_a_peer();
    for server in ["rpc", "--rpc-stdio", "acp"] {
        project.run(&[server]).refused(2, &["the same files", "leave --remote out"]);
    }
    project.run(&["Hi"]).ok();
    let mut client = Client::spawn(project.command(PRILL).arg("acp"));
    client.call("initialize", json!({"protocolVersion": 1}));
    assert_eq!(client.call("session/list", json!({}))["sessions"], json!([]));
}

/// A session that took both before it looked at either would lose the cancel in about one round of three.
#[test]
fn a_cancel_counts_on_either_side_of_a_yes() {
    let project = Project::with(ScriptedModel::answering(|asked| match said(asked).last() {
        Some(last) if last.contains("I approve") => unfinished("Working"),
        _ => say("The plan."),
    }));
    let mut client = Client::rpc(&project);
    client.open(json!({}));
    let op = |op| json!({"method": "op", "params": op});
    for is_yes_first in [false, true].repeat(10) {
        client.op(json!({"type": "command", "line": "/mode planner"}));
        client.event("idle");
        client.op(json!({"type": "submit", "text": "Plan it"}));
        let id = client.event("question")["id"].clone();
        let yes = op(json!({"type": "decide", "id": id, "decision": {"answer": "allow"}}));
        let cancel = op(json!({"type": "cancel"}));
        if is_yes_first {
            client.write_together([yes, cancel]);
            assert_eq!(client.event("result")["status"], "interrupted");
        } else {
            client.write_together([cancel, yes]);
            assert_eq!(client.event("question_withdrawn")["id"], id);
        }
        client.event("idle");
    }
}

#[test]
fn a_load_that_fails_leaves_the_conversation_open_and_a_close_turns_prompts_away() {
    let project = Project::new([say("One."), say("Two.")]);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let load = json!({"sessionId": id, "cwd": project.project(), "mcpServers": []});
    client.refused("session/load", load.clone(), -32002);
    client.call("session/prompt", text(&id, "First"));
    project.set("app: {max_tokens: many}");
    client.refused("session/load", load, -32603);
    client.call("session/prompt", text(&id, "Second"));

    client.write_together([
        json!({"id": 100, "method": "session/close", "params": {"sessionId": id}}),
        json!({"id": 101, "method": "session/prompt", "params": text(&id, "Late")}),
    ]);
    assert_eq!(client.answer(101)["error"]["code"], -32002);
    assert_eq!(client.answer(100)["result"], json!({}));
}

#[test]
fn two_loads_at_once_both_succeed_and_the_conversation_goes_on() {
    let project = Project::new([say("First."), say("Second.")]);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": "Hi"}]});
    client.call("session/prompt", prompt.clone());
    let params = json!({"sessionId": id, "cwd": project.project(), "mcpServers": []});
    client.write_together([101, 102].map(|id| json!({"id": id, "method": "session/load", "params": params})));
    for answer in [101, 102].map(|id| client.answer(id)) {
        assert!(answer["result"].is_object(), "{answer}");
    }
    assert_eq!(client.call("session/prompt", prompt)["stopReason"], "end_turn");
}
