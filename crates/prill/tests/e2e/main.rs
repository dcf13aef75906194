//! The real binary, against a scripted model.
#![allow(clippy::unwrap_used)]

mod bench;
mod bench_scores;
mod compaction;
mod connecting;
mod crashes;
mod dashboard;
mod failures;
mod fleet;
mod goals;
mod guards;
mod harness;
mod hooks;
mod images;
mod importing;
mod instructions;
mod lsp;
mod mcp;
mod mcp_http;
mod mining;
mod picking;
mod repl;
mod scripting;
mod sessions;
mod settings;
mod skills;
mod sub_agents;
mod trials;
mod tui;
mod tui_faults;
mod turns;
mod undo;
mod web;
