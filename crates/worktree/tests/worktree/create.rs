use std::fs;

use prill_worktree::{Worktree, WorktreeError};

use crate::{World, files, sh};

#[tokio::test]
async fn it_starts_from_the_files_as_they_are_and_leaves_the_repository_alone() {
    let world = World::new(
        "echo 1 | tee kept edited staged deleted forced.log; echo '*.log' > .gitignore; git add -f forced.log
         echo '* text=auto' > .gitattributes; printf 'a\\r\\n' > crlf; ln -s kept link; commit
         echo 2 > kept; git stash -q; echo 2 | tee edited staged new ignored.log; git add staged; rm deleted
         chmod +x edited; git init -q inner; (cd inner; echo 1 > a; commit); git add inner; git init -q loose
         echo 1 > loose/b",
    );
    let (mut expected, repository) = (files(&world.project), files(&world.project.join(".git")));
    expected.remove(std::path::Path::new("ignored.log"));
    let worktree = world.worktree().await;
    assert_eq!(files(worktree.path()), expected);
    assert_eq!(worktree.diff().await.unwrap(), "");
    assert_eq!(
        sh(worktree.path(), "git status --porcelain; git fsck --no-dangling; git rev-list --count HEAD"),
        "2\n"
    );

    sh(worktree.path(), "echo 3 > edited; echo 3 > inner/a; commit; echo 3 | tee later more.log");
    let worktree = Worktree::open(&world.project, &world.at).await.unwrap();
    let diff = worktree.diff().await.unwrap();
    let changed: Vec<_> = diff.lines().filter(|line| line.starts_with('+')).collect();
    assert_eq!(changed, ["+++ b/edited", "+3", "+++ b/inner/a", "+3", "+++ b/later", "+3"]);
    worktree.merge().await.unwrap().apply().await.unwrap();
    assert_eq!(sh(&world.project, "cat edited inner/a later"), "3\n3\n3\n");

    sh(worktree.path(), "mkdir -p built/deep; touch built/deep/a; chmod -R a-w built");
    worktree.remove().await.unwrap();
    assert_eq!(fs::read_dir(world.at.parent().unwrap()).unwrap().count(), 0);
    assert!(matches!(worktree.diff().await, Err(WorktreeError::Missing(_))));
    assert_eq!(files(&world.project.join(".git")), repository);
}

#[tokio::test]
async fn any_kind_of_repository_will_do() {
    let other = "rm -rf .git; git init -q ../other; (cd ../other; echo 1 > a; commit; echo 2 > a; commit)";
    for script in [
        String::new(),
        "echo 1 > a".to_owned(),
        "rm -rf .git; git init -q --object-format=sha256; echo 1 > a; commit".to_owned(),
        format!("{other}; git clone -q --depth 1 \"file://$PWD/../other\" ."),
        format!("{other}; git -C ../other worktree add -q --detach \"$PWD\""),
    ] {
        let world = World::new(&script);
        let worktree = world.worktree().await;
        sh(worktree.path(), "git log; echo 3 > a; commit");
        worktree.merge().await.unwrap().apply().await.unwrap();
        assert_eq!(sh(&world.project, "cat a"), "3\n", "{script}");
    }
}

#[tokio::test]
async fn secrets_are_not_copied() {
    let world = World::new(
        "mkdir -p a keys; echo 1 > .env.example; commit; touch .env a/.env.local a/b a/c.pem keys/d",
    );
    let hidden = [world.project.join("keys"), world.project.join("**/*.pem")];
    let worktree = Worktree::create(&world.project, &world.at, &hidden).await.unwrap();
    assert_eq!(sh(worktree.path(), "git ls-tree -r --name-only HEAD; git status -s"), ".env.example\na/b\n");
}

#[tokio::test]
async fn nothing_that_a_repository_names_is_run() {
    let plant = |mark: &std::path::Path| {
        format!(
            "echo '* filter=x diff=x merge=x' > .gitattributes; mkdir -p .git/hooks; run='touch {}; cat'
             for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external merge.x.driver
             do git config $key \"$run\"; done
             for hook in post-index-change post-checkout reference-transaction
             do printf '#!/bin/sh\\n%s' \"$run\" > .git/hooks/$hook; chmod +x .git/hooks/$hook; done",
            mark.display()
        )
    };
    let world = World::new("seq 9 > a; commit");
    let mark = world.home.join("ran");
    let plant = plant(&mark);
    sh(&world.project, &format!("{plant}; git init -q inner; cd inner; {plant}"));
    let worktree = world.worktree().await;
    sh(&world.project, "seq 0 9 > a");
    sh(
        worktree.path(),
        &format!("{plant}; seq 10 > a; echo 'a -diff' >> .gitattributes; git init -q b; cd b; {plant}"),
    );
    assert!(worktree.diff().await.unwrap().contains("\n+10\n"));
    worktree.merge().await.unwrap().apply().await.unwrap();
    assert_eq!(sh(&world.project, "cat a"), sh(&world.project, "seq 0 10"));
    assert!(!mark.exists());

    for checkout in [&world.project, &world.at] {
        sh(checkout, "git status");
        fs::remove_file(&mark).unwrap();
    }
}

#[tokio::test]
async fn a_wrong_place_is_refused_and_left_as_it_was() {
    let world = World::new("mkdir sub ../full ../broken; touch ../full/a; echo nonsense > ../broken/.git");
    let create = async |project: &str, at: &str| {
        let made = Worktree::create(&world.project.join(project), &world.project.join(at), &[]).await;
        made.unwrap_err().to_string()
    };
    assert!(create("sub", "../new").await.contains("not the root of a git repository"));
    assert!(create("../broken", "../new").await.contains("gitfile"));
    assert!(create("", "../full").await.contains("in use"));
    assert!(create("", "sub/a/b").await.contains("inside the project"));
    assert_eq!(sh(&world.home, "echo *; ls full; ls my*/sub"), "broken full my \"projéct\"\na\n");

    world.worktree().await;
    for (project, at) in [(&world.home, &world.at), (&world.project, &world.home.join("full"))] {
        assert!(matches!(Worktree::open(project, at).await, Err(WorktreeError::Missing(_))));
    }
}

/// The test runs itself again, since `PATH` belongs to the whole process.
#[tokio::test]
async fn without_git_it_says_so() {
    if std::env::var_os("PATH").is_some_and(|path| path.is_empty()) {
        let made = Worktree::create(".".as_ref(), "unmade".as_ref(), &[]).await;
        return assert!(matches!(made, Err(WorktreeError::NoGit)));
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again.arg("without_git").env("PATH", "").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
