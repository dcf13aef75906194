use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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
        if let Some((encoding, bom_len)) = Encoding::for_bom(bytes) {
            return Some(Self { encoding, bom_len });
        }
        let encoding = if bytes.contains(&0) {
            unmarked_utf16(bytes)?
        } else if is_utf8(bytes, is_whole) {
            UTF_8
        } else {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, is_whole);
            detector.guess(None, Utf8Detection::Deny)
        };
        Some(Self { encoding, bom_len: 0 })
    }
}

/// The text of a whole file, however it was saved, without its byte-order mark.
/// Line endings are left as they are. `None` means that it is not text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let found = TextEncoding::sniff(bytes, true)?;
    Some(found.encoding.decode_without_bom_handling(&bytes[found.bom_len..]).0.into_owned())
}

fn is_utf8(bytes: &[u8], is_whole: bool) -> bool {
    match str::from_utf8(bytes) {
        Ok(_) => true,
        Err(error) => !is_whole && error.error_len().is_none(),
    }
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
    fn binary_data_is_not_text() {
        assert_eq!(decode(b"\x7fELF\x02\x01\x01\0\0\0\0\0"), None);
        assert_eq!(decode(b"\xff\0"), None);
    }
}
