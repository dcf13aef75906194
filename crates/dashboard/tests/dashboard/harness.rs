use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Deref;

use prill_bench::Bench;
use prill_config::LoadOptions;
use prill_dashboard::Dashboard;
use prill_testkit::Scratch;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

/// A dashboard in a scratch project. It stops when it is dropped.
pub struct Served {
    _runtime: Runtime,
    scratch: Scratch,
    pub host: String,
    pub token: String,
    pub ticket: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Deref for Served {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Served {
    pub fn new(settings: &str) -> Self {
        Self::with_env(settings, &[])
    }

    pub fn with_env(settings: &str, env: &[(&str, &str)]) -> Self {
        let scratch = Scratch::default();
        scratch.set(settings);
        let home = scratch.home().parent().unwrap().display().to_string();
        let env = env.iter().copied().chain([("HOME", home.as_str())]).collect();
        let options = LoadOptions { cwd: scratch.project(), env, config_file: None, overrides: Vec::new() };
        let dashboard = Dashboard::bind(Bench::load(&options).0, 0, Vec::new()).unwrap();
        let split = |link: String| {
            let (host, key) = link.strip_prefix("http://").unwrap().split_once("/enter?key=").unwrap();
            (host.to_owned(), key.to_owned())
        };
        let ((host, token), (_, ticket)) = (split(dashboard.link()), split(dashboard.single_use_link()));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(dashboard.serve(std::future::pending()));
        Self { _runtime: runtime, scratch, host, token, ticket }
    }

    /// `request` is such as `GET /`. In HTTP/1.0 the body comes plain, and ends with the connection.
    pub fn raw(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let sent = format!("{request} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        // The server may refuse a body, and hang up, before it has read all of it.
        let _ = stream.write_all(sent.as_bytes());
        let mut received = Vec::new();
        let _ = stream.read_to_end(&mut received);
        let received = String::from_utf8(received).unwrap();
        let (head, body) = received.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    /// As the page asks.
    pub fn ask(&self, request: &str, body: Value) -> Answer {
        let (bearer, origin) = (format!("Bearer {}", self.token), format!("http://{}", self.host));
        let headers = [
            ("host", self.host.as_str()),
            ("origin", &origin),
            ("authorization", &bearer),
            ("content-type", "application/json"),
        ];
        self.raw(request, &headers, &if body.is_null() { String::new() } else { body.to_string() })
    }

    #[track_caller]
    pub fn ok(&self, request: &str, body: Value) -> Value {
        let answer = self.ask(request, body);
        assert_eq!(answer.status, 200, "{request}: {}", answer.body);
        serde_json::from_str(&answer.body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    pub fn settings_text(&self) -> String {
        self.read(self.home().join("config.yaml")).unwrap()
    }

    /// Two prompts, each of which is answered by `4`.
    pub fn write_set(&self) {
        let prompt = |id: u64, text: &str| json!({"id": id, "title": text, "category": "sums", "prompt": text, "checks": [{"exact": "4"}]});
        let set = json!({"name": "sums", "prompts": [prompt(1, "2+2?"), prompt(2, "1+3?")]});
        self.write("eval-sets/eval-set.json", set.to_string());
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{} {}", self.status, self.body);
    }
}
