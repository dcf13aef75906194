use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use prill_host::{CommandRequest, Host, HostError, Limits, Report};
use prill_remote::wire::{HEADER_BYTES, Header, frame, kind};
use prill_remote::{Calls, Dial, Link, PeerOptions, RemoteHost, RemoteOptions, Stream, VERSION, serve};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio_util::sync::CancellationToken;

/// Between the two sides. It records what goes to the peer, and can be cut or frozen.
#[derive(Default)]
pub struct Cable {
    pub sent: Mutex<Vec<u8>>,
    pub is_unplugged: AtomicBool,
    pub loses_replies: AtomicBool,
    pub loses_calls: AtomicBool,
    cut: Mutex<CancellationToken>,
}

impl Cable {
    pub fn cut(&self) {
        std::mem::take(&mut *self.cut.lock().unwrap()).cancel();
        self.loses_replies.store(false, Ordering::SeqCst);
    }

    pub fn times_sent(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.sent.lock().unwrap()).matches(text).count()
    }

    async fn carry(&self, mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, is_call: bool) {
        let (mut buffer, loses) =
            (vec![0; 1 << 16], if is_call { &self.loses_calls } else { &self.loses_replies });
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if is_call {
                self.sent.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
            if !loses.load(Ordering::SeqCst) && to.write_all(&buffer[..length]).await.is_err() {
                break;
            }
        }
        std::future::pending().await
    }
}

struct Dialer {
    cable: Arc<Cable>,
    options: PeerOptions,
    silence: Duration,
}

#[async_trait]
impl Dial for Dialer {
    async fn dial(&self) -> Result<Stream, String> {
        if self.cable.is_unplugged.load(Ordering::SeqCst) {
            return Err("The cable is out; plug it in.".into());
        }
        let ((ours, near), (far, theirs)) = (duplex(1 << 16), duplex(1 << 16));
        tokio::spawn(serve(stream(theirs).with_silence(self.silence), self.options.clone()));
        let (cable, cut) = (self.cable.clone(), self.cable.cut.lock().unwrap().clone());
        tokio::spawn(cut.run_until_cancelled_owned(async move {
            let ((calls, to_host), (replies, to_peer)) = (split(near), split(far));
            tokio::join!(cable.carry(calls, to_peer, true), cable.carry(replies, to_host, false))
        }));
        Ok(stream(ours).with_silence(self.silence))
    }
}

pub fn stream(end: DuplexStream) -> Stream {
    let (reader, writer) = split(end);
    Stream::new(reader, writer)
}

pub struct Rig {
    pub host: RemoteHost,
    pub link: Link,
    pub cable: Arc<Cable>,
    /// The peer's home, with the workspace `work` in it.
    pub root: PathBuf,
    _folder: TempDir,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(Calls::default(), Duration::from_secs(600)).await
    }

    pub async fn with(calls: Calls, silence: Duration) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("work")).unwrap();
        let options = PeerOptions { calls, ..PeerOptions::new(root.join(".prill"), Some(root.clone())) };
        let cable = Arc::<Cable>::default();
        let link = Link::new("box", Dialer { cable: cable.clone(), options, silence });
        Self {
            host: RemoteHost::open(&link, at("~/work")).await.unwrap(),
            link,
            cable,
            root,
            _folder: folder,
        }
    }

    pub fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.root.join("work").join(name)).ok()
    }

    pub async fn run(&self, line: &str) -> Result<Report, HostError> {
        self.host.run(command(line), Duration::from_secs(600), &|_| {}, &CancellationToken::new()).await
    }

    /// Waits for a command to write its id to the file `pid`.
    pub async fn started(&self) -> String {
        eventually(|| self.read("pid").is_some_and(|pid| pid.ends_with('\n'))).await;
        self.read("pid").unwrap().trim().into()
    }
}

pub fn at(workspace: impl Into<PathBuf>) -> RemoteOptions {
    RemoteOptions { workspace: workspace.into(), saves_output: true, ..RemoteOptions::default() }
}

pub fn command(line: &str) -> CommandRequest {
    CommandRequest { command: line.into(), limits: Limits { bytes: 4000, lines: 100 }, escalation: None }
}

pub async fn eventually(is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A zombie counts as dead, since a container may have nobody to reap it.
pub async fn dies(pid: &str) {
    let state = || std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    eventually(|| matches!(state().trim_ascii().first(), None | Some(b'Z'))).await;
}

/// One side of the wire, played by a test.
pub struct Raw(pub DuplexStream);

impl Raw {
    /// With the stream for the other side.
    pub async fn saying(text: &str) -> (Self, Stream) {
        let (mut ours, theirs) = duplex(1 << 20);
        ours.write_all(text.as_bytes()).await.unwrap();
        (Self(ours), stream(theirs))
    }

    pub async fn greeting() -> (Self, Stream) {
        Self::saying(&format!("prill-link {VERSION} test\n")).await
    }

    pub async fn hear_greeting(&mut self) {
        for _ in 0..2 {
            while self.0.read_u8().await.unwrap() != b'\n' {}
        }
    }

    pub async fn send(&mut self, kind: u8, id: u64, body: &[u8]) {
        self.0.write_all(&frame(kind, id, body)).await.unwrap();
    }

    pub async fn next(&mut self) -> (u8, u64, Vec<u8>) {
        loop {
            let mut header = [0; HEADER_BYTES];
            self.0.read_exact(&mut header).await.unwrap();
            let Header { length, kind, id } = Header::parse(header);
            let mut body = vec![0; length];
            self.0.read_exact(&mut body).await.unwrap();
            if kind != kind::PING {
                return (kind, id, body);
            }
        }
    }
}
