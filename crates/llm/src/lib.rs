//! One streaming interface over every model wire.

mod endpoint;
mod error;
mod model;

pub use endpoint::{Abilities, Auth, Endpoint, Price, RetryPolicy, Signer, ToolCalls, Tuning, WireKind};
pub use error::{ErrorKind, LlmError};
pub use model::{Delta, Model, Request};
