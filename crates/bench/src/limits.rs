//! How much the bench takes in. docs/limits.md has the same numbers.

pub(crate) const SET_BYTES: u64 = 64 << 20;
pub(crate) const PROMPTS: usize = 50_000;
/// In one set. A parsed value takes far more memory than its text.
pub(crate) const VALUES: usize = 1_000_000;
pub(crate) const COLUMNS: usize = 1000;
/// For one prompt's pictures together.
pub(crate) const PICTURE_BYTES: u64 = 20 << 20;
/// For a run's file, and for its journal.
pub(crate) const RUN_BYTES: u64 = 1 << 30;
/// For the files of tags and of muted runs.
pub(crate) const NOTES_BYTES: u64 = 16 << 20;
pub(crate) const REPEATS: u32 = 100;
/// In one job: prompts, times models, times repeats.
pub(crate) const CASES: usize = 1_000_000;
