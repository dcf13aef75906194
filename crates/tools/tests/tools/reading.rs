use std::fs::File;
use std::os::unix::fs::FileExt;

use serde_json::json;

use crate::rig::{Rig, utf16};

#[tokio::test]
async fn a_page_says_how_to_get_the_rest() {
    let mut rig = Rig::with("f", "a\rb\rc\rd\re");
    rig.options.max_lines = 3;
    let page = async |offset, limit| {
        rig.text("read_file", json!({"path": "f", "offset": offset, "limit": limit})).await
    };
    assert_eq!(page(1, 99).await, "1\ta\n2\tb\n3\tc\n[Lines 1-3 of 5. Read on with offset 4.]");
    assert_eq!(page(2, 1).await, "2\tb\n[Lines 2-2 of 5. Read on with offset 3.]");
    assert_eq!(page(4, 2).await, "4\td\n5\te");
    let refusal = rig.refusal("read_file", json!({"path": "f", "offset": 1e30})).await;
    assert_eq!(refusal, "f has only 5 lines; give a smaller offset.");
}

#[tokio::test]
async fn a_lean_read_of_a_folder_lists_it() {
    let mut rig = Rig::with("b", "");
    rig.put("a", "");
    rig.options.lean = true;
    assert_eq!(rig.call("read_file", json!({"path": "."})).await.unwrap().text, "a\nb");
}

#[tokio::test]
async fn a_lean_read_is_the_text_alone() {
    let mut rig = Rig::with("f", "[server]\r\nport = 80\r\n");
    rig.put("empty", "");
    rig.options.lean = true;
    assert_eq!([rig.read("f").await, rig.read("empty").await], ["[server]\nport = 80", "empty is empty."]);
}

#[tokio::test]
async fn a_binary_file_is_described_and_not_edited() {
    let rig = Rig::with("app", b"\x7fELF\x02\x01\x01\0\0\0\0\0");
    assert_eq!(rig.read("app").await, "app is an ELF binary of 12 bytes, not text.");
    let refusal = rig.edit("app", "ELF", "x").await.unwrap_err().to_string();
    assert_eq!(refusal, "app is not a text file; use a command to change it.");
}

#[tokio::test]
async fn a_five_gigabyte_log_gives_a_page() {
    let rig = Rig::new();
    let lines: String = (1..=30_000).map(|number| format!("語 {number}\n")).collect();
    for start in [lines.clone().into_bytes(), utf16(u16::to_be_bytes, &format!("\u{feff}{lines}"))] {
        let log = File::create(rig.root.join("log")).unwrap();
        log.write_all_at(&start, 0).unwrap();
        log.set_len(5 << 30).unwrap();
        let page = rig.text("read_file", json!({"path": "log", "offset": 29_999})).await;
        assert_eq!(page, "29999\t語 29999\n30000\t語 30000\n[Lines 29999-30000. Read on with offset 30001.]");
    }
    let refusal = rig.edit("log", "1", "2").await.unwrap_err().to_string();
    assert_eq!(
        refusal,
        "log is too large for this tool (5.0 GiB, over 16.0 MiB); use a command to change it."
    );
}

#[tokio::test]
async fn a_long_line_is_cut_between_characters_at_every_limit() {
    let mut rig = Rig::with("f", format!("{}\nnext\n", "語".repeat(1000)));
    for max_chars in 1000..1004 {
        rig.options.max_chars = max_chars;
        let kept = "語".repeat((max_chars - 400) / 3);
        let expected = format!(
            "1\t{kept}\n[Line 1 is cut after {} bytes. Search in it, or see more with `cut -b`.]\n\
             [Lines 1-1 of 2. Read on with offset 2.]",
            kept.len()
        );
        assert_eq!(rig.read("f").await, expected);
    }
}
