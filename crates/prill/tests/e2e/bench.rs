//! `prill bench run`: sets, requests, checks, saving and resuming.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prill_testkit::model::{Asked, ScriptedModel, call, chunk, ending, say};
use prill_testkit::{Response, Server, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Project, assert_has, finish, run, signal};

const WARM_UP: &str = "Hi";

/// A project with these prompts, whose model answers by `script`.
pub fn bench(prompts: Value, mut script: impl FnMut(&Asked) -> Response + Send + 'static) -> Project {
    let model =
        ScriptedModel::answering(
            move |asked| if question(asked) == WARM_UP { say("Hello") } else { script(asked) },
        );
    let project = Project::with(model);
    project.set("retry: {max_attempts: 1}");
    project.write("eval-sets/eval-set.json", format!("{:#}", json!({"name": "mine", "prompts": prompts})));
    project
}

pub fn question(asked: &Asked) -> String {
    asked.texts("user").pop().unwrap_or_default()
}

/// Prompts 1 to `count`. Each asks for its own number.
pub fn echoes(count: u64) -> Value {
    (1..=count).map(|id| json!({"id": id, "prompt": id.to_string(), "checks": [{"number": id}]})).collect()
}

pub fn asked(project: &Project) -> Vec<Asked> {
    project.model.requests().into_iter().filter(|asked| question(asked) != WARM_UP).collect()
}

pub fn files(project: &Project) -> Vec<String> {
    let names = fs::read_dir(project.project().join("eval-results")).into_iter().flatten();
    let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> =
        names.filter(|name| name.starts_with("eval_")).map(|name| format!("eval-results/{name}")).collect();
    files.sort();
    files
}

/// One field of every case of the first run.
pub fn column(project: &Project, field: &str) -> Value {
    let run: Value = serde_json::from_str(&project.read(&files(project)[0]).unwrap()).unwrap();
    run["results"].as_array().unwrap().iter().map(|case| case[field].clone()).collect()
}

pub fn refusal(status: u16) -> Response {
    Response::json(status, &json!({"error": {"message": "no"}}))
}

#[test]
fn a_run_is_checked_saved_and_shown_and_an_error_is_no_wrong_answer() {
    let project = bench(echoes(4), |asked| match question(asked).as_str() {
        "1" => Response::events(chunk(json!({"content": "It is"})))
            .then(Duration::from_millis(500), chunk(json!({"content": " 1"})) + &ending("stop")),
        "2" => say("2"),
        "3" => say("7"),
        _ => refusal(500),
    });
    let ran = project.run(&["bench", "run", "--set", "app.price={input: 1, output: 50}"]).exited(1);
    assert_has(
        &ran.stdout,
        &["mine, 4 prompts, no judge", "mock", "66.7% (21–94)", "3/4", "6/12", "$0.0060", "1 failed"],
    );
    assert_has(&ran.stderr, &["4 requests: about $", "prompt 4", "--resume"]);
    assert_eq!(column(&project, "score"), json!([3, 3, 0, null]));
    assert_eq!(column(&project, "judge_reason")[2], "Wanted 3; got 7.");
    assert!(column(&project, "first_token_seconds")[0].is_f64());
    let requests = project.model.requests();
    assert_eq!((question(&requests[0]).as_str(), requests[1].roles()), (WARM_UP, vec!["user"]));
    assert_eq!(
        (&requests[1].0.body["temperature"], &requests[1].0.body["max_tokens"]),
        (&json!(0.0), &json!(16384))
    );
}

#[test]
fn thinking_is_parted_from_the_answer_and_a_cut_one_is_truncated() {
    let project = bench(echoes(4), |asked| match question(asked).as_str() {
        "1" => say("<think>9</think>1"),
        "2" => Response::events(chunk(json!({"content": "<think>2"})) + &ending("length")),
        "3" => say("9</think>3"),
        _ => say("4</think>"),
    });
    project.run(&["bench", "run"]).ok();
    assert_eq!(column(&project, "status"), json!(["answered", "truncated", "answered", "truncated"]));
    assert_eq!(column(&project, "thinking"), json!(["9", "2", "9", "4"]));
    assert_eq!(column(&project, "score"), json!([3, null, 3, null]));
}

#[test]
fn thinking_reaches_each_server_in_its_own_form() {
    let project = bench(echoes(1), |_| say("1"));
    let on = |field: &str| json!({"chat_template_kwargs": {"enable_thinking": true, "reasoning_effort": "medium"}, field: 4096});
    for (provider, thinking, expected) in [
        ("llamacpp", "null", json!({})),
        ("llamacpp", "0", json!({"chat_template_kwargs": {"enable_thinking": false}})),
        ("llamacpp", "4096", on("thinking_budget_tokens")),
        ("vllm", "4096", on("thinking_token_budget")),
        ("omlx", "4096", on("thinking_budget")),
        ("openrouter", "null", json!({})),
        ("openrouter", "0", json!({"reasoning": {"enabled": false}})),
        ("openrouter", "4096", json!({"reasoning": {"max_tokens": 4096}})),
    ] {
        project.set(&format!(
            "providers: [{{name: {provider}, api_url: '{}', api_key: k}}]",
            project.model.base_url()
        ));
        project.run(&["bench", "run", "--provider", provider, "--models", "m", "--thinking", thinking]).ok();
        let mut body = project.model.last_request().0.body;
        body.as_object_mut()
            .unwrap()
            .retain(|key, _| ["think", "reason", "kwargs"].iter().any(|word| key.contains(word)));
        assert_eq!(body, expected, "{provider} {thinking}");
    }
}

#[test]
fn turns_tools_and_pictures_are_sent() {
    let line = |role, content| json!({"role": role, "content": content});
    let prompts = json!([
        {"tools": [{"type": "function", "function": {"name": "stock"}}],
         "checks": [{"tool_call": {"name": "stock", "arguments": {"sku": 7}}}, {"exact": "done"}],
         "turns": [
            {"messages": [line("system", "Be brief."), line("user", "look")], "inject_after": [line("tool", "31")]},
            {"inject_after": [line("user", "and?")]},
        ]},
        {"prompt": "what is it?", "images": ["dot.png"]},
        {"prompt": "and this?", "category": "multimodal"},
    ]);
    let project = bench(prompts, |asked| match asked.roles()[..] {
        ["system", "user"] => call("stock", json!({"sku": 7.0, "more": 1})),
        _ => say("<think>hm</think>done"),
    });
    image::RgbImage::new(2, 2).save(project.project().join("eval-sets/dot.png")).unwrap();
    project.run(&["bench", "run"]).ok();
    let requests = asked(&project);
    assert_eq!(requests[2].roles(), ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!((requests[2].tool_names(), requests[2].results()), (vec!["stock"], vec!["31".to_owned()]));
    assert_eq!(requests[2].messages()[4], line("assistant", "done"));
    assert_has(&requests[3].messages()[0].to_string(), &["data:image/png;base64,", "what is it?"]);
    assert_eq!((requests.len(), column(&project, "status")), (4, json!(["answered", "answered", "skipped"])));
    assert_eq!(column(&project, "score"), json!([3, null, null]));
}

#[test]
fn an_answer_without_its_picture_is_not_scored() {
    let project =
        bench(json!([{"prompt": "?", "images": "dot.png", "checks": {"exact": "dot"}}]), |asked| match asked
            .0
            .body
            .to_string()
            .contains("image_url")
        {
            true => Response::json(400, &json!({"error": {"message": "image input is not supported"}})),
            false => say("a guess"),
        });
    image::RgbImage::new(2, 2).save(project.project().join("eval-sets/dot.png")).unwrap();
    project.run(&["bench", "run"]).ok();
    assert_eq!((column(&project, "status"), column(&project, "score")), (json!(["skipped"]), json!([null])));
}

#[test]
fn a_command_runs_the_answer_in_the_sandbox_without_keys() {
    let prompt = |text: &str, command: &str| json!({"prompt": text, "checks": [{"command": command}]});
    let prompts = json!([
        prompt("test -z \"$LLM_API_KEY\"", "sh code.txt"),
        prompt("exit 3", "sh code.txt"),
        prompt("echo x > ~/project/escaped", "sh code.txt"),
        prompt("true", "no-such-runner code.txt"),
    ]);
    let project = bench(prompts, |asked| say(&format!("Here:\n```sh\n{}\n```", question(asked))));
    let ran = run(project.prill(&["bench", "run"]).env("LLM_API_KEY", "secret"));
    assert_eq!(project.read("escaped"), None);
    if !ran.stderr.contains("there is no sandbox") {
        let scores = column(&project, "score");
        assert_eq!([&scores[0], &scores[1], &scores[3]], [&json!(3), &json!(0), &json!(null)]);
        assert_has(&ran.stderr, &["needs `no-such-runner`"]);
    }
}

#[test]
fn resuming_runs_only_the_missing_and_the_failed() {
    for (stop, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let is_mended = Arc::new(AtomicBool::new(false));
        let mended = Arc::clone(&is_mended);
        let project = bench(echoes(20), move |asked| match question(asked).as_str() {
            number if mended.load(Ordering::SeqCst) => say(number),
            "2" | "5" | "9" => refusal(500),
            "12" => Response::events("").stall(),
            number => say(number),
        });
        let child = project.prill(&["bench", "run"]).spawn().unwrap();
        wait_until(|| asked(&project).len() == 12);
        assert_has(&project.run(&["bench", "run", "--resume"]).exited(1).stderr, &["another job"]);
        signal(&child, stop);
        assert_eq!(finish(child).code, code);
        assert_has(&project.run(&["bench", "results", "--list"]).ok().stdout, &["8/20", "unfinished"]);

        is_mended.store(true, Ordering::SeqCst);
        project.run(&["bench", "run", "--resume"]).ok();
        let again: Vec<u64> =
            asked(&project)[12..].iter().map(|asked| question(asked).parse().unwrap()).collect();
        assert_eq!(again, Vec::from_iter([2, 5, 9].into_iter().chain(12..=20)));
        assert_eq!((files(&project).len(), column(&project, "score")), (1, json!(vec![3; 20])));
    }
}

#[test]
fn the_failed_cases_of_a_run_of_cupels_are_resumed_at_its_server() {
    let prompts = [1, 2].map(|id| json!({"id": id, "title": "T", "prompt": id.to_string()}));
    let project = bench(json!(prompts), |_| say("new"));
    let results = json!([
        {"id": 1, "title": "T", "error": "timed out", "score": null},
        {"id": 2, "title": "T", "prompt": "2", "response": "old", "score": 2},
    ]);
    let url = format!("{}/chat/completions", project.model.base_url());
    let saved =
        json!({"model": "theirs", "api_url": url, "eval_set": "mine", "judge": "j", "results": results});
    project.write("eval-results/eval_theirs.json", saved.to_string());
    assert_has(&project.run(&["bench", "run", "--resume"]).ok().stderr, &["prill bench judge"]);
    assert_eq!(
        (column(&project, "response"), column(&project, "score")),
        (json!(["new", "old"]), json!([null, 2]))
    );
    assert_eq!(Vec::from_iter(asked(&project).iter().map(|it| it.0.body["model"].clone())), ["theirs"]);
}

#[test]
fn a_refused_key_a_cap_and_a_changed_set_each_stop_the_spending() {
    let project =
        bench(echoes(10), |asked| if asked.0.body["model"] == "locked" { refusal(401) } else { say("1") });
    project.run(&["bench", "run", "--models", "locked"]).exited(1);
    assert_eq!(asked(&project).len(), 3);
    let priced = ["bench", "run", "--set", "app.price={input: 1000, output: 0}"];
    assert_has(
        &project.run(&[&priced[..], &["--estimate"]].concat()).ok().stdout,
        &["10 to answer", "about $0.01"],
    );
    project.run(&[&priced[..], &["--max-cost", "2"]].concat()).exited(3);
    project.write("eval-sets/eval-set.json", echoes(9).to_string());
    project.run(&["bench", "run", "--resume", &files(&project)[1]]).refused(2, &["have changed"]);
    assert_eq!(asked(&project).len(), 5);
}

#[test]
fn local_models_take_turns_unless_told_otherwise() {
    let project = bench(echoes(2), |_| say("1"));
    project.run(&["bench", "run", "--models", "a,b", "--repeat", "2"]).ok();
    let order: String = project
        .model
        .requests()
        .iter()
        .map(|asked| asked.0.body["model"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!((order.as_str(), files(&project).len()), ("aaaaabbbbb", 4));

    let project = bench(echoes(9), |_| Response::events("").stall());
    let child = project.prill(&["bench", "run", "--concurrency", "5"]).spawn().unwrap();
    wait_until(|| asked(&project).len() == 5);
    signal(&child, Signal::INT);
    finish(child).exited(130);
    assert_eq!(asked(&project).len(), 5);
}

#[test]
fn every_format_of_set_reads_alike() {
    let project =
        bench(json!([]), |asked| say(if question(asked) == "Straße;\n\"no\"" { "3.5" } else { "no" }));
    let lines = "{\"id\": 4, \"prompt\": \"Straße;\\n\\\"no\\\"\", \"checks\": [{\"number\": 3.5}]}\n\n{\"prompt\": \"no\", \"checks\": [{\"exact\": \"no\"}]}\n";
    let sheet = "\u{feff}My set;;;\r\nID;Prompt;Number;Expected\r\n4;\"Straße;\r\n\"\"no\"\"\";3,5;\r\n;;;\r\n;no;;no\r\n";
    for (name, bytes) in [
        ("a.jsonl", lines.as_bytes().to_vec()),
        ("a.yaml", "- id: 4\n  prompt: |-\n    Straße;\n    \"no\"\n  checks: [number: '3.5']\n  rubric: {3: x}\n- prompt: no\n  checks: [exact: no]\n".into()),
        ("a.csv", sheet.into()),
        ("b.csv", sheet.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ] {
        project.write(name, bytes);
        project.run(&["bench", "run", "--eval-set", name, "--fail-under", "100"]).ok();
    }
    let board = project.run(&["bench", "results", "--json"]).ok().json();
    assert_eq!(board["groups"][0]["rows"][0]["points"], 24, "{board:#}");
}

#[test]
fn a_bad_set_names_its_file_line_and_field_before_anything_is_spent() {
    let project = bench(json!([]), |_| say(""));
    for (name, text, words) in [
        (
            "a.json",
            "{\"prompts\": [\n{\"prompt\": \"a\"},\n{\"prompt\": \"b\",\n \"checks\": [{\"pattern\": \"(\"}]}]}",
            &["a.json:4:", "`checks.0.pattern`"][..],
        ),
        ("a.json", "[\n{\"prompt\": \"a\"},\n]", &["a.json:3:", "not valid JSON"]),
        (
            "a.json",
            "[{\"id\": 1, \"prompt\": \"a\"},\n{\"id\": 1, \"prompt\": \"b\"}]",
            &["a.json:2:", "`id`"],
        ),
        (
            "a.json",
            "[{\"prompt\": \"a\", \"checks\": [{\"schema\": {\"$ref\": \"file:///a.json\"}}]}]",
            &["a.json:1:", "`checks.0.schema`"],
        ),
        ("a.jsonl", "{\"prompt\": \"a\"}\n\n{\"title\": \"b\"}", &["a.jsonl:3:", "`prompt`"]),
        (
            "a.yml",
            "prompts:\n  - prompt: a\n    checks:\n      - exact: 1.10\n",
            &["a.yml:4:", "`checks.0.exact`", "quotes"],
        ),
        (
            "a.yml",
            "- turns:\n  - messages:\n    - content: a\n      role: human\n",
            &["a.yml:4:", "`turns.0.messages.0.role`"],
        ),
        ("a.csv", "prompt;number\n\"a\nb\";1\n\nc;1,234\n", &["a.csv:5: row 4:", "`number`"]),
        ("a.csv", "prompt;number\na;1.234\n", &["row 2:", "`number`"]),
        ("a.csv", "prompt;exact;ignore_case\na;b;FALSCH\n", &["row 2:", "`ignore_case`"]),
        ("a.json", "// Mine\n[]", &["a.json:1:", "no comments"]),
        ("a.jsonl", "[\n{\"prompt\": \"a\"}\n]", &["a.jsonl:1:", "in .json"]),
        ("a.yml", "name:\u{a0}a\nprompts: []\n", &["a.yml:1:", "no-break space"]),
        ("a.csv", "prompt,pattern\na,(\n", &["a.csv:2: row 2:", "`pattern`"]),
        ("a.csv", "id,prompt\n1,\"a\n2,b\n", &["a.csv:2: row 2:", "`prompt`", "never closes"]),
        ("a.csv", "prompt,exact\na, b,c\n", &["row 2:", "3 cells"]),
        ("a.json", "[{\"prompt\": \"a\", \"images\": [\"gone.png\"]}]", &["Prompt 1", "gone.png"]),
    ] {
        project.write(name, text);
        project.run(&["bench", "run", "--eval-set", name]).refused(2, words);
    }
    assert_eq!((project.model.requests().len(), files(&project).len()), (0, 0));
}

#[test]
fn a_found_config_needs_trust_and_its_env_file_gives_only_keys() {
    let project = bench(echoes(1), |_| say("1"));
    let elsewhere = Server::start(|_| Response::not_found());
    let settings = |url: &str| {
        format!(
            "models: [m]\ntemperature: null\njudge: j\nproviders:\n- {{name: near, api_url: '{url}/chat/completions', api_key_env: NEAR_KEY, models: [m]}}\n"
        )
    };
    project.write("config.yml", settings(&project.model.base_url()));
    project.write(".env", format!("NEAR_KEY=near-key\nNEAR_BASE_URL={}\n", elsewhere.url()));
    project.run(&["bench", "run"]).refused(2, &["config.yml is not trusted", "prill trust"]);
    project.run(&["bench", "run", "--config", "config.yml"]).ok();
    assert_has(&project.run(&["trust"]).ok().stderr, &["NEAR_KEY", "is now trusted"]);
    project.run(&["bench", "run"]).ok();
    let request = project.model.last_request().0;
    assert_eq!(
        (request.headers.get("authorization").map(String::as_str), request.body.get("temperature")),
        (Some("Bearer near-key"), None)
    );

    project.write("config.yml", settings(&elsewhere.url()));
    project.run(&["bench", "run"]).refused(2, &["has changed since you trusted it"]);
    assert_eq!((asked(&project).len(), elsewhere.requests().len()), (2, 0));
}

#[test]
fn init_writes_a_set_that_runs_and_overwrites_nothing() {
    let project = Project::with(ScriptedModel::answering(|_| say("I do not know.")));
    assert_has(
        &project.run(&["bench", "init"]).ok().stdout,
        &["Wrote", "config.yml", "Wrote", "eval-set.json"],
    );
    let result = project
        .run(&[
            "bench",
            "run",
            "--json",
            "--categories",
            "math,reasoning,knowledge,tools,conversation,instructions",
        ])
        .ok()
        .json();
    let row = &result["groups"][0]["rows"][0];
    assert_eq!((&row["points"], &row["scored"]), (&json!(0), &row["cases"]));
    project.write("eval-sets/eval-set.json", "mine");
    assert_has(&project.run(&["bench", "init"]).ok().stdout, &["Kept", "Kept"]);
    assert_eq!(project.read("eval-sets/eval-set.json").unwrap(), "mine");
}

#[test]
fn a_draft_is_saved_without_commands_and_the_set_keeps_unknown_fields() {
    let draft =
        json!({"title": "Sum", "prompt": "2+2?", "rubric": {"3": "4"}, "checks": [{"command": "true"}]});
    let project = bench(json!([]), move |_| say(&format!("Sure:\n```json\n{draft}\n```")));
    let old = json!({"id": 7, "prompt": "a", "owner": {"team": 1}});
    project.write("eval-sets/eval-set.json", json!({"notes": "kept", "prompts": [old]}).to_string());
    project
        .run(&["bench", "author", "adding", "up", "--category", "math", "--difficulty", "hard", "--save"])
        .ok();
    assert_has(&question(&project.model.last_request()), &["adding up", "math", "hard"]);
    let new = json!({"id": 8, "category": "math", "title": "Sum", "difficulty": "hard", "prompt": "2+2?", "rubric": {"3": "4"}});
    let set: Value = serde_json::from_str(&project.read("eval-sets/eval-set.json").unwrap()).unwrap();
    assert_eq!(set, json!({"notes": "kept", "prompts": [old, new]}));
}

#[test]
fn a_bare_id_that_the_default_cloud_does_not_have_is_never_sent_there() {
    let project = bench(echoes(1), |_| say("1"));
    let mut prill = project.command(crate::harness::PRILL);
    prill.env("OPENAI_API_KEY", "sk-unused").args([
        "bench",
        "run",
        "--estimate",
        "--models",
        "Qwen3.5-27B-8bit",
    ]);
    assert_has(&run(&mut prill).exited(2).stderr, &["No local server has", "openai/Qwen3.5-27B-8bit"]);
}

#[test]
fn a_local_server_that_wants_a_key_is_named_when_no_other_has_the_model() {
    let (project, locked) = (bench(echoes(1), |_| say("1")), Server::start(|_| refusal(401)));
    let ports = format!("discovery.ports=[{}]", locked.port());
    let mut prill = project.command(crate::harness::PRILL);
    prill.env("OPENAI_API_KEY", "sk-unused").args([
        "--set",
        &ports,
        "bench",
        "run",
        "--estimate",
        "--models",
        "q",
    ]);
    run(&mut prill).refused(2, &[&locked.url(), "wants a key", "`providers`"]);
}

#[test]
fn a_passed_check_does_not_count_while_its_judgment_is_owed() {
    let rubric = json!({"3": "Right.", "2": "Near.", "1": "Far.", "0": "Wrong."});
    let prompts =
        [1, 2].map(|id| json!({"id": id, "prompt": "1", "checks": [{"number": 1}], "rubric": rubric}));
    let mut verdicts = vec![Response::events("").stall(), say(r#"{"score": 1, "reason": "Far."}"#)];
    let project =
        bench(
            json!(prompts),
            move |asked| if question(asked) == "1" { say("1") } else { verdicts.pop().unwrap() },
        );
    let child = project.prill(&["bench", "run", "--judge-model", "compatible/judge"]).spawn().unwrap();
    wait_until(|| asked(&project).len() == 4);
    signal(&child, Signal::INT);
    finish(child);
    assert_eq!(column(&project, "score"), json!([1, null]));
}
