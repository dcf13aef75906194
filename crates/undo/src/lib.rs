//! Taking turns back.
//!
//! `files` keeps snapshots and restores them, and knows nothing of the log. The other modules
//! decide from the log which snapshots to restore, and move the conversation's head.

mod error;
mod files;
mod fork;
mod keeper;
mod ledger;
mod preview;
mod rewind;
mod tracker;
mod turns;

pub use error::UndoError;
pub use files::{
    Action, FilePreview, Gaps, Limits, Original, Recorded, Restoration, Scope, Ticket, TrackerOptions,
    is_private, is_repository,
};
pub use fork::fork;
pub use keeper::{Answer, Effort, Errand, Keeper};
pub use preview::{Direction, Preview};
pub use rewind::{Logbook, Plan, What, apply, plan_redo, plan_revert, unfinished};
pub use tracker::Tracker;
pub use turns::{TurnInfo, diff, originals, turns};

#[cfg(test)]
mod tests;
