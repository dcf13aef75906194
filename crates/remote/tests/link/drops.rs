//! A link that is cut, or falls silent.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use prill_host::{Host, HostError, Links, ProcessAction, Protection, Status, WriteRequest};
use prill_remote::Calls;
use tokio_util::sync::CancellationToken;

use crate::rig::{Rig, command, dies, eventually};

const LONG: &str = "echo once >>log; echo $$ >pid; exec sleep 600";

#[tokio::test]
async fn a_command_that_is_cut_off_has_an_unknown_outcome_ends_and_is_not_sent_again() {
    let rig = Rig::new().await;
    let (result, ()) = tokio::join!(rig.run(LONG), async {
        rig.started().await;
        rig.cable.cut();
    });
    assert_eq!(result, Err(HostError::OutcomeUnknown("the link to box dropped".into())));
    dies(&rig.started().await).await;

    let before = rig.link.counters();
    assert_eq!(rig.run("cat log").await.unwrap().output.head, "once\n");
    let after = rig.link.counters();
    assert_eq!((after.connections, after.round_trips - before.round_trips), (2, 1));
    assert_eq!(rig.cable.times_sent(LONG), 1);
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_has_an_unknown_outcome_and_a_read_only_fails() {
    let rig = Rig::new().await;
    let file = rig.host.load("f", Links::Follow).await.unwrap().file;
    rig.cable.loses_replies.store(true, SeqCst);
    let write = rig.host.write(WriteRequest { file, bytes: b"the words".into(), expected: None });
    let (written, read, ()) = tokio::join!(write, rig.host.locate("f"), async {
        eventually(|| rig.read("f").is_some()).await;
        rig.cable.cut();
    });
    assert!(written.unwrap_err().to_string().starts_with("Outcome unknown: the link to box dropped."));
    assert_eq!(
        read.unwrap_err().to_string(),
        "There is no result, because the link to box dropped; try again."
    );
    rig.host.locate("f").await.unwrap();
    assert_eq!(rig.cable.times_sent("the words"), 1);
}

#[tokio::test]
async fn while_the_link_is_down_calls_fail_and_afterwards_the_host_is_as_it_was() {
    let rig = Rig::new().await;
    rig.host.use_shell(Some("sh")).await.unwrap();
    let (old, _) = rig.host.start(command(&format!("echo; {LONG}"))).await.unwrap();
    let pid = rig.started().await;
    rig.cable.is_unplugged.store(true, SeqCst);
    rig.cable.cut();
    rig.link.closed().await;
    dies(&pid).await;
    let unplugged = "The cable is out; plug it in.".to_owned();
    assert_eq!(rig.run("touch late").await, Err(HostError::Link(unplugged.clone())));
    assert_eq!(rig.host.protection().await, Protection::Absent { cause: unplugged });
    rig.host.shutdown().await;

    rig.cable.is_unplugged.store(false, SeqCst);
    assert_eq!(rig.host.protection().await, Protection::Absent { cause: "The sandbox is off.".into() });
    assert_eq!(rig.run("basename $0; ls").await.unwrap().output.head, "sh\nlog\npid\n");
    assert_ne!(rig.host.start(command("echo; cat")).await.unwrap().0, old);
    let stopped = rig.host.control(old, ProcessAction::Stop, &CancellationToken::new()).await;
    assert_eq!(stopped, Err(HostError::NoSuchProcess(old)));
}

/// Both sides and their heartbeats share this thread, so a busy machine stops them together.
#[tokio::test]
async fn heartbeats_keep_a_quiet_link_and_both_sides_notice_a_dead_one() {
    let rig = Rig::with(Calls::default(), Duration::from_millis(1500)).await;
    assert_eq!(rig.run("sleep 1.6").await.unwrap().status, Status::Exited(0));
    let (result, ()) = tokio::join!(rig.run(LONG), async {
        rig.started().await;
        rig.cable.loses_calls.store(true, SeqCst);
        rig.cable.loses_replies.store(true, SeqCst);
    });
    assert_eq!(result, Err(HostError::OutcomeUnknown("the link to box was silent for 1.5 s".into())));
    dies(&rig.started().await).await;
}

#[tokio::test]
async fn a_time_limit_applies_to_files_and_not_to_commands() {
    let rig = Rig::new().await;
    rig.link.limit_brief_calls(Duration::from_millis(50));
    assert_eq!(rig.run("sleep 0.2").await.unwrap().status, Status::Exited(0));
    rig.cable.loses_calls.store(true, SeqCst);
    let error = rig.host.locate("f").await.unwrap_err().to_string();
    assert_eq!(error, "There is no result, because box did not answer in 0.05 s; try again.");
}
