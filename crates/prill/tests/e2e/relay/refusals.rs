//! Settings that start no server, and requests that get nothing.

use std::os::unix::fs::PermissionsExt;

use prill_testkit::{Scratch, wait_until};

use super::rig::{Relay, SECRET, join, system};
use super::wire::{Wire, bearer, registration};
use crate::harness::{Project, assert_has, run};

#[test]
fn unsafe_or_broken_settings_start_no_server() {
    let project = Project::new([]);
    project.set(&format!("remote_exec: {{relay_bind: '127.0.0.1:0', bootstrap_access_secret: {SECRET}}}"));
    project.write("empty.pem", "");
    for (settings, words) in [
        ("bootstrap_access_secret=''", "`remote_exec.bootstrap_access_secret` is not set"),
        ("bootstrap_access_secret=<long-random-secret>", "is still a placeholder"),
        ("bootstrap_access_secret=$MY_SECRET", "is not expanded"),
        ("enabled=false", "`remote_exec.enabled` is false"),
        ("host_mode=false", "`remote_exec.host_mode` is false"),
        ("relay_bind=nowhere", "not an IP address with a port"),
        ("relay_bind=0.0.0.0:0", "plain HTTP off loopback"),
        ("public_url=http://relay.test", "plain HTTP off loopback"),
        ("public_url=https://relay.test/$(id)", "not a plain URL"),
        ("heartbeat_timeout_sec=10", "longer than `heartbeat_interval_sec`"),
        ("binary_dir=nowhere", "is not a folder"),
        ("tls_cert=empty.pem", "needs both"),
        ("tls_cert=empty.pem tls_key=empty.pem", "cannot read a certificate"),
        ("tls_cert=/dev/zero tls_key=empty.pem", "it is not a file"),
    ] {
        let settings = settings.split(' ').map(|setting| format!("--set=remote_exec.{setting}"));
        run(project.prill(&["--server"]).args(settings)).refused(2, &[words]);
    }
    project.run(&["--server", "hello"]).refused(2, &["only runs the relay"]);
    project.run(&["relay", "peers"]).refused(1, &["no relay is running"]);
    project.run(&["--remote", "relay://box", "go"]).refused(1, &["no relay is running"]);
    project.run(&["--remote", "relay://", "go"]).refused(2, &["relay://NAME[/PATH]"]);
    let inspected = project.run(&["config", "inspect"]).ok().stdout;
    assert!(inspected.contains("bootstrap_access_secret") && !inspected.contains(SECRET), "{inspected}");
}

#[test]
fn an_untrusted_project_cannot_set_up_a_relay() {
    let project = Project::new([]);
    let settings = format!("remote_exec: {{relay_bind: '127.0.0.1:0', bootstrap_access_secret: {SECRET}}}");
    project.write(".prill/config.yaml", settings);
    let said = project.run(&["--server"]).exited(2).stderr;
    assert_has(&said, &["remote_exec", "prill trust", "bootstrap_access_secret` is not set"]);
    assert!(!said.contains(SECRET) && !project.run(&["trust", "--show"]).ok().stdout.contains(SECRET));
}

#[test]
fn a_home_has_one_relay_and_only_its_user_reaches_it() {
    let relay = Relay::new([], &[]);
    relay.host.run(&["--server"]).refused(1, &["running already"]);
    let token = relay.peer_token("box");
    let mode = |path| relay.host.home().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["relay", "relay/socket", "relay/peers/box/peer.json"].map(mode), [0o700, 0o600, 0o600]);
    let record = relay.host.read(relay.host.home().join("relay/peers/box/peer.json")).unwrap();
    assert!(!record.contains(&token[3..]) && !relay.server.printed().contains(SECRET));
}

#[test]
fn a_page_or_a_strangers_name_is_refused_even_with_the_secret() {
    let mut relay = Relay::new([], &["public_url: 'https://relay.test/prill'"]);
    let own_origin = format!("Origin: {}", relay.url);
    for header in
        ["Host: other.test", "Host: localhost.other.test", "Host: other.test@localhost", &own_origin]
    {
        assert_eq!(relay.ask_for_script(SECRET, &[header]).0, 403, "{header}");
    }
    assert_eq!(relay.ask_for_script(SECRET, &["Host: Relay.test:443"]).0, 200);
    let said = relay.server.wait_for("no web page");
    assert_has(&said, &["RC_HOST=\"https://relay.test/prill\"", "`other.test` is not a name of this relay"]);
}

#[test]
fn plain_http_off_loopback_is_a_choice_with_a_warning_and_goes_through_a_proxy() {
    let mut relay = Relay::new([], &["public_url: 'http://0.0.0.0'", "allow_plain_http: true"]);
    relay.server.wait_for("warning: this relay speaks plain HTTP");
    // No loopback address, and yet this test's own server.
    let (url, machine) = (relay.url.replace("127.0.0.1", "0.0.0.0"), Scratch::default());
    let proxy = Wire::to(&relay);
    let _peer = join(relay.quiet_line(&machine).env("RC_HOST", url).env("http_proxy", &proxy.url), &machine);
    assert!(relay.dial("/remote/control", &proxy.peer_token()).is_ok());
}

#[test]
fn a_token_is_good_for_one_thing_once() {
    let relay = Relay::new([], &[]);
    let (token, binary) =
        (relay.bootstrap_token(), format!("GET /remote/artifacts/{}/prill", system().replace('-', "/")));
    assert_eq!(relay.ask(&binary, &[], "").0, 401);
    assert_eq!(relay.ask(&binary, &[&bearer(&token)], "").0, 200);
    assert_eq!(
        relay.ask("GET /remote/artifacts/..%2f..%2f.prill/config.yaml/prill", &[&bearer(&token)], "").0,
        404
    );
    assert_eq!(relay.dial("/remote/control", &token).err(), Some(401));
    assert_eq!(relay.register(SECRET, &registration("box")).0, 401);
    assert_eq!(relay.register(&token, &registration("box")).0, 200);

    let again = relay.register(&token, &registration("box"));
    assert_eq!(
        again,
        (401, "the bootstrap token is wrong, expired or used; run the bootstrap line again\n".into())
    );
    assert_eq!(relay.ask(&binary, &[&bearer(&token)], "").0, 401);
    assert_eq!(relay.register(&relay.peer_token("other"), &registration("box")).0, 401);
}

#[test]
fn tokens_expire() {
    let relay = Relay::new([], &["bootstrap_token_ttl_sec: 0.001"]);
    let token = relay.bootstrap_token();
    wait_until(|| relay.register(&token, "").0 == 401);

    let mut relay = Relay::new([], &["peer_token_ttl_sec: 1"]);
    let token = relay.peer_token("box");
    relay.server.wait_for("The token of box has expired.");
    assert_eq!((relay.dial("/remote/control", &token).err(), relay.peers().len()), (Some(401), 0));
}

#[test]
fn guessing_is_stopped_and_peers_are_not() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    let token = relay.peer_token("box");
    assert_has(&run(relay.quiet_line(&machine).env("RC_BOOTSTRAP_SECRET", "")).stderr, &["403"]);
    let statuses = Vec::from_iter((1..=10).map(|length| relay.ask_for_script(&SECRET[..length], &[]).0));
    assert_eq!(statuses, [403, 403, 403, 403, 403, 403, 403, 403, 403, 429]);
    assert_eq!(relay.ask_for_script(SECRET, &["X-Forwarded-For: 127.0.0.2"]).0, 429);
    assert_eq!(relay.dial("/remote/control", "pt_wrong").err(), Some(429));
    assert!(relay.dial("/remote/control", &token).is_ok());
}
