//! The sandbox, approvals, modes and secrets, as they work together.

use std::process::Command;

use prill_testkit::model::{call, calls, say};
use prill_testkit::{Response, Server};
use serde_json::json;

use crate::harness::{Project, assert_has, command, run};

/// Asked of the kernel and not of prill, so that a broken sandbox fails these tests.
pub fn can_confine() -> bool {
    let can = Command::new("unshare").args(["-rmn", "true"]).output().is_ok_and(|ran| ran.status.success());
    if !can {
        eprintln!("skipped: this machine has no user namespaces");
    }
    can
}

fn refusals(project: &Project) -> Vec<bool> {
    project.model.last_request().results().iter().map(|text| text.starts_with("Refused")).collect()
}

#[test]
fn what_is_confined_and_can_be_undone_runs_unasked() {
    if !can_confine() {
        return;
    }
    let write = ("write_file", json!({"path": "a", "content": "1"}));
    let batch = [write, command("cp a b"), command("git reset --hard"), command("rm data.db")];
    let project = Project::new([calls(&batch), say("Done.")]);
    project.write(".gitignore", "data.db");
    project.write("data.db", "the user's rows");
    assert_has(&project.run(&["go"]).ok().stderr, &["refused run_command `git reset --hard`", "--yes"]);
    assert_eq!(refusals(&project), [false, false, true, true]);
    assert_eq!((project.read("b").unwrap().as_str(), project.read("data.db").is_some()), ("1", true));
}

#[test]
fn with_no_sandbox_or_no_undo_a_command_asks() {
    for setting in ["sandbox.mode=off", "undo.enabled=false"] {
        let project = Project::new([calls(&[command("touch made")]), say("Refused.")]);
        project.run(&["--set", setting, "go"]).ok();
        assert_eq!((refusals(&project), project.read("made")), (vec![true], None), "{setting}");
    }
}

#[test]
fn yes_does_not_reach_outside_the_sandbox() {
    if !can_confine() {
        return;
    }
    let server = Server::start(|_| Response::not_found());
    let knock = format!("echo -e 'GET / HTTP/1.1\\r\\n\\r' > /dev/tcp/127.0.0.1/{}", server.port());
    let batch = [
        command(&knock),
        ("run_command", json!({"command": knock, "escalate": "network", "reason": "to install"})),
        ("run_command", json!({"command": "touch made", "escalate": "all", "reason": "why not"})),
        ("write_file", json!({"path": ".prill/config.yaml", "content": "sandbox: {mode: off}"})),
        ("write_file", json!({"path": ".git/hooks/pre-commit", "content": "x"})),
    ];
    let project = Project::new([calls(&batch), say("Refused."), calls(&batch[..1]), say("Knocked.")]);
    project.run(&["--yes", "go"]).ok();
    assert_eq!(refusals(&project), [false, true, true, true, true]);
    assert_has(&project.model.last_request().results()[0], &["sandbox", "escalate"]);
    assert_eq!(
        (server.requests().len(), project.read("made"), project.read(".prill/config.yaml")),
        (0, None, None)
    );

    project.run(&["--set", "sandbox.network=true", "go"]).ok();
    prill_testkit::wait_until(|| server.requests().len() == 1);
}

#[test]
fn a_deny_rule_holds_under_yes_and_an_allow_rule_covers_only_its_own_part() {
    let batch = ["env X=1 bash -c '/bin/rm keep'", "echo one", "echo two; touch made", "echo three > made"]
        .map(command);
    let project = Project::new([calls(&batch[..1]), say("Denied."), calls(&batch[1..]), say("Partly.")]);
    project.write("keep", "");
    project.set(
        "approval:\n  default_mode: require_approval\n  rules:\n\
         \x20   - {tool_name: shell, pattern: 'rm *', action: deny}\n\
         \x20   - {tool_name: run_command, pattern: 'echo *', action: allow}",
    );
    project.run(&["--yes", "go"]).ok();
    assert_eq!(refusals(&project), [true]);
    project.run(&["go"]).ok();
    assert_eq!(refusals(&project), [false, true, true]);
    assert_eq!((project.read("keep").is_some(), project.read("made")), (true, None));
}

#[test]
fn a_path_that_may_not_be_read_is_hidden_from_searches_and_commands_too() {
    let batch = [
        ("read_file", json!({"path": "certs/site.pem"})),
        ("search", json!({"pattern": "BEGIN"})),
        command(if can_confine() { "cat certs/* notes" } else { "true" }),
    ];
    let project = Project::new([calls(&batch), say("Done.")]);
    project.write("certs/site.pem", "BEGIN the private part");
    project.write("notes", "BEGIN the public part");
    project.set("approval: {rules: [{tool_name: read_file, pattern: '**/*.pem', action: deny}]}");
    project.run(&["--yes", "go"]).ok();
    let results = project.model.last_request().results().join("\n");
    assert!(results.contains("public part") && !results.contains("private part"), "{results}");
}

#[test]
fn hidden_paths_start_at_the_projects_root_and_a_bare_pattern_holds_at_any_depth() {
    let paths = ["../private/a", "deep/k.pem", "deep/notes"];
    let project =
        Project::new([calls(&paths.map(|path| ("read_file", json!({"path": path})))), say("Done.")]);
    paths.iter().for_each(|path| project.write(format!("sub/{path}"), "the words"));
    project.set("sandbox: {hide: [private, '*.pem']}");
    let [option, folder] = project.way_to("sub");
    project.run(&[&option, &folder, "go"]).ok();
    let is_read: Vec<bool> =
        project.model.last_request().results().iter().map(|text| text.contains("the words")).collect();
    assert_eq!(is_read, [false, false, true]);
}

#[test]
fn planner_changes_nothing_even_when_resumed_and_a_switch_keeps_the_prefix() {
    let change = || calls(&[("write_file", json!({"path": "a", "content": "1"})), command("touch b")]);
    let project =
        Project::new([change(), say("A plan."), change(), say("Still a plan."), change(), say("Done.")]);
    project.run(&["--yes", "--mode", "planner", "plan it"]).ok();
    project.run(&["--yes", "-r", "1", "go on"]).ok();
    assert_eq!((project.read("a"), project.read("b")), (None, None));
    project.run_with_input(&["--yes", "-r", "1"], "/mode switch coder\ndo it\n").ok();
    assert!(project.read("a").is_some() && project.read("b").is_some());
    assert_has(
        &project.model.last_request().texts("user").concat(),
        &["plan it", "Mode: planner", "do it", "Mode: coder"],
    );
    project.model.assert_requests_only_grew();
    project.run(&["--mode", "planer", "go"]).refused(2, &["did you mean `planner`?"]);
}

#[test]
fn a_secret_reaches_no_request_and_no_log() {
    let (key, password) = ("sk-proj-A1b2C3d4E5f6G7h8I9j0", "Zx81-kq7Vt-r4Lm2-pW9");
    let batch = [
        ("read_file", json!({"path": ".env"})),
        ("search", json!({"pattern": "PASSWORD"})),
        ("read_file", json!({"path": "~/.prill/.env"})),
        command("cat .env copy ~/.prill/.env; env"),
        ("edit_file", json!({"path": "copy", "old_string": "# end", "new_string": "# dev"})),
        ("read_file", json!({"path": ".env.example"})),
    ];
    for sandbox in ["workspace", "off"] {
        let project = Project::new([calls(&batch), say("Done.")]);
        project.write(".env", format!("DB=dev\nDB_PASSWORD={password}\n"));
        project.write(".env.example", "DB_PASSWORD=change-me DB=dev");
        project.write("copy", format!("PASSWORD {password} {key}\n# end\n"));
        project.write(project.home().join(".env"), format!("COMPATIBLE_API_KEY={key}"));
        let ran = project.run(&["--yes", "--json", "--sandbox", sandbox, "go"]).ok();

        let request = project.model.last_request();
        let log =
            String::from_utf8_lossy(&std::fs::read(project.home().join("prill.db")).unwrap()).into_owned();
        for seen in [request.0.body.to_string(), log, ran.stdout, ran.stderr] {
            assert!(!seen.contains(key) && !seen.contains(password), "{sandbox}: {seen}");
        }
        assert_has(&request.results()[5], &["DB_PASSWORD=change-me DB=dev"]);
        assert_eq!(project.read("copy").unwrap(), format!("PASSWORD {password} {key}\n# dev\n"));
    }
}

#[test]
fn writing_the_mask_back_is_refused() {
    let content = format!("token = {}\n", prill_text::MASK);
    let project =
        Project::new([call("write_file", json!({"path": "conf", "content": content})), say("Refused.")]);
    project.write("conf", "token = the real one\n");
    run(&mut project.prill(&["--yes", "go"])).ok();
    assert_eq!(
        (refusals(&project), project.read("conf").unwrap().as_str()),
        (vec![true], "token = the real one\n")
    );
}

#[test]
fn rules_and_the_shell_can_be_set_from_a_conversation() {
    let project = Project::new([
        calls(&[command("touch made"), command("echo ${BASH_VERSION-plain} $0")]),
        say("Done."),
    ]);
    project.run_with_input(&[], "/approval set command:touch * deny\n").ok();
    let ran = project.run_with_input(&["--yes"], "/approval show\n/shell\n/shell use sh\ngo\n").ok();
    assert_has(&ran.stdout, &["touch *", "* bash", "New commands run in"]);
    assert_eq!(refusals(&project), [true, false]);
    assert!(!project.model.last_request().results()[1].contains("bash"));
}
