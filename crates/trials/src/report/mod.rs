//! What trials add up to: standings, a grid, a pick, and one trial in full.

mod adopt;
mod detail;
mod doubt;
mod pick;
#[cfg(test)]
mod simulation;
mod standings;
mod tally;
#[cfg(test)]
mod tests;
mod words;

pub use adopt::{Adopted, adopt, only_tunes};
pub use detail::{Call, Detail, Step};
pub use doubt::Doubt;
pub use pick::{Aim, Criterion, Pick, Verdict};
pub use standings::{Attempt, Kind, Report, Standing, TaskRow, Versus};
pub use words::{dollars, duration};
