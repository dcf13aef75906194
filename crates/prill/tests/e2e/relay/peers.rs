//! The host's user works on a peer that stays online.

use prill_testkit::model::{call, calls, say};
use prill_testkit::{Scratch, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::rig::{Relay, SECRET, join};
use super::wire::Wire;
use crate::harness::{Sleeper, assert_has, command, finish};

#[test]
fn the_host_lists_a_peer_works_on_it_and_takes_that_back() {
    let replies =
        [calls(&[command("pwd >where; cat note; env | grep -c 'BOOTSTRAP\\|^COMPATIBLE'")]), say("Done.")];
    let (mut relay, machine) = (Relay::new(replies, &[]), Scratch::default());
    assert_has(&relay.host.run(&["relay", "peers"]).ok().stderr, &["No peer has joined"]);
    machine.write("note", format!("{SECRET}\n"));
    let peer = relay.join(&machine);
    relay.server.wait_for("box is online");
    let folder = machine.project().display().to_string();
    assert_has(&relay.host.run(&["relay", "peers"]).ok().stdout, &["box", "online", &folder]);

    assert_eq!(relay.host.run(&["--remote", "relay://box", "--yes", "go"]).ok().stdout, "Done.\n");
    assert_eq!((machine.read("where"), relay.host.read("where")), (Some(format!("{folder}\n")), None));
    assert_has(&relay.host.model.last_request().results()[0], &[prill_text::MASK, "\n0"]);
    relay.host.run(&["--remote", "relay://box/~/project", "revert", "latest"]).ok();
    assert_eq!(machine.read("where"), None);

    peer.signal(Signal::TERM);
    relay.server.wait_for("box left.");
    relay.host.run(&["--remote", "relay://box", "go"]).refused(1, &["no peer `box`", "prill relay peers"]);
}

#[test]
fn a_revoked_peer_ends_its_commands_and_exits() {
    let sleeper = Sleeper::new(71);
    let (relay, machine) =
        (Relay::new([calls(&[command(&sleeper.0)]), say("Lost.")], &[]), Scratch::default());
    let mut peer = relay.join(&machine);
    let turn = relay.host.prill(&["--remote", "relay://box", "--yes", "go"]).spawn().unwrap();
    wait_until(|| sleeper.is_running());
    assert_has(
        &relay.host.run(&["relay", "revoke", "box"]).ok().stderr,
        &["Revoked box", "change the secret"],
    );
    assert_eq!(peer.wait_exit(), Some(1));
    assert_has(&peer.printed(), &["error: this peer's token is wrong, expired or revoked"]);
    wait_until(|| !sleeper.is_running());
    finish(turn).ok();
    assert_has(&relay.host.model.last_request().results()[0], &["Outcome unknown"]);
    relay.host.run(&["relay", "revoke", "box"]).refused(1, &["no peer `box`"]);
}

#[test]
fn a_command_that_loses_its_link_is_not_run_again_and_the_next_call_reconnects() {
    let sleeper = Sleeper::new(72);
    let replies = [
        calls(&[command(&format!("echo once >>runs; {}", sleeper.0))]),
        call("read_file", json!({"path": "runs"})),
        say("Checked."),
    ];
    let (relay, machine) = (Relay::new(replies, &[]), Scratch::default());
    let wire = Wire::to(&relay);
    let peer = join(relay.quiet_line(&machine).env("RC_HOST", &wire.url), &machine);
    let turn = relay.host.prill(&["--remote", "relay://box", "--yes", "go"]).spawn().unwrap();
    wait_until(|| sleeper.is_running());
    wire.cut();
    wait_until(|| !sleeper.is_running() && peer.printed().contains("cannot reach the relay"));
    wire.mend();
    finish(turn).ok();
    assert_has(&relay.host.model.last_request().results().concat(), &["Outcome unknown", "once"]);
    assert_eq!(machine.read("runs").unwrap(), "once\n");
    assert_has(&peer.printed(), &["Online as box;", "reconnecting", "Online as box;"]);
}

#[test]
fn a_peer_outlasts_a_restart_but_not_a_new_secret() {
    let (mut relay, machine) = (Relay::new([], &[]), Scratch::default());
    let mut peer = relay.join(&machine);
    relay.restart(&[]);
    relay.server.wait_for("box is online");
    relay.restart(&["--set", "remote_exec.bootstrap_access_secret=a1b2c3d4e5f6a7b8c9d0"]);
    assert_eq!(peer.wait_exit(), Some(1));
    assert_has(&peer.printed(), &["run the bootstrap line again"]);
}

#[test]
fn a_name_stays_with_the_machine_that_first_had_it() {
    let (mut relay, first, second) = (Relay::new([], &[]), Scratch::default(), Scratch::default());
    let peer = relay.join(&first);
    peer.signal(Signal::TERM);
    relay.server.wait_for("box left.");
    assert_has(&relay.join(&second).printed(), &["Online as box-2;"]);
    assert_has(&relay.join(&first).printed(), &["Online as box;"]);
}

#[test]
fn a_command_has_the_relays_time_limit() {
    let sleeper = Sleeper::new(73);
    let replies = [calls(&[command(&sleeper.0)]), say("Slow.")];
    let (relay, machine) = (Relay::new(replies, &["shell_timeout_sec: 0.2"]), Scratch::default());
    let _peer = relay.join(&machine);
    relay.host.run(&["--remote", "relay://box", "--yes", "go"]).ok();
    assert_has(&relay.host.model.last_request().results()[0], &["Killed after 0.2 s"]);
}
