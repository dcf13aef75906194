//! What a peer that is not prill may send.

use serde_json::json;

use super::rig::Relay;
use super::wire::{Guest, bearer, registration};
use crate::harness::assert_has;

#[test]
fn a_bad_registration_is_explained_and_spends_no_token() {
    let relay = Relay::new([], &[]);
    let token = relay.bootstrap_token();
    for (body, status, words) in [
        ("{".to_owned(), 400, "not understood"),
        (registration("box").replace(":1,", ":2,"), 400, "does not match the host's"),
        (registration(&"x".repeat(16 << 10)), 413, "send less"),
    ] {
        let answer = relay.register(&token, &body);
        assert!(answer.0 == status && answer.1.contains(words), "{answer:?}");
    }
    assert_eq!(relay.register(&token, &registration("/My Box\u{1b}[2J/../x")).0, 200);
    assert_eq!(relay.peers()[0]["name"], "my-box-2j");
}

#[test]
fn the_control_connection_outlives_bad_messages() {
    let mut relay = Relay::new([], &[]);
    let token = relay.peer_token("box");
    assert_has(&relay.ask("GET /remote/control", &[&bearer(&token)], "").1, &["pass on `Upgrade`"]);
    assert_eq!(relay.dial("/remote/tools", &token).err(), Some(409));
    let mut control = relay.dial("/remote/control", &token).unwrap();
    let renewed = control.hear().unwrap()["token"].as_str().unwrap().to_owned();
    for (line, words) in [
        (&b"\xff{"[..], "not understood"),
        (br#"{"type": "open", "name": "other"}"#, "unknown variant `open`"),
        (&[b'x'; 100_000], "was over 16"),
    ] {
        control.say(line);
        assert_has(control.hear().unwrap()["message"].as_str().unwrap(), &[words]);
    }
    control.say(r#"{"type": "leave"}"#);
    relay.server.wait_for("box left.");
    assert_eq!([token, renewed].map(|token| relay.dial("/remote/control", &token).err()), [Some(401); 2]);
}

#[test]
fn a_silent_peer_goes_offline() {
    let mut relay = Relay::new([], &["heartbeat_interval_sec: 0.1", "heartbeat_timeout_sec: 0.3"]);
    let _control = relay.dial("/remote/control", &relay.peer_token("box")).unwrap();
    relay.server.wait_for("box is offline.");
    assert_has(&relay.host.run(&["relay", "peers"]).ok().stdout, &["box", "offline", "127.0.0.1", "/srv"]);
    relay.host.run(&["--remote", "relay://box", "go"]).refused(1, &["`box` is offline"]);
}

#[test]
fn a_chat_outlives_bad_messages() {
    let relay = Relay::new([], &[]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    let oversized = json!({"type": "submit", "text": "x".repeat(4 << 20)}).to_string();
    for (line, words) in
        [("[", "not understood"), (r#"{"type": "launch"}"#, "unknown variant"), (&oversized, "was over 4")]
    {
        chat.say(line);
        assert_has(&chat.wait_for("a message was"), &["error", words]);
    }
    chat.say(r#"{"type": "command", "line": "/help"}"#);
    chat.wait_for("command_output");
    chat.say(r#"{"type": "shutdown"}"#);
    assert_eq!(chat.wait_for("\"end\""), r#"{"end":{"error":null}}"#);
}
