//! Every server here is the test's own. Cloud URLs are only resolved, which sends nothing.
#![allow(clippy::unwrap_used)]

mod catalog;
mod checks;
mod clouds;
mod fallbacks;
mod keys;
mod local;
mod naming;
mod recovery;
mod servers;
mod user;
