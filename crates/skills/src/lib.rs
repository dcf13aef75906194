//! Offers skills to the model, and carries the bundled ones.

mod bundled;
mod catalogue;
mod instructions;
mod library;
mod wording;

pub use catalogue::{catalogue, catalogue_at_start_of, catalogue_update, search};
pub use instructions::{Loading, body_of};
pub use library::Library;
pub use prill_config::skills::{Scope, Skill};
