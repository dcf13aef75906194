//! A host over a byte stream, and the peer at its other end.
