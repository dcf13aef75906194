use std::fs;
use std::os::unix::fs::PermissionsExt;

use prill_testkit::model::{ScriptedModel, call, say};
use prill_testkit::{Response, Scratch};
use serde_json::json;

use crate::harness::{PRILL, Project, assert_has, run, run_with_input};

fn wanting_key(key: &'static str) -> ScriptedModel {
    ScriptedModel::answering(move |asked| {
        match asked.0.headers.get("authorization") == Some(&format!("Bearer {key}")) {
            true => say("Hello."),
            false => Response::json(401, &json!({"error": {"message": "Incorrect API key"}})),
        }
    })
}

#[test]
fn a_key_is_saved_only_once_it_works_and_is_then_the_default() {
    let (scratch, model) = (Scratch::default(), wanting_key("sk-right"));
    let connect = |key: &str| {
        let answers = format!("compatible\n{}\n{key}\r\n", model.base_url());
        run_with_input(scratch.command(PRILL).args(["connect", "-m", "mock"]), answers)
    };
    let credentials = scratch.home().join("credentials");

    assert_has(&connect("sk-wrong").exited(1).stderr, &["error:", "Nothing was saved"]);
    assert!(!credentials.exists());
    let ran = connect(" sk-right ").ok();
    assert!(!(ran.stdout + &ran.stderr).contains("sk-right"));
    assert_eq!(fs::metadata(&credentials).unwrap().permissions().mode() & 0o777, 0o600);

    assert_eq!(run(scratch.command(PRILL).arg("hi there")).ok().stdout, "Hello.\n");
    assert!(
        !String::from_utf8_lossy(&fs::read(scratch.home().join("prill.db")).unwrap()).contains("sk-right")
    );

    connect("").ok();
    assert_eq!(run(scratch.command(PRILL).arg("hi again")).ok().stdout, "Hello.\n");
}

#[test]
fn providers_lists_those_that_are_set_up_first_and_shows_no_key() {
    let scratch = Scratch::default();
    let listed = run(scratch.command(PRILL).arg("providers").env("GROQ_API_KEY", "gsk-secret")).ok().stdout;
    assert_has(listed.lines().nth(1).unwrap(), &["groq", "key in GROQ_API_KEY"]);
    assert!(listed.lines().count() > 200 && !listed.contains("gsk-secret"));
}

#[test]
fn models_fall_back_to_the_registry_with_limits_and_prices() {
    let ran = run(Scratch::default().command(PRILL).args(["models", "anthropic"])).ok();
    assert_has(&ran.stdout, &["anthropic/claude-", ",000", "$", "tools, images"]);
    assert_has(&ran.stderr, &["may be out of date", "ANTHROPIC_API_KEY"]);
}

#[test]
fn doctor_passes_a_model_that_calls_tools_and_says_how_to_mend_one_that_does_not() {
    let project = Project::with(ScriptedModel::answering(|asked| match asked.tool_names().first() {
        Some(tool) if asked.0.body["model"] == "mock" => call(tool, json!({"path": "notes.txt"})),
        _ => say("Hello."),
    }));
    assert_has(
        &project.run(&["doctor"]).ok().stdout,
        &["settings", "database", "keys", "compatible/mock", "window", "tools"],
    );
    assert_has(
        &project.run(&["doctor", "-m", "talker"]).exited(1).stdout,
        &["FAIL", "only talked", "→", "tool_calls=text"],
    );

    project.set("app: [broken");
    assert_has(&project.run(&["doctor"]).exited(1).stdout, &["FAIL", "settings", "config.yaml"]);
}

#[test]
fn a_fallback_answers_when_the_model_cannot() {
    let project = Project::with(ScriptedModel::answering(|asked| match asked.0.body["model"] == "spare" {
        true => say("From the spare."),
        false => Response::json(503, &json!({"error": {"message": "Overloaded"}})),
    }));
    project.set("models: {fallbacks: [compatible/spare]}\nretry: {max_attempts: 1}");
    let ran = project.run(&["hi there"]).ok();
    assert_eq!(ran.stdout, "From the spare.\n");
    assert_has(&ran.stderr, &["warning:", "compatible/spare"]);
}
