//! Reads other agents' conversations.
