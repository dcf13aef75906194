//! The agent loop.

mod tool;

pub use tool::{Action, Arguments, CallContext, Tool, ToolError, ToolOutput};
