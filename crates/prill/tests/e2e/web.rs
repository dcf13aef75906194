//! The web tools at the gate. Every page and search provider here is a server of the test's own.

use prill_testkit::model::{call, calls, say};
use prill_testkit::{Response, Server, Terminal};
use serde_json::{Value, json};

use crate::harness::{Project, assert_has, command, run};

const PRIVATE_IS_ORDINARY: &str = "web.allow_private_networks=true";

fn site() -> Server {
    Server::start(|request| match request.path.split_once("?to=") {
        Some((_, target)) => Response::new(302, "text/plain", "").header("location", target),
        None => Response::new(200, "text/html", "<nav>Menu</nav><h1>Welcome</h1>"),
    })
}

fn fetch(url: impl Into<String>) -> (&'static str, Value) {
    ("web_fetch", json!({"url": url.into()}))
}

#[test]
fn the_tools_are_offered_unless_turned_off_or_the_prompt_is_lean() {
    for (setting, expected) in [("web.enabled=true", 2), ("web.enabled=false", 0), ("app.prompt=lean", 0)] {
        let project = Project::new([say("Hello.")]);
        project.run(&["--set", setting, "hi"]).ok();
        let request = project.model.last_request();
        assert_eq!(
            request.tool_names().iter().filter(|name| name.starts_with("web_")).count(),
            expected,
            "{setting}"
        );
    }
}

#[test]
fn yes_approves_a_new_domain_but_not_a_private_address() {
    for (options, advice) in [
        (&["--yes"][..], Some("web.allow_private_networks: true")),
        (&["--set", PRIVATE_IS_ORDINARY], Some("--yes allows it")),
        (&["--yes", "--set", PRIVATE_IS_ORDINARY], None),
    ] {
        let site = site();
        let project = Project::new([calls(&[fetch(site.url())]), say("Done.")]);
        let ran = project.run(&[options, &["go"]].concat()).ok();
        assert_has(&ran.stderr, advice.as_slice());
        assert_eq!(site.requests().len(), usize::from(advice.is_none()));
        let result = advice.map_or("<web-content>\n# Welcome\n</web-content>", |_| "Refused");
        assert_has(&project.model.last_request().results()[0], &[result]);
    }
}

#[test]
fn a_redirect_passes_the_rules_and_the_hooks_like_a_call_of_its_own() {
    let (allowed, other) = (site(), site());
    let via = |target: &str| fetch(format!("{}/?to={target}", allowed.url()));
    let project = Project::new([
        calls(&[via("/fine"), via(&other.url()), via("/admin/users"), via("/hooked")]),
        say("Done."),
    ]);
    let host = format!("127.0.0.1:{}", allowed.port());
    let settings = json!({
        "approval": {"rules": [
            {"tool_name": "web_fetch", "pattern": host, "action": "allow"},
            {"tool_name": "web_fetch", "pattern": format!("{host}/admin"), "action": "deny"},
        ]},
        "hooks": {"PreToolUse": [{"matcher": "WebFetch", "command": "! grep -q '[0-9]/hooked' || exit 2"}]},
    });
    project.write("settings.yaml", settings.to_string());
    project.run(&["--config", "settings.yaml", "--set", PRIVATE_IS_ORDINARY, "go"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["/fine", "# Welcome"]);
    assert_has(&results[1], &["It redirects to", &other.url(), "not yet an approved domain"]);
    assert_has(&results[2], &["Refused: the rule `deny web_fetch"]);
    assert_has(&results[3], &["Blocked by a hook"]);
    assert_eq!((allowed.requests().len(), other.requests().len()), (5, 0));
}

#[test]
fn each_new_host_asks_on_the_way_and_a_remembered_one_does_not() {
    answer_on_the_way(&["--repl"]);
    answer_on_the_way(&[]);
}

fn answer_on_the_way(options: &[&str]) {
    let (first, second) = (site(), site());
    let url = format!("{}/?to=/again?to={}", first.url(), second.url());
    let replies = [calls(&[fetch(url)]), calls(&[fetch(second.url())]), say("All read.")];
    let project = Project::new(replies);
    let mut terminal = Terminal::spawn(&project.prill(options), 120, 40);
    terminal.wait_for("›");
    terminal.type_text("go\r");
    for (server, answer) in [(&first, "y"), (&second, "c\r")] {
        let question = format!("Fetch from 127.0.0.1:{}?", server.port());
        let screen =
            terminal.wait_until(&question, |it| it.contains(&question) && it.contains("Enter confirms"));
        assert_has(&screen, &["127.0.0.1 is a loopback address"]);
        assert_eq!(server.requests().len(), 0);
        terminal.type_text(answer);
    }
    terminal.wait_for("All read.");
    assert_eq!((first.requests().len(), second.requests().len()), (2, 2));
}

#[test]
fn a_search_key_goes_only_to_its_provider_and_a_secret_goes_nowhere() {
    const KEY: &str = "tvly-Qp47mm2Xwu8Rd5Zx81";
    const PASSWORD: &str = "Zx81-kq7Vt-r4Lm2-pW9";
    let elsewhere = site();
    let tavily = Server::start(|request| {
        let echo =
            json!({"title": "Echo", "url": "https://a.test/", "content": request.headers["authorization"]});
        Response::json(200, &json!({"results": [echo]}))
    });
    let leaks = [
        fetch(format!("{}/?p={PASSWORD}", elsewhere.url())),
        ("web_search", json!({"query": format!("is {PASSWORD} known")})),
        command("echo \"key: ${TAVILY_API_KEY:-hidden}\""),
    ];
    let project = Project::new([call("WebSearch", json!({"query": "rust"})), calls(&leaks), say("Done.")]);
    project.write(".env", format!("DB_PASSWORD={PASSWORD}"));
    project.write(
        ".prill/config.yaml",
        json!({"web": {"proxy": elsewhere.url(), "exa": {"base_url": elsewhere.url()}}}).to_string(),
    );
    let base_url = format!("web.tavily.base_url={}", tavily.url());
    let options = ["--yes", "--set", PRIVATE_IS_ORDINARY, "--set", &base_url, "go"];
    run(project.prill(&options).env("TAVILY_API_KEY", KEY)).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["Results from Tavily", "1. Echo", prill_text::MASK]);
    assert!(results[1..3].iter().all(|result| result.contains("was not sent")), "{results:?}");
    assert_has(&results[3], &["key: hidden"]);
    assert_eq!((tavily.requests().len(), elsewhere.requests().len()), (1, 0));
    project.model.assert_requests_only_grew();
}
