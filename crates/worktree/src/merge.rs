//! A three-way merge of a worktree's changes with the project's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::apply;
use crate::conflicts::has_markers;
use crate::disk::{self, Content, Kind, off_thread};
use crate::error::{Result, WorktreeError};
use crate::store::{Change, Merged, Store};

/// What is in these runs programs or loosens guards.
const PROTECTED: [&str; 2] = [".git", ".prill"];

pub struct Merge {
    /// What `apply` does to the project, as a unified diff.
    pub diff: String,
    /// The project's files that it writes or deletes.
    pub paths: Vec<PathBuf>,
    /// The project's files that cannot take the worktree's change. They are in neither `diff` nor `paths`.
    pub conflicts: Vec<PathBuf>,
    project: PathBuf,
    changes: Vec<Change>,
    /// `conflicts` as they were found, since that list is the caller's to change.
    unsettled: Vec<PathBuf>,
}

impl std::fmt::Debug for Merge {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { paths, conflicts, .. } = self;
        formatter.debug_struct("Merge").field("paths", paths).field("conflicts", conflicts).finish()
    }
}

impl Merge {
    pub(crate) async fn work_out(store: &Store, project: &Path, theirs: Vec<Change>) -> Result<Self> {
        let root = project.to_owned();
        let sides = off_thread(move || {
            let with_ours = |change: Change| Ok((disk::read(&root, &change.path)?, change));
            theirs.into_iter().map(with_ours).collect::<Result<Vec<_>>>()
        })
        .await?;
        let folded = |path: &Path| path.to_string_lossy().to_lowercase();
        let deleted: BTreeSet<_> =
            sides.iter().filter(|(_, it)| it.new.is_none()).map(|(_, it)| folded(&it.path)).collect();

        let (mut changes, mut conflicts) = (Vec::new(), Vec::new());
        for (ours, Change { path, old: base, new: theirs }) in sides {
            // Where case is ignored, the new name of a renamed file finds the one that is to be deleted.
            let is_recased = base.is_none() && ours.is_some() && deleted.contains(&folded(&path));
            let is_protected =
                path.iter().any(|part| PROTECTED.iter().any(|name| part.eq_ignore_ascii_case(name)));
            match merged(store, &ours, &base, &theirs).await?.filter(|_| !is_recased) {
                Some(new) if new == ours => {}
                Some(new) if !is_protected => changes.push(Change { path, old: ours, new }),
                _ => conflicts.push(path),
            }
        }
        let root = project.to_owned();
        let (changes, blocked) = off_thread(move || Ok((apply::blocked(&root, &changes)?, changes)))
            .await
            .map(|(blocked, changes)| {
                changes.into_iter().partition::<Vec<_>, _>(|it| !blocked.contains(&it.path))
            })?;
        conflicts.extend(blocked.into_iter().map(|change| change.path));
        conflicts.sort();

        let tree = |side: fn(&Change) -> &Option<Content>| {
            store
                .tree_of(changes.iter().filter_map(|it| Some((it.path.clone(), side(it).clone()?))).collect())
        };
        let (old, new) = tokio::try_join!(tree(|change| &change.old), tree(|change| &change.new))?;
        let conflicts: Vec<_> = conflicts.iter().map(|path| project.join(path)).collect();
        Ok(Self {
            diff: store.diff(&old, &new).await?,
            paths: changes.iter().map(|change| project.join(&change.path)).collect(),
            unsettled: conflicts.clone(),
            conflicts,
            project: project.to_owned(),
            changes,
        })
    }

    /// Writes every change or none. It refuses if there are conflicts, or if one of `paths` has changed.
    pub async fn apply(self) -> Result<()> {
        if !self.unsettled.is_empty() {
            return Err(WorktreeError::Conflicts(self.unsettled));
        }
        off_thread(move || apply::all_or_nothing(&self.project, &self.changes)).await
    }
}

/// `None` is a conflict, and `Some(None)` is no file.
async fn merged(
    store: &Store,
    ours: &Option<Content>,
    base: &Option<Content>,
    theirs: &Option<Content>,
) -> Result<Option<Option<Content>>> {
    let is_marked = |side: &Option<Content>| side.as_ref().is_some_and(|it| has_markers(&it.bytes));
    if is_marked(theirs) && !is_marked(ours) {
        return Ok(None);
    }
    if let Some(side) = changed_side(ours, base, theirs) {
        return Ok(Some(side.clone()));
    }
    let (Some(ours), Some(base), Some(theirs)) = (ours, base, theirs) else { return Ok(None) };
    if [ours, base, theirs].iter().any(|side| side.kind == Kind::Link) {
        return Ok(None);
    }
    let bytes = match changed_side(&ours.bytes, &base.bytes, &theirs.bytes) {
        Some(bytes) => Some(bytes.clone()),
        None => match store.merge_lines(&ours.bytes, &base.bytes, &theirs.bytes).await? {
            Merged::Clean(bytes) => Some(bytes),
            Merged::Marked(_) | Merged::Binary => None,
        },
    };
    let kind = changed_side(&ours.kind, &base.kind, &theirs.kind);
    Ok(kind.zip(bytes).map(|(kind, bytes)| Some(Content { kind: *kind, bytes })))
}

/// `None` if both changed, in different ways.
fn changed_side<'a, T: PartialEq>(ours: &'a T, base: &T, theirs: &'a T) -> Option<&'a T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}
