use prill_policy::{Mode, Scope};

use super::*;

/// The tools that the mode lets through.
fn usable(project: &Project, policy: &Policy) -> Vec<&'static str> {
    let calls = [
        ("read_file", project.read("a")),
        ("search", project.read("a")),
        ("edit_file", project.write("a")),
        ("delete_file", Effect::Delete { path: project.path("a") }),
        ("run_command", command("ls")),
        ("process", Effect::ProcessInput { command: "sh".into(), input: "ls\n".into() }),
        ("todoread", Effect::Internal),
    ];
    let allowed =
        calls.into_iter().filter(|(tool, effect)| policy.rule_on(&call(tool, effect)) == Ruling::Allow);
    allowed.map(|(tool, _)| tool).collect()
}

#[test]
fn a_mode_holds_over_every_rule_and_answer() {
    let project = Project::new();
    let policy = project.policy("allow", json!([for_commands("allow", "ls")]));
    policy.remember(&call("edit_file", &project.write("a")), Scope::Conversation).unwrap();
    assert_eq!(usable(&project, &policy).len(), 7);

    assert!(!policy.switch_mode("debugger").unwrap().is_read_only);
    assert_eq!(usable(&project, &policy), ["read_file", "search", "run_command", "process", "todoread"]);

    assert!(policy.switch_mode("Planner").unwrap().is_read_only);
    assert_eq!(usable(&project, &policy), ["read_file", "search", "todoread"]);
    assert_eq!(run(&policy, "ls"), Ruling::Deny("the `planner` mode runs no commands".into()));
}

#[test]
fn the_user_adds_and_changes_modes() {
    let project = Project::new();
    let (policy, warnings) = project.load(json!({"modes": {"active": "review", "profiles": {
        "review": {"description": "Reviews", "tools": ["grep", "reed_file"], "prompt_append": "Be brief."},
        "planner": {"description": "Plans"},
        "debugger": {"tools": ["shell", "edit_file"]},
    }}}));
    assert_eq!(
        warnings,
        ["The mode `review` lists `reed_file`, which is no tool; did you mean `read_file`?"]
    );
    let names: Vec<_> = policy.modes().into_iter().map(|mode| mode.name).collect();
    assert_eq!(names, ["coder", "planner", "debugger", "review"]);
    let review = Mode {
        is_default: false,
        name: "review".into(),
        description: "Reviews".into(),
        announcement: "Mode: review. Only these tools will run: search, reed_file.\nBe brief.".into(),
        is_read_only: true,
    };
    assert_eq!(policy.mode(), review);
    assert_eq!(usable(&project, &policy), ["search"]);

    let planner = policy.switch_mode("planner").unwrap();
    assert_eq!((planner.description.as_str(), planner.is_read_only), ("Plans", true));
    policy.switch_mode("debugger").unwrap();
    assert_eq!(usable(&project, &policy), ["edit_file", "run_command", "process"]);
}

#[test]
fn a_slip_names_the_nearest_mode_and_never_loosens() {
    let project = Project::new();
    let (policy, warnings) = project.load(json!({"modes": {"active": "planer"}}));
    assert_eq!(
        warnings,
        ["There is no mode `planer`; did you mean `planner`? For now the mode is `planner`."]
    );
    for (name, message) in [
        ("codr", "There is no mode `codr`; did you mean `coder`?"),
        ("x", "There is no mode `x`; the modes are coder, planner, debugger."),
    ] {
        assert_eq!(policy.switch_mode(name).unwrap_err().to_string(), message);
    }
    assert_eq!(policy.mode().name, "planner");
}
