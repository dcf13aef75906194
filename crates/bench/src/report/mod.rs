//! What runs add up to: figures, the leaderboard, comparisons and documents.

mod board;
mod compare;
mod digest;
mod export;

pub use board::{Filter, Group, Leaderboard, Row};
pub use compare::{Comparison, Metric};
pub use digest::{About, Figures, PromptHeading};
pub(crate) use digest::{Digest, is_same_model};
pub use export::{CriteriaMode, ExportFormat};
