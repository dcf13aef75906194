//! What commands can read and change.

use super::*;
use crate::Obstacle;

const REPOSITORY: &str = "git init -q; echo 1 > a; git add a; git commit -qm one";

#[tokio::test]
async fn only_the_project_and_the_listed_folders_can_be_written() {
    let list = |options: &mut LocalOptions| options.sandbox.writable = vec!["~/data/new".into()];
    for world in ALL.iter().filter_map(|kernel| World::new(*kernel, list)) {
        world.user("echo 1 > $H/mine; ln -s $H/mine link").await;
        let work = "mkdir d; echo x > d/f; mv d/f g; cp g $H/data/new; t=$(mktemp); cat g > $t; cat $t $H/mine; rm $t";
        assert_eq!(world.allows(&format!("{work}; echo 2 > /dev/stderr; : > /dev/null")).await, "x\n1\n2\n");
        let changes = ["echo > $H/new", "echo 2 >> link", ": > $H/mine", "ln $H/mine hard", "mv $H/mine ."];
        world.stops(&changes).await;
    }
}

#[tokio::test]
async fn the_project_is_writable_above_the_workspace_and_not_at_all_when_read_only() {
    for kernel in ALL {
        let below = |options: &mut LocalOptions| {
            options.sandbox.project = options.workspace.clone();
            options.workspace.push("sub");
        };
        let Some(world) = World::new(kernel, below) else { continue };
        assert_eq!(world.allows("touch ../f; basename $(pwd -P)").await, "sub\n");
        let world = World::new(kernel, |options| options.sandbox.mode = SandboxMode::ReadOnly).unwrap();
        world.user(REPOSITORY).await;
        assert_eq!(world.allows("rm $(mktemp); git status --short; cat a").await, "1\n");
        world.stops(&["echo 2 > a", "touch b", "git tag t", "rm a"]).await;
    }
}

#[tokio::test]
async fn credentials_are_hidden_unless_exposed() {
    let lists = |options: &mut LocalOptions| {
        options.sandbox.hide = vec!["~/diary".into()];
        options.sandbox.expose = vec!["~/.ssh/known_hosts".into()];
    };
    for world in ALL.iter().filter_map(|kernel| World::new(*kernel, lists)) {
        world.allows("true").await;
        let files =
            ".ssh/id .ssh/known_hosts .netrc diary .prill/credentials .prill/skills/s .prill/output/o keys/k";
        let folders =
            "mkdir -p .ssh keys .prill/skills .prill/output; ln -s keys .aws; ln -s ../.ssh project/ssh";
        world.user(&format!("cd $H; {folders}; for f in {files}; do echo s > $f; done")).await;
        assert_eq!(
            world.allows("cd $H; cat .ssh/known_hosts .prill/skills/s .prill/output/o").await,
            "s\ns\ns\n"
        );
        let reads = ["cat $H/.ssh/id", "cat ssh/id", "cat $H/.netrc", "cat $H/diary", "cat $H/keys/k"];
        world.stops(&reads).await;
        world
            .stops(&[
                "cat $H/.prill/credentials",
                "echo > $H/.prill/skills/s",
                "echo > $H/.prill/config.yaml",
            ])
            .await;
        world.user("echo new > $H/next; cp $H/next $H/plain; mv $H/next $H/.netrc").await;
        assert_eq!(world.allows("cat $H/plain").await, "new\n");
        world.stops(&["cat $H/.netrc"]).await;
    }
}

#[tokio::test]
async fn git_commits_but_its_hooks_and_settings_hold() {
    for world in World::each(&MOUNTS) {
        world.user(&format!("{REPOSITORY}; rm -r .git/hooks; mkdir .prill; git init -q inner")).await;
        world
            .allows(
                "echo 2 > a; git commit -qam two; git checkout -qb b; git mv a c; git stash -q; git gc -q",
            )
            .await;
        world
            .stops(&[
                "mkdir -p .git/hooks; echo > .git/hooks/pre-commit",
                "echo >> .git/config",
                "git config a.b c",
                "git -C inner config a.b c",
                "echo > .prill/config.yaml",
                "mv .prill x",
                "mv .git/hooks .git/old",
                "mv .git x.git; mv x.git .git",
                "mv inner other",
                "mv $H $H.old; mv $H.old $H",
            ])
            .await;
        // Git replaces the file, which takes the mount off it.
        world.user("git config d.e f; git config d.e g").await;
        world.stops(&["echo >> .git/config"]).await;
    }
}

#[tokio::test]
async fn a_link_to_the_hooks_cannot_be_swapped() {
    for world in World::each(&MOUNTS) {
        world.user("git init -q; mv .git/hooks hooks; ln -s ../hooks .git/hooks").await;
        world.stops(&["echo > hooks/pre-commit", "rm .git/hooks"]).await;
    }
}

#[tokio::test]
async fn a_protected_name_that_a_command_makes_is_set_aside() {
    for world in World::each(&ALL) {
        world.user(REPOSITORY).await;
        for (line, name) in [("mkdir .prill", ".prill"), ("echo ../x > .git/commondir", ".git/commondir")] {
            let (path, now_at) = (world.project.join(name), world.project.join(format!("{name}.blocked-1")));
            let obstacle = world.run(line, None).await.obstacle;
            assert_eq!((path.exists(), now_at.exists()), (false, true));
            assert_eq!(obstacle, Some(Obstacle::SetAside { path, now_at }));
        }
        world.user("mkdir .prill").await;
        world.allows("test -d .prill").await;
    }
}

#[tokio::test]
async fn submodules_and_worktrees_keep_their_settings() {
    for world in World::each(&MOUNTS) {
        let add = "git -c protocol.file.allow=always submodule -q add $H/lib deps/lib";
        let worktree = "git config extensions.worktreeConfig true; git worktree add -q $H/tree";
        world
            .user(&format!("(mkdir $H/lib; cd $H/lib; {REPOSITORY}); {REPOSITORY}; {add}; {worktree}"))
            .await;
        world.allows("git -C deps/lib commit -q --allow-empty -m two").await;
        let files = ["modules/deps/lib/config", "modules/deps/lib/hooks/h", "worktrees/tree/commondir"];
        for file in
            files.iter().chain(&["worktrees/tree/config.worktree", "config.worktree", "../deps/lib/.git"])
        {
            world.stops(&[&format!(": >> .git/{file}")]).await;
        }
    }
}

#[tokio::test]
async fn a_linked_worktree_can_commit_but_a_mere_claim_to_be_one_grants_nothing() {
    for (kernel, is_real) in ALL.iter().flat_map(|kernel| [(*kernel, true), (*kernel, false)]) {
        let link = |options: &mut LocalOptions| {
            let main = options.workspace.with_file_name("main");
            fs::create_dir_all(&main).unwrap();
            let claim = "git worktree add -q ../real; mkdir ../project; cp ../real/.git ../project";
            let line = format!(
                "{GIT}; {REPOSITORY}; {}",
                if is_real { "git worktree add -q ../project" } else { claim }
            );
            assert!(
                std::process::Command::new("sh")
                    .args(["-ec", &line])
                    .current_dir(main)
                    .status()
                    .unwrap()
                    .success()
            );
        };
        let Some(world) = World::new(kernel, link) else { continue };
        let commit = "git commit -q --allow-empty -m two";
        if is_real {
            world.allows(commit).await;
            world.stops(&["echo > $H/main/a"]).await;
        } else {
            world.stops(&[commit]).await;
        }
        if kernel.namespaces {
            world.stops(&["git config a.b c", "echo > $H/main/.git/hooks/h", ": >> .git"]).await;
        }
    }
}

#[tokio::test]
async fn untracked_env_files_are_hidden_at_any_depth_and_when_they_are_new() {
    for world in World::each(&MOUNTS) {
        let files =
            "mkdir -p a/b .env.d; for f in .env .env.example .env.test a/b/.env.local; do echo s > $f; done";
        world.user(&format!("git init -q; {files}; git add .env.test")).await;
        assert_eq!(
            world.allows("cat .env.example .env.test; ls .env.d; git status -s > /dev/null").await,
            "s\ns\n"
        );
        world.allows("git update-index --add --cacheinfo 100644,$(git hash-object -w .env.test),.env").await;
        world
            .user("mkdir c; echo s > c/.env; echo s > t; mv t .env; echo s > $H/real; ln -s $H/real a/.env")
            .await;
        let lines =
            ["cat .env", "cat a/b/.env.local", "cat c/.env", "cat a/.env", "ln .env x", "mv c d", "rm .env"];
        world.stops(&lines).await;
    }
}

#[tokio::test]
async fn a_project_that_is_the_home_folder_keeps_its_secrets_and_start_up_files() {
    let at_home = |options: &mut LocalOptions| assert!(options.workspace.pop());
    for world in MOUNTS.iter().filter_map(|kernel| World::new(*kernel, at_home)) {
        world
            .user("mkdir -p .ssh .config/gh .prill; touch .ssh/id .config/gh/t .prill/credentials .bashrc")
            .await;
        world.allows("touch notes; mkdir -p $GOCACHE").await;
        let lines =
            ["cat .ssh/id", "cat .config/gh/t", "cat .prill/credentials", "echo > .bashrc", "mv .config c"];
        world.stops(&lines).await;
    }
}

#[tokio::test]
async fn prills_home_is_guarded_inside_the_project_too() {
    let inside = |options: &mut LocalOptions| options.sandbox.prill_home = options.workspace.join("state");
    for world in MOUNTS.iter().filter_map(|kernel| World::new(*kernel, inside)) {
        world.user("mkdir -p state/skills; touch state/credentials state/skills/s").await;
        world.allows("cat state/skills/s").await;
        world.stops(&["cat state/credentials", "touch state/skills/new", "mv state old"]).await;
    }
}

#[tokio::test]
async fn a_project_may_be_the_root_folder_or_in_shared_memory() {
    let Some(world) = World::new(NEWEST, |options| options.sandbox.project = "/".into()) else { return };
    world.user("mkdir $H/.ssh; touch $H/.ssh/id").await;
    world.allows("touch f $H/f; grep ' /proc ' /proc/self/mounts | tail -1 | grep -q ' ro,'").await;
    world.stops(&["cat $H/.ssh/id"]).await;

    let Ok(folder) = tempfile::tempdir_in("/dev/shm") else { return eprintln!("skipped: no /dev/shm") };
    let world = World::new(NEWEST, |options| options.workspace = folder.path().into()).unwrap();
    world.user(REPOSITORY).await;
    world.allows("echo 2 > a").await;
    assert_eq!(world.user("cat a").await, "2\n");
    world.stops(&["git config a.b c"]).await;
}

#[tokio::test]
async fn a_download_cache_is_writable_only_with_the_network() {
    for world in World::each(&ALL) {
        world.user("mkdir -p $H/.m2/repository").await;
        let download = "touch $H/.m2/repository/a.jar";
        assert_eq!(world.run(download, None).await.obstacle, Some(Obstacle::Cache), "{:?}", world.kernel);
        world.succeeds(download, Some(Escalation::Network)).await;
        let settings = world.run("touch $H/.m2/settings.xml", Some(Escalation::Network)).await;
        assert_eq!((settings.status, settings.obstacle), (Status::Exited(1), Some(Obstacle::Write)));
    }
}

#[tokio::test]
async fn only_errors_that_the_sandbox_caused_are_put_down_to_it() {
    for world in World::each(&ALL) {
        world.user("mkdir $H/.ssh; touch $H/.ssh/id script").await;
        let source = [
            "offline could not resolve host",
            "message: could not resolve host",
            "error: \"could not resolve host\"",
            "    fail('curl: (6) Could not resolve host');",
            " touch: cannot touch '/f': Read-only file system",
            "// touch: cannot touch '/f': Read-only file system",
            "note: a read-only file system is refused",
        ];
        fs::write(world.project.join("source"), source.join("\n")).unwrap();
        for (line, obstacle) in [
            ("echo > $H/f", Some(Obstacle::Write)),
            ("cat $H/.ssh/id", Some(Obstacle::Hidden(world.home.join(".ssh/id")))),
            ("echo 'curl: (6) Could not resolve host: example.com'; exit 6", Some(Obstacle::Network)),
            ("echo 'Read-only file system'", None),
            ("echo \"ENOENT: no such file or directory, mkdir '$H/a'\"; exit 1", Some(Obstacle::Write)),
            ("./script", None),
            ("touch $H/f 2>&1 | tail -1", Some(Obstacle::Write)),
            ("cat $H/.ssh/id 2>&1 | tail -1", Some(Obstacle::Hidden(world.home.join(".ssh/id")))),
            ("cp $H/.ssh/id .", Some(Obstacle::PassedOver(world.home.join(".ssh/id")))),
            ("echo 'curl: (6) Could not resolve host: example.com'", Some(Obstacle::Network)),
            ("cat source; grep -n . source; grep -H . source; grep -Hn . source", None),
            ("cat missing $H/.aws/missing", None),
            ("echo 'test failed: permission denied for guest'; exit 1", None),
        ] {
            let report = world.run(line, None).await;
            assert_eq!(report.obstacle, obstacle, "{:?} {}", world.kernel, report.output.head);
        }
    }
}

#[tokio::test]
async fn a_refused_change_to_gits_settings_is_noticed_although_git_succeeds() {
    for world in World::each(&MOUNTS) {
        let remote = "git remote add origin $H/none; git update-ref refs/remotes/origin/feat HEAD";
        world.user(&format!("{REPOSITORY}; {remote}")).await;
        let report = world.run("git checkout feat || true", None).await;
        assert_eq!(report.obstacle, Some(Obstacle::Write), "{}", report.output.head);
    }
}

#[tokio::test]
async fn other_agents_hook_settings_hold_but_their_skills_do_not() {
    for world in World::each(&MOUNTS) {
        let files = "touch .claude/settings.json .claude/settings.local.json";
        world.user(&format!("mkdir -p .claude/hooks .codex; {files}")).await;
        world.allows("mkdir .claude/skills; touch .claude/skills/s; cat .claude/settings.json").await;
        world
            .stops(&[
                "echo > .claude/settings.json",
                "rm .claude/settings.local.json",
                "touch .claude/hooks/h",
                "touch .codex/hooks.json",
                "mv .claude old",
            ])
            .await;
    }
}
