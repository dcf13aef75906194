//! What snapshots of a tree leave out.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::index::Index;
use super::show::{listed, name};
use super::state::Skip;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gaps {
    /// One sentence on what a user would not expect to be left out, if anything is.
    pub warning: Option<String>,
    /// One sentence on the ignored and private paths, if there are any.
    pub expected: Option<String>,
}

impl Gaps {
    pub(super) fn of(index: &Index) -> Self {
        let mut skipped: BTreeMap<Skip, Vec<_>> = BTreeMap::new();
        for (path, node) in index.iter() {
            if let Some(why) = node.state.skip() {
                skipped.entry(why).or_default().push((Reverse(node.stamp.size), name(Path::new(""), &path)));
            }
        }
        let mut sentence = |reasons: &[Skip]| {
            let clause = |why: &Skip| {
                let mut found = skipped.remove(why)?;
                found.sort();
                let names: Vec<String> = found.into_iter().map(|(_, name)| name).collect();
                Some(format!("{} ({})", listed(&names, names.len()), why.reason()))
            };
            let clauses: Vec<String> = reasons.iter().filter_map(clause).collect();
            (!clauses.is_empty())
                .then(|| format!("undo does not cover what commands do to {}", clauses.join("; ")))
        };
        Self {
            warning: sentence(&[Skip::Oversized, Skip::OverCap, Skip::Unreadable]),
            expected: sentence(&[Skip::Ignored, Skip::Private]),
        }
    }

    pub(super) fn everything(root: &Path, max_files: usize) -> Self {
        let warning = format!(
            "undo does not cover commands here, because {} holds more than {max_files} files; start prill in a project's folder, or add to .gitignore",
            root.display()
        );
        Self { warning: Some(warning), expected: None }
    }
}
