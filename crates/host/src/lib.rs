//! Files, search and processes behind one trait.
