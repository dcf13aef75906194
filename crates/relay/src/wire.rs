//! What the server, its peers and its own user say to each other, as JSON.

use prill_protocol::{Event, Input, Level, Op};
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 1;
/// How the bootstrap script hands over its token, since arguments are public.
pub const TOKEN_VARIABLE: &str = "PRILL_BOOTSTRAP_TOKEN";

pub(crate) const REGISTER: &str = "/remote/register";
pub(crate) const CONTROL: &str = "/remote/control";
pub(crate) const TOOLS: &str = "/remote/tools";
pub(crate) const CHAT: &str = "/remote/chat";
/// On a chat's request: the number of the conversation to go on with.
pub(crate) const RESUME_HEADER: &str = "x-prill-resume";

/// For a registration, and for a line on the control connection.
pub(crate) const MAX_NOTE_BYTES: usize = 16 << 10;
pub(crate) const MAX_OP_BYTES: usize = 4 << 20;
/// An event can hold a whole conversation, with its pictures.
pub(crate) const MAX_EVENT_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Registration {
    pub version: u32,
    /// A wish: the server gives the name.
    pub name: String,
    /// A secret that is the same each time this machine joins this relay from this folder.
    pub identity: String,
    pub folder: String,
    pub system: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub name: String,
    pub token: String,
    pub token_ttl_ms: u64,
    pub heartbeat_interval_ms: u64,
    pub heartbeat_timeout_ms: u64,
}

/// From the server, on the control connection.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Order {
    /// Use this one from now on.
    Token {
        token: String,
    },
    /// Dial [`TOOLS`], and serve the host there.
    Open,
    Error {
        message: String,
    },
}

/// From the peer, on the control connection.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Word {
    /// Void my tokens.
    Leave,
    Error {
        message: String,
    },
}

/// From the server, on the chat connection. The peer sends `Op`s.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Told {
    Event(Box<Event>),
    /// The session is over, or never began. A stream that ends without this was cut.
    End {
        error: Option<String>,
    },
}

/// What gives the user their words back. Other ops are about a turn or a menu, and lose nothing of theirs.
pub(crate) fn unsent(op: Op, cause: &str) -> Vec<Event> {
    let Input { text, images } = match op {
        Op::Submit { input, .. } => input,
        Op::Command { line } => Input { text: line, images: Vec::new() },
        _ => return Vec::new(),
    };
    let notice = Event::Notice { level: Level::Error, text: format!("Not sent: {cause}.") };
    vec![notice, Event::InputReturned { text, images }]
}

/// From the host's user, on the Unix socket.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Errand {
    List,
    Revoke {
        name: String,
    },
    /// After the answer, the socket is a stream to that peer's tools.
    Open {
        name: String,
    },
}

/// Only [`Errand::List`] gets any peers.
pub(crate) type Answer = Result<Vec<Listed>, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub is_online: bool,
    pub is_chatting: bool,
    /// Where its last connection came from, which may be a proxy.
    pub address: String,
    /// This and `folder` are the peer's own word.
    pub system: String,
    pub folder: String,
}
