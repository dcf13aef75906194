//! Trees of files, in memory and on disk. Nothing here follows a link, since others' code made them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

use crate::error::{At, Result, TaskError};

pub(crate) const MAX_TREE_BYTES: u64 = 256 << 20;
pub(crate) const MAX_TREE_FILES: usize = 100_000;
/// Scripts and path files that name their own folder are far smaller.
const MAX_RELOCATED_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    File { bytes: Arc<[u8]>, is_executable: bool },
    Link(PathBuf),
}

/// By path from the tree's root.
pub(crate) type Files = BTreeMap<PathBuf, Entry>;

impl Entry {
    pub(crate) fn plain(text: impl AsRef<[u8]>) -> Self {
        Self::File { bytes: text.as_ref().into(), is_executable: false }
    }

    pub(crate) fn script(text: &str) -> Self {
        Self::File { bytes: text.as_bytes().into(), is_executable: true }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::File { bytes, .. } => bytes,
            Self::Link(target) => target.as_os_str().as_bytes(),
        }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        let is_text = matches!(self, Self::File { bytes, .. } if !bytes.contains(&0));
        str::from_utf8(self.bytes()).ok().filter(|_| is_text)
    }

    /// `None` for a folder, a pipe, a socket or a device.
    pub(crate) fn read(path: &Path, about: &Metadata) -> Result<Option<Self>> {
        if about.is_symlink() {
            return Ok(Some(Self::Link(fs::read_link(path).at(path)?)));
        }
        let is_executable = about.permissions().mode() & 0o100 != 0;
        let file = || Ok(Self::File { bytes: fs::read(path).at(path)?.into(), is_executable });
        about.is_file().then(file).transpose()
    }
}

/// Empty if there is no such file, or it is not text.
pub(crate) fn text_of(files: &Files, path: impl AsRef<Path>) -> &str {
    files.get(path.as_ref()).and_then(Entry::text).unwrap_or_default()
}

/// Whether `path` is one of the files, or a folder with some.
pub(crate) fn holds(files: &Files, path: &Path) -> bool {
    files.range(path.to_owned()..).next().is_some_and(|(first, _)| first.starts_with(path))
}

pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.is_dir())
}

/// Visits what is under `root`, by its path from there. A folder is entered if `visit` says so.
pub(crate) fn walk(root: &Path, mut visit: impl FnMut(&Path, &Metadata) -> Result<bool>) -> Result<()> {
    let mut folders = Vec::from_iter(is_folder(root).then(PathBuf::new));
    while let Some(folder) = folders.pop() {
        let place = root.join(&folder);
        for item in fs::read_dir(&place).at(&place)?.collect::<io::Result<Vec<_>>>().at(&place)? {
            let (path, about) = (folder.join(item.file_name()), item.metadata().at(&item.path())?);
            if visit(&path, &about)? && about.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}

pub(crate) fn read(root: &Path, mut wants: impl FnMut(&Path, bool) -> bool) -> Result<Files> {
    let (mut files, mut bytes) = (Files::new(), 0);
    walk(root, |path, about| {
        if !wants(path, about.is_dir()) {
            return Ok(false);
        }
        bytes += about.len();
        if bytes > MAX_TREE_BYTES || files.len() >= MAX_TREE_FILES {
            return Err(too_large());
        }
        files.extend(Entry::read(&root.join(path), about)?.map(|entry| (path.to_owned(), entry)));
        Ok(true)
    })?;
    Ok(files)
}

pub(crate) fn too_large() -> TaskError {
    let size = prill_text::byte_size(MAX_TREE_BYTES);
    let files = prill_protocol::grouped(MAX_TREE_FILES as u64);
    TaskError::Invalid(format!("The tree has over {size} or {files} files; use a smaller one."))
}

pub(crate) fn write(root: &Path, files: &Files) -> Result<()> {
    make_folder(root)?;
    files.iter().try_for_each(|(path, entry)| put(root, path, Some(entry)))
}

/// In the place of whatever else is there.
pub(crate) fn make_folder(path: &Path) -> Result<()> {
    if is_folder(path) { Ok(()) } else { remove(path).and_then(|()| fs::create_dir_all(path).at(path)) }
}

/// Makes `path` hold `entry`, or nothing. A file that is right already keeps its time, so builds stay fresh.
pub(crate) fn put(root: &Path, path: &Path, entry: Option<&Entry>) -> Result<()> {
    let mut place = root.to_owned();
    for part in path {
        match entry {
            Some(_) => make_folder(&place)?,
            None if is_folder(&place) => {}
            None => return Ok(()),
        }
        place.push(part);
    }
    let Some(entry) = entry else { return remove(&place) };
    let alike = place.symlink_metadata().ok().filter(|about| about.len() == entry.bytes().len() as u64);
    if alike.is_some_and(|about| Entry::read(&place, &about).is_ok_and(|old| old.as_ref() == Some(entry))) {
        return Ok(());
    }
    remove(&place)?;
    match entry {
        Entry::Link(target) => symlink(target, &place),
        Entry::File { bytes, is_executable } => create(&place, if *is_executable { 0o777 } else { 0o666 })
            .and_then(|mut file| file.write_all(bytes)),
    }
    .at(&place)
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Removes a file, a link or a folder, even one with read-only parts. It need not exist.
pub fn remove(path: &Path) -> Result<()> {
    if !is_folder(path) {
        return if path.symlink_metadata().is_ok() { fs::remove_file(path).at(path) } else { Ok(()) };
    }
    fs::remove_dir_all(path).or_else(|_| {
        let open = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700)).at(folder);
        open(path)?;
        walk(path, |inner, about| Ok(about.is_dir() && open(&path.join(inner)).is_ok()))?;
        fs::remove_dir_all(path).at(path)
    })
}

/// Copies a folder with its files' times. Where a link or a small text file names the old folder, as
/// those of a virtual environment do, the copy names the new one.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    make_folder(to)?;
    let (from, to) = (&from.canonicalize().at(from)?, &to.canonicalize().at(to)?);
    let [old, new] = [from, to].map(|folder| [folder.as_os_str().as_bytes(), b"/"].concat());
    let finder = memmem::Finder::new(&old);
    let relocated = |bytes: &[u8]| {
        let (mut moved, mut done) = (Vec::new(), 0);
        for at in finder.find_iter(bytes).take_while(|_| !bytes.contains(&0)) {
            moved.extend([&bytes[done..at], &new].concat());
            done = at + old.len();
        }
        [&moved, &bytes[done..]].concat()
    };
    let copy_one = |source: &Path, target: &Path, about: &Metadata| {
        if about.is_dir() {
            return fs::create_dir_all(target);
        } else if about.is_symlink() {
            let leads_to = relocated(fs::read_link(source)?.as_os_str().as_bytes());
            return symlink(OsStr::from_bytes(&leads_to), target);
        } else if !about.is_file() {
            return Ok(());
        }
        let (mut source, mut target) = (File::open(source)?, create(target, about.permissions().mode())?);
        if about.len() <= MAX_RELOCATED_BYTES {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes)?;
            target.write_all(&relocated(&bytes))?;
        } else {
            io::copy(&mut source, &mut target)?;
        }
        target.set_modified(about.modified()?)
    };
    walk(from, |path, about| {
        copy_one(&from.join(path), &to.join(path), about).at(&to.join(path)).map(|()| true)
    })
}

/// Of the paths, the bytes, the executable bits and the links' targets.
pub(crate) fn hash<'a>(files: impl IntoIterator<Item = (&'a PathBuf, &'a Entry)>) -> String {
    let mut hasher = blake3::Hasher::new();
    for (path, entry) in files {
        let kind = match entry {
            Entry::File { is_executable, .. } => u8::from(*is_executable),
            Entry::Link(_) => 2,
        };
        hasher.update(path.as_os_str().as_bytes()).update(&[0, kind]);
        hasher.update(&(entry.bytes().len() as u64).to_le_bytes()).update(entry.bytes());
    }
    hasher.finalize().to_string()
}

/// A folder for the user alone, which goes when this is dropped.
pub(crate) struct Scratch(pub PathBuf);

impl Scratch {
    pub(crate) fn within(parent: &Path, prefix: &str) -> Result<Self> {
        fs::create_dir_all(parent).at(parent)?;
        let mut builder = tempfile::Builder::new();
        let made = builder.prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
        Ok(Self(made.at(parent)?.keep()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove(&self.0);
    }
}
