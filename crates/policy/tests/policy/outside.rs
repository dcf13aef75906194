//! Web pages and MCP tools. Addresses here are only text.

use prill_policy::Scope;

use super::*;

fn page(url: &str) -> Effect {
    Effect::Fetch { url: url.into(), host: url.split('/').nth(2).unwrap().into(), private: None }
}

fn fetch(policy: &Policy, url: &str) -> &'static str {
    kind(&policy.rule_on(&call("web_fetch", &page(url))))
}

/// The ruling, which must not depend on how the tool was called.
#[track_caller]
fn use_tool(policy: &Policy, effect: &Effect) -> &'static str {
    let Effect::Mcp { server, tool, .. } = effect else { panic!("{effect:?}") };
    let direct = policy.rule_on(&call(&format!("mcp__{server}__{tool}"), effect));
    for name in ["mcp_call", "mcp__shortened_1a2b"] {
        assert_eq!(kind(&policy.rule_on(&call(name, effect))), kind(&direct), "{name}");
    }
    kind(&direct)
}

#[test]
fn a_domain_a_search_and_an_mcp_tool_each_ask_until_remembered() {
    let project = Project::new();
    let policy = project.policy("auto", json!([]));
    let search = |query: &str| Effect::WebSearch { query: query.into(), provider: "Exa".into() };
    for (tool, effect, words) in [
        ("web_fetch", page("https://a.example/1"), "fetching from a.example"),
        ("web_search", search("one"), "searching the web"),
        ("mcp_call", mcp("db", "read"), "using `read` on the MCP server `db`"),
    ] {
        assert_eq!(kind(&policy.rule_on(&call(tool, &effect))), "ask");
        let said = policy.remember(&call(tool, &effect), Scope::Project).unwrap();
        assert_eq!(said, format!("Approved for this project: {words}."));
    }
    let policy = project.policy("auto", json!([]));
    let urls = ["http://a.example/2", "https://b.a.example/", "https://a.example:8443/"];
    assert_eq!(urls.map(|url| fetch(&policy, url)), ["allow", "ask", "ask"]);
    assert_eq!(policy.rule_on(&call("web_search", &search("two"))), Ruling::Allow);
    let tools = [mcp("db", "read"), mcp("db", "write"), mcp("db2", "read")];
    assert_eq!(tools.map(|it| use_tool(&policy, &it)), ["allow", "ask", "ask"]);
}

#[test]
fn a_private_address_asks_whatever_allows_its_domain() {
    let project = Project::new();
    let policy = project.policy("allow", json!([{"tool_name": "web_fetch", "action": "allow"}]));
    let why = "10.0.0.1 is a private address";
    let effect = Effect::Fetch {
        url: "http://a.example/".into(),
        host: "a.example".into(),
        private: Some(why.into()),
    };
    let private = Call { leaves_sandbox: Some("private"), ..call("web_fetch", &effect) };
    policy.remember(&call("web_fetch", &page("http://a.example/")), Scope::Conversation).unwrap();
    assert_eq!(policy.rule_on(&private), Ruling::Ask(why.into()));
    policy.remember(&private, Scope::Project).unwrap();
    assert_eq!(policy.rule_on(&private), Ruling::Allow);
    assert_eq!(fetch(&project.policy("auto", json!([])), "http://a.example/"), "allow");
}

#[test]
fn a_rule_names_a_domain_a_port_or_a_path() {
    let project = Project::new();
    let rule = |action, pattern| json!({"tool_name": "web_fetch", "pattern": pattern, "action": action});
    let rules = json!([
        rule("allow", "Docs.example"),
        rule("allow", "https://*.wiki.example/pages/*"),
        rule("warn", "domain:ports.example:443"),
        rule("deny", "docs.example/admin"),
    ]);
    let policy = project.policy("auto", rules);
    policy.set("domain:bad.example deny").unwrap();
    for (url, expected) in [
        ("https://docs.example/a?b=/admin", "allow"),
        ("https://docs.example/administer", "allow"),
        ("https://docs.example/%61dmin/users", "deny"),
        ("https://sub.docs.example/", "ask"),
        ("https://docs.example.other.example/", "ask"),
        ("https://en.wiki.example/pages/a/b", "allow"),
        ("https://en.wiki.example/pages/..%2fedit", "ask"),
        ("https://other.example/.wiki.example/pages/a", "ask"),
        ("https://ports.example/", "warn"),
        ("http://ports.example/", "ask"),
        ("https://a.bad.example:8443/", "deny"),
        ("https://notbad.example/", "ask"),
    ] {
        assert_eq!(fetch(&policy, url), expected, "{url}");
    }
    assert!(policy.set("domain:a,b deny").unwrap_err().to_string().contains("not an ASCII domain"));
}

#[test]
fn mcp_tools_match_by_source_server_and_name() {
    let rules = json!([
        {"tool_source": "mcp", "action": "require_approval"},
        {"tool_source": "mcp", "mcp_server": "files", "action": "warn"},
        {"mcp_server": "files", "tool_name": "read.all", "action": "allow"},
        {"tool_name": "mcp__db__drop_*", "action": "deny"},
        {"tool_name": "search", "action": "allow"},
        {"pattern": "*", "action": "deny"},
    ]);
    let project = Project::new();
    let policy = project.policy("auto", rules);
    for (server, tool, expected) in [
        ("files", "read.all", "allow"),
        ("files", "write", "warn"),
        ("files2", "read.all", "ask"),
        ("files__x", "read.all", "ask"),
        ("db", "drop_table", "deny"),
        ("db", "search", "ask"),
    ] {
        assert_eq!(use_tool(&policy, &mcp(server, tool)), expected, "{server} {tool}");
    }
    assert_eq!(policy.rule_on(&call("mcp_find", &Effect::Internal)), Ruling::Allow);

    let rules = json!([{"tool_name": "create_issue", "action": "deny"}]);
    let (policy, _) = project.load(json!({"approval": {"default_mode": "allow", "rules": rules}}));
    assert_eq!(use_tool(&policy, &mcp("forge", "create_issue")), "deny");
}

#[test]
fn a_read_only_mode_uses_the_web_and_the_mcp_tools_that_only_read_or_that_it_lists() {
    let project = Project::new();
    let (policy, warnings) = project.load(json!({
        "approval": {"default_mode": "allow"},
        "modes": {"profiles": {"data": {"tools": ["mcp__db__*", "skill"]}}},
    }));
    assert_eq!(warnings, [""; 0]);
    let reading = Effect::Mcp {
        server: "files".into(),
        tool: "get".into(),
        arguments: "{}".into(),
        is_read_only: true,
    };
    for (mode, expected) in [
        ("planner", ["allow", "deny", "allow"]),
        ("debugger", ["allow", "allow", "allow"]),
        ("data", ["deny", "allow", "deny"]),
    ] {
        policy.switch_mode(mode).unwrap();
        let rulings = [
            use_tool(&policy, &reading),
            use_tool(&policy, &mcp("db", "put")),
            fetch(&policy, "https://a.example/"),
        ];
        assert_eq!(rulings, expected, "{mode}");
        assert_eq!(policy.rule_on(&call("mcp_find", &Effect::Internal)), Ruling::Allow);
    }
}

#[test]
fn a_rule_for_a_page_holds_however_its_path_is_escaped() {
    let rules = json!([{"tool_name": "web_fetch", "pattern": "a.example/café", "action": "deny"}]);
    let policy = Project::new().policy("allow", rules);
    let ruling = |url| policy.rule_on(&call("web_fetch", &page(url)));
    assert!(matches!(ruling("https://a.example/%63af%C3%A9/menu"), prill_policy::Ruling::Deny(_)));
    assert_eq!(ruling("https://a.example/cafe"), prill_policy::Ruling::Allow);
}
