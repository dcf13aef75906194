use std::convert::Infallible;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use prill_config::Config;
use prill_policy::{Findings, Ground, Inquiry, Policy};
use serde_json::json;

use crate::{Project, call, command, for_commands, kind};

#[test]
fn a_ruling_from_findings_is_the_ruling_from_the_disk() {
    let project = Project::new();
    let rules = json!([
        for_commands("allow", "mv *"),
        {"pattern": "link/new", "action": "deny"},
        {"tool_name": "write_file", "pattern": "test.log", "action": "allow"},
    ]);
    let here = project.policy("auto", rules.clone());
    let settings = serde_json::from_value(json!({"approval": {"rules": rules}})).unwrap();
    let config = Config { settings, ..project.config.clone() };
    let ground = Ground {
        cwd: config.cwd.clone(),
        project: config.project.clone(),
        home: None,
        temporary: "/tmp".into(),
        hidden: Vec::new(),
        max_file_bytes: 1 << 20,
    };
    let look = async |inquiry: Inquiry| Ok::<_, Infallible>(inquiry.answer(ground.clone()));
    let opening = pin!(Policy::far(&config, ground.clone(), look));
    let Poll::Ready(Ok((far, _))) = opening.poll(&mut Context::from_waker(Waker::noop())) else {
        panic!("it waits")
    };

    for (text, expected) in [
        ("rm -r src/old.rs target", "allow"),
        ("rm -r app", "ask"),
        ("mv data kept && rm -r kept", "ask"),
        ("cd lib; : > local.cfg", "ask"),
        ("echo > data/new", "deny"),
        ("cd link || cd src; echo > new", "deny"),
        ("echo > test.log; rm notes.txt", "allow"),
        ("git reset --hard; rm -r docs", "ask"),
        ("find . -name '*.sqlite' -delete", "ask"),
    ] {
        let effect = command(text);
        let call = call("run_command", &effect);
        let ruling = far.rule_with(&call, &far.inquiry(&call).answer(ground.clone()));
        assert_eq!((kind(&ruling), &ruling), (expected, &here.rule_on(&call)), "{text}");
        assert_ne!(kind(&far.rule_with(&call, &Findings::default())), "allow", "{text}");
    }
}
