//! Places in files, as the protocol has them and as the model does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prill_text::{Document, LineBreaks};
use serde::{Deserialize, Serialize};
use url::Url;

/// Both count from 0, and `character` in UTF-16 units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

impl Position {
    pub fn at(line: usize, text: &str, byte: usize) -> Self {
        Self { line, character: text[..byte].encode_utf16().count() }
    }

    /// The start of its character in `text`, which is its line.
    pub fn byte_in(self, text: &str) -> usize {
        let mut units = 0;
        let found = text.char_indices().find(|(_, c)| {
            units += c.len_utf16();
            units > self.character
        });
        found.map_or(text.len(), |(byte, _)| byte)
    }

    /// `line:column`, from 1 and in characters.
    pub fn shown(self, text: Option<&str>) -> String {
        let column = text.map_or(self.character, |text| text[..self.byte_in(text)].chars().count());
        format!("{}:{}", self.line.saturating_add(1), column.saturating_add(1))
    }
}

/// What a server is given for a file. To it a lone CR always ends a line, so each becomes whatever keeps
/// the line numbers that `read_file` shows.
pub fn text_of(bytes: &[u8]) -> Option<Arc<str>> {
    let document = Document::new(bytes)?;
    let text = document.text();
    if !text.contains('\r') {
        return Some(text.into());
    }
    let lines = LineBreaks::of(text).split(text);
    let lines =
        lines.map(|line| line.text.replace('\r', " ") + if line.ending == "\r" { "\n" } else { line.ending });
    Some(lines.collect::<String>().into())
}

pub fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// Servers differ in what they escape, so files are compared by path.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_characters_to_the_model_and_utf16_to_the_server() {
        let line = "é😀 = x";
        let x = Position::at(4, line, line.len() - 1);
        assert_eq!((x.character, x.shown(Some(line)).as_str()), (6, "5:6"));
        assert_eq!(Position { line: 0, character: 2 }.byte_in(line), 2);
        assert_eq!(Position { line: 0, character: usize::MAX }.shown(Some(line)), "1:7");
    }

    #[test]
    fn a_file_keeps_its_line_numbers_however_it_is_saved() {
        let text = |bytes: &[u8]| text_of(bytes).map(|text| text.to_string());
        assert_eq!(text(b"\xef\xbb\xbfa\r\nb\rc\n").unwrap(), "a\r\nb c\n");
        assert_eq!(text(b"a\rb\r").unwrap(), "a\nb\n");
        assert_eq!(text(b"\xff\xfea\x00\n\x00").unwrap(), "a\n");
        assert_eq!(text(b"# d\xe9j\xe0 vu, caf\xe9\n").unwrap(), "# déjà vu, café\n");
    }

    #[test]
    fn any_path_survives_a_uri() {
        let path = Path::new("/a b/50%/#1?/語 [id]@.ts");
        assert_eq!(path_of(&uri_of(path)).unwrap(), path);
        assert_eq!(path_of("file:///%5Bid%5D%40.ts").unwrap(), Path::new("/[id]@.ts"));
        assert_eq!(path_of("bundled:///libs/lib.d.ts"), None);
    }
}
