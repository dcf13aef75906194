//! The hidden paths that are given as globs, such as `**/*.pem`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, escape};

#[derive(Clone, Default)]
pub struct Patterns(GlobSet);

impl Patterns {
    /// An entry that is no glob is left out: it is hidden as the plain path that it also is.
    pub fn new(hidden: &[PathBuf], project: &Path, home: Option<&Path>) -> Self {
        let glob = |entry: &PathBuf| {
            let text = entry.to_str().filter(|text| text.contains(['*', '?', '[', '{']))?;
            let whole = match text.strip_prefix("~/") {
                Some(rest) => format!("{}/{rest}", escape(home?.to_str()?)),
                None if entry.is_absolute() => text.to_owned(),
                // As in an ignore file, a bare name matches at any depth.
                None => format!(
                    "{}/{}{text}",
                    escape(project.to_str()?),
                    if text.contains('/') { "" } else { "**/" }
                ),
            };
            GlobBuilder::new(&whole).literal_separator(true).build().ok()
        };
        Self(GlobSet::new(hidden.iter().filter_map(glob)).unwrap_or_default())
    }

    /// Whether `path`, or a folder above it, matches.
    pub fn cover(&self, path: &Path) -> bool {
        !self.is_empty() && path.ancestors().any(|place| self.0.is_match(place))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
