//! prill's own repository beside a worktree. The sub-agent cannot write to it, and it is the only one
//! through which prill looks at the sub-agent's files.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::disk::{self, Content, Found, Kind, off_thread};
use crate::error::{At, Result, WorktreeError};
use crate::git::{Call, Git, path_of};

pub(crate) const LIST: [&str; 5] = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];

/// What conflict markers call the project's version, the one that both began with, and the worktree's.
pub(crate) const LABELS: [&str; 3] = ["the project now", "at the start", "this worktree"];

pub(crate) enum Merged {
    Clean(Vec<u8>),
    Marked(Vec<u8>),
    Binary,
}

#[derive(Debug, Clone)]
pub(crate) struct Store {
    pub git: Git,
    pub folder: PathBuf,
}

/// A path that differs between two trees.
pub(crate) struct Change {
    pub path: PathBuf,
    pub old: Option<Content>,
    pub new: Option<Content>,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub files: Vec<PathBuf>,
    /// What git knows of, but is no longer a file or a link.
    pub gone: Vec<PathBuf>,
}

/// The files that `ask` lists in `root`, and in each repository inside it. Those count as plain folders.
pub(crate) async fn list(root: &Path, ask: impl Fn(&Path) -> Call) -> Result<Listing> {
    let (mut listing, mut waiting) = (Listing::default(), vec![PathBuf::new()]);
    let mut visited = BTreeSet::new();
    while let Some(inner) = waiting.pop() {
        if !visited.insert(inner.clone()) {
            continue;
        }
        let names = BTreeSet::from_iter(ask(&root.join(&inner)).names().await?);
        let root = root.to_owned();
        (listing, waiting) = off_thread(move || {
            for name in names {
                let path: PathBuf = inner.join(name).components().collect();
                match disk::look(&root, &path)? {
                    Found::Entry(_) => listing.files.push(path),
                    Found::Folder if root.join(&path).join(".git").exists() => {
                        listing.gone.push(path.clone());
                        waiting.push(path);
                    }
                    _ => listing.gone.push(path),
                }
            }
            Ok((listing, waiting))
        })
        .await?;
    }
    Ok(listing)
}

impl Store {
    pub fn run(&self, arguments: &[&str]) -> Call {
        self.git.own(&self.folder, arguments)
    }

    /// The worktree as it was made.
    pub fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.folder).at(&self.folder)
    }

    /// Brings `index` up to date with the listed files, and gives its tree.
    pub async fn record(&self, root: &Path, index: &Path, listing: &Listing) -> Result<String> {
        for (how, paths) in [("--force-remove", &listing.gone), ("--add", &listing.files)] {
            if !paths.is_empty() {
                let call = self.run(&["update-index", "--replace", "--remove", how, "-z", "--stdin"]);
                call.on(root, index).paths(paths).run().await?;
            }
        }
        self.run(&["write-tree"]).on(root, index).word().await
    }

    /// The tree of the worktree's files as they are now.
    pub async fn snapshot(&self, worktree: &Path) -> Result<String> {
        let scratch = self.scratch()?;
        let (index, empty) = (scratch.path().join("index"), scratch.path().join("empty"));
        copy_index(&self.index(), &index)?;
        let ask =
            |folder: &Path| self.run(&LIST).on(folder, if folder == worktree { &index } else { &empty });
        self.record(worktree, &index, &list(worktree, ask).await?).await
    }

    /// A tree of just these files.
    pub async fn tree_of(&self, files: Vec<(PathBuf, Content)>) -> Result<String> {
        let (scratch, root, listing) = self.lay_out(files).await?;
        self.record(&root, &scratch.path().join("index"), &listing).await
    }

    /// Writes the files to a folder inside a scratch one.
    async fn lay_out(&self, files: Vec<(PathBuf, Content)>) -> Result<(TempDir, PathBuf, Listing)> {
        let scratch = self.scratch()?;
        let root = scratch.path().join("files");
        let listing =
            Listing { files: files.iter().map(|(path, _)| path.clone()).collect(), gone: Vec::new() };
        let folder = root.clone();
        off_thread(move || {
            fs::create_dir(&folder).at(&folder)?;
            files.iter().try_for_each(|(path, content)| {
                disk::make_way(&folder, path, &mut Vec::new())?;
                disk::write(&folder.join(path), content).at(&folder.join(path))
            })
        })
        .await?;
        Ok((scratch, root, listing))
    }

    pub async fn diff(&self, old: &str, new: &str) -> Result<String> {
        let diff = self.run(&["diff-tree", "-p", "--no-ext-diff", "--no-textconv", old, new]).run().await?;
        Ok(String::from_utf8_lossy(&diff).into_owned())
    }

    /// `None` if they are too large to hold.
    pub async fn changes(&self, old: &str, new: &str) -> Result<Option<Vec<Change>>> {
        let output = self.run(&["diff-tree", "-r", "-z", old, new]).run().await?;
        let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
        let mut sides = Vec::new();
        for [about, path] in fields.as_chunks().0 {
            let about = String::from_utf8_lossy(about);
            let [old_mode, new_mode, old, new, _] = about.split(' ').collect::<Vec<_>>()[..] else {
                return Err(unreadable("diff-tree"));
            };
            let side = |mode: &str, id: &str| Some((kind_of(mode.trim_start_matches(':'))?, id.to_owned()));
            sides.push((path_of(path), [side(old_mode, old), side(new_mode, new)]));
        }
        let ids = sides.iter().flat_map(|(_, sides)| sides.iter().flatten()).map(|(_, id)| id.as_str());
        let Some(blobs) = self.blobs(ids.collect()).await? else { return Ok(None) };
        let content = |(kind, id): (Kind, String)| Content { kind, bytes: blobs[&id].clone() };
        let change = |(path, [old, new]): (PathBuf, [Option<_>; 2])| Change {
            path,
            old: old.map(content),
            new: new.map(content),
        };
        Ok(Some(sides.into_iter().map(change).collect()))
    }

    async fn blobs(&self, ids: Vec<&str>) -> Result<Option<HashMap<String, Vec<u8>>>> {
        let input: Vec<u8> = ids.iter().flat_map(|id| id.bytes().chain(*b"\n")).collect();
        let sizes =
            self.run(&["cat-file", "--batch-check=%(objectsize)"]).input(input.clone()).word().await?;
        let sizes: Option<Vec<usize>> = sizes.lines().map(|size| size.parse().ok()).collect();
        let sizes = sizes.filter(|sizes| sizes.len() == ids.len()).ok_or_else(|| unreadable("cat-file"))?;
        if sizes.iter().sum::<usize>() as u64 > disk::MAX_BYTES {
            return Ok(None);
        }
        // Each is an empty line, its bytes and a line break.
        let output = self.run(&["cat-file", "--batch="]).input(input).run().await?;
        let (mut blobs, mut start) = (HashMap::new(), 1);
        for (id, size) in ids.into_iter().zip(sizes) {
            let bytes = output.get(start..start + size).ok_or_else(|| unreadable("cat-file"))?;
            blobs.insert(id.to_owned(), bytes.to_vec());
            start += size + 2;
        }
        Ok(Some(blobs))
    }

    pub async fn merge_lines(&self, ours: &[u8], base: &[u8], theirs: &[u8]) -> Result<Merged> {
        let scratch = self.scratch()?;
        let [one, two, three] = LABELS;
        let mut call =
            self.run(&["merge-file", "--stdout", "--quiet", "--diff3", "-L", one, "-L", two, "-L", three]);
        for (name, bytes) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = scratch.path().join(name);
            fs::write(&file, bytes).at(&file)?;
            call = call.arg(file);
        }
        let output = call.output().await?;
        // The exit code is the number of conflicts.
        Ok(match output.status.code() {
            Some(0) => Merged::Clean(output.stdout),
            Some(1..=127) => Merged::Marked(output.stdout),
            _ => Merged::Binary,
        })
    }

    /// `tree` with these files in place of its own.
    pub async fn amended(&self, tree: &str, files: Vec<(PathBuf, Content)>) -> Result<String> {
        let (scratch, root, listing) = self.lay_out(files).await?;
        let index = scratch.path().join("index");
        self.run(&["read-tree", tree]).on(&root, &index).run().await?;
        self.record(&root, &index, &listing).await
    }
}

/// With its time, by which git tells which files it must not judge by their size and time alone.
pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let time = from.metadata().and_then(|metadata| metadata.modified()).at(from)?;
    fs::copy(from, to).and_then(|_| fs::File::open(to)?.set_modified(time)).at(to)
}

fn kind_of(mode: &str) -> Option<Kind> {
    match mode {
        "100644" => Some(Kind::File),
        "100755" => Some(Kind::Program),
        "120000" => Some(Kind::Link),
        _ => None,
    }
}

fn unreadable(command: &str) -> WorktreeError {
    let reason = "an object is missing from the project's repository, or damaged".to_owned();
    WorktreeError::Git { command: command.to_owned(), reason }
}
