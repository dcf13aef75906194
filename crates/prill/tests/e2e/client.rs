//! An editor's end of `prill rpc` and `prill acp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::Project;

/// It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    pub child: Child,
    /// All that prill has sent, as far as the test has read.
    pub seen: Vec<Value>,
    lines: Receiver<String>,
    last_id: u64,
}

impl Client {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, seen: Vec::new(), lines, last_id: 0 }
    }

    pub fn rpc(project: &Project) -> Self {
        let mut client = Self::spawn(&mut project.prill(&["rpc"]));
        client.call("initialize", json!({"version": 1}));
        client
    }

    pub fn acp(project: &Project, abilities: Value) -> Self {
        let mut client = Self::spawn(&mut project.prill(&["acp"]));
        client.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": abilities}));
        client
    }

    pub fn write(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string(),
        );
        self.last_id
    }

    /// In one write, so that prill has them all before it acts on the first.
    pub fn write_together(&mut self, mut messages: [Value; 2]) {
        messages.iter_mut().for_each(|message| message["jsonrpc"] = json!("2.0"));
        self.write(messages.map(|message| message.to_string()).join("\n"));
    }

    pub fn respond(&mut self, request: &Value, result: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string());
    }

    /// The next message that `is_it`.
    #[track_caller]
    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("it never came after {:#}", json!(self.seen))
            };
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.seen.push(message.clone());
            if is_it(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        let is_it = |message: &Value| message["id"] == id && message["method"].is_null();
        match self.seen.iter().find(|message| is_it(message)) {
            Some(message) => message.clone(),
            None => self.until(is_it),
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let answer = self.answer(id);
        assert!(answer["result"].is_object(), "{answer:#}");
        answer["result"].clone()
    }

    /// Returns the error.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value, code: i32) -> Value {
        let id = self.send(method, params);
        let answer = self.answer(id);
        assert_eq!(answer["error"]["code"], code, "{answer:#}");
        answer["error"].clone()
    }

    /// Opens an RPC session, and waits until it is idle.
    #[track_caller]
    pub fn open(&mut self, params: Value) -> Value {
        let opened = self.call("session/open", params);
        self.event("idle");
        opened
    }

    pub fn op(&mut self, op: Value) {
        self.notify("op", op);
    }

    #[track_caller]
    pub fn event(&mut self, kind: &str) -> Value {
        self.until(|message| message["params"]["type"] == kind)["params"].clone()
    }

    /// Returns the `result` event, once the session is idle.
    #[track_caller]
    pub fn turn(&mut self, text: &str) -> Value {
        self.op(json!({"type": "submit", "text": text}));
        let result = self.event("result");
        self.event("idle");
        result
    }

    /// Ends the input, and returns the exit code.
    pub fn hang_up(&mut self) -> Option<i32> {
        self.child.stdin.take();
        self.wait()
    }

    pub fn wait(&mut self) -> Option<i32> {
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.seen.push(serde_json::from_str(&line).unwrap());
        }
        prill_testkit::wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.try_wait().unwrap()?.code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
