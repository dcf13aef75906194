use prill_testkit::model::{call, say};
use serde_json::json;

use crate::harness::{Project, assert_has};

#[test]
fn the_prompt_has_the_users_file_and_then_each_from_the_root_down() {
    let project = Project::new([say("Hi.")]);
    project.write(project.home().join("AGENTS.md"), "RULE of the user");
    project.write("AGENTS.md", "\u{feff}RULE of the root\r\n");
    project.write("CLAUDE.md", "RULE that is shadowed");
    project.write(
        "a/CLAUDE.md",
        "\u{feff}RULE in UTF-16".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    project.write("a/b/AGENTS.md", "RULE below");
    project.set("prompt: {system_append: RULE appended}");
    project.run(&["--cwd", "a", "hi"]).ok();
    let system = project.model.last_request().system();
    let rules: Vec<&str> = system.split('\n').filter(|line| line.contains("RULE")).collect();
    assert_eq!(rules, ["RULE of the user", "RULE of the root", "RULE in UTF-16", "RULE appended"]);
}

#[test]
fn a_nested_file_comes_once_when_the_agent_first_works_there() {
    let read = |path| call("read_file", json!({"path": path}));
    let project =
        Project::new([read("top"), read("web/a"), read("web/b"), say("Done."), read("web/a"), say("Again.")]);
    for (path, text) in [
        ("AGENTS.md", "ROOT RULE"),
        ("web/AGENTS.md", "WEB RULE"),
        ("top", "x"),
        ("web/a", "x"),
        ("web/b", "x"),
    ] {
        project.write(path, text);
    }
    project.run(&["go"]).ok();
    project.run(&["-r", "latest", "more"]).ok();
    let count = |rule| {
        project
            .model
            .requests()
            .iter()
            .map(|asked| asked.0.body.to_string().matches(rule).count())
            .collect::<Vec<_>>()
    };
    assert_eq!((count("WEB RULE"), count("ROOT RULE")), (vec![0, 0, 1, 1, 1, 1], vec![1; 6]));
    project.model.assert_requests_only_grew();
}

#[test]
fn changed_instructions_are_told_once_at_the_tail() {
    let project = Project::new([say("1"), say("2"), say("3"), say("4")]);
    project.write("AGENTS.md", "Use tabs.");
    project.run(&["one"]).ok();
    project.write("AGENTS.md", "Use spaces.");
    project.run(&["-r", "1", "two"]).ok();
    project.run(&["-r", "1", "three"]).ok();
    project.write("AGENTS.md", "Use tabs.");
    project.run(&["-r", "1", "four"]).ok();
    let said = project.model.last_request().texts("user");
    assert_has(&said[1], &["two", "have changed", "Use spaces."]);
    assert_eq!(said[2], "three");
    assert_has(&said[3], &["four", "have changed", "Use tabs."]);
    project.model.assert_requests_only_grew();
}

#[test]
fn instructions_that_overfill_the_window_are_named() {
    let project = Project::new([]);
    project.write("AGENTS.md", "Be careful. ".repeat(2000));
    project
        .run(&["--set", "app.max_context_tokens=4096", "hi"])
        .refused(1, &["4,096", "shorten", "AGENTS.md"]);
}
