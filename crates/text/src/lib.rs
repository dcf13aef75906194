//! Bytes to text and back: encodings, clipping and safe printing. Nothing here does I/O.

mod clip;
mod encoding;
mod printable;
mod suggest;

pub use clip::{head, one_line, tail};
pub use encoding::{TextEncoding, decode};
pub use printable::{printable, printable_json};
pub use suggest::nearest;
