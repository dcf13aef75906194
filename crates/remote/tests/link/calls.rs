use std::time::Duration;

use prill_host::{Host, HostError, SearchRequest, Status};
use prill_remote::{Call, Calls, Context, RemoteHost, calls};
use prill_text::Masker;
use serde::{Deserialize, Serialize};

use crate::rig::{Rig, at, command, dies};

fn run(line: &str) -> calls::Run {
    calls::Run { request: command(line), timeout: Duration::from_secs(600) }
}

#[tokio::test]
async fn calls_run_at_once_and_a_flight_is_one_round_trip() {
    let rig = Rig::new().await;
    let before = rig.link.counters().round_trips;
    let (first, second) = tokio::join!(rig.run("until [ -e go ]; do sleep 0.01; done"), rig.run("touch go"));
    assert_eq!([first.unwrap().status, second.unwrap().status], [Status::Exited(0); 2]);
    assert_eq!(rig.link.counters().round_trips - before, 1);

    for _ in 0..3 {
        rig.host.protection().await;
        rig.host.description();
    }
    assert_eq!(rig.link.counters().round_trips - before, 2);
}

#[tokio::test]
async fn what_is_sent_ahead_finishes_first_and_costs_no_wait() {
    let rig = Rig::new().await;
    let before = rig.link.counters().round_trips;
    let first = rig.host.ahead(run("sleep 0.2; echo 1 >>log; exit 3")).await.unwrap();
    drop(rig.host.ahead(run("sleep 0.1; echo 2 >>log")).await.unwrap());
    assert_eq!(rig.run("cat log").await.unwrap().output.head, "1\n2\n");
    assert_eq!(first.reply().await.unwrap().status, Status::Exited(3));
    assert_eq!(rig.link.counters().round_trips - before, 1);
}

#[tokio::test]
async fn a_search_sends_only_the_matches() {
    let rig = Rig::new().await;
    rig.run("for n in $(seq 200); do seq 5000 >$n; done; echo needle >>77").await.unwrap();
    let before = rig.link.counters();
    let root = rig.host.locate(".").await.unwrap();
    let found =
        rig.host.search(SearchRequest { root, pattern: "needle".into(), glob: None, limit: 100 }).await;
    assert_eq!(Vec::from_iter(found.unwrap().items.iter().map(|it| (&*it.name, it.line))), [("77", 5001)]);
    let after = rig.link.counters();
    assert_eq!(after.round_trips - before.round_trips, 2);
    assert!(after.bytes_received - before.bytes_received < 200 + rig.root.as_os_str().len() as u64);
}

/// macOS has no such names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_path_that_is_not_utf8_survives() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use prill_host::{Links, WriteRequest};

    let rig = Rig::new().await;
    let folder = rig.root.join(OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join(".env"), "A=1").unwrap();
    let host = RemoteHost::open(&rig.link, at(&folder)).await.unwrap();
    let file = host.load("f", Links::Follow).await.unwrap().file;
    assert_eq!((host.workspace(), &file.path), (&*folder, &folder.join("f")));
    host.write(WriteRequest { file, bytes: vec![0xff, 0], expected: None }).await.unwrap();
    assert_eq!(std::fs::read(folder.join("f")).unwrap(), [0xff, 0]);
    assert_eq!(host.env_files().await, [folder.join(".env")]);
}

#[tokio::test]
async fn no_key_and_no_home_of_this_side_is_sent() {
    let rig = Rig::new().await;
    let mut options = at("~/work");
    (options.sandbox.prill_home, options.sandbox.user_home) = ("/mine/.prill".into(), Some("/mine".into()));
    let host = RemoteHost::open(&rig.link, options).await.unwrap();
    host.mask_saved_output(Masker::new(["tk-9fQ2xLm7Rb4Vz8Kc".to_owned()]));
    let saved = host.call(run("seq 5000")).await.unwrap().output.omitted.unwrap().saved.unwrap();
    assert!(saved.path.starts_with(rig.root.join(".prill/output")));
    let sent = ["seq 5000", "tk-9f", "/mine", "CARGO"].map(|text| rig.cable.times_sent(text));
    assert_eq!(sent, [1, 0, 0, 0]);
}

#[tokio::test]
async fn a_workspace_must_be_a_folder_there() {
    let rig = Rig::new().await;
    rig.run("touch file").await.unwrap();
    for (path, cause) in [("~/nowhere", "has no such folder"), ("~/work/file", "not a directory")] {
        let error = RemoteHost::open(&rig.link, at(path)).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn dropping_a_host_ends_only_its_own_processes() {
    let rig = Rig::new().await;
    let other = RemoteHost::open(&rig.link, at("~/work")).await.unwrap();
    rig.host.start(command("echo up; exec sleep 600")).await.unwrap();
    other.call(run("sleep 600 & echo $! >pid")).await.unwrap();
    drop(other);
    dies(&rig.started().await).await;
    assert_eq!(rig.host.processes().await.unwrap()[0].status, Status::Running);
}

#[derive(Serialize, Deserialize)]
struct Halve(u32);

impl Call for Halve {
    const NAME: &'static str = "halve";
    type Reply = u32;

    async fn answer(self, _: &Context) -> Result<u32, HostError> {
        assert!(self.0.is_multiple_of(2));
        Ok(self.0 / 2)
    }
}

#[tokio::test]
async fn a_new_call_is_one_type_and_its_panic_costs_only_its_reply() {
    let rig = Rig::with(Calls::default().with::<Halve>(), Duration::from_secs(600)).await;
    assert!(matches!(rig.host.call(Halve(3)).await, Err(HostError::OutcomeUnknown(_))));
    assert_eq!(rig.host.call(Halve(4)).await, Ok(2));

    let refusal = "prill on box refused the call (it has no call named `halve`); check that both machines have \
                   the same prill.";
    assert_eq!(Rig::new().await.host.call(Halve(4)).await, Err(HostError::Link(refusal.into())));
}
