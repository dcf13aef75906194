//! Runs contenders on tasks under a seal, and picks one.
