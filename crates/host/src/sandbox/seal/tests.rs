//! The real kernel, on files and servers that each test makes. The control of each guard is the same
//! command with no walls.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::Read;

use tempfile::TempDir;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

struct World {
    top: TempDir,
    options: SealOptions,
}

impl World {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        for file in ["trial/mine", "checkout/fix", "tools/open", "tools/tasks/solution", "tools/tasks/in/let"]
        {
            let path = top.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, file)).unwrap();
        }
        std::os::unix::fs::symlink("tools", top.path().join("link")).unwrap();
        let options = SealOptions {
            folder: top.path().join("trial"),
            readable: ["link", "tools/tasks/in"].map(|name| top.path().join(name)).into(),
            hidden: vec![top.path().join("tools/tasks")],
            network: false,
        };
        Self { top, options }
    }

    /// `None`, with a line that says why, if this machine has less.
    fn seal(&self, means: Means) -> Option<Seal> {
        let seal = Seal::open_with(&self.options, means).unwrap();
        let has_it =
            means == Means::Nothing || seal.held().files && seal.is_movable() == (means == Means::Namespaces);
        has_it.then_some(seal).or_else(|| {
            eprintln!("skipped: this machine cannot seal with {means:?}");
            None
        })
    }

    async fn run(&self, seal: &Seal, line: &str) -> Ran {
        let command =
            SealedCommand::shell(&format!("set -e; T='{}'; {line}", self.top.path().display()), "", MINUTE);
        seal.run(command, &CancellationToken::new()).await.unwrap()
    }

    async fn stops(&self, seal: &Seal, line: &str) {
        assert_ne!(self.run(seal, line).await.status, Status::Exited(0), "{line}");
        let control = self.run(&self.seal(Means::Nothing).unwrap(), line).await;
        assert_eq!(control.status, Status::Exited(0), "{line}: {}", control.output);
    }
}

#[tokio::test]
async fn only_what_is_let_in_is_read_and_only_the_folder_written() {
    for means in [Means::Namespaces, Means::Rules] {
        let world = World::new();
        let Some(seal) = world.seal(means) else { continue };
        let ran = world
            .run(&seal, "cat mine $T/link/open $T/tools/tasks/in/let; touch ~/a $TMPDIR/b; echo >/dev/null")
            .await;
        assert_eq!((ran.status, &*ran.output), (Status::Exited(0), "trial/minetools/opentools/tasks/in/let"));
        assert!(world.options.folder.join("home/a").exists());
        let through_us = format!("cat /proc/{}/root/$T/checkout/fix", std::process::id());
        for line in ["cat $T/checkout/fix", "cat $T/link/tasks/solution", "echo >$T/tools/open", &through_us]
        {
            world.stops(&seal, line).await;
        }
        assert_ne!(world.run(&seal, "cat /proc/1/root/$T/checkout/fix").await.status, Status::Exited(0));
        seal.close().await;
        assert_eq!(fs::read_dir(world.top.path()).unwrap().count(), 4, "a temporary folder is left");
    }
}

#[tokio::test]
async fn the_environment_is_clean() {
    let world = World::new();
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    let ran = world
        .run(&world.seal(Means::Nothing).unwrap(), "echo \"$CARGO_MANIFEST_DIR,${HOME##*/trial}\"")
        .await;
    assert_eq!(ran.output, ",/home\n");
}

#[tokio::test]
async fn the_one_way_out_is_the_port_that_was_given() {
    let world = World::new();
    let Some(seal) = world.seal(Means::Namespaces) else { return };
    assert_eq!((seal.held(), seal.gaps()), (Held { files: true, network: true, processes: true }, None));
    let send = |to: &TcpListener| format!("echo hi >/dev/tcp/127.0.0.1/{}", to.local_addr().unwrap().port());
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    world.stops(&seal, &send(&outside)).await;
    let (relay, mut heard) = (seal.listen().unwrap(), String::new());
    assert_eq!(world.run(&seal, &send(&relay)).await.status, Status::Exited(0));
    relay.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "hi\n");

    let online = Seal::open(SealOptions { network: true, ..world.options.clone() }).await.unwrap();
    assert_eq!(
        (world.run(&online, &send(&outside)).await.status, online.held().network),
        (Status::Exited(0), false)
    );
}

#[tokio::test]
async fn nothing_outlives_the_seal_or_sees_out_of_it() {
    let world = World::new();
    let Some(seal) = world.seal(Means::Namespaces) else { return };
    world.stops(&seal, &format!("grep -q prill_host /proc/{}/cmdline", std::process::id())).await;
    // A lock is held for as long as any process has the file that it was taken on.
    world.run(&seal, "exec 9>lock; flock 9; setsid sleep 600 >/dev/null 2>&1 &").await;
    let lock = fs::File::open(world.options.folder.join("lock")).unwrap();
    assert!(lock.try_lock().is_err());
    seal.close().await;
    lock.try_lock().unwrap();
}

#[tokio::test]
async fn a_command_gets_its_input_and_ends_at_its_limit() {
    let world = World::new();
    let (seal, cancel) = (Seal::open(world.options.clone()).await.unwrap(), CancellationToken::new());
    let echo = SealedCommand { input: "é".repeat(3 << 20), ..SealedCommand::shell("cat", "", MINUTE) };
    let output = seal.run(echo, &cancel).await.unwrap().output;
    assert_eq!(output.replace('é', ""), "\n[2097152 bytes left out]\n");
    let sleep = |limit| SealedCommand::shell("sleep 600", "", limit);
    assert_eq!(seal.run(sleep(Duration::from_millis(1)), &cancel).await.unwrap().status, Status::TimedOut);
    let missing = SealedCommand { arguments: vec!["no-such-program".into()], ..sleep(MINUTE) };
    let error = seal.run(missing, &cancel).await.unwrap_err();
    assert_eq!(error.to_string(), "Cannot run no-such-program: it is not installed.");
    cancel.cancel();
    assert_eq!(seal.run(sleep(MINUTE), &cancel).await.unwrap().status, Status::Stopped);
}

#[test]
fn weaker_walls_say_what_they_lack() {
    let world = World::new();
    let bare = world.seal(Means::Nothing).unwrap();
    assert!(bare.held() == Held::default() && bare.gaps().unwrap().contains("can read the answer"));
    if let Some(seal) = world.seal(Means::Rules) {
        assert!(!seal.held().network && seal.gaps().unwrap().contains("can reach the network"));
    }
}
