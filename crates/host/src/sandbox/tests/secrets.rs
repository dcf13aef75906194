//! Hidden files stay out of commits without getting in the way, and secrets out of saved output.

use prill_text::{MASK, Masker};

use super::*;
use crate::Obstacle;

#[tokio::test]
async fn git_passes_over_hidden_files_and_keeps_the_users_own_excludes() {
    let hide = |options: &mut LocalOptions| {
        options.workspace.set_file_name("my [project]");
        options.sandbox.hide = vec!["*.pem".into(), "private".into()];
    };
    for world in ALL.iter().filter_map(|kernel| World::new(*kernel, hide)) {
        let own = "echo '*.log' > $H/ignored; git config -f $H/.gitconfig core.excludesFile '~/ignored'";
        let files = "mkdir 'a [1]' private; touch .env 'a [1]/.env' k.pem private/f a.log .env.example f";
        world.user(&format!("{own}; {files}")).await;
        let work =
            "git init -q; git add -A; git add .; git commit -qm one; touch g; git stash -qu; git ls-files";
        assert_eq!(world.allows(work).await, ".env.example\nf\n");
        let other = "cd $(mktemp -d); git init -q; touch .env; git add -A; git ls-files; rm -rf $PWD";
        assert_eq!(world.allows(other).await, ".env\n");

        world
            .user("git worktree add -q tree; git init -q inner; touch tree/.env inner/.env tree/g inner/g")
            .await;
        let add = "for d in tree inner; do git -C $d add -A; git -C $d status -s; done";
        assert_eq!(world.allows(add).await, "A  g\nA  g\n");
    }
}

#[tokio::test]
async fn a_hidden_file_is_not_copied_as_the_users_excludes() {
    let Some(world) = World::new(NEWEST, |_| {}) else { return };
    world.user("echo secret > .env; git init -q; git config core.excludesFile .env").await;
    assert_eq!(world.allows("cat $(git config core.excludesFile)").await, "\n/.env\n");
}

#[tokio::test]
async fn a_hidden_file_that_is_only_in_the_way_is_no_reason_to_escalate() {
    for world in World::each(&MOUNTS) {
        world.user("git init -q; echo s > .env; mkdir d").await;
        for line in ["git add -f .", "cd d; git add -f ..", "cp -r .env d", "grep s .env | cat"] {
            let report = world.run(line, None).await;
            let expected = Some(Obstacle::PassedOver(world.project.join(".env")));
            assert_eq!(report.obstacle, expected, "{line}\n{}", report.output.head);
        }
        assert_eq!(world.allows("git ls-files").await, "");
    }
}

#[tokio::test]
async fn env_files_are_listed_with_the_sandbox_on_or_off() {
    let Some(world) = World::new(NEWEST, |_| {}) else { return };
    let mut options = world.sandbox.options.clone();
    options.sandbox.mode = SandboxMode::Off;
    let off = LocalHost::new(options);
    world.user("mkdir -p a/b svc; touch a/b/.env svc/.env svc/.env.example svc/other").await;
    let expected = ["svc/.env", "svc/.env.example", "a/b/.env"].map(|name| world.project.join(name));
    assert_eq!(world.host.env_files().await, expected);
    assert_eq!(off.env_files().await, expected);
}

#[tokio::test]
async fn saved_output_is_masked_to_its_last_byte() {
    let Some(world) = World::new(NEWEST, |_| {}) else { return };
    world.host.mask_saved_output(Masker::new(["hunter2x".to_owned()]));
    let line = "echo hunter2x; seq 300; echo a hunter2x; printf hunt";
    let saved = world.run(line, None).await.output.omitted.unwrap().saved.unwrap();
    let numbers: String = (1..=300).map(|number| format!("{number}\n")).collect();
    assert_eq!(fs::read_to_string(saved.path).unwrap(), format!("{MASK}\n{numbers}a {MASK}\nhunt"));
}
