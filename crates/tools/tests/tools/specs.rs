//! The tools on offer, and the spellings that they accept.

use prill_agent::ToolError;
use prill_protocol::Effect;
use serde_json::json;

use crate::rig::Rig;

#[test]
fn both_sets_are_small_and_their_names_do_not_clash() {
    let full = "read_file write_file edit_file delete_file list_files search run_command process";
    for (lean, expected, max_bytes) in
        [(false, full, 4500), (true, "read_file write_file edit_file run_command", 900)]
    {
        let mut rig = Rig::new();
        rig.options.lean = lean;
        let tools = rig.toolbox.tools(&rig.options);
        let specs: Vec<_> = tools.iter().map(|tool| tool.spec()).collect();
        let mut names: Vec<&str> = specs.iter().map(|spec| &*spec.name).collect();
        assert_eq!(names.join(" "), expected);
        assert!(serde_json::to_string(&specs).unwrap().len() < max_bytes);
        names.extend(tools.iter().flat_map(|tool| tool.aliases()));
        names.sort_unstable();
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]));
    }
}

#[tokio::test]
async fn other_agents_spellings_work() {
    let rig = Rig::new();
    rig.text("write", json!({"filePath": "a b/f", "contents": "80\n80\n3\n"})).await;
    rig.text("edit", json!({"file_path": "a b/f", "oldText": 80, "new_str": 81, "replace_all": "True"}))
        .await;
    let page = rig.text("read", json!({"path": "a b/f", "offset": "2", "limit": null})).await;
    assert_eq!(page, "2\t81\n3\t3");
    assert_eq!(rig.text("grep", json!({"query": "3", "path": "", "include": null})).await, "a b/f:3:3");
    for arguments in [
        json!({"command": ["bash", "-lc", "tail -1 'a b/f'"], "timeout": "120000", "background": "false"}),
        json!({"cmd": ["tail", "-1", "a b/f"], "timeout": 1e300}),
        json!({"command": "tail -1 f", "workdir": "a b", "timeout": 0}),
    ] {
        assert_eq!(rig.text("shell", arguments).await, "3\n");
    }
    rig.text("write_file", json!({"path": "j", "content": {"a": 1}})).await;
    assert_eq!(rig.string("j"), "{\n  \"a\": 1\n}\n");
}

#[tokio::test]
async fn a_tilde_is_the_home_folder() {
    let action = Rig::new().prepare("read_file", json!({"path": "~/no-such-file"})).await.unwrap();
    let home = crate::machine::user_home();
    let path = home.canonicalize().unwrap_or(home).join("no-such-file");
    assert_eq!(action.intent.effect, Effect::Read { path: path.to_str().unwrap().into() });
}

#[tokio::test]
async fn bad_arguments_are_named() {
    let rig = Rig::with("f", "kept");
    for (tool, arguments, message) in [
        ("read_file", json!({}), "`path` is missing."),
        ("read_file", json!({"path": "f", "offset": -1}), "`offset` must be a positive number."),
        ("write_file", json!({"path": "f", "content": null}), "`content` is missing."),
        ("edit_file", json!({"path": "f", "old_string": "kept"}), "`new_string` is missing."),
        ("delete_file", json!({"path": ["f"]}), "`path` must be a string."),
        ("run_command", json!({"command": " "}), "`command` is empty."),
        (
            "run_command",
            json!({"command": "ls", "background": "maybe"}),
            "`background` must be true or false.",
        ),
        ("run_command", json!({"command": "ls", "timeout": "NaN"}), "`timeout` must be a positive number."),
        ("process", json!({"action": "dance"}), "`action` must be poll, write, stop or list."),
    ] {
        assert_eq!(rig.call(tool, arguments).await, Err(ToolError::InvalidArguments(message.into())));
    }
    assert_eq!(rig.string("f"), "kept");
}
