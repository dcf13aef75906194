use serde_json::json;

use super::*;

#[test]
fn the_users_edits_survive_a_revert_and_a_redo() {
    let mut world = World::new("printf '1\\n2\\n3\\n4\\n' > a; echo b > b");
    world.turn_in(Scope::File("a".into()), "printf 'agent\\n2\\n3\\n4\\n' > a");
    world.shell("echo user >> a; echo user >> b; chmod +x a");
    let preview = world.revert();
    assert_eq!([world.read("a"), world.read("b")], ["1\n2\n3\n4\nuser\n", "b\nuser\n"]);
    assert_eq!(
        serde_json::to_value(&preview.files).unwrap(),
        json!([{
            "path": "a", "action": "merge", "reason": "your edits stay",
            "diff": "--- a/a\n+++ b/a\n@@ -1,4 +1,4 @@\n-agent\n+1\n 2\n 3\n 4\n",
        }])
    );
    world.shell("echo more >> a");
    world.restart();
    world.redo();
    assert_eq!(world.read("a"), "agent\n2\n3\n4\nuser\nmore\n");
    world.shell("test -x a");
}

#[test]
fn a_conflict_stops_everything_and_force_can_be_taken_back() {
    let mut world = World::new("echo old > a; echo old > b");
    world.turn("echo agent > a; echo agent > b");
    world.shell("echo user > b");
    let (files, entries) = (world.picture(), world.log.all_entries().unwrap());
    assert_eq!(
        world.plan(None, What::Both, false).preview.to_string(),
        "Revert from turn 1 on (the conversation and files): echo agent > a; echo agent > b\n  \
         conflict  b (you have changed it since)\n  restore   a"
    );
    assert!(
        matches!(world.try_revert(None, What::Both, false), Err(UndoError::Conflict(name)) if name == "b")
    );
    assert_eq!((world.picture(), world.log.all_entries().unwrap()), (files.clone(), entries));

    world.try_revert(None, What::Both, true).unwrap();
    assert_eq!([world.read("a"), world.read("b")], ["old\n", "old\n"]);
    world.redo();
    assert_eq!(world.picture(), files);
}

#[test]
fn what_a_redo_is_forced_over_comes_back_with_the_next_revert() {
    let mut world = World::new("echo old > a");
    world.turn("echo agent > a");
    world.revert();
    world.shell("echo user > a");
    assert!(matches!(world.try_redo(false), Err(UndoError::Conflict(_))));
    world.try_redo(true).unwrap();
    assert_eq!(world.read("a"), "agent\n");
    world.revert();
    assert_eq!(world.read("a"), "user\n");
}

#[test]
fn an_edit_after_the_preview_stops_everything() {
    let mut world = World::new("");
    world.turn("echo agent > a; echo agent > b");
    let plan = world.plan(None, What::Both, true);
    world.shell("echo user > a");
    let error = apply(&plan, &world.tracker, &mut world.log);
    assert!(matches!(error, Err(UndoError::Outdated(name)) if name == "a"));
    assert_eq!((world.names(), world.messages().len()), (vec!["a".into(), "b".into()], 1));
}

#[test]
fn reverts_stack_and_a_new_turn_ends_redo_of_the_conversation() {
    let mut world = World::new("");
    ["touch 1", "touch 2", "touch 3"].iter().for_each(|script| world.turn(script));
    world.revert();
    world.try_revert(Some(1), What::Both, false).unwrap();
    assert_eq!((world.names().len(), world.messages().len(), world.note()), (0, 0, None));
    assert_eq!(world.log.info().preview, "touch 2");
    assert!(matches!(world.try_revert(None, What::Both, false), Err(UndoError::NoTurns)));
    world.restart();
    world.redo();
    assert_eq!((world.names(), world.log.info().preview.as_str()), (vec!["1".into(), "2".into()], "touch 2"));
    assert!(matches!(
        world.try_revert(Some(3), What::Both, false),
        Err(UndoError::NoSuchTurn { asked: 3, last: 2 })
    ));

    world.turn("touch 4");
    assert!(matches!(world.try_redo(false), Err(UndoError::MovedOn)));
    world.try_redo(true).unwrap();
    assert_eq!(world.messages(), ["touch 1", "touch 2", "touch 4"]);
    assert_eq!(world.names(), ["1", "2", "3", "4"]);
    assert!(world.note().unwrap().contains("no longer part of this conversation: 3."));
    assert!(matches!(world.try_redo(true), Err(UndoError::NothingToRedo)));
    assert_eq!(turns(&world.log.all_entries().unwrap()).len(), 4);
    world.revert();
    assert_eq!(world.names(), ["1", "2"]);
}

#[test]
fn the_model_is_told_whenever_files_and_conversation_disagree() {
    let mut world = World::new("");
    ["touch 1", "touch 2", "touch 3"].iter().for_each(|script| world.turn(script));
    for _ in 0..2 {
        world.try_revert(None, What::Files, false).unwrap();
    }
    assert_eq!((world.names(), world.messages().len()), (vec!["1".into()], 3));
    assert!(world.note().unwrap().contains("no longer have them: 2, 3."));
    // The note goes with the turn that it followed, and is needed again.
    world.revert();
    assert!(world.note().unwrap().contains("no longer have them: 2."));
    (0..3).for_each(|_| drop(world.redo()));
    assert!(world.note().unwrap().contains("no longer holds"));

    world.try_revert(None, What::Conversation, false).unwrap();
    assert!(world.note().unwrap().contains("no longer part of this conversation: 3."));
    world.turn("touch 4");
    world.revert();
    assert_eq!(world.names(), ["1", "2", "3"]);
    world.revert();
    assert_eq!((world.names(), world.note()), (vec!["1".into()], None));
}

#[test]
fn turns_are_numbered_and_say_whether_they_changed_files() {
    let mut world = World::new("");
    ["true", "touch a"].iter().for_each(|script| world.turn(script));
    let turns = turns(&world.log.entries().unwrap());
    let listed: Vec<_> =
        turns.iter().map(|turn| (turn.number, turn.message.as_str(), turn.changed_files)).collect();
    assert_eq!(listed, [(1, "true", false), (2, "touch a", true)]);
}

#[test]
fn a_conversation_that_is_not_saved_reverts_too() {
    let mut world = World::new("");
    world.log = SessionLog::new(String::new(), String::new());
    ["touch 1", "touch 2"].iter().for_each(|script| world.turn(script));
    world.revert();
    world.log.save(&world.store).unwrap();
    world.restart();
    assert_eq!(world.messages(), ["touch 1"]);
    world.redo();
    assert_eq!(world.names(), ["1", "2"]);
}

#[test]
fn a_fork_changes_no_file_and_outlives_its_source() {
    let mut world = World::new("echo old > a");
    ["echo 1 > a", "echo 2 > a; touch b"].iter().for_each(|script| world.turn(script));
    let source = world.log.info().clone();
    let forked = fork(&world.tracker, &world.store, &source, Some(1)).unwrap();
    assert_eq!(
        (world.messages().len(), world.read("a"), forked.preview.as_str()),
        (2, "2\n".into(), "echo 1 > a")
    );
    world.begin("running");
    assert!(matches!(fork(&world.tracker, &world.store, &source, None), Err(UndoError::StillRunning(3))));

    world.log = SessionLog::resume(&world.store, forked.number).unwrap();
    world.store.delete(source.number).unwrap();
    world.tracker.forget(&source.uuid).unwrap();
    assert!(world.note().unwrap().contains("no longer part of this conversation: a, b."));
    world.revert();
    assert_eq!((world.names(), world.read("a")), (vec!["a".into()], "old\n".into()));
}

#[test]
fn a_diff_shows_the_turns_changes_and_not_the_users() {
    let mut world = World::new("echo old > a; echo old > b");
    world.turn("echo 1 > a");
    world.shell("echo user > b");
    world.turn("printf '2\\033\\n' > a; chmod 600 a; printf '\\0\\0\\0' > c");
    let diff = |turn| diff(&world.tracker, &world.log.entries().unwrap(), turn).unwrap();
    assert_eq!(diff(Some(1)), "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+1\n");
    assert_eq!(
        diff(None).split_once(" becomes ").unwrap().1,
        "600\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+2␛\nc differs, and is binary or too large to show\n"
    );
}

#[test]
fn commits_are_reported_and_the_repository_is_never_written() {
    let mut world =
        World::new("mkdir -p .git/logs; printf '0 aaaaaaaa A <a> 1 +0000\\tcommit: Old\\n' > .git/logs/HEAD");
    world.turn(
        "touch a; printf '0 1234567890 A B <a> %s +0100\\tcommit: New\\n' $(date +%s) >> .git/logs/HEAD",
    );
    world.turn_in(Scope::File(".git/config".into()), "echo agent > .git/config");
    let repository = picture(&world.root.join(".git"));
    let preview = world.try_revert(Some(1), What::Both, true).unwrap();
    assert_eq!(actions(&preview), [(".git/config", Action::Skip), ("a", Action::Delete)]);
    assert_eq!(
        (preview.commits, picture(&world.root.join(".git"))),
        (vec!["1234567 commit: New".into()], repository)
    );
}
