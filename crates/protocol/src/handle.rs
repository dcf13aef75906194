use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{Event, Op};

/// A front end's only hold on a session.
pub struct SessionHandle {
    ops: UnboundedSender<Op>,
    events: UnboundedReceiver<Event>,
}

/// The session's end of a [`SessionHandle`].
pub struct SessionPort {
    pub ops: UnboundedReceiver<Op>,
    pub events: UnboundedSender<Event>,
}

pub fn connect() -> (SessionHandle, SessionPort) {
    let (send_op, ops) = unbounded_channel();
    let (send_event, events) = unbounded_channel();
    (SessionHandle { ops: send_op, events }, SessionPort { ops, events: send_event })
}

impl SessionHandle {
    /// A session that has ended ignores `op`; [`Self::next`] reports the end.
    pub fn send(&self, op: Op) {
        let _ = self.ops.send(op);
    }

    /// For ops from another task, such as one that catches signals.
    pub fn sender(&self) -> UnboundedSender<Op> {
        self.ops.clone()
    }

    /// `None` once the session has ended.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// As dropping it does, but this waits until the session has ended.
    pub async fn hang_up(self) {
        let Self { ops, mut events } = self;
        drop(ops);
        while events.recv().await.is_some() {}
    }
}
