use super::*;

#[test]
fn the_most_specific_rule_wins_in_any_order() {
    let project = Project::new();
    let mut rules = vec![
        json!({"tool_source": "builtin", "action": "deny"}),
        json!({"tool_name": "shell", "action": "require_approval"}),
        json!({"tool_name": "Bash", "pattern": "git *", "action": "allow"}),
        for_commands("deny", "git push *"),
        for_commands("warn", "git push origin main"),
    ];
    for _ in 0..2 {
        let policy = project.policy("allow", rules.clone().into());
        assert_all(&policy, "allow", "git status\ngit reset --hard");
        assert_all(&policy, "warn", "git status; git push origin main");
        assert_all(&policy, "ask", "ls\ngit push origin main; ls");
        assert_all(&policy, "deny", "git push\nls; git push origin other");
        assert_eq!(kind(&policy.rule_on(&call("read_file", &project.read("a")))), "deny");
        rules.reverse();
    }
    let tied = json!([{"tool_name": "shell", "action": "warn"}, {"tool_name": "bash", "action": "deny"}]);
    assert_all(&project.policy("allow", tied), "warn", "ls");
}

#[test]
fn the_default_holds_for_changes_and_commands_only() {
    let project = Project::new();
    for (mode, expected) in
        [("allow", "allow"), ("warn", "warn"), ("require_approval", "ask"), ("deny", "deny")]
    {
        let policy = project.policy(mode, json!([]));
        assert_all(&policy, expected, "ls\ngit reset --hard\n# nothing");
        assert_eq!(kind(&policy.rule_on(&call("edit_file", &project.write("a")))), expected);
        assert_eq!(policy.rule_on(&call("search", &project.read("a"))), Ruling::Allow);
        assert_eq!(policy.rule_on(&call("process", &Effect::Internal)), Ruling::Allow);
    }
}

#[test]
fn paths_are_relative_to_the_project_absolute_or_at_home() {
    let project = Project::new();
    let deny = |pattern: &str| json!({"tool_name": "read_file", "pattern": pattern, "action": "deny"});
    let rules = json!([
        deny("link/**"),
        deny(".env*"),
        deny("~/.ssh"),
        deny("/etc/*.conf"),
        {"tool_name": "read_file", "pattern": ".env.example", "action": "allow"},
        {"pattern": "docs/*.txt", "action": "warn"},
    ]);
    let policy = project.policy("auto", rules);
    let home = project.config.env.get("HOME").unwrap();
    for (tool, path, expected) in [
        ("read_file", "data/raw/one.bin", "deny"),
        ("search", "data", "deny"),
        ("list_files", "data/raw", "deny"),
        ("read_file", "database", "allow"),
        ("read_file", "build/.env", "deny"),
        ("read_file", ".env.example", "allow"),
        ("read_file", &format!("{home}/.ssh/id"), "deny"),
        ("read_file", "/etc/a.conf", "deny"),
        ("read_file", "/etc/a/b.conf", "allow"),
        ("read_file", "docs/a.txt", "warn"),
        ("read_file", "app/docs/a.txt", "allow"),
    ] {
        assert_eq!(kind(&policy.rule_on(&call(tool, &project.read(path)))), expected, "{path}");
    }
    assert_eq!(policy.rule_on(&call("write_file", &project.write("data/a"))), Ruling::Allow);
    assert_all(&policy, "deny", "cd data && wc < raw/one.bin");
    assert_all(&policy, "warn", "ls > docs/b.txt");
    assert_all(&policy, "allow", "$unknown < .env.example");

    let globs = [project.path("data"), project.path("**/.env*"), format!("{home}/.ssh")];
    let etc = PathBuf::from("/etc").canonicalize().unwrap().join("*.conf").display().to_string();
    let globs: Vec<_> = globs.into_iter().chain([etc]).flat_map(|it| [it.clone(), it + "/**"]).collect();
    assert_eq!(policy.unreadable_globs(), globs);
}

#[test]
fn a_wrong_rule_warns_and_never_loosens() {
    let project = Project::new();
    let (left_out, asks) = ("it is left out", "every change and command asks");
    let slip = "there is no tool `run_comand` (the nearest is `run_command`)";
    let unknown = "there is no tool `terminator`";
    let not_shell = "its pattern is not a shell command";
    let classes = "`effect_class` is `read`, `write`, `command`, `web` or `internal`";
    let unused = "prill has no use for `profile` or `scope_key`";
    for (default_mode, rule, cause, outcome, expected) in [
        (
            "allow",
            json!({"tool_name": "run_comand", "action": "deny"}),
            slip,
            "it holds for that tool",
            "deny",
        ),
        ("deny", json!({"tool_name": "run_comand", "action": "allow"}), slip, left_out, "deny"),
        ("allow", json!({"tool_name": "terminator", "action": "deny"}), unknown, asks, "ask"),
        (
            "allow",
            json!({"tool_name": "terminator", "pattern": "ls *", "action": "deny"}),
            unknown,
            "its pattern holds for every tool",
            "deny",
        ),
        (
            "allow",
            for_commands("deny", "rm '*"),
            not_shell,
            "it holds for every command and path that it could mean",
            "deny",
        ),
        ("allow", for_commands("require_approval", "rm '*"), not_shell, asks, "ask"),
        ("deny", for_commands("require_approval", "rm '*"), not_shell, asks, "deny"),
        ("deny", for_commands("allow", "ls '*"), not_shell, left_out, "deny"),
        ("allow", json!({"effect_class": "risky", "action": "deny"}), classes, asks, "ask"),
        ("deny", json!({"effect_class": "risky", "action": "allow"}), classes, left_out, "deny"),
        (
            "allow",
            json!({"tool_name": "shell", "scope_key": "a", "action": "deny"}),
            unused,
            "it holds without that key",
            "deny",
        ),
    ] {
        let (policy, warnings) =
            project.load(json!({"approval": {"default_mode": default_mode, "rules": [rule]}}));
        let said: Vec<_> = warnings.iter().map(|it| it.split_once("`, ").unwrap().1).collect();
        assert_eq!(said, [format!("{cause}; until you correct it, {outcome}.")]);
        assert_all(&policy, expected, "ls");
        assert_eq!(policy.rule_on(&call("read_file", &project.read("a"))), Ruling::Allow);
    }

    let bad_glob = json!({"tool_name": "read_file", "pattern": "keys/[a", "action": "deny"});
    let (policy, warnings) = project.load(json!({"approval": {"rules": [bad_glob]}}));
    assert_eq!(warnings.len(), 1);
    assert_eq!(kind(&policy.rule_on(&call("read_file", &project.read("a")))), "deny");
    assert_eq!(kind(&policy.rule_on(&call("search", &project.read("")))), "deny");
}

#[test]
fn a_deny_that_loses_to_a_whole_tool_is_pointed_out() {
    let rules = json!([{"tool_name": "shell", "action": "allow"}, {"pattern": "rm *", "action": "deny"}]);
    let (_, warnings) = Project::new().load(json!({"approval": {"rules": rules}}));
    assert_eq!(
        warnings,
        ["The approval rule `allow shell` wins over `deny rm *`; give the second a `tool_name` too."]
    );
}
