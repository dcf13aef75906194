//! Paths as terminals and file managers paste them: bare, quoted, escaped, or as `file://` addresses.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

const PICTURE_ENDINGS: &[&str] = &["png", "jpg", "jpeg", "webp", "gif", "bmp"];
const MAX_BYTES: usize = 16 << 10;

/// The files that `text` names, if it names nothing else.
pub(super) fn files_in(text: &str, cwd: &Path, home: Option<&Path>) -> Option<Vec<PathBuf>> {
    let text = Some(text.trim()).filter(|text| !text.is_empty() && text.len() <= MAX_BYTES)?;
    let file = |word: &str| {
        let path = match (word.strip_prefix("file://"), word.strip_prefix("~/")) {
            (Some(address), _) => {
                let path = address.strip_prefix("localhost").unwrap_or(address);
                PathBuf::from(percent_decode_str(path).decode_utf8().ok()?.as_ref())
            }
            (_, Some(rest)) => home?.join(rest),
            _ => PathBuf::from(word),
        };
        Some(cwd.join(path)).filter(|path| path.is_file())
    };
    let each = |words: Vec<String>| words.iter().map(|word| file(word)).collect::<Option<Vec<_>>>();
    each(text.lines().map(|line| line.trim().to_owned()).collect())
        .or_else(|| each(shlex::split(text)?))
        .filter(|files| !files.is_empty())
}

pub(super) fn is_picture(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| PICTURE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
