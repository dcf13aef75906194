//! A three-way merge by lines that keeps every byte that it takes, in any encoding.

use prill_text::TextEncoding;
use similar::{MergeResolution, TextMerge};

/// Where code units go as characters: clear of the surrogates, which are none.
const UNIT_PLANE: u32 = 0x1_0000;
/// Memory grows with the number of lines, however short they are.
const MAX_LINES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Units {
    Bytes,
    Utf16Little,
    Utf16Big,
}

/// `None` for a conflict, and for what is not text or is too long.
pub(super) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let units = Units::of(ours)?;
    let is_recoded = !ours.is_ascii()
        && !theirs.is_ascii()
        && str::from_utf8(ours).is_ok() != str::from_utf8(theirs).is_ok();
    if Units::of(base)? != units || Units::of(theirs)? != units || is_recoded {
        return None;
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|bytes| units.spell(bytes));
    let is_long = |text: &&String| ['\n', '\r'].iter().any(|end| text.matches(*end).nth(MAX_LINES).is_some());
    if [&base, &ours, &theirs].iter().any(is_long) {
        return None;
    }
    let merge = TextMerge::from_lines(base.as_str(), ours.as_str(), theirs.as_str());
    let mut merged = String::new();
    for region in merge.regions() {
        let lines: Vec<&str> = match region.resolution() {
            MergeResolution::Conflict => return None,
            MergeResolution::Theirs => region.theirs_range().filter_map(|at| merge.theirs_line(at)).collect(),
            _ => region.ours_range().filter_map(|at| merge.ours_line(at)).collect(),
        };
        // One side's last line has no ending, and the other side goes on after it.
        if !lines.is_empty() && !merged.is_empty() && !merged.ends_with(['\n', '\r']) {
            return None;
        }
        merged.extend(lines);
    }
    Some(units.bytes(&merged))
}

impl Units {
    fn of(bytes: &[u8]) -> Option<Self> {
        let units = match TextEncoding::sniff(bytes, true)?.encoding.name() {
            "UTF-16LE" => Self::Utf16Little,
            "UTF-16BE" => Self::Utf16Big,
            _ => return Some(Self::Bytes),
        };
        bytes.len().is_multiple_of(2).then_some(units)
    }

    /// One character for each code unit, so that nothing is decoded and nothing can be lost.
    fn spell(self, bytes: &[u8]) -> String {
        let read = match self {
            Self::Bytes => return bytes.iter().copied().map(char::from).collect(),
            Self::Utf16Little => u16::from_le_bytes,
            Self::Utf16Big => u16::from_be_bytes,
        };
        let units = bytes.as_chunks().0.iter().map(|pair| u32::from(read(*pair)));
        units.filter_map(|unit| char::from_u32(if unit < 0x80 { unit } else { unit + UNIT_PLANE })).collect()
    }

    fn bytes(self, text: &str) -> Vec<u8> {
        let write = match self {
            Self::Bytes => return text.chars().map(|unit| unit as u8).collect(),
            Self::Utf16Little => u16::to_le_bytes,
            Self::Utf16Big => u16::to_be_bytes,
        };
        text.chars().flat_map(|unit| write(unit as u16)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separate_edits_merge_in_every_encoding_and_line_ending() {
        let encodings: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.replace('é', "é😀").into_bytes(),
            |text| text.chars().map(|c| c as u8).collect(),
            |text| {
                format!("\u{feff}{}", text.replace('é', "上😀"))
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect()
            },
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for encode in encodings {
            for ending in ["\n", "\r\n", "\r"] {
                let [base, ours, theirs, merged] = ["a|é|c|d", "A|é|c|d", "a|é|c|é|e", "A|é|c|é|e"]
                    .map(|text| encode(&text.replace('|', ending)));
                assert_eq!(merge(&base, &ours, &theirs), Some(merged), "{base:?}");
            }
        }
    }

    #[test]
    fn what_cannot_be_joined_faithfully_is_a_conflict() {
        assert_eq!(merge(b"a\n", b"b\n", b"c\n"), None);
        assert_eq!(merge(b"\0\0\0\nb\nc\n", b"\0\0\x01\nb\nc\n", b"\0\0\0\nb\nC\n"), None);
        assert_eq!(merge(b"a\nb\n", b"a\nb\nc\n", b"a\nb"), None);
        assert_eq!(merge(b"\xe9\nb\nc\n", "é\nb\nc\n".as_bytes(), b"\xe9\nb\n\xfc\n"), None);
    }
}
