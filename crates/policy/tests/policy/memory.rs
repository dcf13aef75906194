use std::os::unix::fs::PermissionsExt;

use prill_policy::{PolicyError, Scope};

use super::*;

fn remember(policy: &Policy, text: &str, scope: Scope) -> Result<String, PolicyError> {
    policy.remember(&call("run_command", &command(text)), scope)
}

#[test]
fn an_answer_lifts_that_very_ask_and_no_deny() {
    let project = Project::new();
    let policy = project.policy("require_approval", json!([for_commands("deny", "rm *")]));
    let said = remember(&policy, "make *", Scope::Conversation);
    assert_eq!(said.unwrap(), "Approved for this conversation: running `make *`.");
    remember(&policy, "rm x", Scope::Conversation).unwrap();
    policy.remember(&call("edit_file", &project.write("a")), Scope::Conversation).unwrap();

    assert_all(&policy, "allow", "make *");
    assert_all(&policy, "ask", "make all\nmake *; ls");
    assert_all(&policy, "deny", "rm x");
    assert_eq!(policy.rule_on(&call("write_file", &project.write("a"))), Ruling::Allow);
    assert_eq!(kind(&policy.rule_on(&call("write_file", &project.write("b")))), "ask");
    assert!(!project.config.home.path().exists());

    policy.forget_conversation();
    assert_all(&policy, "ask", "make *");
}

#[test]
fn leaving_the_sandbox_asks_until_that_command_and_kind_is_remembered() {
    let project = Project::new();
    let policy =
        project.policy("allow", json!([for_commands("allow", "npm *"), for_commands("deny", "rm *")]));
    let (install, other, denied) = (command("npm install"), command("npm install x"), command("rm x"));
    let leaving = |effect, kind| Call { leaves_sandbox: Some(kind), ..call("run_command", effect) };

    remember(&policy, "npm install", Scope::Project).unwrap();
    assert_eq!(policy.rule_on(&leaving(&install, "network")), Ruling::Ask("it would use the network".into()));
    for effect in [&install, &denied] {
        policy.remember(&leaving(effect, "network"), Scope::Project).unwrap();
    }
    assert_eq!(policy.rule_on(&leaving(&install, "network")), Ruling::Allow);
    assert_eq!(
        policy.rule_on(&leaving(&install, "all")),
        Ruling::Ask("it would run outside the sandbox".into())
    );
    assert_eq!(kind(&policy.rule_on(&leaving(&other, "network"))), "ask");
    assert_eq!(kind(&policy.rule_on(&leaving(&denied, "network"))), "deny");
}

#[test]
fn writers_at_once_lose_nothing_and_see_each_other() {
    let project = Project::new();
    let open = || project.policy("require_approval", json!([]));
    let earlier = open();
    let commands = |writer| (0..5).map(move |index| format!("make {writer}-{index}"));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                let policy = open();
                commands(writer).for_each(|text| drop(remember(&policy, &text, Scope::Project).unwrap()));
            });
        }
    });
    assert_all(&earlier, "allow", &(0..4).flat_map(commands).collect::<Vec<_>>().join("\n"));
    assert_eq!(fs::metadata(project.saved_file()).unwrap().permissions().mode() & 0o777, 0o600);

    let elsewhere = Config { project: project.folder.path().into(), ..project.config.clone() };
    assert!(!Policy::new(&elsewhere).0.show().contains("make"));
}

#[test]
fn a_damaged_or_newer_file_warns_and_is_kept() {
    let project = Project::new();
    let path = project.saved_file();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let damaged = |cause: &str| PolicyError::Damaged { path: path.clone(), cause: cause.into() };
    for (text, error) in [
        ("{\"version\": 1, ", damaged("EOF while parsing a value at line 1 column 15")),
        ("{}", damaged("missing field `version` at line 1 column 2")),
        ("{\"version\": 2}", PolicyError::Newer(path.clone())),
    ] {
        fs::write(&path, text).unwrap();
        let (policy, warnings) = project.load(json!({}));
        assert_eq!(warnings, [error.to_string()]);
        assert_eq!(remember(&policy, "ls", Scope::Project).unwrap_err(), error);
        assert_eq!(policy.set("mcp deny").unwrap_err(), error);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn rules_are_set_shown_and_unset() {
    let project = Project::new();
    let open = || project.policy("auto", json!([{"tool_name": "read_file", "action": "allow"}]));
    let policy = open();
    assert_eq!(policy.set("tool:bash deny").unwrap(), "Set `tool:run_command` to deny for this project.");
    for arguments in [
        "tool:shell ask",
        "command:\"git *\" allow",
        "path:data deny",
        "mcp warn",
        "mcp:db deny",
        "mcp:db:read allow",
    ] {
        policy.set(arguments).unwrap();
    }
    remember(&policy, "make", Scope::Project).unwrap();

    let policy = open();
    remember(&policy, "ls", Scope::Conversation).unwrap();
    assert_all(&policy, "allow", "git status\nmake\nls");
    assert_all(&policy, "ask", "pwd");
    for (tool, effect, expected) in [
        ("read_file", project.read("data/a"), "deny"),
        ("edit_file", project.write("data/a"), "deny"),
        ("mcp__web__get", mcp("web", "get"), "warn"),
        ("mcp__db__write", mcp("db", "write"), "deny"),
        ("mcp__db__read", mcp("db", "read"), "allow"),
    ] {
        assert_eq!(kind(&policy.rule_on(&call(tool, &effect))), expected, "{tool}");
    }
    let shown = "\
Mode: coder
Default: auto (what the sandbox confines and undo covers runs, and the rest asks)
Rules set for this project:
  tool:run_command require_approval
  command:git * allow
  path:data deny
  mcp warn
  mcp:db deny
  mcp:db:read allow
Rules from settings:
  allow read_file
Approved for this project:
  running `make`
Approved for this conversation:
  running `ls`";
    assert_eq!(policy.show(), shown);

    assert_eq!(policy.set("command:git * unset").unwrap(), "Removed the rule for `command:git *`.");
    policy.set("answers forget").unwrap();
    assert_all(&policy, "ask", "git status\nmake\nls");
}

#[test]
fn a_wrong_target_or_action_sets_nothing() {
    let project = Project::new();
    let policy = project.policy("auto", json!([]));
    let before = policy.show();
    let bad = |cause: &str| PolicyError::BadRule(cause.into());
    for (arguments, error) in [
        ("", PolicyError::Usage),
        ("tool:shell", PolicyError::Usage),
        ("tool:shell maybe", PolicyError::Usage),
        ("shell deny", PolicyError::Usage),
        ("path: deny", PolicyError::Usage),
        ("mcp:db: deny", PolicyError::Usage),
        ("tool:serch deny", bad("there is no tool `serch` (the nearest is `search`)")),
        ("command:ls * | sh allow", bad("a pattern that allows with `*` must be a single command")),
        ("mcp unset", PolicyError::NotSet("mcp".into())),
    ] {
        assert_eq!(policy.set(arguments), Err(error), "{arguments}");
    }
    assert_eq!(policy.show(), before);
}
