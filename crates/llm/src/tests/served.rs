//! A loopback server with set responses, and asking it.

use prill_protocol::Secret;
use prill_testkit::{Response, Server};

use super::fixtures::chat_stream;
use super::*;
use crate::{Auth, LlmError, Model, connect};

pub const KEY: &str = "sk-test/0123456789";

pub fn saying(text: &str) -> Response {
    Response::events(chat_stream([json!({"content": text})], "stop"))
}

pub fn refusing(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message}}))
}

/// The last response is repeated.
pub fn serve(responses: impl Into<Vec<Response>>) -> Server {
    let mut responses = responses.into();
    Server::start(move |_| if responses.len() > 1 { responses.remove(0) } else { responses[0].clone() })
}

pub fn at(server: &Server) -> Endpoint {
    let (auth, key_source) = (Auth::Key(Secret::new(KEY)), Some("ACME_API_KEY".to_owned()));
    Endpoint { base_url: format!("{}/v1", server.url()), auth, key_source, ..plain_chat() }
}

/// The reply's text, and the deltas on the way to it.
pub async fn send(model: &dyn Model, messages: &[Message]) -> (Result<String, LlmError>, Vec<Delta>) {
    let mut deltas = Vec::new();
    let outcome = model.reply(request(&tools(), messages), &mut |delta| deltas.push(delta)).await;
    (outcome.map(|reply| reply.text()), deltas)
}

pub async fn ask(endpoint: Endpoint) -> (Result<String, LlmError>, Vec<Delta>) {
    send(&*connect(endpoint), &[user("Hi")]).await
}

pub fn text(piece: &str) -> Delta {
    Delta::Text(piece.to_owned())
}
