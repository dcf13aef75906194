//! Bytes to text and back: encodings, clipping and safe printing. Nothing here does I/O.

mod clip;
mod diff;
mod document;
mod encoding;
mod ignore_rules;
mod json;
mod lines;
mod mask;
mod printable;
mod shell;
mod suggest;
mod table;
mod terminal_output;
mod words;

pub use clip::{byte_size, head, one_line, tail, window};
pub use diff::{DIFF_TIME, Hunk, diff, diff_lines, diff_until, hunks, unified};
pub use document::{Document, Splice, SpliceError};
pub use encoding::{TextEncoding, decode};
pub use ignore_rules::{IGNORE_FILE_BYTES, IGNORE_FILE_GLOBS, ignore_rules};
pub use json::{has_too_many_json_values, json_excess, without_lone_surrogates};
pub use lines::{Line, LineBreaks};
pub use mask::{MASK, MaskStream, Masker};
pub use printable::{printable, printable_json};
pub use shell::{shell_line, shell_word};
pub use similar::{DiffOp, DiffTag};
pub use suggest::{is_same_name, nearest};
pub use table::table;
pub use terminal_output::OutputCleaner;
pub use words::{counted, fill};
