//! Edits. An input is `BEFORE|OLD|AFTER|NEW`, of which the first three make the file. The first byte
//! chooses its encoding, whether the model misquotes `OLD`, and whether it replaces every match.

use encoding_rs::{BIG5, GB18030, SHIFT_JIS, WINDOWS_1252};
use prill_text::{Document, Splice, TextEncoding};
use prill_tools::edit;

use crate::choice;

/// Bytes outside an edit are unchanged. An exact edit is a plain replacement but for line endings, and
/// an inexact one but for spacing and punctuation. A file that is written whole reads back as given.
pub fn edits(input: &[u8]) {
    let (number, fields) = choice(input);
    let (is_misquoted, replace_all, form) = (number & 1 == 1, number & 2 == 2, number >> 2);
    let [before, old, after, new] = fields.splitn(4, |&byte| byte == b'|').collect::<Vec<_>>()[..] else {
        return;
    };
    let bytes = encoded(form, &[before, old, after].concat());
    let Some(document) = Document::new(&bytes) else { return };
    let (text, old, new) = (document.text(), String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let old = if is_misquoted { misquoted(&old) } else { old.into_owned() };
    // A lone return ends a line in some files and not in others.
    let has_plain_endings = ![text, &old, &new].iter().any(|text| unix(text).contains('\r'));

    if let Some(written) = apply(&document, &bytes, &edit::replace_whole(text, &new))
        && has_plain_endings
    {
        assert_eq!(unix(&written), unix(&new));
    }
    let Ok(edit) = edit::replace(text, &old, &new, replace_all) else { return };
    let Some(edited) = apply(&document, &bytes, &edit.splices) else { return };
    if edit.is_exact && has_plain_endings {
        assert_eq!(unix(&edited), unix(text).replace(&unix(&old), &unix(&new)));
    } else if edit.places == 1 {
        let [text, old, new, edited] = [text, &old, &new, &edited].map(essence);
        let places = (0..=text.len()).filter(|&at| text.get(at..).is_some_and(|rest| rest.starts_with(&old)));
        let mut outcomes = places.map(|at| [&text[..at], &new, &text[at + old.len()..]].concat());
        assert!(outcomes.any(|outcome| outcome == edited), "{edited:?}");
    }
}

/// The new text, unless the encoding cannot hold it.
fn apply(document: &Document, bytes: &[u8], splices: &[Splice]) -> Option<String> {
    assert!(splices.iter().flat_map(|it| [it.range.start, it.range.end]).is_sorted(), "{splices:?}");
    let (edited, edited_text) = document.apply(splices).ok()?;
    let (Some(first), Some(last)) = (splices.first(), splices.last()) else {
        assert_eq!(edited, bytes);
        return Some(edited_text);
    };
    let (text, form) = (document.text(), TextEncoding::sniff(bytes, true).unwrap());
    let same_start = bytes.iter().zip(&edited).take_while(|(one, other)| one == other).count();
    assert!(
        form.decode(&bytes[..same_start]).starts_with(text[..first.range.start].trim_end_matches('\u{fffd}'))
    );
    let same_end =
        bytes.iter().rev().zip(edited.iter().rev()).take_while(|(one, other)| one == other).count();
    // The bytes that are the same may start inside a character.
    let mut ends = (bytes.len() - same_end..=bytes.len()).map(|at| &bytes[at..]);
    let kept = text[last.range.end..].trim_start_matches('\u{fffd}');
    assert!(ends.any(|end| form.encoding.decode_without_bom_handling(end).0.ends_with(kept)));
    Some(edited_text)
}

fn encoded(form: usize, bytes: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(bytes);
    let utf16 =
        |order: fn(u16) -> [u8; 2]| "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(order);
    match form % 8 {
        0 => bytes.to_vec(),
        1 => ["\u{feff}".as_bytes(), bytes].concat(),
        2 => utf16(u16::to_le_bytes).collect(),
        3 => utf16(u16::to_be_bytes).collect(),
        legacy => [WINDOWS_1252, SHIFT_JIS, GB18030, BIG5][legacy - 4].encode(&text).0.into_owned(),
    }
}

fn misquoted(text: &str) -> String {
    unix(text).replace('\t', "    ").chars().map(plain).collect()
}

fn unix(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn essence(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).map(plain).collect()
}

fn plain(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ => c,
    }
}
