//! A remote host against a peer in this process.
