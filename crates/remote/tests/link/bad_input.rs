//! Each side against another that is broken.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use prill_host::raw::AsBytes;
use prill_host::{Found, Host, HostError, ListRequest, Location, Output, Report, Status};
use prill_remote::wire::{Envelope, kind};
use prill_remote::{Dial, Link, MAX_FRAME_BYTES, PeerOptions, Place, RemoteHost, Stream, VERSION, serve};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::rig::{Raw, at, command};

struct Once(Mutex<Option<Stream>>);

#[async_trait]
impl Dial for Once {
    async fn dial(&self) -> Result<Stream, String> {
        self.0.lock().unwrap().take().ok_or_else(|| "The stream is used up.".to_owned())
    }
}

fn link_over(stream: Stream) -> Link {
    Link::new("box", Once(Mutex::new(Some(stream))))
}

fn encode(value: impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&value).unwrap()
}

fn reply(value: impl Serialize) -> Vec<u8> {
    encode(Ok::<_, HostError>(value))
}

/// Random bytes, or `valid` cut, lengthened or with a byte changed.
fn damaged(random: &mut fastrand::Rng, valid: &[u8]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    match random.u8(..4) {
        0 => bytes = (0..random.usize(..200)).map(|_| random.u8(..)).collect(),
        1 => bytes.truncate(random.usize(..valid.len())),
        2 => bytes.push(random.u8(..)),
        _ => bytes[random.usize(..valid.len())] = random.u8(..),
    }
    bytes
}

#[tokio::test]
async fn a_greeting_may_follow_noise_and_its_lack_is_explained() {
    let greet = async |text: &str| {
        let (mut peer, stream) = Raw::saying(text).await;
        peer.0.shutdown().await.unwrap();
        link_over(stream).connect().await.map_err(|error| error.to_string())
    };
    assert_eq!(
        greet(&format!("Welcome\x1b[0m\r\nprill-link is near\nno end\nprill-link {VERSION} 9\n")).await,
        Ok(())
    );
    for (text, words) in [
        ("prill-link 999 7.0\n", "prill 7.0 on box speaks version 999 of the link, and this one speaks"),
        ("Your account\nhas \x1b[1mexpired\n", "(it hung up, after `has "),
        (&"y\n".repeat(40_000), "it printed 64 KiB of something else"),
    ] {
        let error = greet(text).await.unwrap_err();
        assert!(error.contains(words) && !error.contains('\x1b'), "{error}");
    }
    let (_silent, stream) = Raw::saying("").await;
    let error = link_over(stream.with_silence(Duration::from_millis(10))).connect().await.unwrap_err();
    assert!(error.to_string().contains("it did not greet in 0.01 s"), "{error}");
}

#[tokio::test]
async fn the_peer_answers_each_bad_message_and_lives() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let (mut host, stream) = Raw::greeting().await;
    let options = PeerOptions::new(root.join(".prill"), None);
    tokio::spawn(serve(stream.with_silence(Duration::from_secs(600)), options));
    host.hear_greeting().await;
    let open = encode((at(&root), None::<()>));
    host.send(kind::OPEN, 1, &open).await;
    assert_eq!(host.next().await.0, kind::REPLY);
    let locate = encode((Envelope { host: 1, name: "locate", is_ahead: false, is_cancelled: false }, "a/b"));

    let (mut random, mut refused) = (fastrand::Rng::with_seed(7), 0);
    for id in 2..3000 {
        let (kind, valid) = match random.u8(..4) {
            0 => (random.u8(kind::OUTPUT..), &locate),
            1 => (kind::OPEN, &open),
            _ => (kind::CALL, &locate),
        };
        let body = damaged(&mut random, valid);
        let unanswered = [kind::PING, kind::REFUSAL, kind::CLOSE, kind::CANCEL, kind::DROP];
        host.send(random.choice(unanswered).unwrap(), random.u64(3000..), &body).await;
        host.send(kind, id, &body).await;
        let (answer, answered, _) = host.next().await;
        assert!(answered == id && (answer == kind::REFUSAL || answer == kind::REPLY && kind < kind::OUTPUT));
        refused += usize::from(answer == kind::REFUSAL);
    }
    assert!(refused > 2500, "{refused}");

    host.send(kind::CALL, 3000, &vec![0; MAX_FRAME_BYTES + 1]).await;
    let (answer, _, reason) = host.next().await;
    assert!(answer == kind::REFUSAL && reason.starts_with(b"the message is larger than 96"));
    host.send(kind::CALL, 3001, &locate).await;
    let found = Location { path: root.join("a/b"), name: "a/b".into() };
    assert_eq!(host.next().await, (kind::REPLY, 3001, reply(found)));
}

async fn open_on_raw(workspace: &str) -> (Result<RemoteHost, HostError>, Raw) {
    let (mut peer, stream) = Raw::greeting().await;
    let link = link_over(stream.with_silence(Duration::from_secs(600)));
    let (host, ()) = tokio::join!(RemoteHost::open(&link, at("/w")), async {
        peer.hear_greeting().await;
        let id = peer.next().await.1;
        let place = Place {
            workspace: workspace.into(),
            project: "/w".into(),
            prill_home: "/h".into(),
            user_home: None,
        };
        peer.send(kind::REPLY, id, &reply((place, "Linux"))).await;
    });
    (host, peer)
}

async fn answer(peer: &mut Raw, body: &[u8]) {
    let id = peer.next().await.1;
    peer.send(kind::REPLY, id, body).await;
}

#[tokio::test]
async fn the_host_refuses_to_be_called_and_outlives_any_reply() {
    let (host, mut peer) = open_on_raw("/w").await;
    let host = host.unwrap();
    let load =
        encode((Envelope { host: 1, name: "load", is_ahead: false, is_cancelled: false }, "/etc/passwd", 0));
    let found = Location { path: "/w/a".into(), name: "a".into() };

    let (mut random, mut failed) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..1000 {
        let (kind, id) =
            (random.choice([kind::CALL, kind::OPEN, kind::CANCEL, 200]).unwrap(), random.u64(..));
        peer.send(random.choice([kind::REPLY, kind::OUTPUT, kind::REFUSAL]).unwrap(), id, &load).await;
        peer.send(kind, id, &load).await;
        assert_eq!(peer.next().await, (kind::REFUSAL, id, b"this side takes only replies".into()));
        let body = damaged(&mut random, &reply(&found));
        failed += usize::from(tokio::join!(host.locate("a"), answer(&mut peer, &body)).0.is_err());
    }
    assert!(failed > 800, "{failed}");

    let large = reply((AsBytes(vec![b'/'; 1 << 20]), "a"));
    let error = tokio::join!(host.locate("a"), answer(&mut peer, &large)).0.unwrap_err().to_string();
    assert!(error.contains("the reply from box is too large"), "{error}");
    let valid = reply(&found);
    assert_eq!(tokio::join!(host.locate("a"), answer(&mut peer, &valid)).0, Ok(found));
}

#[tokio::test]
async fn what_a_peer_floods_the_host_with_is_bounded() {
    let (host, mut peer) = open_on_raw("/w").await;
    let (host, shown, never) = (host.unwrap(), AtomicUsize::new(0), CancellationToken::new());
    let show = |text: &str| {
        assert!(!text.starts_with('\x1b'));
        shown.fetch_add(text.len(), Ordering::Relaxed);
    };
    let report = Report { status: Status::Exited(0), output: Output::default(), obstacle: None };
    let (ran, ()) = tokio::join!(host.run(command("true"), Duration::MAX, &show, &never), async {
        let id = peer.next().await.1;
        peer.send(kind::OUTPUT, id, b"\x1b[2J").await;
        for _ in 0..100 {
            peer.send(kind::OUTPUT, id, &[b'y'; 1 << 16]).await;
        }
        peer.send(kind::REPLY, id, &reply(&report)).await;
    });
    assert!(ran == Ok(report) && (1..=4 << 20).contains(&shown.into_inner()));

    let root = Location { path: "/w".into(), name: ".".into() };
    let empty_names = reply(Found { items: vec![0_u8; (1 << 20) + 1], has_more: false, unreadable: 0 });
    let (listed, ()) =
        tokio::join!(host.list(ListRequest { root, glob: None, limit: 9 }), answer(&mut peer, &empty_names));
    assert!(listed.unwrap_err().to_string().contains("malformed"));
    assert_eq!(host.workspace(), Path::new("/w"));
}

#[tokio::test]
async fn a_workspace_that_would_be_relative_to_this_machine_is_refused() {
    assert!(matches!(open_on_raw("../elsewhere").await.0, Err(HostError::Link(_))));
}
