//! JSON-RPC, in the protocol's frames.

use std::collections::HashMap;
use std::sync::Mutex;

use prill_text::{json_excess, without_lone_surrogates};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use crate::lock;

const MOST_MESSAGE_BYTES: usize = 32 << 20;
/// With room for a wrapper script's chatter.
const MOST_HEADER_BYTES: u64 = 64 << 10;
const METHOD_NOT_FOUND: i64 = -32601;
/// The content changed, or the server gave the request up.
const WORTH_ANOTHER_TRY: [i64; 3] = [-32800, -32801, -32802];

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    Ended,
    Unsupported,
    TryAgain,
    Refused(String),
}

type Answer = Result<Value, Failure>;

pub struct Connection {
    outbox: mpsc::UnboundedSender<Value>,
    /// `None` once no answer can come.
    waiting: Mutex<Option<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    last_id: u64,
    answers: HashMap<u64, oneshot::Sender<Answer>>,
}

/// Takes its request back if it is dropped unanswered.
struct Asked<'a>(&'a Connection, u64);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.0.stop_waiting(self.1).is_some() {
            self.0.notify("$/cancelRequest", json!({"id": self.1}));
        }
    }
}

impl Connection {
    /// The receiver is for [`write_all`].
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Value>) {
        let (outbox, queue) = mpsc::unbounded_channel();
        (Self { outbox, waiting: Mutex::new(Some(Waiting::default())) }, queue)
    }

    pub async fn request(&self, method: &str, params: &Value) -> Answer {
        let (sender, answer) = oneshot::channel();
        let asked = {
            let mut waiting = lock(&self.waiting);
            let waiting = waiting.as_mut().ok_or(Failure::Ended)?;
            waiting.last_id += 1;
            waiting.answers.insert(waiting.last_id, sender);
            Asked(self, waiting.last_id)
        };
        self.send(json!({"id": asked.1, "method": method, "params": params}));
        answer.await.unwrap_or(Err(Failure::Ended))
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    /// `None` is for a method that prill does not have.
    pub fn respond(&self, id: &Value, result: Option<Value>) {
        self.send(match result {
            Some(result) => json!({"id": id, "result": result}),
            None => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not supported"}}),
        });
    }

    pub fn take_response(&self, mut response: Value) {
        let Some(sender) = response["id"].as_u64().and_then(|id| self.stop_waiting(id)) else { return };
        let _ = sender.send(match (&response["error"], response["error"]["code"].as_i64()) {
            (Value::Null, _) => Ok(response["result"].take()),
            (_, Some(METHOD_NOT_FOUND)) => Err(Failure::Unsupported),
            (_, Some(code)) if WORTH_ANOTHER_TRY.contains(&code) => Err(Failure::TryAgain),
            (error, _) => Err(Failure::Refused(error["message"].as_str().unwrap_or("no reason").to_owned())),
        });
    }

    pub fn close(&self) {
        lock(&self.waiting).take();
    }

    fn stop_waiting(&self, id: u64) -> Option<oneshot::Sender<Answer>> {
        lock(&self.waiting).as_mut()?.answers.remove(&id)
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.outbox.send(message);
    }
}

/// Until the server stops reading.
pub async fn write_all(mut queue: mpsc::UnboundedReceiver<Value>, mut stream: impl AsyncWrite + Unpin) {
    while let Some(message) = queue.recv().await {
        let body = message.to_string();
        let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        if stream.write_all(frame.as_bytes()).await.is_err() {
            return;
        }
    }
}

/// `Ok(None)` at the end. `Err` says what was sent in the place of a message.
pub async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>, String> {
    let (mut headers, mut length) = ((&mut *stream).take(MOST_HEADER_BYTES), None);
    let length: usize = loop {
        let mut line = Vec::new();
        if headers.read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
            return if headers.limit() == 0 { Err("text that is not the protocol".into()) } else { Ok(None) };
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.split_once("content-length:"), length) {
            (Some((_, number)), _) => length = number.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            (None, _) => {}
        }
    };
    if length > MOST_MESSAGE_BYTES {
        return Err(format!("a message of over {} MiB", MOST_MESSAGE_BYTES >> 20));
    }
    let mut body = vec![0; length];
    if stream.read_exact(&mut body).await.is_err() {
        return Ok(None);
    }
    let body = String::from_utf8_lossy(&body);
    if let Some(excess) = json_excess(&body) {
        return Err(format!("a message that {excess}"));
    }
    let message = serde_json::from_str(&without_lone_surrogates(&body)).ok().filter(Value::is_object);
    message.map(Some).ok_or_else(|| "a message that is not JSON".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_from(text: &str) -> Result<Option<Value>, String> {
        read(&mut text.as_bytes()).await
    }

    #[tokio::test]
    async fn chatter_is_skipped_and_a_broken_frame_is_named() {
        let chatty = "Starting…\n\nready content-length: 7\r\nContent-Type: x\r\n\r\n{\"a\":1}";
        assert_eq!(read_from(chatty).await, Ok(Some(json!({"a": 1}))));
        assert_eq!(read_from("Content-Length: 7\r\n\r\n{").await, Ok(None));
        assert_eq!(read_from("Content-Length: 1\r\n\r\n7").await, Err("a message that is not JSON".into()));
        assert_eq!(
            read_from("Content-Length: 999999999\r\n\r\n").await,
            Err("a message of over 32 MiB".into())
        );
        let deep = format!("Content-Length: 200\r\n\r\n{}", "[".repeat(200));
        assert_eq!(read_from(&deep).await, Err("a message that nests over 100 levels deep".into()));
        assert_eq!(read_from(&"y\n".repeat(40_000)).await, Err("text that is not the protocol".into()));
    }

    #[tokio::test]
    async fn half_a_character_does_not_cost_the_message() {
        let body = r#"{"a":"\ud83d\ude00 \ud83d… \\ud83d \n"}"#;
        let read = read_from(&format!("Content-Length: {}\r\n\r\n{body}", body.len())).await;
        assert_eq!(read, Ok(Some(json!({"a": "😀 \u{fffd}… \\ud83d \n"}))));
    }
}
