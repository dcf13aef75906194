//! What is too large or too deep for the bench is refused by name, and what people bring is not.

use std::fs::File;

use prill_testkit::model::say;
use serde_json::json;

use crate::bench::{bench, echoes};
use crate::harness::{assert_has, run};

#[test]
fn a_set_past_a_limit_is_refused() {
    let project = bench(json!([]), |_| say(""));
    let fat = format!("a: &a {}\nprompts: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    for (name, text, words) in [
        ("a.json", "[".repeat(1000), "nested over 127"),
        ("a.json", format!("[{}0]", "0,".repeat(1_000_000)), "over 1,000,000 values"),
        ("a.jsonl", "0\n".repeat(50_001), "over 50,000 prompts"),
        ("a.yaml", "- ".repeat(100) + "a", "nested over 64"),
        ("a.yaml", fat, "over 64.0 MiB"),
        ("a.csv", format!("prompt{}\na", ",".repeat(1000)), "over 1000 columns"),
    ] {
        project.write(name, text);
        project.run(&["bench", "run", "--eval-set", name]).refused(2, &[name, words]);
    }
    for name in ["big.json", "big.png"] {
        File::create(project.project().join(name)).unwrap().set_len(1 << 32).unwrap();
    }
    project.run(&["bench", "run", "--eval-set", "big.json"]).refused(2, &["4.0 GiB", "limit is 64.0 MiB"]);
    project.write("a.json", json!([{"prompt": "?", "images": "big.png"}]).to_string());
    project.run(&["bench", "run", "--eval-set", "a.json"]).refused(2, &["Prompt 1", "over 20.0 MiB"]);
}

#[test]
fn a_job_past_a_limit_is_refused() {
    let project = bench(echoes(101), |_| say(""));
    let models = Vec::from_iter((0..100).map(|number| format!("m{number}"))).join(",");
    project.run(&["bench", "run", "--models", &models, "--repeat", "100"]).refused(2, &["1,000,000 cases"]);
    let ranges = project.run(&["bench", "run", "--prompts", "1-999999,1-999999"]).exited(2);
    assert_has(&ranges.stderr, &["over 1,000,000 numbers"]);
}

#[test]
fn many_prompts_may_share_one_rubric_in_yaml() {
    let project = bench(json!([]), |_| say(""));
    project.write(
        "a.yaml",
        "shared: &r {3: Good.}\nprompts:\n".to_owned() + &"- {prompt: a, rubric: *r}\n".repeat(500),
    );
    assert_has(
        &project.run(&["bench", "run", "--estimate", "--eval-set", "a.yaml"]).ok().stdout,
        &["500 to answer"],
    );
}

#[test]
fn a_huge_run_or_a_pipe_as_a_journal_is_named_and_the_rest_are_listed() {
    let project = bench(json!([]), |_| say(""));
    for name in ["good", "piped"] {
        project.write(
            format!("eval-results/eval_{name}.json"),
            json!({"model": "m", "results": []}).to_string(),
        );
    }
    run(project.command("mkfifo").arg("eval-results/.eval_piped.json.journal")).ok();
    File::create(project.project().join("eval-results/eval_huge.json")).unwrap().set_len(1 << 32).unwrap();
    project.write("long.json", json!({"model": "m", "results": vec![json!({}); 50_001]}).to_string());
    project.run(&["bench", "results", "long.json"]).refused(2, &["over 50,000 cases"]);
    let ran = project.run(&["bench", "results", "--list"]).ok();
    assert_has(&ran.stdout, &["eval_good.json"]);
    assert_has(&ran.stderr, &["eval_huge.json", "limit is 1.0 GiB"]);
    assert_has(&ran.stderr, &["journal is not a file"]);
}
