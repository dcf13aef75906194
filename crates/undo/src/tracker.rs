use std::sync::Arc;

use prill_protocol::{ChangedFiles, Record};

use crate::error::Result;
use crate::files::{Gaps, Recorded, Scope, Snapshots, Ticket, TrackerOptions};

/// Records what tool calls do to one project's files. Every method but `new` and `warm_up` blocks.
#[derive(Clone)]
pub struct Tracker {
    pub(crate) snapshots: Arc<Snapshots>,
}

impl Tracker {
    /// Does no I/O.
    pub fn new(options: TrackerOptions) -> Self {
        Self { snapshots: Arc::new(Snapshots::new(options, true)) }
    }

    /// One that walks the tree for each command, as `new` does only where it cannot watch it.
    pub fn walking(options: TrackerOptions) -> Self {
        Self { snapshots: Arc::new(Snapshots::new(options, false)) }
    }

    /// Takes the baseline in the background, so that the first command need not wait for it.
    pub fn warm_up(&self) {
        self.snapshots.warm_up();
    }

    /// Whether what commands change can be undone.
    pub fn covers_tree(&self) -> bool {
        self.snapshots.covers_tree()
    }

    pub fn gaps(&self) -> Result<Gaps> {
        self.snapshots.gaps()
    }

    pub fn before(&self, conversation: &str, scope: Scope) -> Result<Ticket> {
        self.snapshots.before(conversation, &scope)
    }

    /// The record to log after the call's result, if it changed anything or was not covered.
    pub fn after(&self, ticket: Ticket) -> Result<Option<Record>> {
        Ok(self.changes(ticket)?.map(|recorded| recorded.into_record(false)))
    }

    /// The same, for a log that is on another machine.
    pub fn changes(&self, ticket: Ticket) -> Result<Option<Recorded>> {
        if ticket.is_covered() { self.snapshots.after(ticket) } else { Ok(Some(Recorded::default())) }
    }

    /// The record to log for a call that may change files with no snapshot, so that a revert says so.
    pub fn unrecorded() -> Record {
        Recorded::default().into_record(false)
    }
}

pub(crate) fn is_unrecorded(changed: &ChangedFiles) -> bool {
    changed.snapshot.is_empty()
}

impl Recorded {
    pub fn into_record(self, recovered: bool) -> Record {
        let Self { snapshot, count, paths } = self;
        Record::Changed(ChangedFiles { snapshot, count: count as usize, paths, recovered })
    }
}
