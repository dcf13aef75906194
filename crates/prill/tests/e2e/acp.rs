//! `prill acp`. The suite `acp` drives it with the official TypeScript SDK.

use std::path::Path;

use prill_testkit::model::{calls, say};
use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{PRILL, Project, assert_has, command};
use crate::rpc::{ASKS, PROFILES, edit, png};
use crate::tui::{said, unfinished};

pub fn new_session(client: &mut Client, cwd: &Path) -> Value {
    client.call("session/new", json!({"cwd": cwd, "mcpServers": []}))["sessionId"].clone()
}

pub fn text(session: &Value, text: &str) -> Value {
    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]})
}

fn updates(client: &Client, kind: &str) -> Vec<Value> {
    let updates = client.seen.iter().map(|message| &message["params"]["update"]);
    updates.filter(|update| update["sessionUpdate"] == kind).cloned().collect()
}

fn shown(client: &Client) -> String {
    updates(client, "agent_message_chunk").iter().map(|it| it["content"]["text"].as_str().unwrap()).collect()
}

fn asked(client: &mut Client) -> Value {
    client.until(|message| message["method"] == "session/request_permission")
}

fn select(client: &mut Client, request: &Value, option: &str) {
    client.respond(request, json!({"outcome": {"outcome": "selected", "optionId": option}}));
}

#[test]
fn two_conversations_run_at_once_each_in_its_own_folder() {
    let project = Project::new([unfinished("Well"), calls(&[command("pwd")]), say("There.")]);
    project.set("approval: {default_mode: allow}");
    project.write("sub/a.txt", "");
    let (mut client, sub) = (Client::acp(&project, json!({})), project.project().join("sub"));
    let (one, two) = (new_session(&mut client, &project.project()), new_session(&mut client, &sub));
    let slow = client.send("session/prompt", text(&one, "Think"));
    client.until(|message| message["params"]["update"]["content"]["text"] == "Well");
    let queued = client.send("session/prompt", text(&one, "Never sent"));

    assert_eq!(client.call("session/prompt", text(&two, "Where?"))["stopReason"], "end_turn");
    assert_has(&project.model.last_request().results()[0], &[sub.to_str().unwrap()]);
    let listed = client.call("session/list", json!({"cwd": sub}))["sessions"].clone();
    assert_eq!(
        (&listed[0]["sessionId"], &listed[0]["title"], &listed[1]),
        (&two, &json!("Where?"), &Value::Null)
    );

    client.notify("session/cancel", json!({"sessionId": one}));
    [slow, queued].iter().for_each(|id| assert_eq!(client.answer(*id)["result"]["stopReason"], "cancelled"));
    client.call("session/close", json!({"sessionId": one}));
    client.refused("session/prompt", text(&one, "Hi"), -32002);
    assert_eq!(project.model.requests().len(), 3);
}

#[test]
fn only_a_listed_yes_lets_a_call_run() {
    let touch = command("touch made # ```\n: \u{202e}");
    let project = Project::new([calls(&[touch.clone(), touch.clone(), touch.clone(), touch])]);
    project.set(ASKS);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let prompt = client.send("session/prompt", text(&id, "Go"));

    let request = asked(&mut client);
    let whole = &request["params"]["toolCall"]["content"][1]["content"]["text"];
    assert_eq!(whole, "````sh\ntouch made # ```\n: \\u{202e}\n````");
    assert!(!request.to_string().contains('\u{202e}'), "{request}");
    select(&mut client, &request, "refuse");
    let request = asked(&mut client);
    select(&mut client, &request, "made up");
    let error =
        json!({"jsonrpc": "2.0", "id": asked(&mut client)["id"], "error": {"code": -32601, "message": "No"}});
    client.write(error.to_string());
    let request = asked(&mut client);
    client.respond(&request, json!({"outcome": {"outcome": "cancelled"}}));

    assert_eq!(client.answer(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!((project.read("made"), project.model.requests().len()), (None, 1));
    assert_eq!(updates(&client, "tool_call_update").iter().filter(|it| it["status"] == "failed").count(), 4);
}

#[test]
fn a_cancelled_request_ends_its_own_turn_and_not_the_next() {
    let project = Project::new([calls(&[command("touch made")]), say("Next.")]);
    project.set(ASKS);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let first = client.send("session/prompt", text(&id, "Go"));
    let request = asked(&mut client);
    let next = client.send("session/prompt", text(&id, "Instead"));
    client.respond(&request, json!({"outcome": {"outcome": "cancelled"}}));
    assert_eq!(
        [first, next].map(|id| client.answer(id)["result"]["stopReason"].clone()),
        ["cancelled", "end_turn"]
    );
}

#[test]
fn a_request_that_is_out_of_date_is_withdrawn_and_its_answer_is_void() {
    let project = Project::new([calls(&[edit("a.txt", "one", "1")]), say("Left it.")]);
    project.set(ASKS);
    project.write("a.txt", "one\n");
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let prompt = client.send("session/prompt", text(&id, "Go"));
    let stale = asked(&mut client);
    project.write("next.txt", "zero\none\n");
    std::fs::rename(project.project().join("next.txt"), project.project().join("a.txt")).unwrap();
    let fresh = asked(&mut client);
    assert_eq!(fresh["params"]["toolCall"]["content"][0]["newText"], "zero\n1\n");
    assert_eq!(fresh["params"]["toolCall"]["locations"][0]["line"], 2);

    select(&mut client, &stale, "allow");
    select(&mut client, &fresh, "refuse");
    assert_eq!(client.answer(prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(project.read("a.txt").unwrap(), "zero\none\n");
}

#[test]
fn a_plan_is_offered_and_a_yes_switches_the_mode() {
    let project = Project::new([say("The plan."), say("Carried out.")]);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    client.call("session/set_mode", json!({"sessionId": id, "modeId": "planner"}));
    let prompt = client.send("session/prompt", text(&id, "Plan it"));
    let request = asked(&mut client);
    assert_eq!(request["params"]["toolCall"]["title"], "Carry out this plan?");
    select(&mut client, &request, "allow");
    client.answer(prompt);
    let modes: Vec<_> =
        updates(&client, "current_mode_update").iter().map(|it| it["currentModeId"].clone()).collect();
    assert_eq!(
        (modes, shown(&client)),
        (vec![json!("planner"), json!("coder")], "The plan.Carried out.".into())
    );
}

#[test]
fn a_picker_is_a_form_or_else_buttons() {
    for has_forms in [true, false] {
        let project = Project::new([say("Hi.")]);
        project.set(PROFILES);
        let mut client =
            Client::acp(&project, if has_forms { json!({"elicitation": {"form": {}}}) } else { json!({}) });
        let id = new_session(&mut client, &project.project());
        let prompt = client.send("session/prompt", text(&id, "/model"));
        if has_forms {
            let form = client.until(|message| message["method"] == "elicitation/create");
            assert_eq!(form["params"]["requestedSchema"]["properties"]["answer"]["default"], "slow");
            client.respond(&form, json!({"action": "accept", "content": {"answer": "fast"}}));
        } else {
            let request = asked(&mut client);
            select(&mut client, &request, "answer:fast");
        }
        client.answer(prompt);
        client.call("session/prompt", text(&id, "Hello"));
        assert_eq!(project.model.last_request().0.body["model"], "quick");
    }
}

#[test]
fn commands_run_unless_they_would_leave_the_conversation() {
    let project = Project::new([say("Reviewed.")]);
    project.write(project.home().join("commands/look.md"), "Look at $ARGUMENTS");
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    for line in ["/look this", "/new", "/nonsense", "!echo own''ed"] {
        assert_eq!(client.call("session/prompt", text(&id, line))["stopReason"], "end_turn");
    }
    assert_eq!(said(&project.model.last_request()), ["Look at this"]);
    assert_has(&shown(&client), &["Reviewed.", "`/new` does not work in an editor", "there is no command"]);
    assert_has(&updates(&client, "tool_call_update").pop().unwrap().to_string(), &["completed", "owned"]);
    let offered = updates(&client, "available_commands_update").pop().unwrap()["availableCommands"].clone();
    let is_offered = |name| offered.as_array().unwrap().iter().any(|command| command["name"] == name);
    assert_eq!(["look", "revert", "new", "theme"].map(is_offered), [true, true, false, false]);
}

#[test]
fn what_an_editor_attaches_is_no_part_of_a_command() {
    let project = Project::new([say("Read."), say("Read."), say("Read.")]);
    project.write(project.home().join("commands/look.md"), "Look at $ARGUMENTS");
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let words = |text| json!({"type": "text", "text": text});
    let open_file = json!({"type": "resource_link", "name": "a.txt", "uri": "file:///a.txt"});
    client.call("session/prompt", json!({"sessionId": id, "prompt": [words("/mode planner"), open_file]}));
    assert_has(&shown(&client), &["Mode: planner"]);
    client.call("session/set_mode", json!({"sessionId": id, "modeId": "coder"}));
    client
        .call("session/prompt", json!({"sessionId": id, "prompt": [words("!touch made"), words("Explain")]}));
    assert_eq!(said(&project.model.last_request()), ["!touch made\n\nExplain"]);
    assert_eq!(project.read("made"), None);
    for first in ["/target\n*.log", "/look"] {
        client.call("session/prompt", json!({"sessionId": id, "prompt": [words(first), words("this")]}));
    }
    assert_eq!(said(&project.model.last_request())[1..], ["/target\n*.log\n\nthis", "Look at this"]);
}

#[test]
fn a_sub_agent_asks_with_its_diff() {
    let task = ("task", json!({"agent": "general", "prompt": "Mend it"}));
    let project =
        Project::new([calls(&[task]), calls(&[edit("a.txt", "one", "1")]), say("Mended."), say("Done.")]);
    project.set(&format!("{ASKS}\nagents: {{verify: false}}"));
    project.write("a.txt", "one\n");
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    let prompt = client.send("session/prompt", text(&id, "Go"));
    let request = asked(&mut client);
    let call = &request["params"]["toolCall"];
    assert_has(&call["content"].to_string(), &["oldText", "Sub-agent a1 asks"]);
    assert_eq!(updates(&client, "tool_call").pop().unwrap()["toolCallId"], call["toolCallId"]);
    select(&mut client, &request, "allow");
    assert_eq!(client.answer(prompt)["result"]["stopReason"], "end_turn");
    let child =
        updates(&client, "tool_call_update").into_iter().rfind(|it| it["toolCallId"] == "sub-agent-a1");
    assert_has(&child.unwrap().to_string(), &["completed", "Mended."]);
    assert_eq!(project.read("a.txt").unwrap(), "1\n");
}

#[test]
fn pictures_links_and_selections_reach_the_model() {
    let project = Project::new([say("Seen.")]);
    project.set("app: {support_modal: [text, image]}");
    project.write("my notes.txt", "linked words");
    project.write("private.txt", "not mentioned by the user");
    let uri = |name| url::Url::from_file_path(project.project().join(name)).unwrap().to_string();
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "my notes.txt", "uri": uri("my notes.txt") + "#L1:2"},
        {"type": "resource", "resource": {"uri": uri("a.py") + "#L3:4", "text": "unsaved words @private.txt"}},
        {"type": "image", "mimeType": "image/png", "data": png()},
    ]);
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    client.call("session/prompt", json!({"sessionId": id, "prompt": prompt}));
    let sent = project.model.last_request().messages()[1].to_string();
    assert_has(&sent, &["Compare", "#L1:2", "a.py#L3:4", "unsaved words", "linked words", "data:image/png"]);
    assert!(!sent.contains("not mentioned"));
}

#[test]
fn a_cap_on_rounds_is_a_stop_reason() {
    let project = Project::new([calls(&[("list_files", json!({}))]), say("Never asked.")]);
    project.set("app: {max_rounds: 1}");
    let mut client = Client::acp(&project, json!({}));
    let id = new_session(&mut client, &project.project());
    assert_eq!(client.call("session/prompt", text(&id, "Go"))["stopReason"], "max_turn_requests");
    assert_has(&shown(&client), &["Stopped: "]);
}

#[test]
fn with_no_provider_it_says_how_to_connect_one() {
    let project = Project::new([]);
    let mut client = Client::spawn(project.command(PRILL).arg("acp"));
    let abilities = json!({"auth": {"terminal": true}});
    let hello = client.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": abilities}));
    assert_eq!(
        (&hello["protocolVersion"], &hello["authMethods"][0]["args"]),
        (&json!(1), &json!(["--connect"]))
    );
    let new = json!({"cwd": project.project(), "mcpServers": []});
    assert_has(
        client.refused("session/new", new.clone(), -32000)["message"].as_str().unwrap(),
        &["`prill connect`"],
    );

    project.set(&format!(
        "app: {{provider: compatible, model: mock, base_url: '{}'}}",
        project.model.base_url()
    ));
    client.call("session/new", new);
}
