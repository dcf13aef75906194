//! Brings the project's side of each conflict into the worktree, for the sub-agent to settle.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Worktree;
use crate::disk::{self, Content, Kind, off_thread};
use crate::error::{At, Result};
use crate::store::{Change, LABELS, Merged};

/// Whether any part of a conflict that was marked in `bytes` is still there.
pub(crate) fn has_markers(bytes: &[u8]) -> bool {
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).any(|line| {
        let mut markers = ["<<<<<<< ", "||||||| ", ">>>>>>> "].into_iter().zip(LABELS);
        markers.any(|(sign, label)| line.strip_prefix(sign.as_bytes()) == Some(label.as_bytes()))
    })
}

impl Worktree {
    /// Puts conflict markers where the project has changed the same lines, and returns the files that
    /// have some. Whatever replaces the markers is then merged as it is.
    ///
    /// Nothing may be running in the worktree, since this writes there from outside the sandbox. A file
    /// that the worktree did not start with is never read into it: the project's may be a hidden one.
    pub async fn mark_conflicts(&mut self) -> Result<Vec<PathBuf>> {
        let (mut marked, mut caught_up) = (Vec::new(), Vec::new());
        for Change { path, old, new } in self.changes().await? {
            let is_text = |side: &Content| side.kind != Kind::Link;
            let (Some(base), Some(theirs)) = (old.filter(is_text), new.filter(is_text)) else { continue };
            if has_markers(&theirs.bytes) {
                marked.push(path);
                continue;
            }
            let ours =
                disk::read(&self.project, &path)?.filter(|ours| is_text(ours) && ours.bytes != base.bytes);
            let Some(ours) = ours else { continue };
            if let Merged::Marked(bytes) =
                self.store.merge_lines(&ours.bytes, &base.bytes, &theirs.bytes).await?
            {
                let (root, within) = (self.path.clone(), path.clone());
                off_thread(move || replace(&root, &within, &Content { kind: theirs.kind, bytes })).await?;
                caught_up.push((path.clone(), Content { kind: base.kind, bytes: ours.bytes }));
                marked.push(path);
            }
        }
        // Last, so that a crash leaves a conflict rather than a merge that drops the project's side.
        if !caught_up.is_empty() {
            self.base = self.store.amended(&self.base, caught_up).await?;
            self.record()?;
        }
        Ok(marked)
    }
}

/// By a rename, so that the sub-agent's version is never gone, and no other name of it is written through.
fn replace(root: &Path, path: &Path, content: &Content) -> Result<()> {
    let aside = tempfile::tempdir_in(root.with_added_extension("base")).at(root)?;
    let (draft, file) = (aside.path().join("draft"), root.join(path));
    disk::write(&draft, content).and_then(|()| fs::rename(&draft, &file)).at(&file)
}
