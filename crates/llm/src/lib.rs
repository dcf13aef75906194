//! One streaming interface over every model wire.

mod adjustments;
mod arguments;
mod client;
mod draft;
mod endpoint;
mod error;
mod failure;
mod frames;
mod http;
mod model;
pub mod offline;
mod prompt;
mod quirks;
mod reader;
mod relayed;
mod retry;
mod secrets;
#[cfg(test)]
mod tests;
mod text_calls;
mod trace;
mod wire;

pub use arguments::parse_arguments;
pub use client::connect;
pub use endpoint::{
    Abilities, Auth, Endpoint, Price, Recovery, Renewer, RetryPolicy, Signer, ToolCalls, Tuning, WireKind,
};
pub use error::{ErrorKind, LlmError};
pub use http::{fetch_json, http_client};
pub use model::{Delta, Model, Request};
pub use quirks::efforts;
pub use relayed::{Forwarded, Handover, forward};
