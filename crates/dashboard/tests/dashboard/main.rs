//! The server over real HTTP, against a scripted model. `scripts/test-real dashboard` tests the page.
#![allow(clippy::unwrap_used)]

mod guards;
mod harness;
mod jobs;
mod keys;
mod routes;
mod trials;
