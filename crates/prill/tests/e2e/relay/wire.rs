//! A client that says whatever a test wants, and a wire that can be cut.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use prill_testkit::Scratch;
use serde_json::{Value, json};

use super::rig::{Relay, Running, SECRET, join};

const UPGRADE: [&str; 4] = [
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
];

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

pub fn registration(name: &str) -> String {
    json!({"version": 1, "name": name, "identity": "mine", "folder": "/srv", "system": "test"}).to_string()
}

impl Relay {
    /// Returns the status, with the connection at the start of the body.
    fn send(&self, request: &str, headers: &[&str], body: &str) -> (u16, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.set_write_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut head = format!("{request} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
        for usual in [&format!("Host: {}", self.address()), "Connection: close"] {
            let name = usual.split_once(' ').unwrap().0;
            if !headers.iter().any(|header| header.starts_with(name)) {
                head += &format!("{usual}\r\n");
            }
        }
        headers.iter().for_each(|header| head += &format!("{header}\r\n"));
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        let mut reader = BufReader::new(stream);
        let head: Vec<_> =
            (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), reader)
    }

    pub fn ask(&self, request: &str, headers: &[&str], body: &str) -> (u16, String) {
        let ((status, mut reader), mut text) = (self.send(request, headers, body), String::new());
        // A refusal that leaves the request unread ends in a reset.
        let _ = reader.read_to_string(&mut text);
        (status, text)
    }

    pub fn ask_for_script(&self, secret: &str, headers: &[&str]) -> (u16, String) {
        let secret = format!("X-RC-Bootstrap-Secret: {secret}");
        self.ask("GET /remote/bootstrap.sh", &[&[&*secret], headers].concat(), "")
    }

    pub fn bootstrap_token(&self) -> String {
        token_in(&self.ask_for_script(SECRET, &[]).1)
    }

    pub fn register(&self, token: &str, body: &str) -> (u16, String) {
        self.ask("POST /remote/register", &[&bearer(token)], body)
    }

    pub fn peer_token(&self, name: &str) -> String {
        let (_, welcome) = self.register(&self.bootstrap_token(), &registration(name));
        serde_json::from_str::<Value>(&welcome).unwrap()["token"].as_str().unwrap().to_owned()
    }

    pub fn dial(&self, path: &str, token: &str) -> Result<Socket, u16> {
        match self.send(&format!("GET {path}"), &[&[&*bearer(token)][..], &UPGRADE].concat(), "") {
            (101, stream) => Ok(Socket { stream, unread: Vec::new() }),
            (status, _) => Err(status),
        }
    }
}

pub fn token_in(script: &str) -> String {
    script.split_once("rc_token='").unwrap().1.split_once('\'').unwrap().0.to_owned()
}

/// A real peer, whose chat is the test's to speak.
pub struct Guest {
    _peer: Running,
    _machine: Scratch,
    wire: Wire,
}

impl Guest {
    pub fn of(relay: &Relay) -> Self {
        let (wire, machine) = (Wire::to(relay), Scratch::default());
        let peer = join(relay.quiet_line(&machine).env("RC_HOST", &wire.url), &machine);
        Self { _peer: peer, _machine: machine, wire }
    }

    pub fn chat(&self, relay: &Relay) -> Socket {
        let mut chat = relay.dial("/remote/chat", &self.wire.peer_token()).unwrap();
        chat.wait_for("idle");
        chat
    }
}

/// A WebSocket that carries lines, and answers no ping.
pub struct Socket {
    stream: BufReader<TcpStream>,
    unread: Vec<u8>,
}

impl Socket {
    pub fn say(&mut self, line: impl AsRef<[u8]>) {
        let line = [line.as_ref(), b"\n"].concat();
        let length = match line.len() {
            short @ ..126 => vec![0x80 | short as u8],
            middling @ ..65_536 => [&[0xfe][..], &(middling as u16).to_be_bytes()].concat(),
            long => [&[0xff][..], &(long as u64).to_be_bytes()].concat(),
        };
        self.stream.get_mut().write_all(&[&[0x82][..], &length, &[0; 4], &line].concat()).unwrap();
    }

    /// `None` once the server has closed the connection.
    pub fn hear(&mut self) -> Option<Value> {
        while !self.unread.contains(&b'\n') {
            let head = self.take(2)?;
            let number = |bytes: Vec<u8>| bytes.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
            let length = match head[1] {
                126 => number(self.take(2)?),
                127 => number(self.take(8)?),
                short => short.into(),
            };
            let payload = self.take(length)?;
            match head[0] & 0xf {
                2 => self.unread.extend(payload),
                8 => return None,
                _ => {}
            }
        }
        let end = self.unread.iter().position(|byte| *byte == b'\n').unwrap();
        Some(serde_json::from_slice(&Vec::from_iter(self.unread.drain(..=end))).unwrap())
    }

    /// Returns the first message that holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let mut heard = std::iter::from_fn(|| self.hear()).map(|message| message.to_string());
        heard.find(|message| message.contains(text)).unwrap_or_else(|| panic!("never heard {text:?}"))
    }

    fn take(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        let failure = self.stream.read_exact(&mut bytes).err().map(|error| error.kind());
        assert_ne!(failure, Some(io::ErrorKind::WouldBlock), "the server said nothing more");
        failure.is_none().then_some(bytes)
    }
}

/// The network between a peer and the relay.
pub struct Wire {
    pub url: String,
    /// `None` while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
    requests: Arc<Mutex<String>>,
}

impl Wire {
    pub fn to(relay: &Relay) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), relay.address().to_owned());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let requests = Arc::new(Mutex::new(String::new()));
        let (shared, seen) = (open.clone(), requests.clone());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut head = [0; 4096];
                let length = near.peek(&mut head).unwrap_or_default();
                seen.lock().unwrap().push_str(&String::from_utf8_lossy(&head[..length]));
                let mut open = shared.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, gate) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || pass_on(from, to, &gate));
                }
                open.extend([near, far]);
            }
        });
        Self { url, open, requests }
    }

    /// The one that the peer on this wire first showed.
    pub fn peer_token(&self) -> String {
        let requests = self.requests.lock().unwrap();
        requests.split_whitespace().find(|word| word.starts_with("pt_")).unwrap().to_owned()
    }

    pub fn cut(&self) {
        let mut open = self.open.lock().unwrap();
        for stream in open.take().into_iter().flatten() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn mend(&self) {
        *self.open.lock().unwrap() = Some(Vec::new());
    }
}

/// Nothing passes while `gate` is held, so all connections are cut at one moment.
fn pass_on<T>(mut from: TcpStream, mut to: TcpStream, gate: &Mutex<T>) {
    let mut bytes = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        drop(gate.lock());
        if to.write_all(&bytes[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.cut();
    }
}
