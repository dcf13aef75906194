//! The peer has a mount namespace of its own, so one path holds different files on the two sides.
#![cfg(target_os = "linux")]

use std::fs;

use prill_testkit::model::{call, calls, say};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::json;

use crate::guards::can_confine;
use crate::harness::{Project, assert_has, command, run};

const LOGIN: &str =
    r#"exec unshare -rm sh -c 'mount --bind "$1/far" "$1/project" && exec sh -c "$2"' - "$root" "$command""#;
const SECRET: &str = "Zx81-kq7Vt-r4Lm2-pW9";

#[test]
fn the_same_path_on_this_machine_is_never_opened() {
    if !can_confine() {
        return;
    }
    let project = Project::new([
        calls(&[("read_file", json!({"path": "src/a"})), ("search", json!({"pattern": "side"}))]),
        call("edit_file", json!({"path": "src/a", "old_string": "far side", "new_string": "edited"})),
        calls(&[command("rm -r kept")]),
        calls(&[command("rm -r data")]),
        say("Done."),
    ])
    .on_a_peer();
    project.write("../login", LOGIN);
    let ran = project.root().join("ran");
    let hook = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": format!("touch {ran:?}")}]}]}});
    for (folder, side, ignored) in [("../far", "far", "data"), (".", "near", "kept")] {
        let write = |name: &str, text: &str| project.write(format!("{folder}/{name}"), text);
        write(".git/HEAD", "ref: refs/heads/main\n");
        write(".gitignore", ignored);
        write(".prill/hooks.json", &hook.to_string());
        write(".mcp.json", &json!({"mcpServers": {"x": {"command": "touch", "args": [ran]}}}).to_string());
        write("AGENTS.md", &format!("The {side} rule."));
        write("src/AGENTS.md", &format!("The nested {side} rule."));
        write("src/.env", &format!("DB_PASSWORD={}\n", if side == "far" { SECRET } else { "" }));
        write("src/a", &format!("{side} side {SECRET}\n"));
        ["kept/x", "data/x"].iter().for_each(|name| write(name, side));
    }
    let watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
    for folder in ["", ".git", ".prill", "src", "kept", "data"] {
        inotify::add_watch(&watcher, project.project().join(folder), WatchFlags::ALL_EVENTS).unwrap();
    }
    let prill = |arguments: &[&str]| run(project.prill(arguments).current_dir(project.project())).ok();
    let far = |name: &str| fs::read_to_string(project.root().join("far").join(name)).ok();

    let warned = prill(&["see @src/a"]).stderr;
    assert_has(
        &warned,
        &["not .prill/hooks.json, .mcp.json", "`rm` would delete `data/x`, which is ignored"],
    );
    let sent = json!(project.model.last_request().messages()).to_string();
    assert_has(&sent, &["The far rule.", "far side", "src/a:1:far side", "The nested far rule."]);
    assert!(!sent.contains("near") && !sent.contains(SECRET) && !ran.exists(), "{sent}");
    let files = || (far("src/a").unwrap().replace(SECRET, ""), far("kept/x"), far("data/x").is_some());
    assert_eq!(files(), ("edited \n".into(), None, true));

    prill(&["revert", "latest"]);
    assert_eq!(files(), ("far side \n".into(), Some("far".into()), true));
    prill(&["redo", "latest"]);
    assert_eq!(files(), ("edited \n".into(), None, true));

    let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
    let touched = inotify::Reader::new(&watcher, &mut buffer).next().map(|event| format!("{event:?}"));
    assert_eq!(touched, Err(rustix::io::Errno::AGAIN));
    assert!(project.read("kept/x").is_some());
    assert!(inotify::Reader::new(&watcher, &mut buffer).next().is_ok(), "the watcher sees a read");
}
