//! Walking a tree in parallel, with results that do not depend on the threads' timing.

mod ignore_files;
mod search;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

pub use search::search;

use super::files::check_regular;
use super::lock;
use super::paths::{Workspace, check_unmoved, read_error};
use crate::{Found, HostError, Links, ListRequest, Location};

pub fn list(
    workspace: &Workspace,
    request: &ListRequest,
    dropped: &CancellationToken,
) -> Result<Found<String>, HostError> {
    let filter = Filter::new(workspace, &request.root, request.glob.as_deref())?;
    let first = &First::new(request.limit);
    let visit = |entry: &DirEntry| {
        let key = (entry.depth(), entry.path().to_owned());
        if first.is_too_late(&key) {
            return WalkState::Skip;
        }
        if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
            if filter.admits(entry.path()) {
                first.insert(key, workspace.name(entry.path()));
            }
        } else if request.glob.is_none() && entry.depth() > 0 {
            first.insert(key, workspace.name(entry.path()) + "/");
        }
        WalkState::Continue
    };
    let unreadable = walk(workspace, &request.root, dropped, || visit)?;
    Ok(first.take(unreadable))
}

/// Gives each thread a visitor, and returns how many entries could not be read. A hidden folder is
/// visited but not entered.
fn walk<V: FnMut(&DirEntry) -> WalkState + Send>(
    workspace: &Workspace,
    root: &Location,
    dropped: &CancellationToken,
    visitor: impl Fn() -> V,
) -> Result<usize, HostError> {
    check_unmoved(root, Links::Follow)?;
    workspace.check_visible(root)?;
    let metadata = fs::metadata(&root.path).map_err(|error| read_error(root, &error))?;
    if !metadata.is_dir() {
        check_regular(root, &metadata)?;
    }
    root.path.ancestors().try_for_each(ignore_files::check)?;
    // Inside a repository, ignore files above its root must not count.
    let is_in_repository = root.path.ancestors().any(|folder| folder.join(".git").exists());
    let unreadable = &Arc::new(AtomicUsize::new(0));
    let refused = Arc::clone(unreadable);
    let can_enter = move |folder: &Path| {
        ignore_files::check(folder).inspect_err(|_| _ = refused.fetch_add(1, Ordering::Relaxed)).is_ok()
    };
    WalkBuilder::new(&root.path)
        .current_dir(&root.path)
        .hidden(false)
        .require_git(is_in_repository)
        .filter_entry(move |entry| {
            entry.file_name() != ".git"
                && (!entry.file_type().is_some_and(|kind| kind.is_dir()) || can_enter(entry.path()))
        })
        .build_parallel()
        .run(|| {
            let mut visit = visitor();
            Box::new(move |entry| match entry {
                _ if dropped.is_cancelled() => WalkState::Quit,
                Ok(entry) => match visit(&entry) {
                    WalkState::Continue
                        if entry.file_type().is_some_and(|kind| kind.is_dir())
                            && workspace.veil.hides(entry.path()) =>
                    {
                        WalkState::Skip
                    }
                    state => state,
                },
                Err(error) => {
                    unreadable.fetch_add(usize::from(error.is_io()), Ordering::Relaxed);
                    WalkState::Continue
                }
            })
        });
    Ok(unreadable.load(Ordering::Relaxed))
}

/// A glob that narrows a walk. Unlike ripgrep's, it never brings ignored files back.
struct Filter<'a> {
    workspace: &'a Workspace<'a>,
    root: &'a Path,
    glob: Option<GlobMatcher>,
    is_negated: bool,
}

impl<'a> Filter<'a> {
    fn new(workspace: &'a Workspace, root: &'a Location, glob: Option<&str>) -> Result<Self, HostError> {
        let compile = |glob: &str| {
            let glob = glob.trim_start_matches('!');
            let anywhere = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
            let below = if glob.ends_with('/') { "**" } else { "" };
            let glob = format!("{anywhere}{}{below}", glob.trim_start_matches("./"));
            match GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build() {
                Ok(glob) => Ok(glob.compile_matcher()),
                Err(error) => Err(HostError::BadGlob(error.kind().to_string())),
            }
        };
        let is_negated = glob.is_some_and(|glob| glob.starts_with('!'));
        Ok(Self { workspace, root: &root.path, glob: glob.map(compile).transpose()?, is_negated })
    }

    /// Models write globs from the folder that they named, from the workspace, and from `/`.
    fn admits(&self, path: &Path) -> bool {
        let Some(glob) = &self.glob else { return true };
        let is_match = if glob.glob().glob().starts_with('/') {
            glob.is_match(path)
        } else {
            path.strip_prefix(self.root).is_ok_and(|path| glob.is_match(path))
                || glob.is_match(self.workspace.relative(path))
        };
        is_match != self.is_negated
    }
}

/// The items with the smallest keys, and one more to show that there are more.
struct First<K, T> {
    limit: usize,
    items: Mutex<BTreeMap<K, T>>,
}

impl<K: Ord, T> First<K, T> {
    fn new(limit: usize) -> Self {
        Self { limit, items: Mutex::default() }
    }

    /// Whether nothing from `key` on can be among them any more.
    fn is_too_late(&self, key: &K) -> bool {
        let items = lock(&self.items);
        items.len() > self.limit && items.last_key_value().is_some_and(|(last, _)| key > last)
    }

    fn insert(&self, key: K, item: T) {
        let mut items = lock(&self.items);
        items.insert(key, item);
        if items.len() - 1 > self.limit {
            items.pop_last();
        }
    }

    fn take(&self, unreadable: usize) -> Found<T> {
        let items = std::mem::take(&mut *lock(&self.items));
        let has_more = items.len() > self.limit;
        Found { items: items.into_values().take(self.limit).collect(), has_more, unreadable }
    }
}
