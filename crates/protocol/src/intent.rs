use serde::{Deserialize, Serialize};

/// What a tool call is about to do. The gate decides on this, and an approval shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// One line for people, such as `src/main.rs` or `cargo test`.
    pub title: String,
    pub effect: Effect,
}

/// Paths are absolute, on the machine that the tools run on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    /// Reads a file, or what is under a folder.
    Read {
        path: String,
    },
    Write {
        path: String,
        diff: String,
    },
    Delete {
        path: String,
    },
    Command {
        command: String,
        background: bool,
    },
    /// Types into a background process, which may well be a shell.
    ProcessInput {
        command: String,
        input: String,
    },
    /// Touches only what the conversation itself owns, such as polling its own process.
    Internal,
}
