//! The link to another machine, from both ends. The first byte chooses a call. Each line after it is a
//! frame: a digit for its kind, a digit for its id, and its body.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::Duration;

use prill_host::{CommandRequest, HostError, Limits};
use prill_remote::wire::{Envelope, HEADER_BYTES, Header, frame, kind};
use prill_remote::{
    Call, Calls, Context, Dial, Link, PeerOptions, Place, RemoteHost, RemoteOptions, Stream, VERSION, calls,
    serve,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex, split};
use tokio_util::sync::CancellationToken;

use crate::{choice, uneven_pieces};

/// What decodes encodes to the same value. The peer answers each message once. The user's side reads the
/// same however the bytes are split, shows no escape sequence, and does nothing for the peer but refuse.
pub fn peer(input: &[u8]) {
    let (number, lines) = choice(input);
    let lines: Vec<_> = lines.split(|&byte| byte == b'\n').take(32).collect();
    for (.., body) in lines.iter().map(|line| parts(line)) {
        round_trip::<RemoteOptions>(body);
        ROUND_TRIPS[number % ROUND_TRIPS.len()](body);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let both = async {
        answers_once(&lines).await;
        assert_eq!(hear(&lines, true).await, hear(&lines, false).await);
    };
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), both).await }).unwrap();
}

const ROUND_TRIPS: [fn(&[u8]); 16] = [
    both_ways::<calls::Protect>,
    both_ways::<calls::EnvFiles>,
    both_ways::<calls::Shells>,
    both_ways::<calls::UseShell>,
    both_ways::<calls::Locate>,
    both_ways::<calls::View>,
    both_ways::<calls::Load>,
    both_ways::<calls::Write>,
    both_ways::<calls::Delete>,
    both_ways::<calls::List>,
    both_ways::<calls::Search>,
    both_ways::<calls::Run>,
    both_ways::<calls::Start>,
    both_ways::<calls::Control>,
    both_ways::<calls::Processes>,
    both_ways::<calls::Shutdown>,
];

fn both_ways<C: Call<Reply: Debug> + Debug>(body: &[u8]) {
    round_trip::<C>(body);
    round_trip::<Result<C::Reply, HostError>>(body);
}

fn round_trip<T: Serialize + DeserializeOwned + Debug>(bytes: &[u8]) {
    let Ok(value) = postcard::from_bytes::<T>(bytes) else { return };
    let again: T = postcard::from_bytes(&encode(&value)).unwrap();
    assert_eq!(format!("{again:?}"), format!("{value:?}"));
}

fn encode(value: impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&value).unwrap()
}

/// A line's kind, id and body.
fn parts(line: &[u8]) -> (u8, u64, &[u8]) {
    let (kind, rest) = choice(line);
    let (id, body) = choice(rest);
    (kind as u8, id as u64, body)
}

/// The only call that the peer is asked for, so that no input can run a command or change a file.
#[derive(Serialize, Deserialize)]
struct Echo(String);

impl Call for Echo {
    const NAME: &'static str = "echo";
    type Reply = String;

    async fn answer(self, _: &Context) -> Result<String, HostError> {
        Ok(self.0)
    }
}

async fn answers_once(lines: &[&[u8]]) {
    let (mut ours, stream) = Wire::greeting().await;
    let calls = Calls::default().with::<Echo>();
    let serving =
        tokio::spawn(serve(stream, PeerOptions { calls, ..PeerOptions::new("/nonexistent".into(), None) }));
    let open = encode((RemoteOptions { workspace: "/".into(), ..RemoteOptions::default() }, None::<()>));
    let (mut bytes, mut owed) = (Vec::new(), Vec::new());
    for (call_id, (kind, id, body)) in (1000..).zip(lines.iter().map(|line| parts(line))) {
        let (id, body) = match kind {
            kind::OPEN => (id, open[..open.len().saturating_sub(body.len())].to_vec()),
            kind::CALL => {
                let (name, is_ahead) = (if id == 9 { "other" } else { Echo::NAME }, body.len() % 2 == 1);
                let envelope = Envelope { host: id, name, is_ahead, is_cancelled: body.len() % 3 == 1 };
                (call_id, [&encode(envelope), body].concat())
            }
            kind::CANCEL | kind::DROP => (1000 + id, body.to_vec()),
            _ => (id, body.to_vec()),
        };
        bytes.extend(frame(kind, id, &body));
        let is_unanswered =
            matches!(kind, kind::PING | kind::REFUSAL | kind::CLOSE | kind::CANCEL | kind::DROP);
        owed.extend((!is_unanswered).then_some(id));
    }
    ours.send(uneven_pieces(&bytes)).await;
    ours.hear_greeting().await;
    while !owed.is_empty() {
        let Header { kind, id, .. } = ours.next().await.unwrap();
        assert!(matches!(kind, kind::REPLY | kind::REFUSAL));
        owed.remove(owed.iter().position(|owed| *owed == id).unwrap());
    }
    ours.0.shutdown().await.unwrap();
    assert!(ours.next().await.is_none());
    serving.await.unwrap().unwrap();
}

/// The outcome of a command, and its output, when the peer answers with `lines`. The id 0 is the
/// command's, and a line that starts with `!` goes in as it is.
async fn hear(lines: &[&[u8]], is_split: bool) -> (String, String) {
    let (mut theirs, stream) = Wire::greeting().await;
    let (link, shown) = (Link::new("box", Once(Mutex::new(Some(stream)))), Mutex::new(String::new()));
    let ask = async {
        let host = RemoteHost::open(&link, RemoteOptions::default()).await.unwrap();
        let request = CommandRequest {
            command: "true".into(),
            limits: Limits { bytes: 9, lines: 9 },
            escalation: None,
        };
        let (call, never) = (calls::Run { request, timeout: Duration::MAX }, CancellationToken::new());
        host.call_live(call, &|text| shown.lock().unwrap().push_str(text), &never).await
    };
    let answer = async {
        theirs.hear_greeting().await;
        let place =
            Place { workspace: "/w".into(), project: "/w".into(), prill_home: "/h".into(), user_home: None };
        let opening = theirs.next().await.unwrap().id;
        theirs.send([&frame(kind::REPLY, opening, &encode(Ok::<_, HostError>((place, "Linux"))))[..]]).await;
        let command = theirs.next().await.unwrap().id;
        let framed = |line: &&[u8]| match (line.strip_prefix(b"!"), parts(line)) {
            (Some(raw), _) => raw.to_vec(),
            (None, (kind, id, body)) => frame(kind, command + id, body),
        };
        let bytes: Vec<u8> = lines.iter().flat_map(framed).collect();
        theirs.send(if is_split { uneven_pieces(&bytes) } else { vec![&bytes[..]] }).await;
        theirs.0.shutdown().await.unwrap();
        while let Some(Header { kind, .. }) = theirs.next().await {
            assert!(matches!(kind, kind::REFUSAL | kind::CLOSE | kind::DROP), "{kind}");
        }
    };
    let (outcome, ()) = tokio::join!(ask, answer);
    let shown = shown.into_inner().unwrap();
    assert!(!shown.contains(['\x1b', '\u{9b}']), "{shown:?}");
    (format!("{outcome:?}"), shown)
}

struct Once(Mutex<Option<Stream>>);

#[async_trait::async_trait]
impl Dial for Once {
    async fn dial(&self) -> Result<Stream, String> {
        self.0.lock().unwrap().take().ok_or_else(|| "The link has ended.".to_owned())
    }
}

/// The end that the input plays.
struct Wire(DuplexStream);

impl Wire {
    /// With the stream for the other end.
    async fn greeting() -> (Self, Stream) {
        let (mut ours, theirs) = duplex(1 << 20);
        ours.write_all(format!("prill-link {VERSION} fuzz\n").as_bytes()).await.unwrap();
        let (reader, writer) = split(theirs);
        (Self(ours), Stream::new(reader, writer))
    }

    async fn hear_greeting(&mut self) {
        for _ in 0..2 {
            while self.0.read_u8().await.unwrap() != b'\n' {}
        }
    }

    async fn send<'b>(&mut self, pieces: impl IntoIterator<Item = &'b [u8]>) {
        for piece in pieces {
            self.0.write_all(piece).await.unwrap();
            tokio::task::yield_now().await;
        }
    }

    /// `None` once the other end has hung up.
    async fn next(&mut self) -> Option<Header> {
        loop {
            let mut header = [0; HEADER_BYTES];
            self.0.read_exact(&mut header).await.ok()?;
            let header = Header::parse(header);
            self.0.read_exact(&mut vec![0; header.length]).await.unwrap();
            if header.kind != kind::PING {
                return Some(header);
            }
        }
    }
}
