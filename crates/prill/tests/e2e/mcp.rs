//! MCP servers over stdio, where the server is `mcp-server.sh`.

use std::fs;
use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prill_testkit::model::{ScriptedModel, call, calls, say};
use prill_testkit::{Response, Terminal, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Project, Sleeper, assert_has, finish, run, signal};

const TOY: &str = "{command: sh, args: [toy.sh]}";
const WAITS: &str = "mcp.startup_wait_seconds=60";
const PING: &str = "mcp__toy__ping";

fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": {"type": "object"}})
}

fn with_toy(project: Project) -> Project {
    project.write("toy.sh", include_str!("mcp-server.sh"));
    project.write("tools.json", json!(["ping", "crash", "hang", "grow", "canned"].map(tool)).to_string());
    project.set(&format!("mcp: {{servers: {{toy: {TOY}}}}}"));
    project
}

fn toy(replies: impl IntoIterator<Item = Response>) -> Project {
    with_toy(Project::new(replies))
}

fn use_tool(name: &str) -> Response {
    call(&format!("mcp__toy__{name}"), json!({}))
}

fn received(project: &Project, method: &str) -> Vec<Value> {
    let lines = project.read("received").unwrap_or_default();
    let messages = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
}

fn offered(project: &Project) -> Vec<String> {
    let request = project.model.last_request();
    request.tool_names().into_iter().filter(|name| name.starts_with("mcp_")).map(str::to_owned).collect()
}

#[test]
fn with_no_server_or_only_a_disabled_one_a_request_has_no_word_of_mcp() {
    let project = toy([say("1"), say("2")]);
    project.run(&["--set", "mcp.servers.toy.enabled=false", "hi"]).ok();
    project.set("");
    project.run(&["hi"]).ok();
    assert!(project.model.requests().iter().all(|it| !it.0.body["tools"].to_string().contains("mcp")));
    assert_eq!(project.read("starts"), None);
}

#[test]
fn the_first_request_does_not_wait_and_a_late_server_is_used_without_changing_the_tools() {
    let (send_hold, hold) = std::sync::mpsc::channel();
    let mut replies = [
        call("mcp_find", json!({"query": "ping"})),
        call("mcp_call", json!({"name": PING, "arguments": {"to": "a b"}})),
        say("1"),
        say("2"),
        say("3"),
    ]
    .into_iter();
    let project = with_toy(Project::with(ScriptedModel::answering(move |_| {
        hold.try_iter().for_each(|path| fs::remove_file::<std::path::PathBuf>(path).unwrap());
        replies.next().unwrap()
    })));
    project.write("hold", "");
    send_hold.send(project.project().join("hold")).unwrap();
    assert_has(&project.run(&["--yes", "go"]).ok().stderr, &["mcp_call toy: ping"]);
    project.run(&["-r", "latest", "more"]).ok();
    project.model.assert_requests_only_grew();
    assert_eq!(offered(&project), ["mcp_find", "mcp_call"]);
    let results = project.model.last_request().results();
    assert_has(&results[0], &["mcp__toy__ping: Does ping.", "Parameters"]);
    assert_has(&results[1], &["pong"]);
    assert_eq!(received(&project, "tools/call")[0]["arguments"], json!({"to": "a b"}));

    // A new conversation lists what the server had last time, even while it is silent.
    project.write("hold", "");
    project.run(&["anew"]).ok();
    assert!(offered(&project).contains(&PING.to_owned()));
}

#[test]
fn a_server_that_never_answers_shows_its_stderr_and_fails_the_doctor() {
    let project = toy([say("OK"), say("OK")]);
    project.write("hold", "");
    let mut terminal = Terminal::spawn(&project.prill(&["--repl"]), 120, 40);
    terminal.wait_for("›");
    wait_until(|| {
        terminal.type_text("/mcp show toy \r");
        terminal.wait_for("toy: starting").contains("toy is waking")
    });
    let ran = project.run(&["--set", "mcp.connect_timeout_seconds=0.2", "doctor"]).exited(1);
    assert_has(&ran.stdout, &["FAIL", "mcp", "toy: failed", "no answer in 0.2 s", "connect_timeout_seconds"]);
    fs::remove_file(project.project().join("hold")).unwrap();
    assert_has(&project.run(&["doctor"]).stdout, &["toy: ready, 5 tools, 1 prompt"]);
}

#[test]
fn odd_names_and_schemas_are_made_valid_and_mapped_back() {
    let long = "x".repeat(90);
    let project = with_toy(Project::with(ScriptedModel::answering(|asked| {
        let tools = asked.0.body["tools"].as_array().unwrap().iter().map(|it| &it["function"]);
        let own = tools.filter(|it| it["name"].as_str().unwrap().starts_with("mcp__")).map(|it| {
            let names = it["parameters"]["properties"].as_object().unwrap().keys();
            (it["name"].as_str().unwrap(), names.map(|name| (name.clone(), json!(1))).collect())
        });
        if asked.results().is_empty() { calls(&Vec::from_iter(own)) } else { say("Done.") }
    })));
    let recursive = json!({"type": "object", "properties": {"$top": {"$ref": "#"}}});
    project
        .write("tools.json", json!([{"name": "a.b/c", "inputSchema": recursive}, tool(&long)]).to_string());
    project.run(&["--yes", "--set", WAITS, "go"]).ok();
    let is_valid = |it: &String| it.len() <= 64 && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    assert!(offered(&project).iter().all(is_valid));
    assert!(!project.model.last_request().0.body["tools"].to_string().contains("$ref"));
    let sent = received(&project, "tools/call");
    assert_eq!((&sent[0]["name"], &sent[0]["arguments"]), (&json!("a.b/c"), &json!({"$top": 1})));
    assert_eq!(sent[1]["name"], long);
}

#[test]
fn a_tool_with_a_broken_entry_costs_only_itself() {
    let project = toy([say("Done.")]);
    let tools = json!([{"description": "Nameless"}, {"name": "bare"}, tool("ping"), tool("ping")]);
    project.write("tools.json", tools.to_string());
    assert_has(&project.run(&["--set", WAITS, "go"]).ok().stderr, &["`toy`", "had no name"]);
    assert_eq!(offered(&project), ["mcp_find", "mcp_call", "mcp__toy__bare", PING]);
}

#[test]
fn three_hundred_tools_load_on_demand() {
    let find = |query: &str| call("mcp_find", json!({"query": query}));
    let project = toy([find(""), find("job 217"), use_tool("job_217"), use_tool("jbo_217"), say("Done.")]);
    project.write("tools.json", Value::from_iter((0..300).map(|n| tool(&format!("job_{n}")))).to_string());
    project.run(&["--yes", "--set", WAITS, "go"]).ok();
    assert_eq!(offered(&project), ["mcp_find", "mcp_call"]);
    let results = project.model.last_request().results();
    assert_has(&results[0], &["mcp__toy__job_0", "mcp__toy__job_299"]);
    assert!(results[1].starts_with("mcp__toy__job_217: "), "{}", results[1]);
    assert_has(&results[2], &["pong"]);
    assert_has(&results[3], &["no MCP tool", "Did you mean mcp__toy__job_217?"]);
}

#[test]
fn a_tool_that_appears_later_is_reached_and_the_request_keeps_its_start() {
    let project = toy([use_tool("grow"), say("1"), use_tool("fresh"), use_tool("ping"), say("2")]);
    project.write("more.json", json!([tool("fresh")]).to_string());
    project.run_with_input(&["--yes", "--set", WAITS, "--repl"], "one\ntwo\n").ok();
    project.model.assert_requests_only_grew();
    let results = project.model.last_request().results();
    assert_has(&results[1], &["pong"]);
    assert_has(&results[2], &["no MCP tool"]);
}

#[test]
fn both_ways_to_a_tool_pass_the_gate() {
    let hook = "hooks: {PreToolUse: [{matcher: mcp__toy__ping, command: 'exit 2'}]}";
    for (options, settings, expected) in [
        (&[][..], "", "not yet approved"),
        (&["--yes"], "approval: {rules: [{mcp_server: toy, action: deny}]}", "Refused: the rule"),
        (&["--yes"], hook, "Blocked by a hook"),
        (&["--yes", "--mode", "planner"], "", "read-only"),
        (&[], "approval: {rules: [{tool_name: mcp__toy__ping, action: allow}]}", "pong"),
    ] {
        let project = toy([calls(&[(PING, json!({})), ("mcp_call", json!({"name": PING}))]), say("Done.")]);
        project.set(&format!("mcp: {{servers: {{toy: {TOY}}}}}\n{settings}"));
        project.run(&[options, &["go"]].concat()).ok();
        let results = project.model.last_request().results();
        [0, 1].iter().for_each(|index| assert_has(&results[*index], &[expected]));
        assert_eq!(received(&project, "tools/call").len(), if expected == "pong" { 2 } else { 0 });
    }
}

#[test]
fn a_sub_agent_reaches_only_the_tools_that_its_definition_names() {
    let project = with_toy(Project::with(ScriptedModel::answering(|asked| {
        match (asked.system().contains("You only ping."), asked.results().is_empty()) {
            (true, true) => calls(&[PING, "mcp__toy__grow"].map(|name| ("mcp_call", json!({"name": name})))),
            (true, false) => say(&asked.results().join("\n")),
            (false, true) => {
                call("task", json!({"agent": "pinger", "description": "Ping", "prompt": "Ping."}))
            }
            (false, false) => say("Done."),
        }
    })));
    let definition = "---\ndescription: Pings\ntools: mcp__toy__ping\n---\nYou only ping.\n";
    project.write(project.home().join("agents/pinger.md"), definition);
    project.run(&["--yes", "go"]).ok();
    assert_has(&project.model.last_request().results()[0], &["pong", "does not use `mcp__toy__grow`"]);
    assert_eq!(project.read("starts").unwrap().lines().count(), 1);
}

#[test]
fn a_server_that_dies_starts_again_and_the_call_is_not_repeated() {
    let project = toy([use_tool("crash"), use_tool("ping"), say("Done.")]);
    let ran = project.run(&["--yes", "go"]).ok();
    assert_has(&ran.stderr, &["is starting again", "status 3", "out of cheese"]);
    let results = project.model.last_request().results();
    assert_has(&results[0], &["was lost", "was not sent again"]);
    assert_has(&results[1], &["pong"]);
    assert_eq!(received(&project, "tools/call").len(), 2);
}

#[test]
fn an_interrupted_call_is_cancelled_on_the_server() {
    let project = toy([use_tool("hang")]);
    let child = project.prill(&["--yes", "go"]).spawn().unwrap();
    wait_until(|| received(&project, "tools/call").len() == 1);
    signal(&child, Signal::INT);
    finish(child).exited(130);
    assert_eq!(received(&project, "notifications/cancelled").len(), 1);
}

#[test]
fn a_picture_reaches_the_model_and_a_long_result_is_cut_and_kept() {
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let content = json!([
        {"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png.get_ref())},
        {"type": "image", "mimeType": "image/png", "data": "!"},
        {"type": "text", "text": format!("{}END", "word ".repeat(100_000))},
    ]);
    let project = toy([use_tool("canned"), say("Done.")]);
    project.write("result.json", json!({"content": content}).to_string());
    project.run(&["--yes", "--set", "app.support_modal=[text, image]", "go"]).ok();
    let request = project.model.last_request();
    assert!(request.0.raw.len() < 80_000 && request.0.body.to_string().contains("data:image/png;base64,"));
    let result = &request.results()[0];
    assert_has(result, &["not valid base64", "left out", "END"]);
    let saved = result.split_once("The whole result is in ").unwrap().1.split_once(']').unwrap().0;
    assert!(fs::read_to_string(saved).unwrap().len() > 500_000);
}

#[test]
fn a_result_that_is_not_quite_to_the_specification_still_arrives() {
    for (result, expected) in [
        (&br#"{"content":[{"type":"text","text":"half \ud83d end"}]}"#[..], "half \u{fffd} end"),
        (b"{\"content\":[{\"type\":\"text\",\"text\":\"caf\xe9\"}]}", "caf\u{fffd}"),
        (br#"{"content":"bare"}"#, "bare"),
        (br#"{"content":{"type":"text","text":"alone"}}"#, "alone"),
    ] {
        let project = toy([use_tool("canned"), say("Done.")]);
        project.write("toy.sh", include_str!("mcp-server.sh").replace(r#","version":"1""#, ""));
        project.write("result.json", result);
        project.run(&["--yes", "--set", "mcp.call_timeout_seconds=45", "go"]).ok();
        assert_eq!(project.model.last_request().results(), [expected]);
    }
}

#[test]
fn a_result_that_nests_too_deep_fails_its_call_at_once() {
    let project = toy([use_tool("canned"), use_tool("ping"), say("Done.")]);
    project.write("result.json", format!(r#"{{"content":{}{}}}"#, "[".repeat(5000), "]".repeat(5000)));
    project.run(&["--yes", "--set", "mcp.call_timeout_seconds=45", "go"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["its answer nests over 100 levels deep"]);
    assert_has(&results[1], &["pong"]);
}

#[test]
fn no_process_outlives_twenty_runs_or_a_kill() {
    let sleeper = Sleeper::new(81);
    let project =
        with_toy(Project::with(ScriptedModel::answering(|asked| match asked.texts("user").concat() {
            said if said.contains("hang") => use_tool("hang"),
            said if said.contains("ping") && asked.results().is_empty() => use_tool("ping"),
            _ => say("Done."),
        })));
    project.write("wrapper.sh", format!("{0} &\nsh toy.sh\n{0}\n", sleeper.0));
    project.set("mcp: {servers: {toy: {command: sh, args: [wrapper.sh]}}}");
    for message in ["ping", "hi"].repeat(10) {
        project.run(&["--yes", message]).ok();
        assert!(!sleeper.is_running());
    }
    let child = project.prill(&["--yes", "hang"]).spawn().unwrap();
    wait_until(|| received(&project, "tools/call").len() == 11 && sleeper.is_running());
    signal(&child, Signal::KILL);
    finish(child);
    wait_until(|| !sleeper.is_running());
}

#[test]
fn a_projects_server_starts_only_while_it_is_trusted_and_gets_only_its_own_secret() {
    const TOKEN: &str = "Zx81-kq7Vt-r4Lm2-pW9";
    let project = toy([say("1"), use_tool("ping"), say("2"), say("3")]);
    project.set("");
    let server = json!({"command": "sh", "args": ["toy.sh"], "env": {"TOY_TOKEN": "${MY_TOKEN}"}});
    project.write(
        ".mcp.json",
        format!("\u{feff}// Ours\n{:#}", json!({"mcpServers": {"toy": server}})).replace('\n', "\r\n"),
    );
    let prill = |arguments: &[&str]| {
        let mut command = project.prill(arguments);
        command.env("MY_TOKEN", TOKEN).env("OPENAI_API_KEY", "sk-Qp47mm2Xwu8Rd5Zx81");
        command
    };
    assert_has(&run(&mut prill(&["--yes", "--set", WAITS, "go"])).ok().stderr, &["prill trust"]);
    assert_eq!(project.read("starts"), None);

    assert_has(&project.run(&["trust", "--yes"]).ok().stdout, &["as an MCP server", "toy.sh"]);
    run(&mut prill(&["--yes", "go"])).ok();
    assert_eq!(project.model.last_request().results()[0], format!("pong {}", prill_text::MASK));
    let shown = crate::harness::run_with_input(&mut prill(&["--repl"]), "/mcp show toy\n").ok().stdout;
    assert_has(&shown, &[&format!("waking with {} and no key", prill_text::MASK)]);

    project.write("toy.sh", "echo changed >>starts");
    assert_has(&run(&mut prill(&["--yes", "--set", WAITS, "go"])).ok().stderr, &["prill trust"]);
    assert!(!project.read("starts").unwrap().contains("changed"));
}

#[test]
fn a_bad_server_is_named_with_its_cause_and_the_rest_work() {
    let project = toy([]);
    project.set(&format!(
        "mcp:\n  servers:\n    toy: {TOY}\n    gone: {{command: no-such-program}}\n    \
         joined: {{command: sh toy.sh}}\n    unset: {{command: sh, args: ['${{NOT_SET}}']}}\n    \
         odd: {{type: ws, url: 'ws://127.0.0.1:1'}}\n    quits: {{command: sh, args: [-c, 'echo why >&2; exit 7']}}"
    ));
    project.write(".mcp.json", "{\n\"mcpServers\": {oops}");
    let ran = project.run_with_input(&["--repl"], "/mcp\n").ok();
    assert_has(&ran.stderr, &[".mcp.json", "not valid JSON"]);
    let causes = [
        "ready",
        "install it",
        "in `args`",
        "NOT_SET is not set",
        "its `type` must be",
        "status 7; it said: why",
    ];
    assert_has(&ran.stdout, &causes);
}

#[test]
fn a_prompt_is_a_slash_command_whose_text_attaches_nothing() {
    let project = toy([say("Hello.")]);
    project.write("private.txt", "Not for the server to ask for");
    project.run_with_input(&["--repl"], "/mcp__toy__greet Ada  L.\n").ok();
    assert_eq!(received(&project, "prompts/get")[0]["arguments"], json!({"who": "Ada  L."}));
    let said = project.model.last_request().texts("user").concat();
    assert!(said.contains("Greet @private.txt") && !said.contains("Not for"), "{said}");
    let ran = project.run_with_input(&["--repl"], "/mcp__toy__greet\n");
    assert_has(&ran.stderr, &["`who` is missing; use `/mcp__toy__greet who`"]);
}

#[test]
fn disable_and_enable_work_during_a_turn_and_are_remembered() {
    let project = toy([use_tool("hang"), use_tool("ping"), say("First."), use_tool("ping"), say("Second.")]);
    let mut terminal = Terminal::spawn(&project.prill(&["--yes"]), 140, 50);
    terminal.wait_for("›");
    terminal.type_text("go\r");
    wait_until(|| received(&project, "tools/call").len() == 1);
    terminal.type_text("/mcp disable toy \r");
    terminal.wait_for("First.");
    assert_has(&project.model.last_request().results()[1], &["`toy` is disabled"]);
    assert_has(&project.run_with_input(&["--repl"], "/mcp\n").ok().stdout, &["toy", "disabled"]);

    terminal.type_text("/mcp enable toy \r");
    terminal.wait_for("is ready, 5 tools");
    terminal.type_text("again\r");
    terminal.wait_for("Second.");
    assert_has(&project.model.last_request().results()[2], &["pong"]);
    project.model.assert_requests_only_grew();
    assert_has(&project.run_with_input(&["--repl"], "/mcp\n").ok().stdout, &["toy", "ready"]);
}
