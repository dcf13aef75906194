//! JSON-RPC and ACP servers over a session. Both only translate: the work is behind a
//! [`prill_protocol::SessionHandle`], which the binary's [`Backend`] hands out.

pub mod acp;
mod backend;
pub mod rpc;
mod wire;

pub use backend::{
    Backend, Buffer, Checked, McpServer, Opened, Problem, Refusal, SettingsFiles, Severity, Wanted, Workspace,
};
pub use wire::Wire;
