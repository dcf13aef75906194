//! Turns settings into live sessions.
