//! A meeting point for peers that can only dial out.
