//! Writing and deleting: links, modes, stale files and full disks.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use prill_protocol::Effect;
use prill_tools::Toolbox;
use serde_json::json;

use crate::rig::{Rig, assert_passes, rerun};

const STALE: &str =
    "f has changed since you last read it, so it was left as it is; read it again, to its end, first.";
const CHANGED: &str = "f changed while this call waited, so nothing was done; read it again first.";

#[tokio::test]
async fn links_mode_and_owner_survive() {
    for is_hard_linked in [true, false] {
        let rig = Rig::with("bin/script", "echo one\n");
        let script = rig.root.join("bin/script");
        // Only root can give a file away. Anyone else checks their own ownership.
        let _ = chown(&script, Some(1234), Some(5678));
        fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
        symlink("bin/script", rig.root.join("link")).unwrap();
        if is_hard_linked {
            fs::hard_link(&script, rig.root.join("twin")).unwrap();
        }
        let identity =
            || fs::metadata(&script).map(|it| (it.mode(), it.uid(), it.gid(), it.nlink())).unwrap();
        // Not every file system has extended attributes.
        let _ = rustix::fs::setxattr(&script, "user.note", b"kept", rustix::fs::XattrFlags::empty());
        let note = || rustix::fs::getxattr(&script, "user.note", &mut [0; 8][..]);
        let before = (identity(), note());

        assert_eq!(rig.edit("link", "one", "three").await.unwrap().text, "Edited bin/script at line 1.");
        assert_eq!(rig.string("bin/script"), "echo three\n");
        rig.write("link", "x\n").await.unwrap();
        assert_eq!((rig.string("bin/script"), (identity(), note())), ("x\n".into(), before));
        assert!(rig.root.join("link").is_symlink());
        assert_eq!(fs::read_dir(rig.root.join("bin")).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn an_effect_names_the_path_that_is_really_touched() {
    let rig = Rig::with("real/deep/old", "old\n");
    symlink("real/deep", rig.root.join("folder")).unwrap();
    symlink("folder/../new/made", rig.root.join("dangling")).unwrap();

    let write = rig.prepare("write_file", json!({"path": "./dangling", "content": "x\n"})).await.unwrap();
    let diff = "--- /dev/null\n+++ b/real/new/made\n@@ -0,0 +1 @@\n+x\n".into();
    assert_eq!(write.intent.effect, Effect::Write { path: rig.absolute("real/new/made"), diff });
    assert_eq!(rig.finish(write).await.unwrap().text, "Created real/new/made (1 line).");

    for (path, touched) in [("dangling", "dangling"), ("folder/old", "real/deep/old"), ("folder", "folder")] {
        let delete = rig.prepare("delete_file", json!({"path": path})).await.unwrap();
        assert_eq!(delete.intent.effect, Effect::Delete { path: rig.absolute(touched) });
        rig.finish(delete).await.unwrap();
    }
    assert_eq!(rig.text("list_files", json!({})).await, "real/\nreal/deep/\nreal/new/\nreal/new/made");
}

#[tokio::test]
async fn a_whole_write_over_unseen_changes_is_stale() {
    let rig = Rig::with("f", "never read\n");
    rig.write("f", "a\n").await.unwrap();
    rig.put("f", "a\nuser\n");
    assert_eq!(rig.write("./f", "b\n").await.unwrap_err().to_string(), STALE);

    let edited = rig.edit("f", "a", "c").await.unwrap();
    let text = "Edited f at line 1. The file has other changes that you have not read.";
    assert_eq!((&*edited.text, edited.seen), (text, None));
    assert_eq!(rig.write("f", "b\n").await.unwrap_err().to_string(), STALE);
    assert_eq!(rig.read("f").await, "1\tc\n2\tuser");

    rig.put("f", "c\nuser\n");
    assert_eq!(rig.write("f", "b\n").await.unwrap().text, "Wrote f (1 line).");
}

#[tokio::test]
async fn a_small_model_must_read_a_file_before_it_overwrites_it() {
    let mut rig = Rig::with("f", "a\nb\n");
    rig.options.lean = true;
    let refusal = rig.write("f", "c\n").await.unwrap_err().to_string();
    assert_eq!(refusal, "f exists, so nothing was written; read it first.");
    assert_eq!(rig.call("read_file", json!({"path": "f"})).await.unwrap().text, "a\nb");
    assert_eq!(rig.write("f", "c\n").await.unwrap().text, "Wrote f (1 line).");
    assert_eq!(rig.write("new", "c\n").await.unwrap().text, "Created new (1 line).");
}

#[tokio::test]
async fn what_was_seen_outlasts_a_resume_and_a_change_of_model() {
    let mut rig = Rig::with("f", "a\n");
    let stamp = rig.call("read_file", json!({"path": "f"})).await.unwrap().seen.unwrap();
    rig.put("f", "a\nuser\n");
    rig.options.lean = true;
    assert_eq!(rig.write("f", "b").await.unwrap_err().to_string(), STALE);
    rig.toolbox = Toolbox::new(rig.host.clone());
    rig.toolbox.remember(&stamp);
    assert_eq!(rig.write("f", "b").await.unwrap_err().to_string(), STALE);
}

#[tokio::test]
async fn a_change_while_an_approval_waits_is_refused() {
    let arguments = json!({"path": "f", "content": "b", "old_string": "a", "new_string": "b"});
    for (tool, exists) in
        [("write_file", true), ("write_file", false), ("edit_file", true), ("delete_file", true)]
    {
        let rig = if exists { Rig::with("f", "a\n") } else { Rig::new() };
        let action = rig.prepare(tool, arguments.clone()).await.unwrap();
        rig.put("f", "a\nuser\n");
        assert_eq!(rig.finish(action).await.unwrap_err().to_string(), CHANGED);
        assert_eq!(rig.string("f"), "a\nuser\n");
    }
}

#[tokio::test]
async fn a_link_made_while_an_approval_waits_does_not_redirect_the_write() {
    let rig = Rig::with("elsewhere/other", "");
    let action = rig.prepare("write_file", json!({"path": "new/f", "content": "x"})).await.unwrap();
    symlink("elsewhere", rig.root.join("new")).unwrap();
    assert_eq!(rig.finish(action).await.unwrap_err().to_string(), format!("new/{CHANGED}"));
    assert!(!rig.root.join("elsewhere/f").exists());
}

#[tokio::test]
async fn a_failed_write_leaves_the_file_as_it_was() {
    // A limit on file size fails a write halfway, as a full disk does.
    let this = "files::a_failed_write_leaves_the_file_as_it_was";
    if let Some(child) = rerun(this, "trap '' XFSZ; ulimit -f 8") {
        return assert_passes(child);
    }
    let rig = Rig::with("alone", "precious\n");
    rig.put("linked", "precious\n");
    fs::hard_link(rig.root.join("linked"), rig.root.join("twin")).unwrap();
    for name in ["alone", "linked", "new"] {
        let error = rig.write(name, &"x".repeat(100_000)).await.unwrap_err();
        assert_eq!(error.to_string(), format!("Cannot write {name}: file too large."));
    }
    assert_eq!([rig.string("alone"), rig.string("linked")], ["precious\n"; 2]);
    assert_eq!(rig.text("list_files", json!({})).await, "alone\nlinked\ntwin");
}

#[tokio::test]
async fn what_is_not_a_regular_file_is_refused() {
    let rig = Rig::with("folder/notes.txt", "a");
    rig.run("mkfifo pipe; ln -s loop loop").await;
    for tool in ["read_file", "write_file", "edit_file"] {
        for (path, message) in [
            ("folder", "folder is a folder; name a file in it."),
            ("pipe", "pipe is a named pipe, not a regular file; use a command if you really need it."),
            ("/dev/null", "/dev/null is a device, not a regular file; use a command if you really need it."),
            ("loop", "Cannot follow loop: too many levels of symbolic links."),
            (
                "folder/notes.txt/x",
                "Cannot read folder/notes.txt/x: not a directory; a part of the path is a file.",
            ),
            ("a\0b", "The path has a NUL character in it; give another."),
        ] {
            let arguments = json!({"path": path, "content": "b", "old_string": "a", "new_string": "b"});
            assert_eq!(rig.refusal(tool, arguments).await, message);
        }
    }
    for tool in ["read_file", "edit_file", "delete_file", "list_files"] {
        let arguments = json!({"path": "folder/note.txt", "old_string": "a", "new_string": "b"});
        assert_eq!(
            rig.refusal(tool, arguments).await,
            "folder/note.txt does not exist; did you mean folder/notes.txt?"
        );
    }
    let refusal = rig.refusal("delete_file", json!({"path": "folder"})).await;
    assert_eq!(refusal, "folder is a folder; use a command to remove it.");
    assert_eq!(rig.write("new/", "").await.unwrap_err().to_string(), "new/ is a folder; name a file in it.");
}

#[tokio::test]
async fn a_file_of_over_a_million_lines_can_be_deleted_but_not_changed() {
    let rig = Rig::with("f", "a".to_owned() + &"\n".repeat(1_000_001));
    for tool in ["write_file", "edit_file"] {
        let arguments = json!({"path": "f", "content": "b", "old_string": "a", "new_string": "b"});
        assert_eq!(
            rig.refusal(tool, arguments).await,
            "f is too long for this tool (over 1000000 lines); use a command to change it."
        );
    }
    assert_eq!(rig.call("delete_file", json!({"path": "f"})).await.unwrap().diff, None);
}

#[tokio::test]
async fn a_preview_has_both_sides_in_the_files_own_encoding() {
    let rig = Rig::with("f", b"n=1\n# M\xfcller");
    for (tool, path, before, after) in [
        ("edit_file", "f", Some("n=1\n# Müller"), Some("n=2\n# Müller")),
        ("delete_file", "f", Some("n=1\n# Müller"), None),
        ("write_file", "new", None, Some("é")),
    ] {
        let arguments = json!({"path": path, "content": "é", "old_string": "1", "new_string": "2"});
        let preview = rig.prepare(tool, arguments).await.unwrap().preview().unwrap();
        assert_eq!((preview.before.as_deref(), preview.after.as_deref()), (before, after));
    }
}
