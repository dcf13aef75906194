//! One host on one connection.

use std::sync::Arc;

use prill_host::HostError;
use serde::Serialize;

use crate::link::{Connection, Terms};
use crate::opening::{Open, Opened};
use crate::wire::{Envelope, kind};
use crate::{Call, Link, Pending};

const MAX_OPENED_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    /// The peer sees the cancel before it starts.
    Cancelled,
    Ahead,
}

#[derive(Clone)]
pub struct Channel {
    pub link: Link,
    pub connection: Arc<Connection>,
    pub host: u64,
}

impl Channel {
    /// The peer opens a host before it reads the next frame, so calls need not wait for the reply.
    pub fn open(
        link: &Link,
        connection: Arc<Connection>,
        open: &Open,
    ) -> Result<(Self, Pending<Opened>), HostError> {
        let terms = Terms {
            changes: false,
            max_reply_bytes: MAX_OPENED_BYTES,
            time_limit: link.brief_limit(),
            is_detached: true,
        };
        let host = link.new_id();
        let opening = connection.ask(kind::OPEN, host, &encode(open)?, terms)?;
        Ok((Self { link: link.clone(), connection, host }, opening))
    }

    pub fn send<C: Call>(&self, call: &C, manner: Manner) -> Result<Pending<C::Reply>, HostError> {
        let is_ahead = manner == Manner::Ahead;
        let envelope =
            Envelope { host: self.host, name: C::NAME, is_ahead, is_cancelled: manner == Manner::Cancelled };
        let terms = Terms {
            changes: C::CHANGES,
            max_reply_bytes: C::MAX_REPLY_BYTES,
            time_limit: self.link.brief_limit().filter(|_| C::IS_BRIEF),
            is_detached: is_ahead,
        };
        self.connection.ask(kind::CALL, self.link.new_id(), &encode(&(envelope, call))?, terms)
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, HostError> {
    postcard::to_stdvec(value)
        .map_err(|error| HostError::Io { action: "encode the call".into(), cause: error.to_string() })
}
