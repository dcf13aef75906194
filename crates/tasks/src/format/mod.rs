//! A task's folder, and what a trial does with it.

pub(crate) mod changes;
mod foreign;
pub(crate) mod prepared;
pub(crate) mod task;
