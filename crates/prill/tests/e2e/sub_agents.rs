use std::time::Duration;

use prill_testkit::Response;
use prill_testkit::model::{Asked, ScriptedModel, call, calls, say};
use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Project, Sleeper, assert_has, command, run};

/// A sub-agent's job, from its first message; `None` for the main agent.
fn job(asked: &Asked) -> Option<String> {
    let first = asked.texts("user").swap_remove(0);
    let job = first.rsplit("Your job:\n").next().unwrap().lines().next().unwrap().to_owned();
    asked.system().contains("You are a sub-agent").then_some(job)
}

/// Gives each agent its own replies: the main one those under "", and another those that its job starts with.
fn team<const N: usize>(scripts: [(&'static str, Vec<Response>); N]) -> Project {
    let mut scripts = scripts.map(|(name, replies)| (name, replies.into_iter()));
    Project::with(ScriptedModel::answering(move |asked| {
        let job = job(asked);
        let is_its = |name: &str| {
            job.as_ref().map_or(name.is_empty(), |job| !name.is_empty() && job.starts_with(name))
        };
        let replies = scripts.iter_mut().find(|(name, _)| is_its(name)).map(|(_, replies)| replies);
        replies
            .and_then(Iterator::next)
            .unwrap_or_else(|| Response::json(400, &json!({"error": "no script"})))
    }))
}

fn requests_of(project: &Project, wanted: Option<&str>) -> Vec<Asked> {
    project.model.requests().into_iter().filter(|asked| job(asked).as_deref() == wanted).collect()
}

fn last_of_main(project: &Project) -> Asked {
    requests_of(project, None).pop().unwrap()
}

fn task(agent: &str, prompt: &str, more: Value) -> (&'static str, Value) {
    let mut arguments = json!({"agent": agent, "prompt": prompt});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    ("task", arguments)
}

fn start(agent: &str, prompt: &str, more: Value) -> Response {
    calls(&[task(agent, prompt, more)])
}

fn write(path: &str, content: &str) -> Response {
    call("write_file", json!({"path": path, "content": content}))
}

fn commit(project: &Project) {
    let script =
        "git init -q && git add -A && git -c user.name=t -c user.email=t@t commit -qm first --allow-empty";
    run(project.command("sh").args(["-c", script])).ok();
}

#[test]
fn an_explorer_only_reads_and_its_cost_is_the_parents() {
    let project = team([
        ("", vec![start("explore", "look", json!({})), say("It is in f.")]),
        ("look", vec![write("f", "x"), call("todowrite", json!({"todos": []})), say("Found in f.")]),
    ]);
    let result = project.run(&["--json", "where is the parser?"]).ok().json();
    assert_eq!((&result["text"], &result["usage"]["input_tokens"]), (&json!("It is in f."), &json!(5000)));
    assert_eq!(last_of_main(&project).results(), ["Sub-agent a1 (explore): completed.\nFound in f."]);

    let child = requests_of(&project, Some("look")).pop().unwrap();
    assert_eq!(
        child.tool_names(),
        [
            "read_file",
            "list_files",
            "search",
            "web_fetch",
            "web_search",
            "lsp",
            "report_to_parent",
            "request_guidance"
        ]
    );
    assert!(child.results().iter().all(|result| result.starts_with("There is no tool")));
    assert_has(&child.texts("user")[0], &["<background>", "where is the parser?"]);
    assert_eq!(project.run(&["list", "--json"]).ok().json().as_array().unwrap().len(), 1);
}

#[test]
fn a_childs_edits_are_verified_and_undone_with_the_turn() {
    let project = team([
        ("", vec![start("general", "edit", json!({"context": "minimal"})), say("Done.")]),
        ("edit", vec![write("f", "child\n"), say("Wrote f.")]),
        ("Check", vec![say("Looks right.\nVERDICT: PASS")]),
    ]);
    project.run(&["secret request"]).ok();
    assert_has(&last_of_main(&project).results()[0], &["completed", "Wrote f.", "Verified by a2"]);
    let child = requests_of(&project, Some("edit")).pop().unwrap();
    assert!(!child.0.body.to_string().contains("secret request") && !child.tool_names().contains(&"task"));
    project.run(&["revert", "latest"]).ok();
    assert_eq!(project.read("f"), None);
}

#[test]
fn a_child_passes_the_parents_rules_also_in_a_worktree() {
    let project = team([
        ("", vec![start("general", "edit", json!({"worktree": true})), say("Refused.")]),
        (
            "edit",
            vec![
                write("keep/f", "x"),
                calls(&[command("d=$(echo ke)ep; mkdir $d; touch $d/g")]),
                say("Got round."),
            ],
        ),
        ("Check", vec![say("VERDICT: PASS")]),
    ]);
    project.set("approval: {rules: [{tool_name: write_file, pattern: 'keep/**', action: deny}]}");
    commit(&project);
    project.run(&["--yes", "go"]).ok();
    assert_has(&requests_of(&project, Some("edit")).pop().unwrap().results()[0], &["Refused"]);
    assert_has(&last_of_main(&project).results()[0], &["failed", "Nothing was merged", "Refused", "kept at"]);
    assert_eq!((project.read("keep/f"), project.read("keep/g")), (None, None));
}

#[test]
fn a_worktree_is_not_merged_into_a_file_that_is_unsaved_in_the_editor() {
    let project = team([
        ("", vec![start("general", "edit", json!({"worktree": true})), say("Save it.")]),
        ("edit", vec![write("new", "x"), say("Wrote it.")]),
        ("Check", vec![say("VERDICT: PASS")]),
    ]);
    commit(&project);
    let mut client = Client::rpc(&project);
    client.open(json!({}));
    client.op(json!({"type": "unsaved", "paths": [project.project().join("new")]}));
    client.turn("go");
    assert_has(&last_of_main(&project).results()[0], &["Nothing was merged", "unsaved changes", "kept at"]);
    assert_eq!(project.read("new"), None);
}

#[test]
fn a_worktree_comes_back_as_one_change_that_can_be_undone() {
    let project = team([
        ("", vec![start("general", "edit", json!({"worktree": true})), say("Done.")]),
        ("edit", vec![calls(&[command("echo more >> old; echo new > new")]), say("Changed both.")]),
        ("Check", vec![calls(&[command("cat new; touch litter")]), say("VERDICT: PASS")]),
    ]);
    commit(&project);
    project.write("old", "uncommitted\n");
    let events = project.run(&["--json", "go"]).ok().json_lines();
    assert_has(&last_of_main(&project).results()[0], &["Verified", "Merged into the project: new, old."]);
    assert_eq!(project.model.requests()[4].results(), ["new\n"]);
    assert_eq!((project.read("old").unwrap(), project.read("litter")), ("uncommitted\nmore\n".into(), None));
    assert_eq!(events.iter().filter(|event| event["entry"]["kind"] == "changed").count(), 1);
    assert_eq!(std::fs::read_dir(project.home().join("worktrees")).unwrap().count(), 0);

    project.run(&["revert", "latest"]).ok();
    assert_eq!((project.read("old").unwrap(), project.read("new")), ("uncommitted\n".into(), None));
}

#[test]
fn a_worktree_that_conflicts_or_fails_its_check_is_kept_and_reported() {
    let both = [task("general", "one", json!({"worktree": true}))];
    let guidance = call("request_guidance", json!({"question": "Which?"}));
    let project = team([
        (
            "",
            vec![
                calls(&both),
                calls(&[command("echo parent > f"), ("send_message", json!({"id": "a1", "message": "go"}))]),
                call("wait_agent", json!({})),
                start("general", "two", json!({"worktree": true})),
                say("Neither landed."),
            ],
        ),
        ("one", vec![calls(&[command("echo child > f")]), guidance, say("Changed f.")]),
        ("two", vec![write("g", "bad"), say("Wrote g.")]),
        ("Check", vec![say("g is wrong.\nVERDICT: FAIL")]),
    ]);
    project.write("f", "first\n");
    commit(&project);
    project.run(&["go"]).ok();
    let last = last_of_main(&project);
    assert_has(last.texts("user").last().unwrap(), &["a1 (general): failed", "conflict", "/f", "kept at"]);
    assert_has(last.results().last().unwrap(), &["failed", "g is wrong", "Nothing was merged", "kept at"]);
    assert_eq!((project.read("f").unwrap(), project.read("g")), ("parent\n".into(), None));

    let ran =
        project.run_with_input(&["-r", "latest"], "/agents diff a1\n/agents cleanup a1\n/jobs get a1\n").ok();
    assert_has(&ran.stdout, &["+child", "Removed the worktree of a1", "failed"]);
    assert!(!ran.stdout.contains("Worktree:"));
}

#[test]
fn a_sub_agent_that_is_sent_back_settles_its_own_conflict() {
    let go_on = |message: &str| ("send_message", json!({"id": "a1", "message": message}));
    let wait = || call("wait_agent", json!({}));
    let project = team([
        (
            "",
            vec![
                start("general", "one", json!({"worktree": true})),
                calls(&[command("echo parent > f"), go_on("go")]),
                wait(),
                calls(&[go_on("settle it")]),
                wait(),
                say("It landed."),
            ],
        ),
        (
            "one",
            vec![
                call("request_guidance", json!({"question": "Which?"})),
                calls(&[command("echo child > f")]),
                say("Changed f."),
                calls(&[command("cat f; echo both > f")]),
                say("Settled."),
            ],
        ),
        ("Check", vec![say("VERDICT: PASS")]),
    ]);
    project.write("f", "first\n");
    commit(&project);
    project.run(&["go"]).ok();
    let child = requests_of(&project, Some("one")).pop().unwrap();
    assert_has(child.texts("user").last().unwrap(), &["settle it", "same lines as you in: f."]);
    assert_has(child.results().last().unwrap(), &["<<<<<<<", "parent", "first", "child", ">>>>>>>"]);
    assert_eq!(project.read("f").unwrap(), "both\n");
}

#[test]
fn a_one_shot_run_waits_for_a_report_from_the_background() {
    let project = team([
        ("", vec![start("general", "slow", json!({"background": true})), say("Started."), say("It is 42.")]),
        ("slow", vec![Response::events("").then(Duration::from_secs(2), say_body("42"))]),
    ]);
    assert_eq!(project.run(&["--json", "go"]).ok().json()["text"], "It is 42.");
    assert_has(last_of_main(&project).texts("user").last().unwrap(), &["a1 (general): completed.\n42"]);
}

fn say_body(text: &str) -> String {
    prill_testkit::model::chunk(json!({"content": text})) + &prill_testkit::model::ending("stop")
}

#[test]
fn a_child_that_asks_for_guidance_gives_up_its_slot_and_goes_on_after_a_restart() {
    let project = team([
        (
            "",
            vec![
                start("explore", "ask", json!({})),
                start("explore", "other", json!({})),
                say("It has a question."),
                calls(&[
                    ("send_message", json!({"id": "a1", "message": "blue"})),
                    ("wait_agent", json!({"id": "a1"})),
                ]),
                say("Done."),
            ],
        ),
        ("ask", vec![call("request_guidance", json!({"question": "Which colour?"})), say("Blue it is.")]),
        ("other", vec![say("Nothing.")]),
    ]);
    project.set("agents: {max_running: 1}");
    project.run(&["go"]).ok();
    assert_has(
        &last_of_main(&project).results().concat(),
        &["waiting for guidance.\nWhich colour?", "Nothing."],
    );
    project.run(&["-r", "latest", "say blue"]).ok();
    let child = requests_of(&project, Some("ask")).pop().unwrap();
    assert_eq!(child.roles(), ["system", "user", "assistant", "tool", "user"]);
    assert_eq!(child.texts("user")[1], "blue");
    assert_eq!(last_of_main(&project).0.body.to_string().matches("Which colour?").count(), 1);
    assert_has(last_of_main(&project).texts("user").last().unwrap(), &["Blue it is."]);
}

#[test]
fn a_cancelled_child_is_stopped_and_its_late_result_never_used() {
    let sleeper = Sleeper::new(7);
    let project = team([
        (
            "",
            vec![
                start("general", "slow", json!({"background": true, "worktree": true})),
                call("wait_agent", json!({"id": "a1", "timeout": 1})),
                call("interrupt_agent", json!({"id": "a1"})),
                say("Stopped."),
            ],
        ),
        ("slow", vec![calls(&[command(&format!("echo late > f; {}", sleeper.0))]), say("A late result.")]),
    ]);
    commit(&project);
    project.run(&["go"]).ok();
    let body = last_of_main(&project).0.body.to_string();
    assert!(body.contains("a1 is cancelled") && !body.contains("A late result"), "{body}");
    assert!(!sleeper.is_running() && project.read("f").is_none());
}

#[test]
fn children_share_the_cap_on_rounds() {
    let mut step = 0;
    let project = Project::with(ScriptedModel::answering(move |asked| {
        step += 1;
        match job(asked) {
            None => calls(&[task("explore", "a", json!({})), task("explore", "b", json!({}))]),
            Some(_) => call("search", json!({"pattern": format!("x{step}")})),
        }
    }));
    project.run(&["--max-rounds", "6", "go"]).exited(3);
    assert_eq!(project.model.requests().len(), 6);
}

#[test]
fn an_agent_of_the_users_has_its_prompt_tools_and_model_and_hands_no_more_down() {
    let project = team([
        ("", vec![start("lead", "plan", json!({})), say("Done.")]),
        ("plan", vec![start("general", "deep", json!({"context": "minimal"})), say("Planned.")]),
        ("deep", vec![say("Deep.")]),
    ]);
    project.set("agents: {max_depth: 2, max_running: 1}");
    let definition =
        "---\ndescription: Leads\ntools: Read, Task\nmodel: compatible/small\n---\nSpeak softly.";
    project.write(project.home().join("agents/lead.md"), definition);
    project.run(&["go"]).ok();
    let [lead, deep] = ["plan", "deep"].map(|job| requests_of(&project, Some(job)).pop().unwrap());
    assert!(lead.system().ends_with("Speak softly.") && lead.0.body["model"] == "small");
    assert_eq!(deep.tool_names(), ["read_file", "report_to_parent", "request_guidance"]);
    assert_has(&lead.results()[0], &["Deep."]);
}

#[test]
fn work_with_no_verdict_or_in_ignored_files_is_kept_until_the_user_decides() {
    let in_worktree = |job| start("general", job, json!({"worktree": true}));
    let project = team([
        ("", vec![in_worktree("one"), in_worktree("two"), say("Done.")]),
        ("one", vec![write("f", "one\n"), say("Wrote f.")]),
        ("two", vec![write("out/report", "two\n"), say("Wrote the report.")]),
        ("Check", vec![say("It is broken."), say("Do not merge.")]),
    ]);
    project.write(".gitignore", "out/\n");
    commit(&project);
    project.run(&["go"]).ok();
    let results = last_of_main(&project).results();
    assert_has(&results[0], &["gave no verdict", "Nothing was merged", "kept at"]);
    assert_has(&results[1], &["not merged: out/report", "kept at"]);
    assert_eq!(project.read("f"), None);

    project.run_with_input(&["-r", "latest"], "/agents merge a1\n").ok();
    assert_eq!(project.read("f").unwrap(), "one\n");
    project.run(&["delete", "latest"]).ok();
    assert_eq!(std::fs::read_dir(project.home().join("worktrees")).unwrap().count(), 0);
}

#[test]
fn delegating_the_same_job_again_and_again_comes_to_an_end() {
    for (flags, code) in [(&["--goal"][..], 3), (&[], 0)] {
        let project = Project::with(ScriptedModel::answering(|asked| {
            let has_started = asked.results().last().is_some_and(|text| text.starts_with("Started"));
            match (job(asked), has_started && asked.roles().last() == Some(&"tool")) {
                (Some(_), _) => Response::events("").then(Duration::from_millis(300), say_body("The same.")),
                (None, true) => say("Waiting."),
                (None, false) => start("explore", "look", json!({"background": true})),
            }
        }));
        project.run(&[flags, &["go"]].concat()).exited(code);
    }
}
