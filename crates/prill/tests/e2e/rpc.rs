//! `prill rpc`, as the VS Code extension uses it.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use prill_testkit::model::{call, calls, say};
use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Project, assert_has, command};
use crate::tui::unfinished;

pub const ASKS: &str = "approval: {default_mode: require_approval}";
pub const PROFILES: &str =
    "models: {active_main: slow, profiles: {slow: {model: mock}, fast: {model: quick}}}";
const SCHEMA: &str = include_str!("../../../../docs/rpc.schema.json");

pub fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

pub fn png() -> String {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(3, 2).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    BASE64_STANDARD.encode(bytes.into_inner())
}

fn opened(project: &Project) -> Client {
    let mut client = Client::rpc(project);
    client.open(json!({}));
    client
}

fn decide(client: &mut Client, asked: &Value, decision: Value) {
    client.op(json!({"type": "decide", "id": asked["id"], "decision": decision}));
}

/// The part of the committed schema at `pointer`, as a test.
fn validator(pointer: &str) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:rpc", serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let index = compiler.compile(&format!("urn:rpc#{pointer}"), &mut schemas).unwrap();
    move |value| schemas.validate(value, index).map_err(|error| format!("{value}: {error:#}"))
}

#[track_caller]
fn assert_all_valid(client: &Client) {
    let validate = validator("");
    client.seen.iter().for_each(|message| validate(message).unwrap());
}

#[test]
fn the_committed_schema_is_current_and_refuses_what_is_wrong() {
    let printed = Project::new([]).run(&["rpc", "--schema"]).ok().stdout;
    assert!(printed == SCHEMA, "run `prill rpc --schema > docs/rpc.schema.json`");
    let (validate, event) = (validator(""), |it| json!({"jsonrpc": "2.0", "method": "event", "params": it}));
    validate(&event(json!({"type": "text_delta", "text": "Hi"}))).unwrap();
    for wrong in
        [json!({"type": "text_delta"}), json!({"type": "nonsense"}), json!({"type": "entry", "entry": {}})]
    {
        validate(&event(wrong)).unwrap_err();
    }
}

#[test]
fn an_approval_comes_with_the_whole_file_and_every_message_fits_the_schema() {
    let todos =
        ("todowrite", json!({"todos": [{"content": "Edit", "status": "in_progress", "priority": "high"}]}));
    let delete = ("delete_file", json!({"path": "old.txt"}));
    let project =
        Project::new([calls(&[todos, edit("a.txt", "two", "2"), delete, command("echo hi")]), say("Done.")]);
    project.set(ASKS);
    let far = "x".repeat(3000) + &"\r\nline".repeat(20);
    project.write("a.txt", format!("{far}\r\ntwo"));
    project.write("old.txt", "old\n");
    let mut client = Client::rpc(&project);
    validator("/methods/session~1open/result")(&client.open(json!({}))).unwrap();
    client.op(json!({"type": "submit", "text": "Go"}));

    let (preview, asked) = (client.event("file_preview"), client.event("approval_requested"));
    assert_eq!(preview["call_id"], asked["call_id"]);
    assert_eq!(preview["path"], json!(project.project().join("a.txt")));
    assert_eq!(preview["before"], project.read("a.txt").unwrap());
    decide(&mut client, &asked, json!({"answer": "allow"}));
    let gone = client.until(|it| it["params"]["before"] == "old\n");
    assert_eq!(gone["params"]["after"], Value::Null);
    let asked = client.event("approval_requested");
    decide(&mut client, &asked, json!({"answer": "refuse", "reason": "keep it"}));
    let asked = client.event("approval_requested");
    decide(&mut client, &asked, json!({"answer": "allow"}));

    assert_eq!(client.event("result")["text"], "Done.");
    assert_eq!(preview["after"], project.read("a.txt").unwrap());
    assert_has(&project.model.last_request().results().concat(), &["Edited", "keep it", "hi"]);
    client.op(json!({"type": "query", "id": 1, "query": {"about": "outline"}}));
    client.event("reply");
    client.op(json!({"type": "command", "line": "/diff"}));
    assert_has(client.event("command_output")["text"].as_str().unwrap(), &["-two", "+2"]);
    assert_eq!(client.hang_up(), Some(0));
    assert_all_valid(&client);
}

#[test]
fn a_preview_masks_known_secrets() {
    let project = Project::new([calls(&[edit("a.txt", "one", "1")]), say("Done.")]);
    project.write(".env", "DB_PASSWORD=Zx81-kq7Vt-r4Lm2-pW9\n");
    project.write("a.txt", "one\nZx81-kq7Vt-r4Lm2-pW9\n");
    let mut client = opened(&project);
    client.op(json!({"type": "submit", "text": "Go"}));
    assert_eq!(client.event("file_preview")["after"], format!("1\n{}\n", prill_text::MASK));
}

#[test]
fn an_unsaved_file_is_not_changed_until_it_is_saved() {
    let write = ("write_file", json!({"path": "a.txt", "content": "new\n"}));
    let all = [
        edit("a.txt", "one", "1"),
        write,
        ("delete_file", json!({"path": "a.txt"})),
        edit("b.txt", "one", "1"),
    ];
    let project = Project::new([calls(&all), say("Save it."), calls(&all[..1]), say("Done.")]);
    project.write("a.txt", "one\n");
    project.write("b.txt", "one\n");
    let link = project.home().with_file_name("link");
    symlink(project.project(), &link).unwrap();
    let mut client = opened(&project);

    client.op(json!({"type": "unsaved", "paths": [link.join("a.txt")]}));
    client.turn("Go");
    let results = project.model.last_request().results();
    results[..3].iter().for_each(|result| assert_has(result, &["a.txt has unsaved changes", "Ask the user"]));
    assert_eq!([project.read("a.txt").unwrap(), project.read("b.txt").unwrap()], ["one\n", "1\n"]);

    client.op(json!({"type": "unsaved", "paths": []}));
    client.turn("Saved");
    assert_eq!(project.read("a.txt").unwrap(), "1\n");
}

#[test]
fn an_approval_does_not_cover_what_was_typed_while_it_waited() {
    let project = Project::new([calls(&[edit("a.txt", "one", "1")]), say("Save it.")]);
    project.set(ASKS);
    project.write("a.txt", "one\n");
    let mut client = opened(&project);
    client.op(json!({"type": "submit", "text": "Go"}));
    let asked = client.event("approval_requested");
    client.op(json!({"type": "unsaved", "paths": [project.project().join("a.txt")]}));
    decide(&mut client, &asked, json!({"answer": "allow"}));
    client.event("idle");
    assert_has(&project.model.last_request().results()[0], &["unsaved changes"]);
    assert_eq!(project.read("a.txt").unwrap(), "one\n");
}

#[test]
fn the_model_reads_uploads_and_nothing_else_in_the_home() {
    let read = |path: &str| ("read_file", json!({"path": path}));
    let (upload, settings) = ("../.prill/uploads/1/my notes.txt", "../.prill/config.yaml");
    let project = Project::new([
        calls(&[read(upload), command(&format!("cat '{upload}'")), read(settings)]),
        say("Read."),
    ]);
    project.set("app: {support_modal: [text, image]}");
    project.write("private.txt", "not mentioned by the user");
    let mut client = Client::rpc(&project);
    let file = Path::new(client.open(json!({}))["uploads"].as_str().unwrap()).join("1/my notes.txt");
    project.write(&file, "uploaded words\n");
    let text = format!("See @\"{}\"\n\n<context>\n// @private.txt\n</context>", file.display());
    client
        .op(json!({"type": "submit", "text": text, "images": [format!("data:image/png;base64,{}", png())]}));
    client.event("idle");

    let request = project.model.last_request();
    assert_has(&request.messages()[1].to_string(), &["uploaded words", "data:image/png"]);
    assert!(!request.messages()[1].to_string().contains("not mentioned"));
    let is_read: Vec<_> =
        request.results().iter().map(|it| it.contains("uploaded words") || it.contains("ports")).collect();
    assert_eq!(is_read, [true, true, false], "{:?}", request.results());

    client.op(json!({"type": "submit", "text": "And this", "images": ["data:image/png;base64,***"]}));
    assert_has(client.event("result")["error"].as_str().unwrap(), &["not in base64"]);
}

#[test]
fn old_uploads_go_and_what_a_link_leads_to_stays() {
    let project = Project::new([]);
    let (uploads, own) = (project.home().join("uploads"), project.project().join("own"));
    let at = |name: &str| uploads.join(name);
    for name in ["gone/old", "mixed/old", "mixed/new"] {
        project.write(at(name), "");
    }
    project.write("own/old", "");
    symlink(&own, at("link")).unwrap();
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    for name in ["gone/old", "gone", "mixed/old", "mixed", "link/old"] {
        File::open(at(name)).unwrap().set_modified(long_ago).unwrap();
    }
    let mut client = opened(&project);
    let left = ["gone", "mixed/old", "mixed/new", "link/old"].map(|name| at(name).exists());
    assert_eq!(left, [false, false, true, true]);

    std::fs::remove_dir_all(&uploads).unwrap();
    symlink(&own, &uploads).unwrap();
    client.open(json!({}));
    assert!(own.join("old").exists());
}

#[test]
fn conversations_are_listed_resumed_and_picked() {
    let project = Project::new([say("One."), say("Two."), say("Three.")]);
    let mut client = opened(&project);
    assert_eq!(client.call("session/list", json!({}))["sessions"], json!([]));
    client.turn("First");
    client.open(json!({}));
    client.turn("Second");
    let listed = client.call("session/list", json!({}));
    validator("/methods/session~1list/result")(&listed).unwrap();
    assert_eq!([&listed["sessions"][0]["preview"], &listed["sessions"][1]["preview"]], ["Second", "First"]);

    client.call("session/open", json!({"resume": listed["sessions"][0]["uuid"]}));
    assert_has(&client.event("session")["history"].to_string(), &["Second", "Two."]);
    client.event("idle");
    client.op(json!({"type": "command", "line": "/resume"}));
    let picker = client.event("question");
    decide(&mut client, &picker, json!({"answer": "answer", "text": picker["items"][0]["value"]}));
    client.event("idle");
    client.turn("Third");
    assert_eq!(crate::tui::said(&project.model.last_request()), ["First", "Third"]);

    client.op(json!({"type": "command", "line": "/quit"}));
    client.until(|message| message["method"] == "session/closed");
    client.refused("op", json!({"type": "cancel"}), -32004);
    assert_has(
        &client.refused("session/open", json!({"resume": "99"}), -32000).to_string(),
        &["no conversation"],
    );
    assert_all_valid(&client);
}

#[test]
fn the_model_is_picked_and_a_turn_is_cancelled_with_its_steering_returned() {
    let project = Project::new([unfinished("Well"), call("list_files", json!({})), say("Done.")]);
    project.set(PROFILES);
    let mut client = opened(&project);
    client.op(json!({"type": "submit", "text": "Go"}));
    client.event("text_delta");
    client.op(json!({"type": "submit", "text": "Faster"}));
    client.op(json!({"type": "cancel"}));
    assert_eq!(client.event("input_returned")["text"], "Faster");
    assert_eq!(client.event("result")["status"], "interrupted");

    client.op(json!({"type": "command", "line": "/model"}));
    let picker = client.event("question");
    assert_has(&picker["items"].to_string(), &["fast"]);
    decide(&mut client, &picker, json!({"answer": "answer", "text": "fast"}));
    client.event("idle");
    client.turn("Again");
    assert_eq!(project.model.last_request().0.body["model"], "quick");
    assert_all_valid(&client);
}

#[test]
fn broken_settings_start_no_session_and_can_be_mended_in_a_buffer() {
    let project = Project::new([]);
    project.set("app: {max_tokens: many}");
    let mut client = Client::rpc(&project);
    let user = project.home().join("config.yaml");
    let problem = &client.refused("session/open", json!({}), -32001)["data"]["problems"][0];
    assert_eq!((&problem["origin"], &problem["line"]), (&json!(user), &json!(1)));
    let checked = client.call("settings/check", json!({}));
    validator("/methods/settings~1check/result")(&checked).unwrap();
    assert_eq!((&checked["valid"], &checked["files"]["user"]), (&json!(false), &json!(user)));

    let mut check = |path: &Value, text: &str| {
        client.call("settings/check", json!({"buffer": {"path": path, "text": text}}))
    };
    assert_eq!(check(&json!(user), "app: {max_tokens: 9}")["problems"], json!([]));
    project.set("");
    for path in [&checked["files"]["project"], &json!(project.project().join("other.yaml"))] {
        let problem = &check(path, "# new\r\napp: {max_tokens: many}")["problems"][0];
        assert_eq!((&problem["origin"], &problem["line"]), (path, &json!(2)));
    }
    assert_has(&check(&json!(user), &"#".repeat(2 << 20)).to_string(), &["larger than 1 MiB"]);
    assert_eq!(project.read(".prill/config.yaml"), None);
    client.open(json!({}));
}

#[test]
fn trust_is_granted_only_for_what_was_shown() {
    let project = Project::new([]);
    let mut client = Client::rpc(&project);
    assert_eq!(client.call("trust/status", json!({}))["question"], Value::Null);
    project.write(".prill/config.yaml", "approval: {default_mode: allow}");
    let shown = client.call("trust/status", json!({}));
    assert_has(&client.open(json!({}))["problems"].to_string(), &["not trusted"]);

    project.write(".prill/config.yaml", "approval: {default_mode: allow}\nsandbox: {network: true}");
    client.refused("trust/grant", shown, -32000);
    let shown = client.call("trust/status", json!({}));
    assert_has(shown["question"].as_str().unwrap(), &["asks for", "network"]);
    client.call("trust/grant", shown);
    assert_eq!(client.open(json!({}))["problems"], json!([]));
}
