//! Snapshots of files. Requests and replies are plain data, and nothing here knows of the log.
//!
//! ```text
//! format             the version of this layout
//! lock               shared by writers, exclusive for pruning; holds when pruning is due
//! objects/ab/cd…     a file's content or a list of changes, in LZ4, named by its BLAKE3 hash
//! indexes/TREE-N     a tree's last known state, locked by the process that appends to it
//! calls/OWNER-N      where a running call began, for recovery
//! owners/OWNER       the lists of changes that a conversation uses
//! ```

mod calls;
mod commits;
mod disk;
mod gaps;
mod index;
mod journal;
mod merge;
mod originals;
mod prune;
mod resolve;
mod restore;
mod rules;
mod scan;
mod show;
mod snapshots;
mod state;
mod tree;
mod vault;
#[cfg_attr(not(target_os = "linux"), path = "unwatched.rs")]
mod watch;

pub use calls::{Scope, Ticket};
pub use gaps::Gaps;
pub use originals::Original;
pub(crate) use restore::Request;
pub use restore::Restoration;
pub use rules::{is_private, is_repository};
pub(crate) use show::listed;
pub use show::{Action, FilePreview};
pub(crate) use snapshots::Snapshots;
pub use snapshots::{Limits, Recorded, TrackerOptions};
