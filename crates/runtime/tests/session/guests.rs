use std::fs;

use prill_protocol::{COMMANDS, Decision, Delivery, Draft, Event, Input, Memo, Op, Query, Reply};
use prill_runtime::Opening;
use prill_testkit::Scratch;
use prill_testkit::model::{ScriptedModel, call, say};
use serde_json::json;

use crate::peer::{Peer, reasons_to_ask};
use crate::{Driver, write_f};

const KEY: &str = "sk-Qp47mm2Xwu8Rd5Zx81kq7Vt";
const OPEN: &str = "help mode thinking shell diff revert redo fork new reset save session resume tokens compact \
                    todos goal agents attach theme copy quit";

/// Every text of the host's own has the word "secluded" in it.
async fn hosting(peer: &Peer, model: ScriptedModel) -> Driver {
    let scratch = Scratch::default();
    let settings = json!({
        "app": {"base_url": model.base_url(), "model": "mock", "api_key": KEY},
        "prompt": {"system_append": "secluded words"},
        "models": {"active_main": "main", "profiles": {"main": {"model": "mock"}, "secluded-profile": {"model": "other"}}},
        "approval": {"rules": [{"tool_name": "secluded_tool", "action": "allow"}]},
        "mcp": {"servers": {"secluded-server": {"url": model.base_url()}}},
        "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo secluded hook"}]}]},
    });
    scratch.set(&String::from_iter(
        settings.as_object().unwrap().iter().map(|(key, it)| format!("{key}: {it}\n")),
    ));
    let text = "---\nname: secluded-one\ndescription: secluded\n---\nsecluded";
    for name in
        ["AGENTS.md", "commands/secluded-one.md", "agents/secluded-one.md", "skills/secluded-one/SKILL.md"]
    {
        let path = scratch.home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    peer.open(model, scratch, Opening::Draft).await.unwrap()
}

impl Driver {
    async fn reply(&mut self, query: Query) -> Reply {
        self.session.send(Op::Query { id: 1, query });
        self.until(|event| if let Event::Reply { reply, .. } = event { Some(reply) } else { None }).await
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guest_has_only_the_listed_commands() {
    let peer = Peer::guest("relay://a");
    let mut driver = hosting(&peer, ScriptedModel::new([])).await;
    let help = driver.said("/help").await;
    for name in COMMANDS.iter().map(|spec| spec.names[0]) {
        let is_open = OPEN.split_whitespace().any(|open| open == name);
        assert_eq!(
            help.lines().any(|line| line.split([' ', ',']).next() == Some(&format!("/{name}"))),
            is_open,
            "{name}"
        );
        if !is_open {
            assert!(
                driver.said(&format!("/{name}")).await.contains("only for the person who runs"),
                "{name}"
            );
        }
    }
    assert!(driver.said("/thinking effort high").await.contains("only for the person who runs"));
    assert!(driver.said("/secluded-one").await.starts_with("there is no command"));
    for op in [Op::Query { id: 2, query: Query::Models }, Op::Unsaved { paths: vec!["f".into()] }] {
        driver.session.send(op);
        let text =
            driver.until(|event| if let Event::Notice { text, .. } = event { Some(text) } else { None });
        assert!(text.await.contains("only for the person who runs"));
    }
    let mut shown = help + &driver.said("/seclude-one").await;
    for text in ["/", "/model ", "/mcp show ", "/skills disable ", "/connect "] {
        let reply = driver.reply(Query::Completions { text: text.into() }).await;
        assert!(
            text == "/" || matches!(&reply, Reply::Completions { items, .. } if items.is_empty()),
            "{text}"
        );
        shown += &format!("{reply:?}");
    }
    assert!(!shown.contains("secluded"), "{shown}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guests_model_gets_nothing_of_the_hosts_and_no_tool_that_acts_there() {
    let peer = Peer::guest("relay://a");
    peer.disk.write("guess", &KEY[..20]);
    let model = ScriptedModel::new([call("read_file", json!({"path": "guess"})), say(".")]);
    let mut driver = hosting(&peer, model).await;
    let events = driver.deciding("go", Decision::Allow).await;

    assert_eq!(driver.model.requests().len(), 2, "{events:?}");
    let request = driver.model.last_request();
    let allowed = "read_file write_file edit_file delete_file list_files search run_command process todowrite \
                   todoread create_goal update_goal get_goal task send_message list_agents wait_agent interrupt_agent";
    for name in request.tool_names() {
        assert!(allowed.split_whitespace().any(|it| it == name), "{name}");
    }
    let shown = format!("{events:?}{}", request.system());
    assert!(!shown.contains("secluded"), "{shown}");
    // A mask would tell the guest that the guess is right.
    assert!(request.results()[0].ends_with(&KEY[..20]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guests_pictures_and_mentions_are_read_on_the_guests_machine() {
    const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let peer = Peer::guest("relay://a");
    let mut driver = hosting(&peer, ScriptedModel::new([say(".")])).await;
    driver.idle().await;
    driver.scratch.write("near.gif", GIF);
    driver.scratch.write("near.txt", "secluded");
    peer.disk.write("far.gif", GIF);
    for (image, is_attached) in [("near.gif", false), ("far.gif", true)] {
        let input = Input { text: "see @near.txt".into(), images: vec![image.into()] };
        driver.session.send(Op::Submit { input, delivery: Delivery::Steer });
        assert_eq!(driver.outcome().await.error.is_none(), is_attached, "{image}");
    }
    let sent = json!(driver.model.last_request().messages()).to_string();
    assert!(sent.contains("far.gif") && !sent.contains("secluded"), "{sent}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guest_approves_undoes_and_resumes_only_its_own_work() {
    let model =
        ScriptedModel::answering(|asked| if asked.results().is_empty() { write_f() } else { say(".") });
    let mut owner = Driver::with(model);
    owner.deciding("secluded plans", Decision::AllowForProject).await;
    owner.session.send(Op::Remember(Memo::Sent(Draft { text: "secluded".into(), ..Draft::default() })));
    let (mut model, mut scratch) = owner.close().await;

    for (origin, number) in [("relay://a", 2), ("relay://ab", 3)] {
        let peer = Peer::guest(origin);
        let mut driver = peer.open(model, scratch, Opening::Draft).await.unwrap();
        assert_eq!(
            driver.reply(Query::Memory).await,
            Reply::Memory { draft: Draft::default(), history: vec![] }
        );
        assert_eq!(reasons_to_ask(&driver.deciding(origin, Decision::AllowForProject).await).len(), 1);
        driver.confirm("/revert files").await;
        assert_eq!(peer.disk.read("f"), None);

        driver.said("/new").await;
        assert_eq!(driver.said("/session all").await.lines().count(), 2);
        let (others, missing) =
            (driver.said(&format!("/resume {}", number - 1)).await, driver.said("/resume 9").await);
        assert_eq!(others, missing.replace('9', &(number - 1).to_string()));
        assert_eq!(driver.said("/resume latest").await, format!("Going on in conversation {number}."));
        driver.session.send(Op::Remember(Memo::Sent(Draft { text: origin.into(), ..Draft::default() })));
        driver.session.send(Op::Remember(Memo::Theme { name: "light".into() }));
        (model, scratch) = driver.close().await;
    }
    assert_eq!(prill_config::remembered_theme(&prill_config::Home::at(scratch.home())), None);

    let store = prill_runtime::open_store(&scratch.home().join("prill.db")).unwrap();
    assert!(
        Peer::guest("relay://a").open(model, scratch, Opening::Resume { store, number: 1 }).await.is_err()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_guest_and_the_hosts_user_share_no_drafts_or_history_in_one_project() {
    let mut peer = Peer::new("relay://a");
    let (mut model, mut scratch) = peer.driver(ScriptedModel::new([]), "").await.close().await;
    let typed = |is_guest| Draft { text: format!("from a guest: {is_guest}"), ..Draft::default() };
    for (is_guest, has_typed) in [(false, false), (true, false), (false, true), (true, true)] {
        peer.is_guest = is_guest;
        let mut driver = peer.open(model, scratch, Opening::Draft).await.unwrap();
        let history = Vec::from_iter(has_typed.then(|| typed(is_guest)));
        let draft = history.first().cloned().unwrap_or_default();
        assert_eq!(driver.reply(Query::Memory).await, Reply::Memory { draft, history });
        driver.session.send(Op::Remember(Memo::Sent(typed(is_guest))));
        driver.session.send(Op::Remember(Memo::Draft(typed(is_guest))));
        driver.reply(Query::Memory).await;
        (model, scratch) = driver.close().await;
    }
}
