//! Conversations that outgrow the window.

use image::RgbImage;
use prill_testkit::Response;
use prill_testkit::model::{Asked, PROMPT_TOKENS, ScriptedModel, call, calls_chunk, ending, say};
use serde_json::{Value, json};

use crate::harness::{Project, assert_has};

const WINDOW: usize = 20_000;
const SUMMARY: &str = "The notes so far.";

fn tokens(asked: &Asked) -> usize {
    asked.0.raw.len() / 3
}

fn is_for_summary(asked: &Asked) -> bool {
    asked.system().starts_with("You write the notes")
}

fn refusal(message: &str) -> Response {
    Response::json(400, &json!({"error": {"message": message}}))
}

/// Its model is said to have [`WINDOW`] tokens, and refuses a request over `limit`.
fn project(
    limit: usize,
    settings: &str,
    summary: Response,
    mut script: impl FnMut(&Asked) -> Response + Send + 'static,
) -> Project {
    let project = Project::with(ScriptedModel::answering(move |asked| match tokens(asked) {
        size if size > limit => refusal(&format!("This model's maximum context length is {limit} tokens")),
        _ if is_for_summary(asked) => summary.clone(),
        _ => script(asked),
    }));
    project.set(&format!("app: {{max_context_tokens: {WINDOW}}}\n{settings}"));
    for n in 0..30 {
        let lines: String =
            (0..60).map(|line| format!("file {n} line {line} has some words to fill it up\n")).collect();
        project.write(format!("src/{n}"), lines);
    }
    project
}

/// Reads `count` files, one in a round, and from then on only answers.
fn reader(count: usize) -> impl FnMut(&Asked) -> Response + Send {
    let mut files = 0..count;
    move |_| {
        files.next().map_or_else(|| say("Done."), |n| call("read_file", json!({"path": format!("src/{n}")})))
    }
}

fn compactions(events: &[Value]) -> Vec<&str> {
    let entries = events.iter().map(|event| &event["entry"]).filter(|entry| entry["kind"] == "compacted");
    entries.map(|entry| entry["strategy"].as_str().unwrap()).collect()
}

/// The model's reply has counted 1,000 tokens every time, so only estimates keep these in the window.
fn assert_all_fit(project: &Project) {
    let sizes: Vec<usize> = project.model.requests().iter().map(tokens).collect();
    assert!(*sizes.iter().max().unwrap() <= WINDOW, "{sizes:?}");
}

#[test]
fn old_output_is_snipped_without_a_model_and_can_be_read_again() {
    let mut read = reader(20);
    let project = project(WINDOW, "", say(SUMMARY), move |asked| {
        let last = asked.messages().last().unwrap()["content"].to_string();
        match last.split_once("entry ").and_then(|(_, rest)| rest.split_once(',')) {
            Some((entry, _)) => call("recall", json!({"entry": entry})),
            None if last.contains("look back") => call("recall", json!({"query": "FILE 0 LINE 31 "})),
            None => read(asked),
        }
    });
    let events = project.run(&["--json", "read them"]).ok().json_lines();
    assert_eq!(compactions(&events), ["snip"]);
    assert_all_fit(&project);
    let requests = project.model.requests();
    assert!(!requests.iter().any(is_for_summary));
    assert!(!requests[0].tool_names().contains(&"recall"));
    let last = project.model.last_request();
    assert_has(&last.results()[0], &["file 0 line 2 ", "bytes cut; recall", "file 0 line 59 "]);
    assert!(!last.results()[0].contains("line 31 ") && last.tool_names().contains(&"recall"));

    project.run(&["-r", "1", "look back"]).ok();
    let again = project.model.last_request();
    assert_eq!(again.messages()[..last.messages().len()], *last.messages());
    assert_has(&again.results().pop().unwrap(), &["file 0 line 0 ", "file 0 line 31 ", "file 0 line 59 "]);
}

#[test]
fn rules_and_the_request_survive_word_for_word_and_the_finished_task_is_marked() {
    let mut read = reader(30);
    let script = move |asked: &Asked| {
        if asked.0.body.to_string().contains("Task B") { read(asked) } else { say("A is over.") }
    };
    let project = project(WINDOW, "context: {auto_snip: false}", say(SUMMARY), script);
    project.write("AGENTS.md", "Never push.");
    project.write("src/AGENTS.md", "Indent with tabs.");
    let request = "Task B: read {them} all,\n  and mind the «spacing».";
    project.run(&["Task A"]).ok();
    let events = project.run(&["--json", "-r", "1", "--mode", "planner", request]).ok().json_lines();
    assert_eq!(compactions(&events), ["summarize", "summarize"]);
    assert_all_fit(&project);

    let last = project.model.last_request();
    assert_has(&last.system(), &["Never push."]);
    assert_has(
        &last.texts("user")[0],
        &["[done] Task A", SUMMARY, "Today is", "Mode: planner", "Indent with tabs.", request],
    );
    let (summaries, rounds): (Vec<_>, Vec<_>) =
        project.model.requests().into_iter().partition(is_for_summary);
    assert!(summaries.iter().all(|asked| asked.0.body.get("tools").is_none()));
    assert_has(&summaries[1].texts("user")[0], &[SUMMARY, request, "read_file"]);
    let breaks = rounds.windows(2).filter(|pair| !pair[1].messages().starts_with(pair[0].messages()));
    assert_eq!(breaks.count(), 2);
    assert_eq!(events.last().unwrap()["usage"]["input_tokens"], (31 + 2) * 1000);

    project.run(&["-r", "1", "go on"]).ok();
    let resumed = project.model.last_request();
    assert!(resumed.messages().starts_with(last.messages()));
    assert_eq!(resumed.0.body["tools"], last.0.body["tools"]);

    project.run(&["revert", "1", "--to", "2"]).ok();
    project.run(&["-r", "1", "Task C"]).ok();
    let reverted = project.model.last_request();
    assert!(
        reverted.messages().starts_with(rounds[0].messages()) && !reverted.tool_names().contains(&"recall")
    );
}

#[test]
fn an_overflow_is_compacted_and_sent_again_though_the_window_was_wrong() {
    let project = project(9000, "context: {auto_snip: false}", say(SUMMARY), reader(12));
    let events = project.run(&["--json", "read them"]).ok().json_lines();
    assert!(compactions(&events).starts_with(&["summarize"]), "{events:?}");
    assert!(
        project
            .model
            .requests()
            .iter()
            .filter(|asked| is_for_summary(asked))
            .all(|asked| tokens(asked) <= 9000)
    );
    assert_has(&project.model.last_request().texts("user")[0], &[SUMMARY, "read them"]);
}

#[test]
fn a_server_that_refuses_everything_gets_no_loop() {
    let project = Project::with(ScriptedModel::answering(|asked| match asked.results().len() {
        0 if !asked.0.body.to_string().contains("compacted") && !is_for_summary(asked) => {
            call("list_files", json!({}))
        }
        _ => refusal("This model's maximum context length is 10 tokens"),
    }));
    assert_has(&project.run(&["go"]).exited(1).stderr, &["does not fit"]);
    assert!(project.model.requests().len() < 8);
}

#[test]
fn a_summary_that_fails_or_is_empty_gives_way_to_the_latest_steps() {
    for summary in [say(" \n"), refusal("no"), call("read_file", json!({"path": "x"}))] {
        let project = project(WINDOW, "context: {auto_snip: false}", summary, reader(18));
        let events = project.run(&["--json", "read them"]).ok().json_lines();
        assert_eq!(compactions(&events), ["collapse"]);
        assert!(events.iter().any(|event| event["type"] == "notice" && event.to_string().contains("failed")));
        assert_has(
            &project.model.last_request().texts("user")[0],
            &["called read_file", "src/", "read them"],
        );
        assert_all_fit(&project);
    }
}

#[test]
fn a_spent_quota_ends_the_turn_and_costs_no_detail() {
    let spent = Response::json(402, &json!({"error": {"message": "no credit"}}));
    let project = project(WINDOW, "context: {auto_snip: false}", spent, reader(18));
    let events = project.run(&["--json", "read them"]).exited(1).json_lines();
    assert_eq!(compactions(&events), [""; 0]);
    assert_has(&events.last().unwrap()["error"].to_string(), &["no credit"]);
}

#[test]
fn a_profile_overrides_each_switch() {
    let settings = "context: {auto_snip: false}
models: {profiles: {
  usual: {}, snips: {context: {auto_snip: true}}, collapses: {context: {auto_summarize: false}},
  never: {context: {auto_compact: false}}}}";
    let cases = [
        ("usual", Some("summarize")),
        ("snips", Some("snip")),
        ("collapses", Some("collapse")),
        ("never", None),
    ];
    for (profile, expected) in cases {
        let project = project(WINDOW, settings, say(SUMMARY), reader(22));
        let events =
            project.run(&["--json", "-m", profile, "go"]).exited(expected.is_none().into()).json_lines();
        assert_eq!(compactions(&events).first().copied(), expected);
    }
}

#[test]
fn a_low_threshold_is_kept_in_a_large_window() {
    let project = project(WINDOW, "context: {threshold_ratio: 0.17}", say(SUMMARY), reader(22));
    let events = project.run(&["--json", "--set", "app.max_context_tokens=100000", "go"]).ok().json_lines();
    assert_eq!(compactions(&events), ["snip"]);
    assert_all_fit(&project);
}

#[test]
fn one_huge_message_keeps_its_ends_and_the_rest_can_be_searched() {
    let mut replies = [call("recall", json!({"query": "needle"})), say("Found.")].into_iter();
    let project = project(WINDOW, "", say(SUMMARY), move |_| replies.next().unwrap());
    let hay = "just some hay\n".repeat(20_000);
    let ran = project.run_with_input(&["Find it."], format!("{hay}the needle is 42\n{hay}The end.")).ok();
    assert_has(&ran.stderr, &["too long for the window"]);
    assert_all_fit(&project);
    let last = project.model.last_request();
    assert_has(&last.texts("user")[0], &["Find it.", "bytes cut", "The end."]);
    assert_has(&last.results()[0], &["the needle is 42"]);
}

#[test]
fn a_first_message_that_may_fit_is_cut_only_if_the_provider_refuses_it() {
    let message = " apple".repeat(6000);
    let small = ["--set", "app.max_context_tokens=8192", "--set", "app.prompt=lean", "-"];
    let roomy = project(WINDOW, "", say(SUMMARY), |_| say("Read."));
    roomy.run_with_input(&small, message.clone()).ok();
    assert_has(&roomy.model.last_request().texts("user")[0], &[message.trim()]);

    let tight = project(8192, "", say(SUMMARY), |_| say("Read."));
    assert_has(&tight.run_with_input(&small, message).ok().stderr, &["too long for the window"]);
}

#[test]
fn one_huge_round_is_cut_and_keeps_every_result() {
    let reads: Vec<_> = (0..30).map(|n| ("read_file", json!({"path": format!("src/{n}")}))).collect();
    let project = project(WINDOW, "", say(SUMMARY), move |asked| {
        if !asked.results().is_empty() {
            return say("Done.");
        }
        // So early, prill would believe the usual count, which is far too low.
        let counted = ending("tool_calls").replace(&PROMPT_TOKENS.to_string(), &tokens(asked).to_string());
        Response::events(calls_chunk(&reads) + &counted)
    });
    project.run(&["read them"]).ok();
    assert_all_fit(&project);
    assert_eq!(project.model.requests().len(), 2);
    assert_has(&project.model.last_request().results()[29], &["file 29 line 0 ", "bytes cut", "line 59 "]);
}

#[test]
fn compact_takes_a_focus_or_a_strategy_and_runs_the_hook() {
    let settings = "hooks: {PreCompact: [{matcher: manual, command: 'cat >> hooked'}]}";
    let project = project(WINDOW, settings, say(SUMMARY), reader(5));
    let lines = "/compact\nread them\n/tokens\n/compact force snip\n/compact force snip\n/compact the Parser\n\
                 /tokens\nnext\n/compact force collapse\n/compact force zip\n";
    let ran = project.run_with_input(&[], lines).exited(2);
    let said = [
        "nothing to compact",
        " of 20,000 (",
        "tool results",
        "Snipped",
        "no old tool output",
        "Summarized",
        "summary",
        "Collapsed",
    ];
    assert_has(&ran.stdout, &said);
    assert_has(&ran.stderr, &["snip, summarize or collapse"]);
    let summaries: Vec<_> = project.model.requests().into_iter().filter(is_for_summary).collect();
    assert!(matches!(&summaries[..], [one] if one.texts("user")[0].ends_with("the Parser")));
    assert_has(&project.model.last_request().texts("user")[0], &["[done] read them", SUMMARY]);
    assert_has(&project.read("hooked").unwrap(), &["PreCompact", "manual", "the Parser"]);
}

#[test]
fn a_summary_is_asked_for_without_pictures() {
    let settings = "models: {profiles: {eyes: {support_modal: [text, image]}}}";
    let mut replies = [call("read_file", json!({"path": "shot.png"})), say("Seen.")].into_iter();
    let project = project(WINDOW, settings, say(SUMMARY), move |_| replies.next().unwrap());
    RgbImage::new(40, 30).save(project.project().join("shot.png")).unwrap();
    project.run(&["--image", "shot.png", "look"]).ok();
    assert!(project.model.last_request().0.body.to_string().contains("base64"));
    project.run_with_input(&["-r", "1"], "/compact\n").ok();
    let asked = project.model.last_request();
    assert!(is_for_summary(&asked) && !asked.0.body.to_string().contains("base64"));
    assert_has(&asked.texts("user")[0], &["shot.png, 40x30", "shot.png, 40x30"]);
}
