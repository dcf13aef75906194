//! From settings to a model that answers: the registry, keys and local servers.
//!
//! A name becomes a `Target` (which provider, which settings), then a `Site` (its URL, key and
//! what the server there reports), then a model. Nothing here prints.

mod address;
mod cache;
mod catalog;
mod checks;
mod cloud;
mod connect;
mod directory;
mod error;
mod fallback;
mod info;
mod key;
mod listing;
mod local;
mod ollama;
mod provider;
mod registry;
mod resolve;
mod site;
mod target;

pub use catalog::{ModelList, ProviderInfo, check, models, models_with, provider, providers};
pub use checks::{Finding, Status, Tested, diagnose, test_connection};
pub use cloud::bedrock::s3_signer;
pub use connect::{ConnectError, Connected, Connecting, Interview, connect};
pub use directory::{chosen_key_variables, is_key_variable};
pub use error::ProviderError;
pub use info::ModelInfo;
pub use local::{LocalServer, discover};
pub use resolve::{Resolved, resolve};
pub use target::Choice;
