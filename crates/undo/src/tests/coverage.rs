use super::*;

/// Makes what the setup wrote older than any call.
const AGE: &str = "sleep 0.06";

#[test]
fn every_kind_of_change_is_reverted_and_redone() {
    let setup = "mkdir -p d/e empty; echo 1 > d/e/f; echo 2 > a; echo 3 > b; ln -s a link; chmod 750 d";
    let scripts = [
        "echo x >> a; rm b; echo new > c",
        "chmod 755 a; chmod 700 d; chmod 500 d/e",
        "rm link; ln -s nowhere link; rm a; ln -s d a",
        "rm link; echo file > link",
        "rm -r d; echo file > d; rm a; mkdir a; echo in > a/b",
        "rm -r d; ln -s empty d",
        "mv d moved; echo x >> moved/e/f; mv a moved/a; rmdir empty",
        "mv d gone; mkdir -p d/e; echo other > d/e/g",
        "rm -r d; mkdir -p d/e; echo 9 > d/e/f",
        "mkdir -p x/y/z; echo deep > x/y/z/f; chmod 555 x/y",
        "echo odd > ' -\"new\nline*'",
        "head -c 300000 /dev/urandom > a",
        "cp -p a t; echo 7 > a; touch -r t a; rm t",
        "rm -r ../project",
    ];
    let not_utf8 = cfg!(target_os = "linux").then_some("echo odd > \"$(printf 'caf\\351')\"");
    for (make, script) in
        TRACKERS.iter().flat_map(|make| scripts.into_iter().chain(not_utf8).map(move |s| (*make, s)))
    {
        let mut world = World::with(make, Limits::default(), setup);
        let before = world.picture();
        world.turn(script);
        let after = world.picture();
        assert_ne!(before, after, "{script}");
        world.revert();
        assert_eq!(world.picture(), before, "{script}");
        world.redo();
        assert_eq!(world.picture(), after, "{script}");
        world.revert();
        // The tracker has kept up with all that.
        world.turn("echo again > d/e/f");
        assert_eq!(actions(&world.revert()), [("d/e/f", Action::Restore)], "{script}");
        assert_eq!(world.picture(), before, "{script}");
    }
}

#[test]
fn a_command_that_changes_nothing_leaves_no_record() {
    for make in TRACKERS {
        let mut world = World::with(make, Limits::default(), "echo a > a; mkdir node_modules");
        world.turn("touch a b; rm b; echo a > a; touch node_modules/x");
        assert_eq!(world.log.entries().unwrap().len(), 2);
    }
}

#[test]
fn editing_the_ignore_rules_makes_no_file_look_new_or_deleted() {
    for make in TRACKERS {
        let setup =
            "printf 'secret\\nbuild/\\n' > .gitignore; mkdir build src; echo 1 | tee secret build/out src/a";
        let mut world = World::with(make, Limits::default(), setup);
        let before = world.picture();
        world.turn("echo src > .gitignore; echo 2 > src/a");
        world.turn("echo 2 > build/out");
        assert_eq!(actions(&world.revert()), [("build/out", Action::Restore)]);
        assert_eq!(actions(&world.revert()), [(".gitignore", Action::Restore), ("src/a", Action::Restore)]);
        assert_eq!(world.picture(), before);
    }
}

#[test]
fn a_rule_past_the_limit_of_an_ignore_file_does_not_count() {
    let mut world = World::new("(echo a; yes '*.o' | head -n 5001; echo b) > .gitignore; echo 1 | tee a b");
    world.turn("echo 22 | tee a b");
    world.revert();
    assert_eq!(["a", "b"].map(|name| fs::read_to_string(world.root.join(name)).unwrap()), ["22\n", "1\n"]);
}

#[test]
fn what_is_not_covered_is_named_and_left_alone() {
    for make in TRACKERS {
        let limits = Limits { max_file_bytes: 10, ..Limits::default() };
        let mut world = World::with(make, limits, "echo '*.log' > .gitignore; seq 99 > big; echo a > grows");
        world.turn("seq 9 >> big; seq 99 > grows; mkdir new; touch new/a new/x.log; mkfifo pipe");
        assert_eq!(
            world.revert().to_string().lines().skip(1).collect::<Vec<_>>(),
            [
                "  skip      big (larger than `undo.max_file_bytes`)",
                "  skip      grows (larger than `undo.max_file_bytes`)",
                "  skip      new (it holds other files)",
                "  skip      new/x.log (ignored)",
                "  skip      pipe (a socket, pipe or device)",
                "  delete    new/a",
            ]
        );
        world.redo();
        world.try_revert(None, What::Both, true).unwrap();
        assert_eq!(world.read("grows"), "a\n");
    }
}

#[test]
fn the_only_copy_of_a_file_that_a_command_moved_in_is_not_deleted() {
    let mut world = World::new(&format!("echo .env > .gitignore; echo 1 | tee .env ../outside a; {AGE}"));
    if fs::metadata(&world.root).unwrap().created().is_ok() {
        world.turn("mv .env env; mv ../outside inside; mv a b");
        world.revert();
        assert_eq!(world.names(), [".gitignore", "a", "env", "inside"]);
    }
}

#[test]
fn a_file_tools_change_is_covered_wherever_it_is() {
    let limits = Limits { max_file_bytes: 10, max_files: 1, ..Limits::default() };
    let setup = "echo ignored > .gitignore; seq 99999 | tee big > ignored; mkdir ../out; ln -s ../out/target link; ln -s ../out via";
    let mut world = World::with(Tracker::new, limits, setup);
    let outside = world.folder.path().join("out");
    let before = (world.picture(), picture(&outside));
    for path in ["big", "ignored", "link", "via/a", "../out/new/deep/b"] {
        world.turn_in(Scope::File(path.into()), &format!("mkdir -p $(dirname {path}); echo agent > {path}"));
    }
    world.turn_in(Scope::File("link".into()), "rm link");
    world.try_revert(Some(1), What::Both, false).unwrap();
    assert_eq!((world.picture(), picture(&outside)), before);
}

#[test]
fn nothing_is_written_through_a_symlink_in_a_folders_place() {
    let mut world = World::new("mkdir d ../out; echo old | tee d/a d/b");
    world.turn("echo agent > d/a; rm d/b; echo agent > d/c");
    world.shell("mv d/* ../out; rmdir d; ln -s ../out d");
    let outside = picture(&world.folder.path().join("out"));
    let error = world.try_revert(None, What::Both, true).unwrap_err();
    assert!(matches!(&error, UndoError::Blocked(names) if names == "d/a, d/b"), "{error}");
    assert_eq!(picture(&world.folder.path().join("out")), outside);
}

#[test]
fn the_users_file_in_a_folder_that_replaced_a_file_blocks_even_force() {
    let mut world = World::new("echo old > a");
    world.turn("rm a; mkdir a; touch a/agent");
    world.shell("touch a/user");
    assert!(matches!(world.try_revert(None, What::Both, true), Err(UndoError::Blocked(name)) if name == "a"));
    world.shell("mv a aside");
    world.revert();
    assert_eq!(world.names(), ["a", "aside", "aside/agent", "aside/user"]);
}

#[test]
fn a_write_through_another_name_of_a_file_is_seen() {
    for make in TRACKERS {
        let mut world = World::with(make, Limits::default(), "echo old > a; ln a ../other");
        world.turn("true");
        world.shell("echo user > ../other");
        world.turn("echo agent > a");
        world.revert();
        assert_eq!(world.read("a"), "user\n");
    }
}

#[test]
fn more_events_than_the_kernel_queues_lose_no_change() {
    let mut world = World::new("mkdir d; echo old > d/a");
    let queued = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events");
    let queued = queued.map_or(0, |text| text.trim().parse().unwrap()).min(50_000);
    world.begin("flood");
    world.call(Scope::Tree, |world| {
        (0..queued).for_each(|n| drop(fs::File::create(world.root.join(["x", "y"][n % 2])).unwrap()));
        world.shell("rm -f x y; echo agent > d/a");
    });
    world.end();
    assert_eq!(actions(&world.revert()), [("d/a", Action::Restore)]);
}

#[test]
fn calls_that_overlap_are_reverted_together() {
    let mut world = World::new("echo old > a");
    world.begin("two agents");
    let outer = world.tracker.before(&world.uuid(), Scope::Tree).unwrap();
    world.shell("touch b");
    world.call(Scope::Tree, |world| world.shell("echo inner > a"));
    world.log.append(world.tracker.after(outer).unwrap().unwrap()).unwrap();
    world.end();
    world.revert();
    assert_eq!((world.names(), world.read("a")), (vec!["a".into()], "old\n".into()));
}

#[test]
fn a_command_that_passes_the_limit_on_files_is_still_recorded() {
    for make in TRACKERS {
        let mut world = World::with(make, Limits { max_files: 5, ..Limits::default() }, "echo old > a");
        world.turn("rm a; mkdir many; cd many; touch $(seq 20)");
        assert_eq!(actions(&world.revert()), [("a", Action::Create), ("many", Action::Skip)]);
    }
}

#[test]
fn a_project_that_was_renamed_is_followed_and_no_other_is_taken_for_it() {
    let mut world = World::new("echo old > a");
    world.turn("echo agent > a; touch empty");
    world.shell("mkdir ../other; echo theirs > ../other/a; touch ../other/empty; mv ../project ../moved");
    let old = world.root.clone();
    for name in ["project", "other"] {
        world.options.root = old.with_file_name(name);
        world.restart();
        let error = world.try_revert(None, What::Both, true).unwrap_err();
        assert!(matches!(&error, UndoError::ProjectGone(root) if *root == old), "{error}");
    }
    world.root = old.with_file_name("moved");
    world.options.root = world.root.clone();
    world.restart();
    assert_eq!(world.revert().moved_from, Some(old.display().to_string()));
    assert_eq!((world.names(), world.read("a"), old.exists()), (vec!["a".into()], "old\n".into(), false));
    assert_eq!((world.redo().moved_from, world.read("a")), (None, "agent\n".into()));

    world.turn("echo later > a");
    world.try_revert(Some(1), What::Both, false).unwrap();
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn a_revert_says_when_calls_had_no_snapshot() {
    let mut world = World::with(Tracker::new, Limits { max_files: 1, ..Limits::default() }, "touch a b c");
    world.turn("rm a");
    world.begin("undo is off");
    world.log.append(Tracker::unrecorded()).unwrap();
    world.end();
    assert_eq!(
        diff(&world.tracker, &world.log.entries().unwrap(), None).unwrap(),
        "Some calls ran with no snapshot, so what they did to files is not shown.\n"
    );
    assert!(matches!(world.try_revert(None, What::Files, false), Err(UndoError::Unrecorded)));
    for (turn, message) in [(2, "undo is off"), (1, "rm a")] {
        assert_eq!(
            world.revert().to_string(),
            format!(
                "Revert from turn {turn} on (the conversation only): {message}\n\
                 Some calls ran with no snapshot, so whatever they did to files stays."
            )
        );
    }
}
