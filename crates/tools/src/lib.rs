//! The built-in tools. They reach files and processes only through a [`prill_host::Host`].

mod arguments;
mod change;
mod command;
mod diff;
pub mod edit;
mod find;
mod picture;
mod reach;
mod read;
mod seen;
mod toolbox;

pub use arguments::{Args, invalid};
pub use picture::{ImageError, ImageLimits, prepare_image};
pub use toolbox::{ToolOptions, Toolbox};
