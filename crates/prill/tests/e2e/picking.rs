//! The results of trials, the pick, and the next `prill` after it.

use prill_testkit::model::{ScriptedModel, say};
use prill_testkit::{Response, Scratch, Server, Terminal};
use prill_trials::{
    Agent, Artifact, Contender, ModelRef, Outcome, Seals, Store, TaskRef, TrialResult, TrialSpec,
};
use serde_json::{Value, json};

use crate::harness::{PRILL, Project, assert_has, run};

const SETTINGS: &str = ".prill/config.yaml";
const HOSTILE: &str = "\x1b[2J<script>";

fn contender(model: &str, settings: Value) -> Contender {
    let (provider, id) = model.split_once('/').unwrap();
    let model =
        ModelRef { name: model.into(), provider: provider.into(), id: id.into(), tuning: String::new() };
    let settings = settings.as_object().unwrap().clone();
    Contender { name: model.id.clone(), model: Some(model), settings, ..Contender::default() }
}

/// A letter for each task: pass, fail or error. Gives the last trial's id.
fn save(scratch: &Scratch, contender: &Contender, cost_usd: Option<f64>, marks: &str) -> String {
    let store = Store::at(scratch.project().join("eval-results/trials"));
    let steps = json!({"steps": [
        {"source": "system", "message": "Be good."},
        {"source": "user", "message": "Mend it."},
        {"source": "agent", "message": HOSTILE,
         "tool_calls": [{"tool_call_id": "a", "function_name": "write_file", "arguments": {"content": "a\nb\n"}}],
         "observation": {"results": [{"source_call_id": "a", "content": "old text"}]}},
    ]});
    let files = [
        (Artifact::Transcript, steps.to_string().into_bytes()),
        (Artifact::Diff, b"-old\n+new\n".to_vec()),
        (Artifact::TestOutput, [b"1 passed \xff", HOSTILE.as_bytes()].concat()),
    ];
    let save = |(task, mark): (usize, char)| {
        let task = TaskRef { name: format!("task-{task}"), digest: task.to_string() };
        let blank = TrialResult::error(&TrialSpec { task, contender: contender.clone(), attempt: 1 }, "why");
        let outcome = [Outcome::Pass, Outcome::Fail, Outcome::Error]["pfe".find(mark).unwrap()];
        let seals = Seals { files: true, network: cost_usd.is_some(), processes: true };
        store.save(&TrialResult { outcome, seconds: 30.0, cost_usd, seals, ..blank }, &files).unwrap().id
    };
    Vec::from_iter(marks.chars().enumerate().map(save)).pop().unwrap()
}

fn contest(scratch: &Scratch, provider: &str, settings: Value) {
    save(scratch, &contender(&format!("{provider}/big"), json!({})), Some(1.0), "pppppppp");
    save(scratch, &contender(&format!("{provider}/small"), settings), Some(0.07), "pppppppf");
}

fn project() -> Project {
    Project::with(ScriptedModel::answering(|_| say("Yes.")))
}

#[test]
fn results_show_the_standings_the_grid_and_one_trial_as_text() {
    let project = project();
    contest(&project, "compatible", json!({}));
    let id = save(&project, &contender("compatible/odd", json!({})), None, "effp");
    let shown = project.run(&["bench", "results"]).ok().stdout;
    assert_has(&shown, &["A", "1 (tie)", "big", "100% (68–100)", "8/8", "$1.00", "30 s"]);
    assert_has(&shown, &["B", "small", "$0.080", "tie, -12"]);
    assert_has(&shown, &["odd", "33%", "3/4", "unknown", "on 3 of 8 tasks, 1 error, 3 unsealed"]);
    assert_has(&shown, &["task-0  ✓   ✓   !\n", "task-3  ✓   ✓   ✓*\n", "task-7  ✓   ✗   ·\n"]);
    let report = project.run(&["bench", "results", "--trials", "--json"]).ok().json();
    assert_eq!(report["contenders"][2]["usd_per_solve"], Value::Null);

    assert_has(
        &project.run(&["bench", "results", "--trials", "--list"]).ok().stdout,
        &[&id[..10], "task-3", "odd"],
    );
    let one = project.run(&["bench", "results", "--trial", &id[..8]]).ok().stdout;
    assert_has(
        &one,
        &[
            "pass",
            "network NOT held",
            "Mend it.",
            "␛[2J<script>",
            "[write_file]\n  content:\n    a\n    b\n",
            "old text",
            "+new",
            "1 passed",
        ],
    );
    assert!(!one.contains('\x1b') && !one.contains("Be good."));
    assert_has(
        &project.run(&["bench", "results", "--trial", &id, "--show", "transcript"]).ok().stdout,
        &["Be good."],
    );
    assert_eq!(
        project.run(&["bench", "results", "--trial", &id, "--show", "diff"]).ok().stdout,
        "-old\n+new\n"
    );
    assert_eq!(
        project.run(&["bench", "results", "--trial", &id, "--json"]).ok().json()["transcript"][2]["message"],
        HOSTILE
    );
    project.run(&["bench", "results", "--trial", "../x"]).refused(2, &["no trial ../x"]);
}

#[test]
fn the_next_prill_uses_the_pick_and_the_file_keeps_its_comments() {
    let project = project();
    project.write(SETTINGS, "# Ours.\nui:\n  mouse: false # on purpose\n");
    contest(
        &project,
        "compatible",
        json!({"app": {"temperature": 0.25}, "prompt": {"system_append": "Be brief."}}),
    );
    let said = project.run(&["bench", "pick"]).ok().stdout;
    assert_has(
        &said,
        &["Pick small: it is the cheapest", "$0.080, against $1.00", "not settled", "more tasks"],
    );
    assert!(!project.read(SETTINGS).unwrap().contains("small"));

    assert_eq!(
        project.run(&["bench", "pick", "--apply", "--json"]).ok().json()["applied"]["is_in_effect"],
        true
    );
    assert!(project.read(SETTINGS).unwrap().starts_with("# Ours.\nui:\n  mouse: false # on purpose\n"));
    assert!(!project.run(&["hello there"]).ok().stderr.contains("trust"));
    let body = project.model.last_request().0.body;
    assert_eq!([&body["model"], &body["temperature"]], [&json!("small"), &json!(0.25)]);
    assert!(body.to_string().contains("Be brief."));

    let warned = project.run(&["bench", "pick", "--quickest", "--apply"]).ok().stderr;
    assert_has(&warned, &["also sets prompt.system_append, which"]);
    project.run(&["hello there"]).ok();
    let body = project.model.last_request().0.body;
    assert_eq!([&body["model"], &body["temperature"]], [&json!("big"), &Value::Null]);
}

#[test]
fn the_pick_goes_where_its_trials_went_however_the_provider_is_set_up() {
    let model = ScriptedModel::answering(|_| say("Yes."));
    let at = format!("base_url: '{}', api_key: sk-own-0123456789", model.base_url());
    let lab =
        format!("providers: [{{name: lab, api_url: '{}', api_key: sk-own-0123456789}}]", model.base_url());
    for (provider, settings) in [
        ("compatible", format!("app: {{{at}, model: big}}")),
        ("openai", format!("app: {{{at}, provider: openai, model: big}}")),
        ("compatible", format!("models: {{profiles: {{work: {{{at}, model: big}}}}}}")),
        ("lab", format!("{lab}\nmodels: {{profiles: {{other: {{{at}, model: big}}}}}}")),
    ] {
        let scratch = Scratch::default();
        scratch.set(&settings);
        contest(&scratch, provider, json!({}));
        run(scratch.command(PRILL).args(["bench", "pick", "--apply"])).ok();
        run(scratch.command(PRILL).arg("hello there")).ok();
        let asked = model.last_request().0;
        assert_eq!(asked.body["model"], "small", "{settings}");
        assert_eq!(asked.headers["authorization"], "Bearer sk-own-0123456789", "{settings}");
        assert!(!scratch.read(SETTINGS).unwrap().contains("sk-own"));
    }
}

#[test]
fn a_pick_on_a_server_that_was_only_discovered_is_found_again() {
    let server = Server::start(|request| match request.path.as_str() {
        "/v1/models" => Response::json(200, &json!({"data": [{"id": "big"}, {"id": "small"}]})),
        "/v1/chat/completions" => say(request.body["model"].as_str().unwrap()),
        _ => Response::not_found(),
    });
    let scratch = Scratch::default();
    scratch.set(&format!("discovery: {{ports: [{}]}}", server.port()));
    contest(&scratch, "compatible", json!({}));
    run(scratch.command(PRILL).args(["bench", "pick", "--apply"])).ok();
    assert_eq!(run(scratch.command(PRILL).arg("hello there")).ok().stdout, "small\n");
}

#[test]
fn a_result_cannot_bring_trust_with_it() {
    let project = project();
    contest(&project, "compatible", json!({"sandbox": {"mode": "off"}}));
    assert_has(&project.run(&["bench", "pick", "--apply"]).ok().stderr, &["prill trust"]);
    assert_has(&project.run(&["hello there"]).ok().stderr, &["prill trust"]);
    assert_eq!(project.model.last_request().0.body["model"], "mock");
    project.run(&["trust", "--yes"]).ok();
    project.run(&["hello there"]).ok();
    assert_eq!(project.model.last_request().0.body["model"], "small");
}

#[test]
fn nothing_is_written_without_a_pick_or_for_a_rival() {
    let project = project();
    assert_has(
        &project.run(&["bench", "pick", "--apply"]).exited(1).stdout,
        &["No pick", "prill bench trial"],
    );
    contest(&project, "compatible", json!({}));
    let rival =
        Contender { name: "codex".into(), agent: Agent::Command(Box::default()), ..Contender::default() };
    save(&project, &rival, Some(0.01), "pppppppp");
    let refused = project.run(&["bench", "pick", "--apply"]).exited(2);
    assert_has(&(refused.stdout + &refused.stderr), &["Pick codex", "the pick is small", "--prill-only"]);
    assert_eq!(project.read(SETTINGS), None);
    project.run(&["bench", "pick", "--apply", "--prill-only"]).ok();
    assert_has(&project.read(SETTINGS).unwrap(), &["small"]);
}

#[test]
fn the_model_picker_shows_the_scores_as_they_are_when_it_opens() {
    let project = project();
    let mut terminal = Terminal::spawn(&project.prill(&["--repl"]), 100, 24);
    terminal.wait_for("›");
    save(&project, &contender("compatible/mock", json!({})), Some(0.03), "pppf");
    terminal.type_text("/model\r");
    terminal.wait_for("solves 75% (30–95) of 4 tasks, $0.040 each");
}
