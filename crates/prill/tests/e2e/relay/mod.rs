//! `prill --server`, with peers that join it by the bootstrap line.

mod bootstrap;
mod chat;
mod limits;
mod messages;
mod peers;
mod refusals;
mod rig;
mod slow;
mod wire;
