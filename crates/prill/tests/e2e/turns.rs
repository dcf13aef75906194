use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, calls, calls_chunk, chunk, ending, say};
use serde_json::json;

use crate::harness::{Project, assert_has};

#[test]
fn a_task_is_read_edited_and_checked() {
    let project = Project::new([
        calls(&[("search", json!({"pattern": "port"})), ("read_file", json!({"path": "app.ini"}))]),
        call("edit_file", json!({"path": "app.ini", "old_string": "8080", "new_string": "9090"})),
        call("run_command", json!({"command": "cat app.ini"})),
        say("The port is now 9090."),
    ]);
    project.write("app.ini", "[server]\nport = 8080\n");

    let ran = project.run(&["--yes", "Change the port."]).ok();
    assert_eq!(ran.stdout, "The port is now 9090.\n");
    assert_has(
        &ran.stderr,
        &["edit_file app.ini", "-port = 8080", "+port = 9090", "run_command cat app.ini"],
    );
    assert_eq!(project.read("app.ini").unwrap(), "[server]\nport = 9090\n");
    let results = project.model.last_request().results();
    assert_has(&results.join("\n"), &["app.ini", "port = 8080", "port = 8080", "port = 9090"]);
    project.model.assert_requests_only_grew();
}

#[test]
fn calls_with_effects_land_in_order_and_later_reads_see_them() {
    let edit = |old, new| ("edit_file", json!({"path": "f", "old_string": old, "new_string": new}));
    let read = ("read_file", json!({"path": "f"}));
    let project = Project::new([
        calls(&[edit("one", "two"), edit("two", "three"), edit("three", "four"), read]),
        say("Done."),
    ]);
    project.write("f", "one\n");
    project.run(&["--yes", "go"]).ok();
    assert_eq!(project.read("f").unwrap(), "four\n");
    assert_has(&project.model.last_request().results()[3], &["four"]);
}

#[test]
fn what_needs_approval_is_refused_without_yes() {
    let project = Project::new([
        calls(&[
            ("read_file", json!({"path": "f"})),
            ("write_file", json!({"path": "f", "content": "new"})),
            ("delete_file", json!({"path": "f"})),
            ("bash", json!({"command": "touch made"})),
        ]),
        say("I was not allowed."),
    ]);
    project.write("f", "old");
    project.set("approval: {default_mode: require_approval}");
    assert_has(&project.run(&["go"]).ok().stderr, &["refused write_file", "--yes"]);
    assert_eq!((project.read("f").as_deref(), project.read("made")), (Some("old"), None));
    let refused: Vec<bool> =
        project.model.last_request().results().iter().map(|text| text.starts_with("Refused")).collect();
    assert_eq!(refused, [false, true, true, true]);
}

#[test]
fn a_changed_file_is_overwritten_only_after_the_model_has_seen_all_of_it() {
    let read = |limit| ("read_file", json!({"path": "f", "limit": limit}));
    let write = || ("write_file", json!({"path": "f", "content": "agent\n"}));
    let project = Project::new([
        calls(&[read(9), crate::harness::command("echo theirs >> f")]),
        calls(&[read(1)]),
        calls(&[write(), ("delete_file", json!({"path": "f"})), read(9), write()]),
        calls(&[write()]),
        say("Done."),
    ]);
    project.write("f", "one\n");
    project.run(&["--yes", "go"]).ok();
    let results = project.model.last_request().results();
    let is_stale: Vec<bool> = results[3..].iter().map(|text| text.contains("has changed since")).collect();
    assert_eq!(is_stale, [true, true, false, true, false]);
}

#[test]
fn write_file_says_what_it_cannot_do() {
    let append = ("write_file", json!({"path": "f", "content": "more", "append": true}));
    let project = Project::new([
        calls(&[append, ("write_file", json!({"path": "f", "content": "a\nb\n"}))]),
        say("I see."),
    ]);
    project.write("f", "a\r\nb\r\n");
    project.run(&["--yes", "go"]).ok();
    assert_has(
        &project.model.last_request().results().concat(),
        &["add to it with edit_file", "is unchanged", "line endings"],
    );
    assert_eq!(project.read("f").unwrap(), "a\r\nb\r\n");
}

#[test]
fn yes_does_not_lift_a_denial() {
    let project = Project::new([call("run_command", json!({"command": "touch made"})), say("Denied.")]);
    project.set("approval: {default_mode: deny}");
    project.run(&["--yes", "go"]).ok();
    assert_eq!(project.read("made"), None);
}

#[test]
fn a_wrong_call_is_answered_with_the_right_form() {
    let wrong = [
        ("read_fil", json!({"path": "f"})),
        ("write_file", json!("{\"path\": ")),
        ("write_file", json!({"path": "f"})),
    ];
    let project = Project::new([calls(&wrong), say("Sorry.")]);
    project.run(&["--yes", "go"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["no tool named \"read_fil\"", "Did you mean read_file?", "run_command {"]);
    for result in &results[1..] {
        assert_has(result, &["Invalid arguments", r#"write_file {"path": string, "content": string}"#]);
    }
    assert_eq!(project.read("f"), None);
}

#[test]
fn a_call_cut_by_the_output_limit_never_runs() {
    let cut = calls_chunk(&[("run_command", json!("{\"command\": \"touch made"))]) + &ending("length");
    let project = Project::new([Response::events(cut), say("I will send less.")]);
    project.run(&["--yes", "go"]).ok();
    let request = project.model.last_request();
    assert_has(&request.results()[0], &["Not run", "output limit"]);
    assert_eq!(request.messages()[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(project.read("made"), None);
}

#[test]
fn a_call_written_as_text_passes_the_same_gate() {
    let written =
        r#"<tool_call>{"name": "write_file", "arguments": {"path": "f", "content": "x"}}</tool_call>"#;
    let project = Project::new([say(written), say("Refused."), say(written), say("Written.")]);
    project.set("approval: {default_mode: require_approval}");
    assert_eq!((project.run(&["go"]).ok().stdout.as_str(), project.read("f")), ("Refused.\n", None));
    assert_eq!(project.run(&["--yes", "go"]).ok().stdout, "Written.\n");
    assert_eq!(project.read("f").unwrap(), "x");
}

#[test]
fn a_small_window_gets_the_lean_prompt_and_tools() {
    let project = Project::new([say("Hello.")]);
    project.run(&["--set", "app.max_context_tokens=8192", "hi"]).ok();
    let request = project.model.last_request();
    assert_eq!(request.tool_names(), ["read_file", "write_file", "edit_file", "run_command"]);
    assert!(request.0.raw.len() < 2500, "{} bytes", request.0.raw.len());
}

#[test]
fn a_model_in_a_cycle_is_warned_and_then_stopped() {
    let project = Project::with(ScriptedModel::answering(|asked| {
        call("read_file", json!({"path": format!("file{}", asked.results().len() % 3)}))
    }));
    assert_has(&project.run(&["go"]).exited(3).stderr, &["warning: the model is repeating", "stopped:"]);
    let requests = project.model.requests();
    assert_eq!(requests.len(), 15);
    assert_has(requests[9].texts("user").last().unwrap(), &["repeating the same tool calls"]);
    project.model.assert_requests_only_grew();
}

fn endless() -> Project {
    Project::with(ScriptedModel::answering(|asked| {
        call("list_files", json!({"pattern": asked.results().len().to_string()}))
    }))
}

#[test]
fn the_round_cap_stops_a_turn_with_every_call_answered() {
    let project = endless();
    assert_eq!(project.run(&["--json", "--max-rounds", "2", "go"]).exited(3).json()["status"], "stopped");
    project.run(&["-r", "latest", "--max-rounds", "1", "more"]).exited(3);
    assert_eq!(
        project.model.last_request().roles(),
        ["system", "user", "assistant", "tool", "assistant", "tool", "user"]
    );
}

#[test]
fn the_cost_cap_counts_cached_tokens_at_their_price() {
    let project = endless();
    project.set("app: {price: {input: 1000, cache_read: 100, output: 5000}}");
    let result = project.run(&["--json", "--max-cost", "2", "go"]).exited(3).json();
    let each = 0.600 + 0.040 + 0.100;
    assert_eq!(project.model.requests().len(), 3);
    assert!((result["cost_usd"].as_f64().unwrap() - 3.0 * each).abs() < 1e-9, "{result}");
}

#[test]
fn a_cost_cap_that_cannot_be_kept_stops_the_turn() {
    let project = endless();
    assert_has(&project.run(&["--max-cost", "2", "go"]).exited(3).stderr, &["price is unknown", "app.price"]);
    assert_eq!(project.model.requests().len(), 1);
}

#[test]
fn an_empty_reply_is_asked_again_once() {
    let project = Project::new([say(""), say("Here."), say(""), say(" ")]);
    assert_eq!(project.run(&["go"]).ok().stdout, "Here.\n");
    assert_has(&project.run(&["go"]).exited(1).stderr, &["empty reply twice"]);
}

#[test]
fn a_reply_cut_by_the_output_limit_is_printed_with_a_warning() {
    let project =
        Project::new([Response::events(chunk(json!({"content": "One, two,"})) + &ending("length"))]);
    let ran = project.run(&["count"]).ok();
    assert_eq!(ran.stdout, "One, two,\n");
    assert_has(&ran.stderr, &["warning: the reply was cut off"]);
}

#[test]
fn commands_do_not_see_provider_keys() {
    let project = Project::new([call("run_command", json!({"command": "env"})), say("Done.")]);
    let mut prill = project.prill(&["--yes", "go"]);
    crate::harness::run(
        prill.env("COMPATIBLE_API_KEY", "sk-one").env("GROQ_API_KEY", "sk-two").env("DB", "dev"),
    )
    .ok();
    let listed = project.model.last_request().results().concat();
    assert!(listed.contains("DB=dev") && !listed.contains("sk-"), "{listed}");
}
