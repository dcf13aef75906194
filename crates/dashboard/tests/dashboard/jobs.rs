use prill_testkit::model::{ScriptedModel, say};
use prill_testkit::{Response, wait_until};
use serde_json::{Value, json};

use crate::harness::Served;

fn serving(model: &ScriptedModel) -> Served {
    let served = Served::new(&format!("providers: [{{name: lab, api_url: '{}'}}]", model.base_url()));
    served.write_set();
    served
}

fn plan(served: &Served) -> Value {
    served.ok("POST /api/plan", json!({"run": {"models": [{"provider": "lab", "model": "mock"}]}}))
}

/// Returns when the job has ended.
fn events(served: &Served) -> Vec<Value> {
    let stream = served.ask("GET /api/jobs/run/events", Value::Null).body;
    stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
}

#[test]
fn nothing_is_asked_until_the_latest_estimate_is_accepted_and_then_only_once() {
    let model = ScriptedModel::answering(|_| say("4"));
    let served = serving(&model);
    let (stale, latest) = (plan(&served), plan(&served));
    assert_eq!(latest["estimate"]["lines"][0]["requests"], 2);
    served.ask("POST /api/jobs", stale["id"].clone()).assert_refused(409, "out of date");
    assert_eq!((model.requests().len(), served.get("/api/jobs/run")), (0, json!("none")));

    served.ok("POST /api/jobs", latest["id"].clone());
    let seen = events(&served);
    let scores: Vec<_> =
        seen.iter().filter(|event| event["type"] == "answered").map(|event| &event["score"]).collect();
    assert_eq!(scores, [3, 3]);
    assert_eq!(seen.last().unwrap()["ending"], "complete");
    assert_eq!(events(&served), seen, "a page that comes later sees it all");
    served.ask("POST /api/jobs", latest["id"].clone()).assert_refused(409, "out of date");
}

#[test]
fn a_job_is_stopped_in_mid_request_and_resumed() {
    let mut has_stalled = false;
    let model = ScriptedModel::answering(move |asked| {
        let stalls = asked.texts("user") == ["1+3?"] && !std::mem::replace(&mut has_stalled, true);
        if stalls { Response::events("").stall() } else { say("4") }
    });
    let served = serving(&model);
    served.ok("POST /api/jobs", plan(&served)["id"].clone());
    wait_until(|| model.requests().iter().any(|asked| asked.texts("user") == ["1+3?"]));
    served.ask("POST /api/jobs", plan(&served)["id"].clone()).assert_refused(409, "under way");

    served.ok("DELETE /api/jobs/run", Value::Null);
    assert_eq!(served.get("/api/jobs/run"), "ended");
    let last = events(&served).pop().unwrap();
    assert_eq!(last["ending"], "cancelled");

    served.ok("POST /api/jobs", served.ok("POST /api/plan", json!({"resume": last["runs"]}))["id"].clone());
    assert_eq!(events(&served).pop().unwrap()["ending"], "complete");
    assert_eq!(served.get("/api/runs")["runs"][0]["scored"], 2);
}

#[test]
fn the_judge_in_the_settings_keeps_its_url_and_key() {
    let (model, judge) = (ScriptedModel::answering(|_| say("4")), ScriptedModel::new([]));
    let settings = format!(
        "providers: [{{name: lab, api_url: '{}'}}]\nbench: {{judge: {{model: j, api_url: '{}', api_key_env: MINE}}}}",
        model.base_url(),
        judge.base_url()
    );
    let served = Served::with_env(&settings, &[("MINE", "sk-judge")]);
    let prompt =
        json!({"id": 1, "title": "T", "prompt": "2+2?", "rubric": {"3": "4", "2": "b", "1": "c", "0": "d"}});
    served.write("eval-sets/eval-set.json", json!({"name": "s", "prompts": [prompt]}).to_string());
    let wanted = json!({"run": {"models": [{"model": "lab/mock"}], "judges": [{"model": "j"}]}});
    served.ok("POST /api/jobs", served.ok("POST /api/plan", wanted)["id"].clone());
    events(&served);
    assert_eq!(judge.last_request().0.headers["authorization"], "Bearer sk-judge");
}
