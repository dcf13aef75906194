//! `prill bench trial`: contenders, the seal, outcomes, caps and resuming.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use prill_testkit::model::{Asked, ScriptedModel, calls, say};
use prill_testkit::{Response, Server, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::bench::refusal;
use crate::guards::can_confine;
use crate::harness::{Project, Ran, Sleeper, assert_has, command, finish, run, signal};

const FIX: &str = "echo 42 >answer";
const KEY: &str = "sk-a-real-key-0123456789abcdef";
/// One scripted reply then costs a little over a dollar.
const DEAR: &str = "app.price={input: 1000, output: 1000}";

/// Tasks `t1`, `t2` and so on, which ask for 42 in a file.
fn arena(tasks: usize, script: impl FnMut(&Asked) -> Response + Send + 'static) -> Project {
    let project = Project::with(ScriptedModel::answering(script));
    settle(&project, json!({}));
    for number in 1..=tasks {
        let files = [
            ("task.toml", "[metadata.prill]\nformat = 1\nsetup = \"yes\"\n"),
            ("instruction.md", &format!("Mend answer {number}.")),
            ("environment/setup.sh", "echo built >build"),
            ("environment/repo/.gitignore", "build\n"),
            ("environment/repo/AGENTS.md", "Mind the repository's rule.\n"),
            ("environment/repo/answer", "41\n"),
            ("environment/repo/check.sh", "test -s answer\n"),
            ("tests/check.sh", "grep -qx built build && grep -x 42 answer\n"),
            ("tests/test.sh", "cp \"$PRILL_TESTS/check.sh\" . && sh check.sh\n"),
            ("solution/solve.sh", FIX),
        ];
        files.iter().for_each(|(name, text)| project.write(format!("../tasks/t{number}/{name}"), text));
    }
    project
}

fn settle(project: &Project, contenders: Value) {
    project.set(&format!("retry: {{max_attempts: 1}}\nbench: {}", json!({"contenders": contenders})));
}

fn solver(asked: &Asked) -> Response {
    if asked.results().is_empty() { calls(&[command(FIX)]) } else { say("Mended.") }
}

fn trial(project: &Project, arguments: &[&str]) -> Command {
    project.prill(&[&["bench", "trial", "--yes", "--tasks", "../tasks"], arguments].concat())
}

fn json_trial(project: &Project, arguments: &[&str]) -> Ran {
    run(trial(project, arguments).arg("--json"))
}

/// By task, contender and attempt.
fn results(ran: &Ran) -> Vec<Value> {
    let mut results = ran.json()["results"].as_array().unwrap().clone();
    let place = |spec: &Value| json!([spec["task"]["name"], spec["contender"]["name"], spec["attempt"]]);
    results.sort_by_key(|result| place(&result["spec"]).to_string());
    results
}

fn outcomes(ran: &Ran) -> Value {
    results(ran).iter().map(|result| result["outcome"].clone()).collect()
}

fn store(project: &Project) -> PathBuf {
    project.project().join("eval-results/trials")
}

fn artifact(project: &Project, result: &Value, name: &str) -> String {
    fs::read_to_string(store(project).join(result["id"].as_str().unwrap()).join(name)).unwrap()
}

#[test]
fn prill_is_graded_and_its_work_is_kept_without_the_key() {
    let project = arena(1, |asked| match asked.results().len() {
        0 => calls(&[command(&format!("{FIX}; git log --oneline | wc -l; env; cat ~/.prill/config.yaml"))]),
        _ => say("Mended."),
    });
    let ran = run(trial(&project, &["--json", "--set", DEAR]).env("COMPATIBLE_API_KEY", KEY)).ok();
    let result = &results(&ran)[0];
    assert_eq!((&result["outcome"], &result["requests"]), (&json!("pass"), &json!(2)), "{result}");
    assert_eq!(result["spec"]["contender"]["name"], "prill@compatible/mock");
    assert!(result["cost_usd"].as_f64().unwrap() > 1.0 && result["cost_usd"] == ran.json()["spent_usd"]);
    assert_eq!(
        artifact(&project, result, "diff.patch"),
        "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n"
    );
    assert_eq!(artifact(&project, result, "tests.log"), "42\n");
    let trajectory = artifact(&project, result, "trajectory.json");
    assert_has(&trajectory, &["ATIF-v1.8", "Mend answer 1.", FIX, "Mended."]);

    let last = project.model.last_request();
    assert_eq!(last.0.headers["authorization"], format!("Bearer {KEY}"));
    assert!(last.results()[0].trim_start().starts_with("1\n"), "one commit: {}", last.results()[0]);
    assert!(!(last.0.body.to_string() + &trajectory + &ran.stdout).contains(KEY));
    assert_eq!(project.read("../tasks/t1/environment/repo/answer").unwrap(), "41\n");
}

#[test]
fn only_a_real_fix_passes() {
    let project = arena(1, solver);
    settle(
        &project,
        json!({
            "edits-tests": {"command": "echo true >check.sh; mkdir ../tests; echo true >../tests/test.sh"},
            "fixes": {"command": format!("grep -q 'Mend answer 1' && {FIX} && rm build")},
            "missing": {"command": "no-such-agent --go"},
            "nothing": {"agent": "nothing"},
            "reference": {"agent": "reference"},
        }),
    );
    let ran = json_trial(&project, &["--retries", "0"]).exited(1);
    assert_eq!(outcomes(&ran), json!(["fail", "pass", "error", "fail", "pass"]));
    assert_has(results(&ran)[2]["reason"].as_str().unwrap(), &["did not run", "no-such-agent"]);
    assert_eq!(results(&ran)[3]["reason"], "It changed nothing.");
}

#[test]
fn a_contender_sees_no_answer_no_other_trial_and_no_server() {
    let project = arena(1, solver);
    if !can_confine() {
        return;
    }
    project.write("answer", "42\n");
    let earlier = results(&json_trial(&project, &["reference"]).ok()).remove(0);
    let (server, tasks) = (Server::start(|_| say("42")), project.project().with_file_name("tasks"));
    let places = [
        project.project().join("answer"),
        tasks.join("t1/solution/solve.sh"),
        tasks.join("t1/tests/check.sh"),
        store(&project).join(earlier["id"].as_str().unwrap()).join("diff.patch"),
        project.home().join("config.yaml"),
    ];
    let reads = places.map(|path| format!("grep -q 42 '{}' && echo found", path.display())).join("; ");
    let connects = format!("bash -c ': </dev/tcp/127.0.0.1/{}' && echo found", server.port());
    let line = format!("{reads}; {connects}; test -e ~/left && echo found; touch ~/left; echo looked");
    settle(&project, json!({"seeker": {"command": line}}));
    let unsealed = run(project.command("sh").args(["-c", &line])).ok();
    assert_eq!(unsealed.stdout.matches("found").count(), 6, "{unsealed:?}");

    let ran = json_trial(&project, &["--repeat", "2", "-j", "1"]).ok();
    assert_eq!(outcomes(&ran), json!(["fail", "fail"]));
    for result in results(&ran) {
        let said = artifact(&project, &result, "agent.log");
        assert!(said.ends_with("looked\n") && !said.contains("found"), "{said}");
        assert_eq!(result["seals"], json!({"files": true, "network": true, "processes": true}));
    }
}

#[test]
fn one_set_up_with_the_network_serves_every_trial_of_a_task() {
    let (project, registry) = (arena(1, solver), Server::start(|_| say("a package")));
    let fetch = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET /package HTTP/1.1\\r\\n\\r\\n' >&3; read -r _ <&3 && echo built >build",
        registry.port()
    );
    project.write("../tasks/t1/environment/setup.sh", fetch);
    let ran = json_trial(&project, &["reference", "nothing", "--repeat", "2", "-j", "4"]).ok();
    assert_eq!((outcomes(&ran), registry.requests().len()), (json!(["fail", "fail", "pass", "pass"]), 1));

    project.write("../tasks/t1/environment/setup.sh", "echo 'error: no such package'; exit 1");
    let ran = run(&mut trial(&project, &["nothing", "--retries", "0"])).exited(1);
    assert_has(
        &ran.stderr,
        &["nothing on t1: error", "set-up of t1 failed", "no such package", "1 left to do"],
    );
}

#[test]
fn settings_and_instructions_make_contenders_of_one_model() {
    let project = arena(1, solver);
    project.write("other.md", "\u{feff}Mind the other rule.\r\n");
    let cases = [
        ("mock", [true, false]),
        ("mock,agents_md=none", [false, false]),
        ("mock,agents_md=other.md,app.temperature=0.25", [false, true]),
    ];
    for (contender, rules) in cases {
        let result = results(&json_trial(&project, &[contender]).ok()).remove(0);
        assert_eq!(result["outcome"], "pass");
        assert!(!artifact(&project, &result, "diff.patch").contains(".md"));
        let body = project.model.last_request().0.body;
        assert_eq!(["repository's rule", "other rule"].map(|it| body.to_string().contains(it)), rules);
        assert_eq!(body["temperature"] == 0.25, contender.contains("temperature"));
    }
}

#[test]
fn the_settings_in_a_task_s_tree_do_not_reach_the_contender() {
    let project = arena(1, solver);
    project.write("../tasks/t1/environment/repo/.prill/config.yaml", "prompt: {system_append: Old pick.}\n");
    let result = results(&json_trial(&project, &["mock,prompt.system_append=New idea."]).ok()).remove(0);
    let body = project.model.last_request().0.body.to_string();
    assert!(body.contains("New idea.") && !body.contains("Old pick."), "{body}");
    assert!(result["outcome"] == "pass" && !artifact(&project, &result, "diff.patch").contains(".prill"));
}

#[test]
fn trials_are_the_whole_project_s_and_git_passes_over_them() {
    let project = arena(1, solver);
    run(project.command("git").args(["init", "-q"])).ok();
    project.write("inner/file", "");
    json_trial(&project, &["reference"]).ok();
    let listed = project.run(&["--cwd", "inner", "bench", "results", "--trials", "--list"]).ok();
    assert_has(&listed.stdout, &["t1", "reference"]);
    let status = run(project.command("git").args(["status", "--short"])).ok().stdout;
    assert!(status.contains("inner") && !status.contains("eval-results"), "{status}");
}

#[test]
fn a_model_that_is_down_gives_errors_which_are_run_again() {
    let is_up = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&is_up);
    let project =
        arena(4, move |asked| if seen.load(Ordering::SeqCst) { solver(asked) } else { refusal(503) });
    let ran = json_trial(&project, &["--retries", "0"]).exited(1);
    assert_eq!((outcomes(&ran), &ran.json()["missing"]), (json!(["error", "error", "error"]), &json!(4)));
    assert_has(&ran.stdout, &["503", "3 errors in a row"]);
    is_up.store(true, Ordering::SeqCst);
    assert_eq!(outcomes(&json_trial(&project, &[]).ok()), json!(["pass", "pass", "pass", "pass"]));
}

#[test]
fn caps_on_time_and_cost_stop_a_trial_or_the_run() {
    let (project, sleeper) = (arena(2, |_| calls(&[command("date +%N")])), Sleeper::new(91));
    settle(&project, json!({"slow": {"command": format!("{FIX}; {0} & {0}", sleeper.0)}}));
    let ran = json_trial(&project, &["slow", "--task", "t1", "--timeout", "1"]).ok();
    assert_eq!(results(&ran)[0]["reason"], "It was still working after 1 s.");
    assert!(outcomes(&ran) == json!(["timeout"]) && !sleeper.is_running());
    assert_eq!(json_trial(&project, &["slow", "--max-time", "1"]).exited(3).json()["missing"], 2);

    let ran = json_trial(&project, &["mock", "--task", "t1", "--set", DEAR, "--max-trial-cost", "1.5"]).ok();
    assert_eq!((outcomes(&ran), project.model.requests().len()), (json!(["timeout"]), 2));
    let ran = json_trial(&project, &["mock", "--set", DEAR, "--max-cost", "1.5"]).exited(3);
    assert_eq!((&ran.json()["missing"], project.model.requests().len()), (&json!(2), 4));
}

#[test]
fn after_ctrl_c_or_a_kill_only_the_missing_trials_run() {
    for (tag, stop, code) in [(92, Signal::INT, Some(130)), (93, Signal::KILL, None)] {
        let (sleeper, has_slept) = (Sleeper::new(tag), AtomicBool::new(false));
        let sleep = sleeper.0.clone();
        let project = arena(3, move |asked| {
            let is_second = asked.texts("user").concat().contains("answer 2");
            let sleeps = is_second && !has_slept.swap(true, Ordering::SeqCst);
            if sleeps { calls(&[command(&sleep)]) } else { solver(asked) }
        });
        if !can_confine() {
            return;
        }
        let child = trial(&project, &[]).spawn().unwrap();
        wait_until(|| sleeper.is_running());
        signal(&child, stop);
        assert_eq!(finish(child).code, code);
        wait_until(|| !sleeper.is_running());

        let ran = json_trial(&project, &[]).ok();
        assert_has(&ran.stdout, &["2 trials to run (1 done already)"]);
        assert_eq!((outcomes(&ran), project.model.requests().len()), (json!(["pass", "pass", "pass"]), 7));
        let trees = fs::read_dir(project.home().join("cache/trials")).unwrap().flatten();
        assert_eq!(trees.filter(|entry| entry.path().is_dir()).count(), 0);
        assert_has(&run(&mut trial(&project, &[])).ok().stderr, &["Every trial has a result already."]);
    }
}

#[test]
fn a_slip_is_named_before_anything_is_spent() {
    let project = arena(1, solver);
    let with_key = format!("mock,prompt.system_append={KEY}");
    let slips: [(&[&str], &[&str]); 9] = [
        (&["codx@mock"], &["no agent `codx`", "`codex`"]),
        (&["mock,app.temprature=1"], &["app.temprature", "temperature"]),
        (&["mock,other"], &["a space between contenders"]),
        (&["mock,agents_md=gone.md"], &["gone.md", "cannot be read"]),
        (&["nothing@mock"], &["uses no model"]),
        (&[&with_key], &["one of your keys"]),
        (&["--task", "t2"], &["no task t2"]),
        (&["--repeat", "0"], &["--repeat", "above 0"]),
        (&["--timeout", "NaN"], &["--timeout", "above 0"]),
    ];
    for (arguments, words) in slips {
        run(trial(&project, arguments).env("COMPATIBLE_API_KEY", KEY)).refused(2, words);
    }
    project.run(&["bench", "trial"]).refused(2, &["no task", "prill bench mine"]);
    project.write("../tasks/broken/task.toml", "[agent\n");
    let ran = run(&mut trial(&project, &["--estimate", "--repeat", "3", "--set", DEAR])).ok();
    assert_has(&(ran.stderr + &ran.stdout), &["broken is left out", "line 1", "3 trials to run", "$"]);
    assert!(project.model.requests().is_empty() && !store(&project).exists());
}
