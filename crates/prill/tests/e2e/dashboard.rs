use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use prill_testkit::wait_until;
use rustix::process::Signal;

use crate::harness::{Project, finish, signal};

#[test]
fn the_browser_gets_a_link_without_the_token_and_ctrl_c_ends_it() {
    let project = Project::new([]);
    let browser = project.project().join("browser");
    project.write(&browser, "#!/bin/sh\necho \"$1\" >link && mv link opened\n");
    fs::set_permissions(&browser, Permissions::from_mode(0o755)).unwrap();
    let mut child = project.prill(&["bench", "--port", "0"]).env("BROWSER", &browser).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    wait_until(|| project.read("opened").is_some());
    signal(&child, Signal::INT);
    assert_eq!(finish(child).code, Some(0));

    let (entrance, token) = line.strip_prefix("The dashboard is at ").unwrap().split_once('=').unwrap();
    let opened = project.read("opened").unwrap();
    assert!(entrance.starts_with("http://127.0.0.1:") && opened.starts_with(entrance), "{line} {opened}");
    assert!(!opened.contains(token.trim()));
}

#[test]
fn a_port_in_use_is_named_with_the_way_out() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let ran = Project::new([]).run(&["bench", "--no-open", "--port", &port]);
    assert_eq!(ran.code, Some(2));
    assert!(ran.stderr.contains(&format!("{port} is in use")) && ran.stderr.contains("--port"), "{ran:?}");
}
