//! The tools, resources and prompts of MCP servers.

mod catalogue;
mod connect;
mod content;
mod fault;
mod find;
mod http;
mod hub;
mod link;
mod login;
mod mend;
mod names;
mod prompts;
mod schema;
mod server;
mod sse;
mod stderr;
mod tokens;
mod tools;

pub use content::ResultLimits;
pub use hub::{Hub, Options};
pub use login::Login;
pub use names::is_mcp_name;
pub use prompts::PromptCommand;
pub use server::{Phase, Report, Server};
pub use tools::Offer;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
