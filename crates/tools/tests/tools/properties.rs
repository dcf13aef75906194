use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::rig::{Rig, utf16};

fn text(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..10).prop_map(|pieces| pieces.concat())
}

const FILE: &[&str] = &["a", "b", " ", "\t", "\n", "\r\n", "\n\t", "語", "“", "’", "$1", "\u{fffd}"];
const NEW: &[&str] = &["a", "c", " ", "    ", "\t", "\n", "語", "\"", "$&"];

/// U+FFFD stands for a broken sequence.
fn encode(form: usize, text: &str) -> Vec<u8> {
    type Encode = fn(&str) -> Vec<u8>;
    let (broken, encode): (&[u8], Encode) = match form {
        0 => (b"\xff", |text| text.into()),
        1 => (b"\x00\xdc", |text| utf16(u16::to_le_bytes, text)),
        _ => (b"\xdc\x00", |text| utf16(u16::to_be_bytes, text)),
    };
    text.split('\u{fffd}').map(encode).collect::<Vec<_>>().join(broken)
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

fn read_back(rig: &Rig) -> String {
    prill_text::decode(&rig.bytes("f")).unwrap().replace("\r\n", "\n")
}

proptest! {
    #![proptest_config(Config {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn an_edit_changes_no_byte_outside_its_match(
        form in 0..3usize, is_loose: bool,
        before in text(FILE), inside in text(FILE), after in text(FILE), new in text(NEW),
    ) {
        let (before, inside) = (format!("\u{feff}{before}"), format!("<{inside}>"));
        let rig = Rig::with("f", encode(form, &format!("{before}{inside}{after}")));
        let mut old = inside.replace("\r\n", "\n");
        if is_loose {
            old = old.replace('\t', "    ").replace('“', "\"").replace('’', "'");
        }
        let new = format!("[{new}]");
        block_on(rig.edit("f", &old, &new)).unwrap();

        let bytes = rig.bytes("f");
        let (start, end) = (encode(form, &format!("{before}[")), encode(form, &format!("]{after}")));
        prop_assert!(bytes.starts_with(&start) && bytes.ends_with(&end));
        let expected = format!("{}{new}{after}", &before[3..]).replace("\r\n", "\n");
        let essence = |text: &str| if is_loose { text.replace([' ', '\t'], "").replace('“', "\"") } else { text.into() };
        prop_assert_eq!(essence(&read_back(&rig)), essence(&expected));
    }

    #[test]
    fn a_whole_write_reads_back_as_given(form in 0..3usize, old in text(FILE), new in text(NEW)) {
        let rig = Rig::with("f", encode(form, &format!("\u{feff}{old}")));
        block_on(rig.write("f", &new)).unwrap();
        prop_assert_eq!(read_back(&rig), new);
    }

    /// The match may start and end anywhere: in a margin, or at a line ending.
    #[test]
    fn any_piece_of_a_file_can_be_replaced(
        file in text(FILE), from in 0..10usize, length in 1..10usize, new in text(NEW), is_loose: bool,
    ) {
        let rig = Rig::with("f", &file);
        let file = file.replace("\r\n", "\n");
        let piece: String = file.chars().skip(from).take(length).collect();
        let old = if is_loose { piece.replace('\t', "  ") } else { piece };
        let essence = |text: &str| text.replace([' ', '\t'], "").replace('“', "\"");
        match block_on(rig.edit("f", &old, &new)) {
            Err(_) => prop_assert_eq!(read_back(&rig), file),
            Ok(_) if file.contains(&old) => prop_assert_eq!(read_back(&rig), file.replacen(&old, &new, 1)),
            Ok(_) => {
                let (file, old, new) = (essence(&file), essence(&old), essence(&new));
                let places = file.char_indices().filter(|(at, _)| file[*at..].starts_with(&old));
                let mut outcomes = places.map(|(at, _)| [&file[..at], &new, &file[at + old.len()..]].concat());
                prop_assert!(outcomes.any(|outcome| outcome == essence(&read_back(&rig))));
            }
        }
    }
}
