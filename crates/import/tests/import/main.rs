#![allow(clippy::unwrap_used)]

mod claude_code;
mod codex;
mod damage;
mod grok;
mod opencode;
mod pi;
mod recorded;
mod rig;
