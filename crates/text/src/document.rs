use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};

use crate::TextEncoding;

/// A file's text beside its bytes. Decoding and encoding again would change stray bytes, and the
/// characters that a legacy encoding spells in two ways, so changes are spliced into the bytes.
pub struct Document<'a> {
    bytes: &'a [u8],
    form: TextEncoding,
    text: Cow<'a, str>,
}

/// Puts `text` in place of a range of [`Document::text`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SpliceError {
    #[error("its encoding, {encoding}, cannot hold {character:?}")]
    Unencodable { encoding: &'static str, character: char },
    #[error("the new text would merge with the {encoding} bytes beside it")]
    Merges { encoding: &'static str },
}

impl<'a> Document<'a> {
    /// `None` means that `bytes` are not text.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let form = TextEncoding::sniff(bytes, true)?;
        Some(Self { bytes, form, text: form.decode(bytes) })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_mark(&self) -> bool {
        self.form.bom_len > 0
    }

    /// The bytes and the text after `splices`, which are in order and do not overlap.
    pub fn apply(&self, splices: &[Splice]) -> Result<(Vec<u8>, String), SpliceError> {
        let encoding = self.form.encoding;
        let (mark, body) = self.bytes.split_at(self.form.bom_len);
        let mut cursor = Cursor::new(encoding, body);
        let is_verbatim = matches!(self.text, Cow::Borrowed(_));
        let mut byte_at = |offset| if is_verbatim { offset } else { cursor.advance_to(offset) };

        let (mut bytes, mut text) = (mark.to_vec(), String::new());
        let (mut byte_from, mut text_from) = (0, 0);
        for splice in splices {
            bytes.extend(&body[byte_from..byte_at(splice.range.start)]);
            bytes.extend(encode(encoding, &splice.text)?);
            text.extend([&self.text[text_from..splice.range.start], &splice.text]);
            (byte_from, text_from) = (byte_at(splice.range.end), splice.range.end);
        }
        bytes.extend(&body[byte_from..]);
        text.push_str(&self.text[text_from..]);
        if self.form.decode(&bytes) != text {
            return Err(SpliceError::Merges { encoding: encoding.name() });
        }
        Ok((bytes, text))
    }
}

fn encode(encoding: &'static Encoding, text: &str) -> Result<Vec<u8>, SpliceError> {
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(order).collect());
    }
    // Reading back also catches look-alikes, such as the backslash that Shift_JIS writes for a yen sign.
    let faithful = |text: &str| {
        let bytes = encoding.encode(text).0;
        (encoding.decode_without_bom_handling(&bytes).0 == text).then(|| bytes.into_owned())
    };
    faithful(text).ok_or_else(|| {
        let lost = text.chars().find(|c| faithful(c.encode_utf8(&mut [0; 4])).is_none());
        let character = lost.unwrap_or(char::REPLACEMENT_CHARACTER);
        SpliceError::Unencodable { encoding: encoding.name(), character }
    })
}

/// Walks the bytes and their text side by side.
struct Cursor<'a> {
    decoder: Decoder,
    bytes: &'a [u8],
    byte: usize,
    text: usize,
}

impl<'a> Cursor<'a> {
    fn new(encoding: &'static Encoding, bytes: &'a [u8]) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), bytes, byte: 0, text: 0 }
    }

    /// The byte at which the text reaches `offset`.
    fn advance_to(&mut self, offset: usize) -> usize {
        while self.text < offset && self.byte < self.bytes.len() {
            let is_last = self.byte + 1 == self.bytes.len();
            let next = &self.bytes[self.byte..=self.byte];
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(next, &mut [0; 16], is_last);
            self.byte += read;
            self.text += written;
            if let DecoderResult::Malformed(_, read_ahead) = result {
                self.text += char::REPLACEMENT_CHARACTER.len_utf8();
                self.byte -= usize::from(read_ahead);
                self.decoder = self.decoder.encoding().new_decoder_without_bom_handling();
            }
        }
        self.byte
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_JP, EUC_KR, GBK, SHIFT_JIS, UTF_8, WINDOWS_1253};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn the_cursor_finds_each_character_among_broken_bytes(
            encoding in prop::sample::select(
                vec![UTF_8, UTF_16LE, UTF_16BE, SHIFT_JIS, EUC_JP, EUC_KR, GBK, BIG5, WINDOWS_1253]
            ),
            bytes in prop::collection::vec(
                prop::sample::select(b"\x00\x30A\x81\x8f\xa4\xd8\xdc\xe3\xf0\xff".to_vec()), 0..12
            ),
        ) {
            let decode = |bytes| encoding.decode_without_bom_handling(bytes).0;
            let text = decode(&bytes);
            let mut cursor = Cursor::new(encoding, &bytes);
            for (offset, _) in text.char_indices().filter(|(_, c)| *c != char::REPLACEMENT_CHARACTER) {
                prop_assert_eq!(decode(&bytes[cursor.advance_to(offset)..]), &text[offset..]);
            }
        }
    }
}
