//! What takes seconds to happen. The suite `relay` runs these.

use std::io::Read;
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};

use prill_testkit::model::{ScriptedModel, call, say};
use prill_testkit::{Scratch, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::rig::{Relay, Running, SECRET, join};
use super::wire::{Guest, Wire, bearer};
use crate::harness::{Project, assert_has};

#[test]
#[ignore = "it waits for a token to expire"]
fn a_peer_that_is_online_outlives_its_first_token_and_one_that_is_not_gives_up() {
    let (mut relay, machine) = (Relay::new([say("Here.")], &["peer_token_ttl_sec: 8"]), Scratch::default());
    let wire = Wire::to(&relay);
    let mut peer = join(relay.quiet_line(&machine).env("RC_HOST", &wire.url), &machine);
    wait_until(|| relay.ask("GET /remote/control", &[&bearer(&wire.peer_token())], "").0 == 401);
    relay.host.run(&["--remote", "relay://box", "go"]).ok();
    wire.cut();
    relay.server.wait_for("The token of box has expired.");
    assert_eq!(peer.wait_exit(), Some(1));
    assert_has(&peer.printed(), &["expired while it was offline"]);
}

#[test]
#[ignore = "it waits for heartbeats"]
fn each_side_notices_when_the_other_freezes() {
    let settings = ["heartbeat_interval_sec: 0.5", "heartbeat_timeout_sec: 4"];
    let (mut relay, machine) = (Relay::new([], &settings), Scratch::default());
    let mut peer = relay.join(&machine);
    relay.server.wait_for("box is online");
    relay.server.signal(Signal::STOP);
    peer.wait_for("reconnecting");
    relay.server.signal(Signal::CONT);
    wait_until(|| relay.server.printed().matches("box is online").count() == 2);

    peer.signal(Signal::STOP);
    wait_until(|| relay.peers()[0]["is_online"] == false);
    peer.signal(Signal::CONT);
    wait_until(|| relay.peers()[0]["is_online"] == true);
}

#[test]
#[ignore = "it waits for a time limit"]
fn a_read_that_the_peer_does_not_answer_is_given_up() {
    let peer = Arc::new(OnceLock::<Running>::new());
    let known = Arc::downgrade(&peer);
    let model = ScriptedModel::answering(move |asked| {
        // After the first read, nothing that the turn prepares is still under way.
        let reads = asked.results().len();
        known.upgrade().unwrap().get().unwrap().signal(if reads == 1 { Signal::STOP } else { Signal::CONT });
        if reads < 2 { call("read_file", json!({"path": format!("{reads}.txt")})) } else { say("Slow.") }
    });
    let relay = Relay::of(Project::with(model), &["default_tool_timeout_sec: 5"], &[]);
    let machine = Scratch::default();
    peer.get_or_init(|| relay.join(&machine));
    relay.host.run(&["--remote", "relay://box", "go"]).ok();
    assert_has(&relay.host.model.last_request().results()[1], &["5 s"]);
}

#[test]
#[ignore = "it waits for a time limit"]
fn connections_that_say_nothing_keep_nobody_out_and_are_dropped() {
    let relay = Relay::new([], &[]);
    let idle = Vec::from_iter((0..200).map(|_| TcpStream::connect(relay.address()).unwrap()));
    assert_eq!(relay.ask_for_script(SECRET, &[]).0, 200);
    for mut stream in idle {
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
#[ignore = "it waits for a time limit"]
fn a_guest_that_talks_and_does_not_read_is_cut_off() {
    let relay = Relay::new([], &["heartbeat_interval_sec: 0.5", "heartbeat_timeout_sec: 5"]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    // Each is handed back, and together they fill every buffer on the way.
    let unknown = json!({"type": "command", "line": format!("/unknown {}", "x".repeat(3 << 20))}).to_string();
    (0..12).for_each(|_| chat.say(&unknown));
    wait_until(|| relay.peers()[0]["is_chatting"] == false);
}
