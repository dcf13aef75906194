use prill_worktree::{Merge, WorktreeError};

use crate::{World, files, sh};

/// The merge after `theirs` has run in the worktree and `ours` in the project.
async fn merge(world: &World, theirs: &str, ours: &str) -> Merge {
    let worktree = world.worktree().await;
    sh(worktree.path(), theirs);
    sh(&world.project, ours);
    let before = [files(&world.project), files(&world.at)];
    let merge = worktree.merge().await.unwrap();
    assert_eq!([files(&world.project), files(&world.at)], before);
    merge
}

#[tokio::test]
async fn every_kind_of_change_comes_back() {
    let world = World::new(
        "mkdir -p folder/deep emptied; echo 1 | tee same-size gone run private to-link to-folder folder/deep/a emptied/a
         ln -s run link; printf '\\0\\1' > binary; commit; chmod 600 private",
    );
    let theirs = r#"echo 2 | tee same-size private ./-n ':(top)*' 'a "b"\c' "$(printf 'line\nbreak')" é
        rm -r gone link to-link to-folder folder emptied; chmod +x run; ln -s gone link; ln -s /nowhere to-link
        mkdir to-folder; touch to-folder/a folder; printf '\0\2\377' > binary; mkfifo pipe"#;
    let merge = merge(&world, theirs, "").await;
    assert_eq!((merge.paths.len(), merge.conflicts.len()), (17, 0), "{merge:?}");
    assert!(merge.diff.contains("new mode 100755") && merge.diff.contains("+++ b/é\n"));
    merge.apply().await.unwrap();
    sh(&world.at, "rm pipe");
    assert_eq!(files(&world.project), files(&world.at));
    assert!(sh(&world.project, "test ! -e emptied; ls -l private").starts_with("-rw-------"));
}

#[tokio::test]
async fn the_users_changes_are_kept() {
    let world =
        World::new("printf 'a\\r\\nb\\r\\nc\\r\\nd' > crlf; printf '\\0' > binary; touch both gone; commit");
    let theirs = "printf 'a\\r\\nb\\r\\nc\\r\\nD' > crlf; chmod +x binary; echo 1 > both; rm gone";
    let ours =
        "printf 'A\\r\\nb\\r\\nc\\r\\nd' > crlf; printf '\\0x' > binary; echo 1 > both; rm gone; commit";
    let merge = merge(&world, theirs, ours).await;
    assert_eq!(world.names(&merge.paths), "binary crlf");
    assert!(merge.diff.contains("\n A\r\n b\r\n c\r\n-d\n"), "{}", merge.diff);
    merge.apply().await.unwrap();
    assert_eq!(sh(&world.project, "test -x binary; cat crlf binary"), "A\r\nb\r\nc\r\nD\0x");
}

#[tokio::test]
async fn a_conflict_stops_the_whole_merge() {
    for (theirs, ours, conflicts) in [
        ("echo 2 > a", "echo 3 > a", "a"),
        ("echo 2 > a", "rm a", "a"),
        ("rm a", "echo 3 > a", "a"),
        ("echo 2 > new", "echo 3 > new", "new"),
        ("printf '\\0a' >> a", "printf '\\0b' >> a", "a"),
        ("ln -sf x a", "echo 3 > a", "a"),
        ("rm -r d; touch d", "touch d/mine", "d"),
        ("mkdir new; touch new/a", "touch new", "new/a"),
        ("touch d/new; echo 2 > d/b", "mv d ../outside; ln -s ../outside d", "d/b d/new"),
        ("mkdir -p new/hooks; touch new/hooks/x", "ln -s .git new", "new/hooks/x"),
        ("mkdir .prill d/.Prill; touch .prill/config.yaml d/.Prill/x", "", ".prill/config.yaml d/.Prill/x"),
    ] {
        let world = World::new("mkdir d; echo 1 | tee a d/b; commit");
        let merge = merge(&world, &format!("touch fine; {theirs}"), ours).await;
        assert_eq!(world.names(&merge.conflicts), conflicts, "{theirs}");
        let before = files(&world.home);
        assert!(matches!(merge.apply().await, Err(WorktreeError::Conflicts(_))));
        assert_eq!(files(&world.home), before);
    }
}

#[tokio::test]
async fn a_merge_that_is_out_of_date_is_refused() {
    for (since, stale) in [
        ("echo 3 > a", "a"),
        ("chmod +x gone", "gone"),
        ("touch d/new", "d/new"),
        ("mv d ../outside; ln -s ../outside d", "d/new"),
    ] {
        let world = World::new("mkdir d; echo 1 | tee a gone d/b; commit");
        let merge = merge(&world, "echo 2 | tee a d/new; rm gone", "").await;
        sh(&world.project, since);
        let before = files(&world.home);
        let Err(WorktreeError::Stale(paths)) = merge.apply().await else { panic!("{since}") };
        assert_eq!((world.names(&paths).as_str(), files(&world.home)), (stale, before));
    }
}

#[tokio::test]
async fn a_write_that_fails_takes_the_others_back() {
    let world = World::new("mkdir d z; echo 1 | tee a gone d/b z/c; commit");
    let merge = merge(&world, "rm -r gone d; mkdir new; echo 2 | tee a d new/a z/d", "").await;
    // Permissions do not stop root, but an immutable folder does.
    let lock = "chmod a-w z; chattr +i z 2> /dev/null || true; mkdir z/probe 2> /dev/null || echo locked";
    if sh(&world.project, lock).is_empty() {
        return eprintln!("skipped: no folder can be made unwritable for this user");
    }
    let before = files(&world.project);
    let result = merge.apply().await;
    sh(&world.project, "chattr -i z 2> /dev/null || true; chmod u+w z");
    assert!(matches!(result, Err(WorktreeError::Io { .. })), "{result:?}");
    assert_eq!(files(&world.project), before);
    assert!(!world.project.join("new").exists());
}

#[tokio::test]
async fn any_tree_becomes_any_other() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut tree = || {
        let step = |_| {
            let path = ["a", "b", "a/a", "a/b", "b/a", "a/a/a"][random.usize(..6)];
            let make =
                ["echo 1 >", "echo 2 >", "ln -s nowhere", "install -m 755 /dev/null"][random.usize(..4)];
            format!("(mkdir -p $(dirname {path}) && rm -rf {path} && {make} {path}) || true;")
        };
        format!("rm -rf a b; {} true", (0..4).map(step).collect::<String>())
    };
    for _ in 0..12 {
        let (old, new) = (tree(), tree());
        let world = World::new(&old);
        merge(&world, &new, "").await.apply().await.unwrap_or_else(|error| panic!("{old}\n{new}\n{error}"));
        assert_eq!(files(&world.project), files(&world.at), "{old}\n{new}");
    }
}

#[tokio::test]
async fn a_conflict_is_marked_in_the_worktree_and_merges_once_it_is_settled() {
    let world = World::new("echo start > f; echo start > g; commit");
    let mut worktree = world.worktree().await;
    sh(&world.project, "echo parent > f; echo secret > .env");
    sh(worktree.path(), "echo child > f; echo child > g; echo own > .env");
    for _ in 0..2 {
        assert_eq!(worktree.mark_conflicts().await.unwrap(), [std::path::Path::new("f")]);
    }
    assert_eq!(
        sh(worktree.path(), "cat f .env; rm .env"),
        "<<<<<<< the project now\nparent\n||||||| at the start\nstart\n=======\nchild\n>>>>>>> this worktree\nown\n"
    );
    assert_eq!(world.names(&worktree.merge().await.unwrap().conflicts), "f");
    for left in ["||||||| at the start", ">>>>>>> this worktree"] {
        sh(worktree.path(), &format!("echo both > f; echo '{left}' >> f"));
        assert_eq!(world.names(&worktree.merge().await.unwrap().conflicts), "f", "{left}");
    }

    sh(worktree.path(), "echo both > f");
    let reopened = prill_worktree::Worktree::open(&world.project, &world.at).await.unwrap();
    reopened.merge().await.unwrap().apply().await.unwrap();
    assert_eq!(sh(&world.project, "cat f g"), "both\nchild\n");
}
