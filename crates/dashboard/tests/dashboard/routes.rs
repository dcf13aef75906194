use serde_json::{Value, json};

use crate::harness::Served;

fn defaults(changes: Value) -> Value {
    let mut defaults = json!({"judge": null, "generation_model": null, "temperature": 0.0, "max_tokens": 16384, "concurrency": null});
    defaults.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    defaults
}

#[test]
fn a_new_judge_is_saved_without_the_old_ones_url_and_key() {
    let served = Served::new(
        "# Mine.\nbench:\n  judge: {model: old, api_url: 'http://127.0.0.1:1', api_key_env: MINE}",
    );
    served.ok("PUT /api/settings", defaults(json!({"judge": "old", "temperature": null})));
    assert!(served.settings_text().contains("MINE"));

    let wanted = defaults(json!({"judge": "lab/new", "max_tokens": 99}));
    served.ok("PUT /api/settings", wanted.clone());
    assert_eq!(served.get("/api/settings")["defaults"], wanted);
    let text = served.settings_text();
    assert!(text.starts_with("# Mine.") && !text.contains("MINE") && !text.contains("api_url"), "{text}");
    served.ok("PUT /api/settings", defaults(json!({})));
    assert_eq!(served.get("/api/settings")["defaults"], defaults(json!({})));
}

#[test]
fn no_other_setting_can_be_changed() {
    let served = Served::new("");
    let before = served.settings_text();
    for (changes, words) in [
        (json!({"api_key_command": "true"}), "unknown field"),
        (json!({"output_dir": "/"}), "unknown field"),
        (json!({"judge": {"model": "m", "api_key_env": "HOME"}}), "expected a string"),
        (json!({"temperature": 3}), "from 0 to 2"),
        (json!({"max_tokens": 0}), "from 1 to"),
        (json!({"concurrency": 0}), "from 1 to"),
    ] {
        served.ask("PUT /api/settings", defaults(changes)).assert_refused(422, words);
    }
    assert_eq!(served.settings_text(), before);
}

#[test]
fn settings_are_read_again_and_a_fault_in_them_is_named() {
    let served = Served::new("");
    served.set("bench: {max_tokens: many}");
    served.ask("GET /api/settings", Value::Null).assert_refused(422, "config.yaml:1");
    served.set("bench: {max_tokens: 7}");
    assert_eq!(served.get("/api/settings")["defaults"]["max_tokens"], 7);
}

#[test]
fn the_page_keeps_a_prompts_command_but_cannot_add_or_change_one() {
    let served = Served::new("");
    let prompt = |id: Value, command: &str| json!({"id": id, "title": "T", "category": "c", "prompt": "Code?", "checks": [{"command": command}]});
    served.write(
        "eval-sets/eval-set.json",
        json!({"name": "s", "prompts": [prompt(json!(1), "true")]}).to_string(),
    );
    let pictured =
        json!({"title": "T", "prompt": "What?", "images": ["../a.png"], "checks": [{"exact": "a"}]});
    for refused in [prompt(json!(1), "false"), prompt(Value::Null, "true"), pictured] {
        served.ask("POST /api/prompts", refused).assert_refused(422, "edit the set's file");
    }
    let mut renamed = prompt(json!(1), "true");
    renamed["title"] = json!("Renamed");
    served.ok("POST /api/prompts", renamed.clone());
    assert_eq!(served.get("/api/prompts")["prompts"], json!([renamed]));
}

#[test]
fn a_run_is_tagged_muted_and_deleted() {
    let served = Served::new("");
    let case = json!({"id": 1, "title": "T", "category": "c", "prompt": "2+2?", "response": "4", "score": 3});
    let run = json!({"model": "a:b", "timestamp": "20260102_030405", "results": [case]});
    served.write("eval-results/eval_a:b é.json", run.to_string());
    let path = "/api/runs/eval_a%3Ab%20%C3%A9.json";
    let ranked =
        |filter: Value| served.ok("POST /api/leaderboard", filter)["groups"].as_array().unwrap().len();

    served.ok(&format!("PUT {path}/tags"), json!(["fast"]));
    assert_eq!([ranked(json!({"tag": "fast"})), ranked(json!({"tag": "slow"}))], [1, 0]);
    served.ok(&format!("PUT {path}/muted"), json!(true));
    assert_eq!(ranked(json!({"hide_examples": true})), 0);
    served.ok(&format!("DELETE {path}"), Value::Null);
    assert_eq!(served.read("eval-results/eval_a:b é.json"), None);
    assert_eq!(served.ask(&format!("GET {path}"), Value::Null).status, 404);
}
