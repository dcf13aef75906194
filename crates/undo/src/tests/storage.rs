use std::thread;

use super::*;

#[test]
fn a_missing_or_damaged_snapshot_is_an_error_and_no_file_is_touched() {
    let harms: [fn(&World); 4] = [
        |world| fs::remove_file(world.object_of("old\n")).unwrap(),
        |world| fs::write(world.object_of("old\n"), "").unwrap(),
        |world| fs::copy(world.object_of("agent\n"), world.object_of("old\n")).map(drop).unwrap(),
        |world| fs::remove_dir_all(&world.options.store_dir).unwrap(),
    ];
    for harm in harms {
        let mut world = World::new("echo old > a");
        world.turn("echo agent > a; touch b");
        harm(&world);
        let files = world.picture();
        assert!(matches!(world.try_revert(None, What::Both, true), Err(UndoError::Missing(_))));
        assert_eq!((world.picture(), world.messages().len()), (files.clone(), 1));

        world.turn("echo old > a");
        world.revert();
        world.try_revert(None, What::Conversation, false).unwrap();
        assert_eq!(world.picture(), files);
    }
}

#[test]
fn a_home_folder_is_capped_and_deduplicated_and_keeps_its_secrets() {
    let limits = Limits { max_file_bytes: 5000, max_tree_bytes: 4000, ..Limits::default() };
    let setup = "mkdir -p .ssh .config/gh hidden .prill; echo '!*' > .gitignore
        echo secret | tee .ssh/id .config/gh/hosts hidden/a .prill/.env
        echo same | tee a b; seq 1100 > large; dd if=/dev/null of=film bs=1024 seek=9000000 2> /dev/null";
    let mut world = World::with(Tracker::new, limits, setup);
    world.options.store_dir = world.root.join(".prill/snapshots");
    world.restart();
    let sentence = |text| Some(format!("undo does not cover what commands do to {text}"));
    assert_eq!(
        world.tracker.gaps().unwrap(),
        Gaps {
            warning: sentence(
                "film (larger than `undo.max_file_bytes`); large (over the cap for one project)"
            ),
            expected: sentence(".config/gh, .prill, .ssh, hidden (private)"),
        }
    );
    let mut expected = [world.object_of("same\n"), world.object_of("!*\n")];
    expected.sort();
    assert_eq!(world.objects(), expected);
    assert_eq!(fs::metadata(&world.options.store_dir).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_tree_with_too_many_files_is_not_copied_at_all() {
    let limits = Limits { max_files: 10, ..Limits::default() };
    let mut world = World::with(Tracker::new, limits, "echo a > a; mkdir d; cd d; touch $(seq 20)");
    world.turn("rm a");
    assert!(world.tracker.gaps().unwrap().warning.unwrap().contains("holds more than 10 files"));
    assert_eq!((world.tracker.covers_tree(), world.objects().len()), (false, 0));
}

#[test]
fn the_store_stays_under_its_cap_by_dropping_the_oldest_changes() {
    let limits = Limits { max_store_bytes: 1 << 20, ..Limits::default() };
    let mut world = World::with(Tracker::new, limits, "");
    for _ in 0..8 {
        world.turn("head -c 300000 /dev/urandom > a");
    }
    let bytes: u64 = world.objects().iter().map(|path| fs::metadata(path).unwrap().len()).sum();
    assert!(bytes <= limits.max_store_bytes, "{bytes}");
    assert!(matches!(world.try_revert(Some(1), What::Both, false), Err(UndoError::Missing(_))));
    assert_eq!(actions(&world.revert()), [("a", Action::Restore)]);
}

#[test]
fn old_changes_go_and_a_running_processs_baseline_stays() {
    let mut world = World::with(Tracker::new, Limits { keep_days: 0, ..Limits::default() }, "echo old > a");
    world.turn("echo agent > a; sleep 0.01");
    world.shell("sleep 0.01");
    world.tracker.snapshots.prune().unwrap();
    assert_eq!(world.objects(), [world.object_of("agent\n")]);
}

#[test]
fn forgetting_a_conversation_drops_what_only_it_used() {
    let mut world = World::new("echo shared > a");
    world.turn("echo own > a");
    world.turn("echo shared > a");
    let first = world.uuid();
    world.log = SessionLog::new(String::new(), String::new());
    world.turn("rm a");
    world.tracker.forget(&first).unwrap();
    assert_eq!([world.object_of("own\n").exists(), world.object_of("shared\n").exists()], [false, true]);
    world.revert();
    assert_eq!(world.read("a"), "shared\n");
}

#[test]
fn a_damaged_cache_is_rebuilt_and_an_unknown_format_is_refused() {
    let mut world = World::new("echo old > a");
    world.turn("echo 1 > a");
    world.restart();
    world.shell("for index in ../home/snapshots/indexes/*; do head -c 99 /dev/urandom > $index; done");
    world.turn("echo 2 > a");
    world.revert();
    assert_eq!(world.read("a"), "1\n");

    world.shell("echo 2 > ../home/snapshots/format");
    assert!(matches!(world.tracker.before("any", Scope::Tree), Err(UndoError::UnknownFormat(_))));
}

#[test]
fn trackers_share_one_store_while_it_is_pruned() {
    let shared = TempDir::new().unwrap();
    let work = || {
        let mut world = World::new("echo 0 > a");
        world.options.store_dir = shared.path().join("snapshots");
        world.tracker = Tracker::new(world.options.clone());
        for round in 1..10 {
            world.turn(&format!("echo {round} > a"));
            world.tracker.snapshots.prune().unwrap();
        }
        for round in (0..9).rev() {
            world.revert();
            assert_eq!(world.read("a"), format!("{round}\n"));
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}

#[test]
fn a_copy_that_was_lost_is_made_again_by_the_next_run() {
    let mut world = World::new("echo old > a; sleep 0.06");
    world.turn("true");
    fs::write(world.object_of("old\n"), "").unwrap();
    world.restart();
    world.turn("rm a");
    world.revert();
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn warming_up_takes_the_baseline_unasked() {
    let world = World::new("echo old > a");
    world.tracker.warm_up();
    let is_copied = |_| {
        thread::sleep(std::time::Duration::from_millis(20));
        world.object_of("old\n").exists()
    };
    assert!((0..3000).any(is_copied));
}

#[test]
fn a_store_whose_empty_folders_were_dropped_still_works() {
    let mut world = World::new("echo old > a");
    world.turn("true");
    world.shell("cd ../home/snapshots; rm -r calls indexes owners");
    world.restart();
    world.turn("echo new > a");
    world.revert();
    assert_eq!(world.read("a"), "old\n");
}
