//! Reads git's index, since running git would run what the repository's settings name.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::ignored::git_folder;

const MAX_INDEX_BYTES: u64 = 64 << 20;
const MAX_NAME_BYTES: usize = 4096;
/// SHA-1 and SHA-256.
const HASH_BYTES: [usize; 2] = [20, 32];
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;

/// A file as it was when git last found it unchanged. The index keeps 32 bits of each number.
pub struct Tracked {
    pub path: PathBuf,
    seconds: u32,
    nanoseconds: u32,
    size: u32,
}

impl Tracked {
    pub fn differs_from(&self, now: &Metadata) -> bool {
        (self.size, self.seconds) != (now.len() as u32, now.mtime() as u32)
            || ![0, now.mtime_nsec() as u32].contains(&self.nanoseconds)
    }
}

/// Those of the repository whose top is `top`, if its index can be read.
pub fn files(top: &Path) -> Option<Vec<Tracked>> {
    let (index, mut bytes) = (Some(git_folder(top)?.join("index")).filter(|it| it.is_file())?, Vec::new());
    File::open(index).ok()?.take(MAX_INDEX_BYTES).read_to_end(&mut bytes).ok()?;
    HASH_BYTES.into_iter().find_map(|hash_bytes| parse(top, &bytes, hash_bytes))
}

fn parse(top: &Path, bytes: &[u8], hash_bytes: usize) -> Option<Vec<Tracked>> {
    let word = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    let (version, count) = (word(4).filter(|_| bytes.starts_with(b"DIRC"))?, word(8)?);
    let (mut files, mut name, mut start) = (Vec::new(), Vec::new(), 12);
    for _ in 0..count {
        let mut at = start + STAT_BYTES + hash_bytes;
        let flags = u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?);
        at += if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        // Version 4 says how much of the name before to drop, and has no padding.
        let dropped = if version == 4 { varint(bytes, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let length = bytes.get(at..)?.iter().position(|byte| *byte == 0)?;
        name.extend(&bytes[at..at + length]);
        if !(1..MAX_NAME_BYTES).contains(&name.len()) || name.len() != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        let path = top.join(OsStr::from_bytes(&name));
        files.push(Tracked {
            path,
            seconds: word(start + 8)?,
            nanoseconds: word(start + 12)?,
            size: word(start + 36)?,
        });
        let used = at + length + 1 - start;
        start += if version == 4 { used } else { used.next_multiple_of(8) };
    }
    Some(files)
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value = value.checked_mul(128)? | usize::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
