use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// It starts like UTF-16's mark, and would be misread as that.
const UTF_32LE_MARK: &[u8] = b"\xff\xfe\0\0";
/// The detector is slow, and is sure long before this.
const DETECTOR_BYTES: usize = 16 * 1024;

/// How a file spells its characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextEncoding {
    pub encoding: &'static Encoding,
    /// The length of the byte-order mark that the file starts with.
    pub bom_len: usize,
}

impl TextEncoding {
    /// Judges by `bytes`, which are a whole file or its start. `None` means that it is not text.
    pub fn sniff(bytes: &[u8], is_whole: bool) -> Option<Self> {
        if bytes.starts_with(UTF_32LE_MARK) {
            return None;
        }
        if let Some((encoding, bom_len)) = Encoding::for_bom(bytes) {
            return Some(Self { encoding, bom_len });
        }
        let encoding = if memchr::memchr(0, bytes).is_some() {
            unmarked_utf16(bytes)?
        } else if is_utf8(bytes, is_whole) {
            UTF_8
        } else {
            legacy(bytes, is_whole)
        };
        Some(Self { encoding, bom_len: 0 })
    }

    /// The text of `bytes`, which start where the file does.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(&bytes[self.bom_len..]).0
    }
}

/// The text of a whole file, however it was saved, without its byte-order mark.
/// Line endings are left as they are. `None` means that it is not text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    Some(TextEncoding::sniff(bytes, true)?.decode(bytes).into_owned())
}

/// Legacy text seldom forms a valid sequence by chance, so a few stray bytes do not count against UTF-8.
fn is_utf8(bytes: &[u8], is_whole: bool) -> bool {
    match str::from_utf8(bytes) {
        Ok(_) => true,
        Err(error) if !is_whole && error.error_len().is_none() => true,
        Err(_) => {
            let (mut sound, mut broken) = (0, 0);
            for chunk in bytes.utf8_chunks() {
                sound += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
                broken += usize::from(!chunk.invalid().is_empty());
            }
            sound >= broken
        }
    }
}

fn legacy(bytes: &[u8], is_whole: bool) -> &'static Encoding {
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTOR_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], is_whole && end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// Without a mark, UTF-16 shows in the zero byte beside each ASCII character.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let units = bytes.as_chunks::<2>().0;
    [(UTF_16LE, u16::from_le_bytes as fn([u8; 2]) -> u16), (UTF_16BE, u16::from_be_bytes)]
        .into_iter()
        .find(|(_, read)| {
            let is_control = |unit: u16| unit < 0x20 && !matches!(unit, 0x09 | 0x0a | 0x0c | 0x0d | 0x1b);
            let ascii = units.iter().filter(|unit| read(**unit) < 0x80).count();
            units.len() >= 2 && ascii * 2 >= units.len() && !units.iter().any(|unit| is_control(read(*unit)))
        })
        .map(|(encoding, _)| encoding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let text = "n=1\r\n# Müller";
        let utf16 =
            |order: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let marked = format!("\u{feff}{text}");
        let forms = [
            text.as_bytes().to_vec(),
            marked.as_bytes().to_vec(),
            b"n=1\r\n# M\xfcller".to_vec(),
            utf16(u16::to_le_bytes, text),
            utf16(u16::to_be_bytes, text),
            utf16(u16::to_le_bytes, &marked),
            utf16(u16::to_be_bytes, &marked),
        ];
        for bytes in forms {
            assert_eq!(decode(&bytes).as_deref(), Some(text), "{bytes:?}");
        }
    }

    #[test]
    fn a_stray_byte_does_not_make_utf8_legacy() {
        assert_eq!(decode(b"caf\xc3\xa9 \xff").as_deref(), Some("café \u{fffd}"));
    }

    #[test]
    fn binary_data_is_not_text() {
        assert_eq!(decode(b"\x7fELF\x02\x01\x01\0\0\0\0\0"), None);
        assert_eq!(decode(b"\xff\0"), None);
    }
}
