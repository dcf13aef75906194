//! What a conversation looks like, for both interactive front ends. Events go into a [`Transcript`],
//! and each of its blocks comes out as [`Row`]s. Nothing here touches a terminal.

mod activity;
mod approval;
mod block;
mod diff;
mod draw;
mod highlight;
mod markdown;
mod options;
mod row;
mod theme;
mod transcript;
mod wrap;

pub use activity::Activity;
pub use approval::{Approval, Asked};
pub use block::{Block, Kind, Tool, ToolState};
pub use diff::diff;
pub use draw::{BlockView, checklist};
pub use markdown::{MarkdownStream, markdown};
pub use options::{Look, Options, ToolOutput, Verbosity};
pub use row::{Row, copy};
pub use theme::{Depth, Theme};
pub use transcript::{Transcript, Waiting};
pub use wrap::{clip, plain, width};

/// Of one message. Its rows can take some hundred times as much memory.
const MAX_DRAWN_BYTES: usize = 1 << 20;
