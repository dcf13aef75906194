use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a tool call is about to do. The gate decides on this, and an approval shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    /// One line for people, such as `src/main.rs` or `cargo test`.
    pub title: String,
    pub effect: Effect,
    pub reach: Reach,
}

/// How far a call reaches beyond the sandbox. A call that runs is not held back by this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reach {
    /// A read, an internal call, or something that the sandbox confines.
    Confined,
    /// A command with no sandbox to hold it, or a change outside the project with the sandbox off.
    Unconfined,
    /// A confined command that gets the network, or input for one.
    Network { reason: String },
    /// A command that leaves the sandbox, input for one, or a change that commands could not make.
    Outside { reason: String },
}

/// Paths are absolute, on the machine that the tools run on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// One request for a page. Each redirect is another.
    Fetch {
        url: String,
        /// In lower case ASCII, with the port unless that is the scheme's own.
        host: String,
        /// Such as `127.0.0.1 is a loopback address`. Only the user can allow that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        private: Option<String>,
    },
    WebSearch {
        query: String,
        /// Who gets the query.
        provider: String,
    },
    /// The names are the server's own, whatever the model knows the tool as.
    Mcp {
        server: String,
        tool: String,
        /// For people to read.
        arguments: String,
        /// The server's own claim.
        is_read_only: bool,
    },
    /// Touches only what the conversation itself owns, such as polling its own process.
    Internal,
}
