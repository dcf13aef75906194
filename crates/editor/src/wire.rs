//! Lines on stdin and stdout. Each has a thread, so a client that stops reading holds up nothing else.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;
use std::{fmt, thread};

use prill_text::{json_excess, without_lone_surrogates};
use serde::Serialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) const MAX_MESSAGE_BYTES: usize = 32 << 20;
pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
/// How long a client has to read the rest, after a signal.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Wire {
    /// Ends with the input. A line that is past a limit or is not text is answered here, and left out.
    pub(crate) lines: mpsc::Receiver<String>,
    pub(crate) output: Output,
    /// By a signal, or because the client has closed its end of stdout.
    pub(crate) stop: CancellationToken,
}

#[derive(Clone)]
pub(crate) struct Output(mpsc::UnboundedSender<Outgoing>);

enum Outgoing {
    Line(String),
    Mark(oneshot::Sender<()>),
}

#[derive(Serialize)]
pub(crate) struct Error {
    code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    pub(crate) fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: None }
    }
}

impl Wire {
    pub fn on_stdio(stop: CancellationToken) -> io::Result<Self> {
        let (output, outgoing) = mpsc::unbounded_channel();
        let (output, (incoming, lines)) = (Output(output), mpsc::channel(1));
        let (refusals, on_failure) = (output.clone(), stop.clone());
        thread::Builder::new().spawn(move || read(&incoming, &refusals))?;
        thread::Builder::new().spawn(move || write(outgoing).inspect_err(|_| on_failure.cancel()))?;
        Ok(Self { lines, output, stop })
    }
}

impl Output {
    pub(crate) fn line(&self, line: String) {
        let _ = self.0.send(Outgoing::Line(line));
    }

    pub(crate) fn answer(&self, id: &Value, answer: Result<Value, Error>) {
        let message = match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.line(message.to_string());
    }

    /// Waits until all that was sent is written.
    pub(crate) async fn drain(&self, stop: &CancellationToken) {
        let (mark, reached) = oneshot::channel();
        let _ = self.0.send(Outgoing::Mark(mark));
        tokio::select! {
            _ = reached => {}
            () = async { stop.cancelled().await; tokio::time::sleep(LAST_WORDS).await } => {}
        }
    }
}

fn write(mut outgoing: mpsc::UnboundedReceiver<Outgoing>) -> io::Result<()> {
    while let Some(next) = outgoing.blocking_recv() {
        match next {
            // JSON allows these two in a string, but JavaScript's `readline` ends a line at them.
            Outgoing::Line(line) => {
                let line = line.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029") + "\n";
                io::stdout().write_all(line.as_bytes())?;
            }
            Outgoing::Mark(reached) => drop(reached),
        }
    }
    Ok(())
}

fn read(lines: &mpsc::Sender<String>, output: &Output) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut bytes = Vec::new();
        if input.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        if bytes.len() > MAX_MESSAGE_BYTES && !bytes.ends_with(b"\n") {
            let cause =
                format!("the message is longer than {} MiB; send less at once", MAX_MESSAGE_BYTES >> 20);
            output.answer(&leading_id(&bytes), Err(Error::new(INVALID_REQUEST, cause)));
            input.skip_until(b'\n')?;
            continue;
        }
        match str::from_utf8(&bytes).map(str::trim) {
            Ok("") => {}
            Ok(line) => match json_excess(line) {
                Some(excess) => {
                    let cause = format!("the message {excess}; send a simpler one");
                    output.answer(&leading_id(&bytes), Err(Error::new(INVALID_REQUEST, cause)));
                }
                None if lines.blocking_send(without_lone_surrogates(line).into_owned()).is_ok() => {}
                None => return Ok(()),
            },
            Err(_) => {
                let error = Error::new(PARSE_ERROR, "the message is not UTF-8; encode it as that");
                output.answer(&Value::Null, Err(error));
            }
        }
    }
}

pub(crate) fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number() || id.is_null()
}

/// The id in the start of a message, without which the client would wait for its answer for ever.
fn leading_id(start: &[u8]) -> Value {
    struct Finder<'a>(&'a mut Value);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while map.next_key::<String>()?.is_some_and(|key| key != "id") {
                map.next_value::<IgnoredAny>()?;
            }
            let id = map.next_value::<&RawValue>()?.get();
            if !id.starts_with(['[', '{']) {
                *self.0 = serde_json::from_str(id).unwrap_or_default();
            }
            Ok(())
        }
    }

    let mut id = Value::Null;
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(Finder(&mut id));
    if is_id(&id) { id } else { Value::Null }
}
