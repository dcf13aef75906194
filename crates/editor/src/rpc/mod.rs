//! `prill rpc`: ops and events as JSON-RPC 2.0.

mod methods;

use std::io::Write;

use prill_protocol::{Event, Op, SessionHandle};
use prill_text::head;
use serde_json::{Value, json};

pub use self::methods::schema;
use self::methods::{CLOSED, Call, EVENT, Empty, InitializeResult, ListResult, TrustStatus, VERSION};
use crate::wire::{Error, INVALID_REQUEST, MAX_MESSAGE_BYTES, Output, PARSE_ERROR, is_id};
use crate::{Backend, Refusal, Wanted, Wire};

const UNKNOWN_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const FAILED: i32 = -32000;
const BAD_SETTINGS: i32 = -32001;
const NOT_INITIALIZED: i32 = -32002;
const UNKNOWN_VERSION: i32 = -32003;
const NO_SESSION: i32 = -32004;
const LISTED: u32 = 100;
/// An error may quote what it is about.
const MOST_QUOTED_BYTES: usize = 400;

/// Returns once the input has ended or the wire is stopped, and the session has ended too.
pub async fn serve(backend: &dyn Backend, wire: Wire) {
    let Wire { mut lines, output, stop } = wire;
    let mut server = Server { backend, output, is_initialized: false, session: None };
    loop {
        tokio::select! {
            line = lines.recv() => match line {
                Some(line) => drop(stop.run_until_cancelled(server.take(&line)).await),
                None => break,
            },
            Some(event) = async { Some(server.session.as_mut()?.next().await) } => server.relay(event),
            () = stop.cancelled() => break,
        }
    }
    server.close().await;
    server.output.drain(&stop).await;
}

struct Server<'a> {
    backend: &'a dyn Backend,
    output: Output,
    is_initialized: bool,
    session: Option<SessionHandle>,
}

struct Request {
    /// `None` for a notification.
    id: Option<Value>,
    method: String,
    params: Value,
}

impl Server<'_> {
    async fn take(&mut self, line: &str) {
        let Some(Request { id, method, params }) = parse(line, &self.output) else { return };
        let answer = match Call::parse(&method, params) {
            Some(Ok(call)) => self.call(call).await,
            Some(Err(cause)) => {
                let cause = format!(
                    "the params of `{method}` are wrong: {}",
                    head(&cause.to_string(), MOST_QUOTED_BYTES)
                );
                Err(Error::new(INVALID_PARAMS, cause + "; see `prill rpc --schema`"))
            }
            None => {
                let cause = format!(
                    "there is no method {:?}; see `prill rpc --schema`",
                    head(&method, MOST_QUOTED_BYTES)
                );
                Err(Error::new(UNKNOWN_METHOD, cause))
            }
        };
        match (id, answer) {
            (Some(id), answer) => self.output.answer(&id, answer),
            (None, Err(error)) => {
                drop(writeln!(std::io::stderr(), "ignored a notification: {:?}", error.message))
            }
            (None, Ok(_)) => {}
        }
    }

    async fn call(&mut self, call: Call) -> Result<Value, Error> {
        Ok(match call {
            Call::Initialize(params) if params.version == VERSION => {
                self.is_initialized = true;
                let prill = env!("CARGO_PKG_VERSION");
                json!(InitializeResult { version: VERSION, prill, max_message_bytes: MAX_MESSAGE_BYTES })
            }
            Call::Initialize(params) => {
                let cause = format!(
                    "this prill speaks version {VERSION} of the protocol, not {}; update it or the client",
                    params.version
                );
                return Err(with_data(UNKNOWN_VERSION, cause, json!({"versions": [VERSION]})));
            }
            _ if !self.is_initialized => return Err(Error::new(NOT_INITIALIZED, "call `initialize` first")),
            Call::Open(params) => {
                self.close().await;
                let opened = self.backend.open(Wanted { resume: params.resume, ..Wanted::default() }).await?;
                self.session.insert(opened.session).send(Op::WantPreviews);
                json!(opened.workspace)
            }
            Call::Close(Empty {}) => {
                self.close().await;
                json!(Empty {})
            }
            Call::List(params) => {
                let sessions = self.backend.list(None, params.all, params.limit.unwrap_or(LISTED)).await?;
                json!(ListResult { sessions })
            }
            Call::Op(op) => {
                let unopened = || Error::new(NO_SESSION, "no session is open; call `session/open` first");
                self.session.as_ref().ok_or_else(unopened)?.send(op);
                json!(Empty {})
            }
            Call::Check(params) => json!(self.backend.check(params.buffer.as_ref())?),
            Call::TrustStatus(Empty {}) => json!(TrustStatus { question: self.backend.trust_question()? }),
            Call::GrantTrust(params) => {
                self.backend.grant_trust(&params.question)?;
                json!(Empty {})
            }
        })
    }

    fn relay(&mut self, event: Option<Event>) {
        let (method, params) = match event {
            Some(event) => (EVENT, json!(event)),
            None => {
                self.session = None;
                (CLOSED, json!(Empty {}))
            }
        };
        self.output.line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    async fn close(&mut self) {
        self.session.iter().for_each(|session| session.send(Op::Shutdown));
        while let Some(session) = &mut self.session {
            let event = session.next().await;
            self.relay(event);
        }
    }
}

/// A line that is no request is answered here.
fn parse(line: &str, output: &Output) -> Option<Request> {
    let invalid = |id: Option<Value>, cause: &str| {
        output.answer(&id.unwrap_or_default(), Err(Error::new(INVALID_REQUEST, cause)));
        None
    };
    let mut message = match serde_json::from_str(line) {
        Ok(Value::Object(message)) => message,
        Ok(Value::Array(_)) => return invalid(None, "batches are not served; send one request on each line"),
        Ok(_) => return invalid(None, "the message is not a request; send a JSON object"),
        Err(cause) => {
            let cause = format!("the message is not JSON ({cause}); send one request on each line");
            output.answer(&Value::Null, Err(Error::new(PARSE_ERROR, cause)));
            return None;
        }
    };
    let id = message.remove("id");
    if !id.as_ref().is_none_or(is_id) {
        return invalid(None, "`id` must be a string or a number");
    }
    if message.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return invalid(id, "`jsonrpc` must be \"2.0\"");
    }
    let Some(Value::String(method)) = message.remove("method") else {
        return invalid(id, "`method` must be a string");
    };
    match message.remove("params").unwrap_or_default() {
        Value::Null => Some(Request { id, method, params: json!({}) }),
        params @ (Value::Object(_) | Value::Array(_)) => Some(Request { id, method, params }),
        _ => invalid(id, "`params` must be an object"),
    }
}

fn with_data(code: i32, message: String, data: Value) -> Error {
    let mut error = Error::new(code, message);
    error.data = Some(data);
    error
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Settings(cause, problems) => {
                with_data(BAD_SETTINGS, cause, json!({"problems": problems}))
            }
            Refusal::NoSuchConversation(cause) | Refusal::Failed(cause) => Self::new(FAILED, cause),
        }
    }
}
