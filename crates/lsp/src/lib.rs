//! Language servers: lookups and diagnostics.
