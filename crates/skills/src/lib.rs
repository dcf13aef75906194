//! Finds skills, and carries the bundled ones.
