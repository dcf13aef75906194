//! The tests of crates/tools, on a `prill peer` at the end of the chosen transport.
#![allow(clippy::unwrap_used)]

#[path = "../../../tools/tests/tools/commands.rs"]
mod commands;
#[path = "../../../tools/tests/tools/editing.rs"]
mod editing;
#[path = "../../../tools/tests/tools/files.rs"]
mod files;
#[path = "../../../tools/tests/tools/finding.rs"]
mod finding;
mod machine;
#[path = "../../../tools/tests/tools/pictures.rs"]
mod pictures;
#[path = "../../../tools/tests/tools/processes.rs"]
mod processes;
#[path = "../../../tools/tests/tools/properties.rs"]
mod properties;
#[path = "../../../tools/tests/tools/reach.rs"]
mod reach;
#[path = "../../../tools/tests/tools/reading.rs"]
mod reading;
#[path = "../../../tools/tests/tools/rig.rs"]
mod rig;
#[path = "../../../tools/tests/tools/specs.rs"]
mod specs;
