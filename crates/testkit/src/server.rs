//! An HTTP server on loopback that can also misbehave: stall, drip, or hang up in mid-body.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Received {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub raw: Vec<u8>,
    /// `Null` unless the body is JSON.
    pub body: Value,
}

#[derive(Debug, Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    pieces: Vec<(Duration, Vec<u8>)>,
    ending: Ending,
}

#[derive(Debug, Clone, Copy)]
enum Ending {
    Finish,
    Stall,
    HangUp,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = vec![("content-type".to_owned(), content_type.to_owned())];
        Self { status, headers, pieces: vec![(Duration::ZERO, body.into())], ending: Ending::Finish }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn events(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream", body)
    }

    pub fn not_found() -> Self {
        Self::new(404, "text/plain", "not found")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends more of the body after a pause.
    pub fn then(mut self, pause: Duration, more: impl Into<Vec<u8>>) -> Self {
        self.pieces.push((pause, more.into()));
        self
    }

    /// Goes silent after the body, until the client gives up.
    pub fn stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    /// Closes the connection with the body unfinished.
    pub fn hang_up(self) -> Self {
        Self { ending: Ending::HangUp, ..self }
    }
}

type Handler = Box<dyn FnMut(&Received) -> Response + Send>;

struct Shared {
    handler: Mutex<Handler>,
    requests: Mutex<Vec<Received>>,
    stopped: AtomicBool,
}

pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    pub fn start(handler: impl FnMut(&Received) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            handler: Mutex::new(Box::new(handler)),
            requests: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let server = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let shared = shared.clone();
                thread::spawn(move || serve(stream, &shared));
            }
        });
        server
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn requests(&self) -> Vec<Received> {
        self.shared.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some(request) = read_request(&mut reader)? {
        shared.requests.lock().unwrap().push(request.clone());
        let response = (shared.handler.lock().unwrap())(&request);
        let headers: String =
            response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("HTTP/1.1 {} Status\r\ntransfer-encoding: chunked\r\n{headers}\r\n", response.status);
        stream.write_all(head.as_bytes())?;
        for (pause, piece) in &response.pieces {
            thread::sleep(*pause);
            if !piece.is_empty() {
                stream.write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())?;
            }
        }
        match response.ending {
            Ending::Finish => stream.write_all(b"0\r\n\r\n")?,
            Ending::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Ending::HangUp => break,
        }
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Option<Received>> {
    let mut lines = reader.by_ref().lines();
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let mut headers = BTreeMap::new();
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let mut raw = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut raw)?;
    let body = serde_json::from_slice(&raw).unwrap_or_default();
    Ok(Some(Received { method, path, headers, raw, body }))
}
