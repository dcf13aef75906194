//! What a shell command would do, as far as its text shows. Nothing here runs it or reads the disk.
//!
//! The parser is prill's own because the two published ones misread everyday commands.
//! tree-sitter-bash 0.25 joins the line after `a | b | c` to `c` without an error. brush-parser 0.4
//! takes `( (rm x) )` for arithmetic, and fails or takes exponential time on a commit message in
//! `"$(cat <<EOF …)"` that has a stray quote or bracket.

mod arg;
mod expand;
mod find;
mod grammar;
mod programs;
mod redirects;
mod syntax;
mod walk;
mod words;

pub use arg::{Arg, Options};
pub use grammar::simple_command;
pub use programs::is_shell;
pub use walk::{Command, Part, Script, Start, Step, analyze};
