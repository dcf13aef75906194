//! The script that a peer pipes into `sh`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use prill_testkit::Scratch;

use super::rig::{Relay, SECRET, join, system};
use super::wire::token_in;
use crate::harness::{Ran, assert_has, run, run_with_input};

fn run_script(script: &str, url: &str, machine: &Scratch) -> Ran {
    run_with_input(machine.command("sh").env("RC_HOST", url).env("PRILL_PEER_CHAT", "no"), script)
}

fn kept(machine: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(machine.home().join("relay")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Puts a script of this name first on the line's `PATH`.
fn stand_in(name: &str, script: &str, line: &mut Command, machine: &Scratch) {
    let (folder, path) = (machine.project().join("bin"), std::env::var("PATH").unwrap());
    machine.write(folder.join(name), format!("#!/bin/sh\nPATH='{path}'\n{script}\n"));
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    line.env("PATH", format!("{}:{path}", folder.display()));
}

#[test]
fn no_token_is_an_argument_and_the_binary_is_fetched_once() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    let mut line = relay.quiet_line(&machine);
    stand_in("curl", r#"echo "$*" >>arguments; exec curl "$@""#, &mut line, &machine);
    let first = join(&mut line, &machine);
    assert_has(&first.printed(), &["Fetching prill for", "Online as box;"]);
    let listed = Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap().stdout;
    let peer =
        String::from_utf8_lossy(&listed).lines().find(|it| it.ends_with(&relay.url)).unwrap().to_owned();
    let arguments = machine.read("arguments").unwrap() + &peer;
    assert_has(&arguments, &["/remote/artifacts/", "relay join"]);
    assert!(!arguments.contains("bt_") && !arguments.contains("pt_"), "{arguments}");

    let second = relay.join(&machine).printed();
    assert!(second.starts_with("Online as box-2;"), "{second}");
}

#[test]
fn a_script_that_is_cut_short_does_nothing() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    let script = relay.ask_for_script(SECRET, &[]).1;
    let (start, end) = (script.find('{').unwrap() + 1, script.rfind('}').unwrap());
    for length in (start..end).step_by(97).chain([end]) {
        let ran = run_script(&script[..length], &relay.url, &machine);
        assert!(ran.code != Some(0) && ran.stderr.to_lowercase().contains("syntax error"), "{ran:?}");
    }
    assert_eq!((kept(&machine).len(), relay.peers().len()), (0, 0));
}

#[test]
fn a_binary_that_does_not_match_its_hash_is_not_run() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    let script = relay.ask_for_script(SECRET, &[]).1;
    relay.host.write(format!("binaries/prill-{}", system()), "#!/bin/sh\ntouch ran\n");
    let ran = run_script(&script, &relay.url, &machine).exited(1);
    assert_has(&ran.stderr, &["does not match its SHA-256"]);
    assert_eq!((machine.read("ran"), kept(&machine)), (None, Vec::new()));
}

#[test]
fn another_system_gets_its_binary_from_the_folder() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    let mut line = relay.quiet_line(&machine);
    stand_in("uname", "[ $1 = -s ] && echo FreeBSD || echo arm64", &mut line, &machine);
    run(&mut line).refused(1, &["put prill-freebsd-aarch64 in its remote_exec.binary_dir"]);
    relay
        .host
        .write("binaries/prill-freebsd-aarch64", "#!/bin/sh\necho \"$* ${RC_BOOTSTRAP_SECRET:-unset}\"\n");
    assert_eq!(run(&mut line).ok().stdout, format!("relay join --name=box {} unset\n", relay.url));
}

#[test]
fn neither_a_header_nor_a_files_name_reaches_the_script() {
    let relay = Relay::new([], &[]);
    let without_token = |headers: &[&str]| {
        let script = relay.ask_for_script(SECRET, headers).1;
        script.replace(&token_in(&script), "")
    };
    let plain = without_token(&[]);
    relay.host.write("binaries/prill-linux-'$(id)'", "");
    let headers =
        ["Host: localhost:1", "X-Forwarded-Host: '$(id)'", "X-Forwarded-Proto: `id`", "User-Agent: ';id"];
    assert_eq!(without_token(&headers), plain);
}

#[test]
fn a_peer_refuses_plain_http_off_loopback() {
    let (relay, machine) = (Relay::new([], &[]), Scratch::default());
    // No loopback address, and yet this test's own server.
    let url = relay.url.replace("127.0.0.1", "0.0.0.0");
    let script = relay.ask_for_script(SECRET, &[]).1;
    run_script(&script, &url, &machine).refused(1, &["plain HTTP off loopback", "change the secret"]);
    run_script(&script, "", &machine).refused(1, &["RC_HOST"]);
    let mut by_hand = relay.host.prill(&["relay", "join", &url]);
    run(&mut by_hand).refused(2, &["PRILL_BOOTSTRAP_TOKEN is not set"]);
    run(by_hand.env("PRILL_BOOTSTRAP_TOKEN", token_in(&script))).refused(1, &["--allow-plain-http"]);
}
