use prill_trials::{Contender, ModelRef, Outcome, Store, TaskRef, TrialResult, TrialSpec};
use serde_json::{Value, json};

use crate::harness::Served;

fn save(served: &Served, id: &str, usd: f64) {
    let model = ModelRef { provider: "ollama".into(), id: id.into(), ..ModelRef::default() };
    let contender = Contender { name: id.into(), model: Some(model), ..Contender::default() };
    for task in ["a", "b", "c", "d", "e", "f"] {
        let task = TaskRef { name: task.into(), digest: task.into() };
        let blank = TrialResult::error(&TrialSpec { task, contender: contender.clone(), attempt: 1 }, "");
        let result = TrialResult { outcome: Outcome::Pass, cost_usd: Some(usd), ..blank };
        Store::at(served.project().join("eval-results/trials")).save(&result, &[]).unwrap();
    }
}

#[test]
fn only_the_pick_that_the_page_showed_is_adopted() {
    let served = Served::new("");
    let adoption = || {
        let pick = &served.ok("POST /api/standings", json!({}))["pick"];
        json!({"criterion": pick["criterion"], "key": pick["chosen"]["key"]})
    };
    save(&served, "dear", 3.0);
    save(&served, "fair", 2.0);
    let stale = adoption();
    save(&served, "cheap", 1.0);
    served.ask("POST /api/adopt", stale).assert_refused(409, "has changed");
    assert_eq!(served.read(".prill/config.yaml"), None);
    assert_eq!(served.ok("POST /api/adopt", adoption())["is_in_effect"], true);
    assert!(served.read(".prill/config.yaml").unwrap().contains("cheap"));
    served.ask("GET /api/trials/..%2F..", Value::Null).assert_refused(404, "no trial");
}

#[test]
fn the_page_names_no_folder_file_or_address() {
    let served = Served::new("");
    for setting in ["config=own.yaml", "agents_md=own.md", "app.base_url=http://127.0.0.1:1", "app={a: b}"] {
        let wanted = json!({"contenders": [format!("nothing,name=x,{setting}")]});
        served.ask("POST /api/plan-trials", wanted).assert_refused(422, "The page cannot give");
    }
    served
        .ask("POST /api/plan-trials", json!({"contenders": [], "tasks_dir": "."}))
        .assert_refused(422, "tasks_dir");
    served.ask("POST /api/mine", json!({"out": "."})).assert_refused(422, "out");
    assert_eq!([served.get("/api/jobs/mining"), served.get("/api/jobs/trials")], ["none", "none"]);
}
