//! Tool calls and thinking that are written in a reply's text.

mod code;
mod examples;
mod parse;
mod render;
mod scan;

pub(crate) use examples::examples;
pub(crate) use render::{describe_tools, render_calls, render_result};
pub(crate) use scan::Scanner;

/// The name of a call whose own could not be read.
pub(crate) const UNNAMED: &str = "unknown";
