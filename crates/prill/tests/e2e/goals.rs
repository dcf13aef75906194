//! Todos and goals.

use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, calls, say};
use serde_json::{Value, json};

use crate::harness::{Project, assert_has, command};

/// What a scripted reply takes from a budget: 1,000 in, 400 of them cached, and 20 out.
const PER_REPLY: u64 = 620;

fn complete() -> Response {
    call("update_goal", json!({"status": "complete"}))
}

fn goal(project: &Project) -> Value {
    let entries = project.run(&["export", "latest", "--json"]).ok().json()["entries"].clone();
    entries.as_array().unwrap().iter().rfind(|entry| entry["kind"] == "goal").unwrap()["goal"].clone()
}

fn busy_model() -> ScriptedModel {
    let mut step = 0;
    ScriptedModel::answering(move |_| {
        step += 1;
        if step % 3 == 0 { say("More to do.") } else { calls(&[command(&format!("echo {step} >> log"))]) }
    })
}

#[test]
fn todos_outlast_a_restart_and_a_bad_list_changes_nothing() {
    let todos = json!([{"content": "Parse", "status": "done"}, {"step": "Print", "status": "in-progress", "priority": "high"}]);
    let project = Project::new([
        call("todowrite", json!({"todos": todos.to_string()})),
        call("todowrite", json!({"todos": [{"content": "x", "status": "soon"}]})),
        say("Planned."),
        call("todoread", json!({})),
        say("Read."),
    ]);
    project.run(&["plan"]).ok();
    project.run(&["-r", "latest", "go on"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[1], &["`status` must be pending"]);
    assert_eq!(results[2], "- [completed] Parse (medium)\n- [in_progress] Print (high)");
    project.model.assert_requests_only_grew();
}

#[test]
fn a_goal_goes_on_between_turns_and_has_one_result() {
    let project = Project::new([calls(&[command("touch a")]), say("Half."), complete(), say("All done.")]);
    let events = project.run(&["--json", "--goal", "make a"]).ok().json_lines();
    let results: Vec<&Value> = events.iter().filter(|event| event["type"] == "result").collect();
    assert_eq!(results.len(), 1);
    assert_eq!(
        (&results[0]["text"], &results[0]["usage"]["input_tokens"]),
        (&json!("All done."), &json!(4000))
    );
    assert_has(&project.model.requests()[2].texts("user")[1], &["still active", "make a"]);
    project.model.assert_requests_only_grew();

    let goal = goal(&project);
    assert_eq!(
        (&goal["state"], &goal["iterations"], &goal["tokens_used"]),
        (&json!("complete"), &json!(2), &json!(4 * PER_REPLY))
    );
    assert_has(&project.run(&["list"]).ok().stdout, &["make a"]);
}

#[test]
fn a_goal_is_complete_only_once_its_check_has_passed() {
    let project = Project::new([complete(), calls(&[command("touch ready")]), complete(), say("Done.")]);
    project.run(&["--check", "echo looking; test -f ready", "get ready"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["not complete", "looking", "exited with code 1"]);
    assert_has(&results[2], &["is complete"]);
}

#[test]
fn a_goal_that_makes_no_progress_is_blocked_with_the_reason() {
    let mut is_call = false;
    let project = Project::with(ScriptedModel::answering(move |_| {
        is_call = !is_call;
        if is_call { calls(&[command("date +%s%N")]) } else { say("Still at it.") }
    }));
    assert_has(&project.run(&["--goal", "wander"]).exited(3).stderr, &["blocked: no progress in 3 turns"]);
    assert_eq!(project.model.requests().len(), 8);
}

#[test]
fn a_blocked_goal_exits_with_3_and_can_be_taken_up_again() {
    let blocked = call("update_goal", json!({"status": "blocked", "reason": "needs a login"}));
    let project = Project::new([blocked, say("Stuck."), complete(), say("Done.")]);
    assert_has(&project.run(&["--goal", "deploy"]).exited(3).stderr, &["blocked: needs a login"]);
    project.run(&["-r", "latest", "--goal"]).ok();
    assert_eq!(goal(&project)["tokens_used"], 4 * PER_REPLY);
    assert_has(&project.run(&["-r", "latest", "--goal"]).exited(2).stderr, &["the goal is complete"]);
}

#[test]
fn a_spent_budget_gets_one_wrap_up_and_only_the_user_raises_it() {
    let project = Project::with(busy_model());
    assert_has(&project.run(&["--token-budget", "2k", "count"]).exited(3).stderr, &["out of budget"]);
    assert_eq!(project.model.requests().len(), 5);
    assert_has(project.model.last_request().texts("user").last().unwrap(), &["last reply"]);

    assert_has(&project.run(&["-r", "latest", "--goal"]).exited(2).stderr, &["budget is spent"]);
    project.run(&["-r", "latest", "--token-budget", "3500"]).exited(3);
    assert_eq!(goal(&project)["tokens_used"], 6 * PER_REPLY);
}

#[test]
fn the_model_cannot_get_a_new_budget_by_way_of_a_new_goal() {
    let create = || call("create_goal", json!({"objective": "more", "token_budget": 9_000_000}));
    let project = Project::new([create(), complete(), create(), say("Done.")]);
    project.run(&["--token-budget", "50k", "work"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["only the user can replace it"]);
    assert_has(&results[2], &["needs a new request from the user"]);
    assert_eq!(goal(&project)["token_budget"], 50_000);
}

#[test]
fn the_cap_on_rounds_covers_all_of_a_goals_turns() {
    let project = Project::with(busy_model());
    assert_has(
        &project.run(&["--goal", "--max-rounds", "7", "count"]).exited(3).stderr,
        &["cap of 7 rounds"],
    );
    assert_eq!(project.model.requests().len(), 7);
}

#[test]
fn a_goal_does_not_go_on_in_planner() {
    let project = Project::new([say("A plan.")]);
    assert_has(&project.run(&["--goal", "--mode", "planner", "x"]).exited(3).stderr, &["`planner` mode"]);
}

#[test]
fn the_budget_holds_after_the_model_has_ended_the_goal() {
    for (status, most) in [("blocked", 5), ("complete", 5)] {
        let mut step = 0;
        let project = Project::with(ScriptedModel::answering(move |_| {
            step += 1;
            if step == 1 {
                call("update_goal", json!({"status": status}))
            } else {
                calls(&[command(&format!("echo {step}"))])
            }
        }));
        project.run(&["--token-budget", "2k", "--max-rounds", "30", "go"]).exited(3);
        assert_eq!(
            (project.model.requests().len(), &goal(&project)["tokens_used"]),
            (most, &json!(5 * PER_REPLY))
        );
    }
}

#[test]
fn a_change_after_the_check_has_passed_is_checked_too() {
    let [make, spoil] = ["touch a", "rm a"].map(|line| move || calls(&[command(line)]));
    let project =
        Project::new([make(), complete(), spoil(), say("Done."), make(), complete(), say("Really.")]);
    project.run(&["--check", "test -f a", "make a"]).ok();
    assert_has(project.model.requests()[4].texts("user").last().unwrap(), &["`test -f a` failed"]);
    assert!(project.read("a").is_some());
}
