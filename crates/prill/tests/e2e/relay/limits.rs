//! What a guest can use up on the host, and what is logged when it goes.

use prill_testkit::model::say;
use prill_testkit::{Response, wait_until};
use serde_json::json;

use super::rig::Relay;
use super::wire::{Guest, Socket, registration};
use crate::harness::{Project, assert_has};
use crate::tui::unfinished;

const RESULT: &str = r#""type":"result""#;
const SPENT: &str = "have spent its --max-cost";

/// A scripted reply costs $1, and the guess at one that is stopped is over $0.10.
fn capped(cap: &str, replies: impl IntoIterator<Item = Response>) -> Relay {
    Relay::of(Project::new(replies), &[], &["--max-cost", cap, "--set", "app.price={input: 1000, output: 0}"])
}

fn submit(chat: &mut Socket, text: &str) {
    chat.say(json!({"type": "submit", "text": text, "delivery": "follow_up"}).to_string());
}

fn result_of(chat: &mut Socket, text: &str) -> String {
    submit(chat, text);
    chat.wait_for(RESULT)
}

#[test]
fn the_cost_cap_is_for_all_guests_and_all_their_connections() {
    let relay = capped("1.5", [say("One."), say("Two."), say("Three.")]);
    let (one, other) = (Guest::of(&relay), Guest::of(&relay));
    assert_has(&result_of(&mut one.chat(&relay), "go"), &["One."]);
    let mut chat = one.chat(&relay);
    assert_has(&result_of(&mut chat, "go"), &["Two."]);
    assert_has(&result_of(&mut chat, "go"), &[SPENT]);
    assert_has(&result_of(&mut other.chat(&relay), "go"), &[SPENT]);
    assert_eq!(relay.host.model.requests().len(), 2);
}

#[test]
fn a_reply_that_is_stopped_counts() {
    let relay = capped("0.1", [unfinished("Half"), say("More.")]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    submit(&mut chat, "go");
    chat.wait_for("Half");
    chat.say(r#"{"type": "cancel"}"#);
    assert_has(&chat.wait_for(RESULT), &["interrupted by the user"]);
    assert_has(&result_of(&mut chat, "go"), &[SPENT]);
}

#[test]
fn a_cap_with_no_price_lets_no_request_through() {
    let relay = Relay::of(Project::new([say("Free.")]), &[], &["--max-cost", "1"]);
    let guest = Guest::of(&relay);
    assert_has(&result_of(&mut guest.chat(&relay), "go"), &["price is unknown", "app.price"]);
    assert_eq!(relay.host.model.requests().len(), 0);
}

#[test]
fn messages_do_not_pile_up_behind_a_turn() {
    let relay = Relay::new([unfinished("Half"), say("Next.")], &[]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    submit(&mut chat, "go");
    chat.wait_for("Half");
    (2..=257).for_each(|number| submit(&mut chat, &format!("message {number}")));
    chat.wait_for("too much waits");
    assert_has(&chat.wait_for("input_returned"), &["message 257"]);
    chat.say(r#"{"type": "cancel"}"#);
    chat.wait_for("idle");
    assert_has(&result_of(&mut chat, "go"), &["Next."]);
}

#[test]
fn a_turn_that_loses_its_guest_is_not_logged_as_the_users_doing() {
    let relay = Relay::new([unfinished("Half")], &[]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    submit(&mut chat, "go");
    chat.wait_for("Half");
    drop(chat);
    wait_until(|| relay.peers()[0]["is_chatting"] == false);
    let mut chat = guest.chat(&relay);
    chat.say(r#"{"type": "command", "line": "/resume 1"}"#);
    assert_has(&chat.wait_for("turn_end"), &["the connection to the relay ended"]);
}

#[test]
fn guests_share_one_allowance_of_disk_and_can_leave_when_it_is_gone() {
    let relay = Relay::new([say("One.")], &["max_stored_bytes: 50000000"]);
    let guest = Guest::of(&relay);
    let mut chat = guest.chat(&relay);
    assert_has(&result_of(&mut chat, "go"), &["One."]);
    let earlier = relay.host.home().join("relay/peers/earlier");
    std::fs::create_dir(&earlier).unwrap();
    std::fs::File::create(earlier.join("prill.db")).unwrap().set_len(50_000_000).unwrap();
    submit(&mut chat, "more");
    assert_has(&chat.wait_for("no room left"), &["remote_exec.max_stored_bytes"]);
    assert_has(&chat.wait_for("input_returned"), &["more"]);
    chat.say(r#"{"type": "command", "line": "/quit"}"#);
    chat.wait_for(r#"{"end":"#);
    assert_eq!(relay.host.model.requests().len(), 1);
}

#[test]
fn only_so_many_guests_chat_at_once() {
    let mut relay = Relay::new([], &["heartbeat_timeout_sec: 600"]);
    let chat = |number| relay.dial("/remote/chat", &relay.peer_token(&format!("box-{number}"))).unwrap();
    let _chats: Vec<_> = (1..=65).map(chat).collect();
    assert_eq!(relay.server.wait_for("64 guests are chatting already").matches("cannot chat").count(), 1);
}

#[test]
fn peers_that_have_left_do_not_pile_up_without_end() {
    let relay = Relay::new([], &[]);
    let peers = relay.host.home().join("relay/peers");
    (1..4096).for_each(|number| std::fs::create_dir_all(peers.join(number.to_string())).unwrap());
    assert_eq!(relay.register(&relay.bootstrap_token(), &registration("last")).0, 200);
    let (status, cause) = relay.register(&relay.bootstrap_token(), &registration("late"));
    assert_eq!(status, 503);
    assert_has(&cause, &["4096 names", "relay/peers"]);
}
