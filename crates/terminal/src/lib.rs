//! The terminal front ends.
