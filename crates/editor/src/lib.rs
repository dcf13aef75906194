//! JSON-RPC and ACP servers over a session.
