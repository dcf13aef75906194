//! Trials on Temporal.
