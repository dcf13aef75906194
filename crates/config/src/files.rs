//! Finding and reading the small text files that people keep settings in.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use prill_text::TextEncoding;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

use crate::Environment;

pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_LINKS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("it is not a regular file; put a text file in its place")]
    NotAFile,
    #[error("it is not text; save it as UTF-8")]
    NotText,
    #[error("it is larger than {} MiB; check that it is the right file", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("it cannot be read ({}); check its path and permissions", .0.kind())]
    Io(#[from] io::Error),
}

pub(crate) struct Start {
    /// With LF endings, however the file was saved.
    pub text: String,
    pub is_whole: bool,
}

/// The whole text of a file, or `None` if there is none.
pub(crate) fn read(path: &Path) -> Result<Option<String>, ReadError> {
    match read_start(path, MAX_FILE_BYTES)? {
        Some(start) if !start.is_whole => Err(ReadError::TooLarge),
        start => Ok(start.map(|start| start.text)),
    }
}

pub(crate) fn read_start(path: &Path, max_bytes: usize) -> Result<Option<Start>, ReadError> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {}
        Ok(_) => return Err(ReadError::NotAFile),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(error.into()),
    }
    let bytes = read_bytes(path, max_bytes as u64 + 1)?;
    let is_whole = bytes.len() <= max_bytes;
    let found = TextEncoding::sniff(&bytes, is_whole).ok_or(ReadError::NotText)?;
    let (text, _) = found.encoding.decode_without_bom_handling(&bytes[found.bom_len..]);
    Ok(Some(Start { text: with_plain_breaks(&text), is_whole }))
}

pub(crate) fn with_plain_breaks(text: &str) -> String {
    // A second mark comes from an editor that kept the first as text.
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    // A FIFO put there since the caller's check must not block.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut bytes = Vec::new();
    File::from(rustix::fs::open(path, flags, Mode::empty())?).take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Why a repository's file must not be read, if it is a link to something that is not its to show.
pub(crate) fn forbidden_link(path: &Path, project: &Path) -> Option<&'static str> {
    forbidden_target(&path.canonicalize().ok()?, project)
}

pub(crate) fn forbidden_target(target: &Path, project: &Path) -> Option<&'static str> {
    let project = project.canonicalize().ok()?;
    let Ok(inside) = target.strip_prefix(project) else {
        return Some("it is a link that leads out of the project, so it was skipped; copy the file in");
    };
    let is_git = inside.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    let name = inside.file_name()?.to_string_lossy().to_lowercase();
    (is_git || name.starts_with(".env") || name.ends_with(".env")).then_some(
        "it is a link to a `.env` file or into `.git`, so it was skipped; make it a file of its own",
    )
}

/// `path` without links, though it or what it leads to may not exist yet.
pub(crate) fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok());
        let existing = existing.ok_or(ErrorKind::NotFound)?;
        let rest = path.components().skip(existing.components().count());
        if rest.clone().any(|part| part == Component::ParentDir) {
            return Err(ErrorKind::NotFound.into());
        }
        match existing.canonicalize() {
            Ok(real) => return Ok(real.components().chain(rest).collect()),
            Err(error) => {
                let target = existing.with_file_name(fs::read_link(existing).map_err(|_| error)?);
                path = target.components().chain(rest).collect();
            }
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub(crate) fn user_folder(env: &Environment) -> Option<PathBuf> {
    env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir)
}

/// `path` with `~` as the user's folder, and taken from `cwd` if it is relative.
pub(crate) fn resolve(path: &Path, cwd: &Path, env: &Environment) -> PathBuf {
    let expanded = path.strip_prefix("~").ok().and_then(|rest| Some(user_folder(env)?.join(rest)));
    cwd.join(expanded.as_deref().unwrap_or(path)).components().collect()
}

/// Writes a file for the user alone, whole or not at all.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A link stays a link: the file that it leads to is replaced.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    prill_disk::write_private(&path, text.as_bytes(), prill_disk::Flush::Now)
}

/// The words of a data file, without its comment lines.
pub(crate) fn listed_words(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

/// For a path whose disk is out of reach, so that its links cannot be followed.
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut done, component| {
        match component {
            Component::ParentDir => _ = done.pop(),
            other => done.push(other),
        }
        done
    })
}
