use std::cell::Cell;

use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251};
use prill_protocol::Effect;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::rig::{Rig, utf16};

/// Each case is a file, the old text, the new text and the file afterwards.
async fn assert_edits(cases: &[[&str; 4]]) {
    for [before, old, new, after] in cases {
        let rig = Rig::with("f", before);
        let result = rig.edit("f", old, new).await.map(|_| rig.string("f"));
        assert_eq!(result.as_deref(), Ok(*after), "{old:?} to {new:?} in {before:?}");
    }
}

#[tokio::test]
async fn each_line_keeps_its_ending() {
    assert_edits(&[
        ["a\r\nb\r\nc", "a\nb", "x\ny", "x\r\ny\r\nc"],
        ["a\r\nb\r\nc", "c", "c\nd", "a\r\nb\r\nc\r\nd"],
        ["a\r\nb\r\nc", "\nb", "", "a\r\nc"],
        ["a\r\nb\r\nc", "a\r\nb", "a\r\nz\r\nb", "a\r\nz\r\nb\r\nc"],
        ["a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
        ["a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nn\nc\nD", "A\r\nb\nn\nc\r\nD\n"],
        ["a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n"],
        ["a\nb\nc\r\nd\n", "c", "c\nx", "a\nb\nc\r\nx\r\nd\n"],
        ["a\rb\rc", "a\nb", "a\nx\nb", "a\rx\rb\rc"],
        ["1%\r9%\nb\n", "b", "b\nc", "1%\r9%\nb\nc\n"],
    ])
    .await;
}

#[tokio::test]
async fn tolerance_only_locates_the_match() {
    assert_edits(&[
        ["“one” – x \nsay(“hi”)\n", "say(\"hi\")", "shout(\"hi!\")", "“one” – x \nshout(“hi!”)\n"],
        ["it’s  \nold\n", "it's\nold", "it's\nnew", "it’s  \nnew\n"],
        ["a\u{a0}=\t1\n", "a = 1", "a = 2", "a\u{a0}=\t2\n"],
        ["x  = 1\nx = 1\n", "x = 1", "x = 2", "x  = 1\nx = 2\n"],
        ["max  = 1\nx  = 10\nx  = 1\n", "x = 1", "y = 1", "max  = 1\nx  = 10\ny  = 1\n"],
        ["a\n  \nb\n", "a\n\nb", "a\n\nc", "a\n  \nc\n"],
        ["a.f()\n\tf()\n", "  f()", "  g()", "a.f()\n\tg()\n"],
        ["port=80\n", "port=80 ", "port=81 ", "port=81\n"],
    ])
    .await;
}

#[tokio::test]
async fn new_lines_take_the_files_indentation() {
    let tabs = "f {\n\tif a {\n\t\tb\n\t}\n}\n";
    let deeper = "f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n";
    assert_edits(&[
        [tabs, "    if a {\n        b\n", "    if a {\n        if c {\n            b\n        }\n", deeper],
        [tabs, "  if a {\n    b\n  }", "  if a {\n    if c {\n      b\n    }\n  }", deeper],
        [tabs, "        b", "        if c {\n            b\n        }", deeper],
        [tabs, "if a {\n    b\n}", "if a {\n    if c {\n        b\n    }\n}", deeper],
        [tabs, "if a {\n        b\n    }", "if a {\n        if c {\n            b\n        }\n    }", deeper],
        [tabs, "    if a {\n        b\n    }\n", "    b\n", "f {\n\tb\n}\n"],
        [tabs, "if a {\n    b\n}", "z\nif a {\n    b\n}", "f {\n\tz\n\tif a {\n\t\tb\n\t}\n}\n"],
        [tabs, "        b", "        /*\n         */", "f {\n\tif a {\n\t\t/*\n\t\t */\n\t}\n}\n"],
        [tabs, "if a {\n    b\n}", "b", "f {\n\tb\n}\n"],
        [tabs, "b\n    }", "b\n    }\n    c", "f {\n\tif a {\n\t\tb\n\t}\n\tc\n}\n"],
        ["if a:\n    b\n", "\tb", "\tif c:\n\t\tb\nd", "if a:\n    if c:\n        b\nd\n"],
        [
            "        if a:\n            b\n",
            "if a:\n    b",
            "if a:\n    b\nc",
            "        if a:\n            b\n        c\n",
        ],
        ["all:\n\tcc  a\n", "all:\n    cc a", "all:\n    cc a\n\n    ld a", "all:\n\tcc  a\n\n\tld a\n"],
    ])
    .await;
}

#[tokio::test]
async fn the_old_and_the_new_text_may_indent_differently() {
    let (tabs, spaces) = ("def f():\n\tif a:\n\t\tb()\n", "def f():\n    if a:\n        b()\n");
    assert_edits(&[
        ["all:\n\tcc a\n", "all:\n    cc a", "all:\n\tcc b", "all:\n\tcc b\n"],
        [tabs, "    if a:\n        b()", "\tif a:\n\t\tc()", "def f():\n\tif a:\n\t\tc()\n"],
        [spaces, "\tif a:\n\t\tb()", "    if a:\n        c()", "def f():\n    if a:\n        c()\n"],
        ["a\n\tb\n", "    b", "\tc", "a\n\tc\n"],
        ["a\n\tb\n", "    b", "\t\tb", "a\n\t\tb\n"],
        [spaces, "\t\tb()", "            b()", "def f():\n    if a:\n            b()\n"],
        [tabs, "    if a:\n        b()", "  if a:\n    c()", "def f():\n\tif a:\n\t\tc()\n"],
        [tabs, "if a:\n    b()", "\tif a:\n\t\tc()", "def f():\n\tif a:\n\t\tc()\n"],
        [tabs, "if a:\n    b()", "if a:\n    b()\nc()", "def f():\n\tif a:\n\t\tb()\n\tc()\n"],
        [tabs, "        b()", "\t\tb(1,\n\t\t     2)", "def f():\n\tif a:\n\t\tb(1,\n\t\t     2)\n"],
        [spaces, "def  f():", "def f(a,\n      b):", "def f(a,\n      b):\n    if a:\n        b()\n"],
        ["all:  a\n", "all: a", "all: a\n\tcc a", "all:  a\n\tcc a\n"],
        [tabs, "if a:\nb()", "if c:\nd()", "def f():\n\tif c:\n\t\td()\n"],
    ])
    .await;
    let rig = Rig::with("f", "a\n\tb\n");
    let message = rig.edit("f", "    b", "\tb").await.unwrap_err().to_string();
    assert!(message.starts_with("This edit would leave f as it is"), "{message}");
    assert_eq!(rig.string("f"), "a\n\tb\n");
}

#[tokio::test]
async fn the_line_after_the_match_keeps_its_indentation() {
    let tabs = "if a:\n\tw()\n\tx()\n\ty()\nz()\n";
    let spaces = "if a:\n    if b:\n        x()\n        y()\n    z()\n";
    assert_edits(&[
        [tabs, "x()\n    y()\n", "", "if a:\n\tw()\nz()\n"],
        [tabs, "x()\n    y()", "", "if a:\n\tw()\n\nz()\n"],
        [tabs, "x()\n    y()\n", "v()\n", "if a:\n\tw()\n\tv()\nz()\n"],
        [tabs, "x()\n    y()\n", "\n", "if a:\n\tw()\n\nz()\n"],
        [tabs, "    w()\n    ", "", "if a:\n\tx()\n\ty()\nz()\n"],
        [tabs, "    y()\n", "    v()\n    ", "if a:\n\tw()\n\tx()\n\tv()\nz()\n"],
        [spaces, "x()\ny()\n", "", "if a:\n    if b:\n    z()\n"],
        [spaces, "x()\ny()\n", "u()\nv()\ny()\n", &spaces.replace("x()", "u()\n        v()")],
        ["a\n\tx\n\t\n\ty\nz\n", "x\n\ny\n", "", "a\nz\n"],
        ["a\r\n\tx\r\n\ty\r\nz", "x\ny\n", "", "a\r\nz"],
        ["a\n\tx\n\ty + z\n", "x\ny + ", "", "a\n\tz\n"],
    ])
    .await;
}

#[tokio::test]
async fn unclear_indentation_is_refused_with_the_real_lines() {
    let before = "if a:\n\tx()\n\ty()\nz()\n";
    let rig = Rig::with("f", before);
    let message = "This edit could break the indentation of f, so nothing changed; copy it exactly, in whole \
                   lines with their indentation. The nearest lines are:\n\
                   1\tif a:\n2\t\tx()\n3\t\ty()\n4\tz()";
    for (old, new) in [
        ("x()\ny()", "    x()\n    v()"),
        ("    x()\n    y()", "x()\nv()"),
        ("    x()\n    y()\n", "    v()"),
        ("x()\n\ty()\n", ""),
    ] {
        assert_eq!(rig.edit("f", old, new).await.unwrap_err().to_string(), message, "{old:?} to {new:?}");
    }
    assert_eq!(rig.string("f"), before);
}

/// Each line's level and text.
type Code = Vec<(usize, String)>;

/// Code that starts at level `first`, and goes back by each step but not below `floor`. A step of
/// nothing opens a block.
fn nested(name: &str, first: usize, floor: usize, steps: &[usize]) -> Code {
    let mut level = first;
    let line = |(index, step): (usize, &usize)| {
        let line = (level, format!("{name}{index} = 1{}", if *step == 0 { ":" } else { ";" }));
        level = (level + 1).saturating_sub(*step).max(floor);
        line
    };
    steps.iter().enumerate().map(line).collect()
}

fn written(code: &[(usize, String)], unit: &str, dedent: usize) -> String {
    code.iter().map(|(level, text)| format!("{}{text}\n", unit.repeat(level - dedent))).collect()
}

#[test]
fn a_loose_edit_gives_the_intended_structure_and_leaves_other_lines_alone() {
    const CASES: u32 = 600;
    let unit = || select(&["\t", "  ", "    "][..]);
    let steps = |count| prop::collection::vec(select(&[0usize, 0, 1, 1, 2, 3][..]), count);
    let cases = (
        (unit(), steps(8..12), 0..6usize, 1..5usize),
        (unit(), any::<bool>(), any::<bool>()),
        (unit(), any::<bool>(), any::<bool>(), steps(0..6), any::<bool>(), 0..4usize),
    );
    let (rig, accepted) = (Rig::new(), Cell::new(0));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let config =
        Config { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |(file, old, new)| {
        let (unit, steps, start, length) = file;
        let (old_unit, old_is_dedented, old_ends_line) = old;
        let (new_unit, new_is_dedented, new_ends_line, new_steps, reuses_names, other_level) = new;
        // The first block shows the file's style, whatever follows.
        let code = [nested("top", 0, 0, &[0, 2]), nested("a", 0, 0, &steps)].concat();
        let (before, rest) = code.split_at(start + 2);
        let (matched, after) = rest.split_at(length.min(rest.len() - 1));
        let floor = matched.iter().map(|(level, _)| *level).min().unwrap();
        // Moving the first line can be told from a change of style only if the old text shows
        // the same one.
        let is_alike = (old_unit, old_is_dedented) == (new_unit, new_is_dedented);
        let shows_style = matched.iter().any(|(level, _)| *level > if old_is_dedented { floor } else { 0 });
        let first =
            if is_alike && shows_style && other_level < 2 { floor + other_level } else { matched[0].0 };
        let mut added = nested("b", first, floor, &new_steps);
        for ((_, text), (_, old)) in added.iter_mut().zip(matched).filter(|_| reuses_names) {
            if text.ends_with(':') == old.ends_with(':') {
                text.clone_from(old);
            }
        }
        let given = |code: &[(usize, String)], unit, is_dedented, ends_line| {
            // Text is moved all the way to the edge, or as far as the old text was.
            let least = code.iter().map(|(level, _)| *level).min().filter(|_| !old_is_dedented);
            let text = written(code, unit, if is_dedented { least.unwrap_or(floor) } else { 0 });
            if ends_line { text } else { text.trim_end().to_owned() }
        };
        // The trailing space keeps the match from being exact.
        let old = given(matched, old_unit, old_is_dedented, old_ends_line);
        let old = old.replacen(&matched[0].1, &format!("{} ", matched[0].1), 1);
        let new = given(&added, new_unit, new_is_dedented, new_ends_line);
        let spare_line = if !old_ends_line && (new_ends_line || added.is_empty()) { "\n" } else { "" };
        let [file, before, added, after] = [&code[..], before, &added, after].map(|it| written(it, unit, 0));
        rig.put("f", &file);
        let is_accepted = runtime.block_on(rig.edit("f", &old, &new)).is_ok();
        accepted.set(accepted.get() + u32::from(is_accepted));
        let expected =
            if is_accepted { [&before, &added, spare_line, &after].concat() } else { file.clone() };
        prop_assert_eq!(rig.string("f"), expected, "{:?} to {:?} in {:?}", old, new, file);
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > CASES * 6 / 10, "only {} were accepted", accepted.get());
}

#[tokio::test]
async fn new_text_is_literal() {
    assert_edits(&[
        ["a (b.*) c", "(b.*)", r"echo $$ $1 $& \1 \n", r"a echo $$ $1 $& \1 \n c"],
        ["\ta\n", "a", "a\n    b  ", "\ta\n    b  \n"],
        ["", "", "first\n", "first\n"],
        ["\u{feff}one\n", "one", "two", "\u{feff}two\n"],
    ])
    .await;
}

#[tokio::test]
async fn the_diff_shows_the_real_bytes() {
    let rig = Rig::with("f", "“a”\r\n\tb = ‘1’\r\nc");
    let arguments = json!({"path": "f", "old_string": "  b = '1'", "new_string": "  b = '2'"});
    let action = rig.prepare("edit_file", arguments).await.unwrap();
    let diff = "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n “a”\r\n-\tb = ‘1’\r\n+\tb = ‘2’\r\n c\n\\ No newline at end of file\n";
    assert_eq!(action.intent.effect, Effect::Write { path: rig.absolute("f"), diff: diff.into() });
    assert_eq!(rig.string("f"), "“a”\r\n\tb = ‘1’\r\nc");
    assert_eq!(rig.finish(action).await.unwrap().diff.as_deref(), Some(diff));
}

#[tokio::test]
async fn a_diff_is_bounded_and_still_shows_a_change_in_a_long_line() {
    let rig = Rig::with("f", format!("{0}old{0}\n", "語".repeat(50_000)));
    let diff = rig.edit("f", "old", "new").await.unwrap().diff.unwrap();
    assert!(diff.len() < 3000 && diff.contains("語old語") && diff.contains("語new語"), "{diff}");
    let diff = rig.write("g", &"line\n".repeat(30_000)).await.unwrap().diff.unwrap();
    assert!(diff.len() < 66_000 && diff.ends_with("more lines of this diff are not shown\n"));
}

#[tokio::test]
async fn a_miss_changes_nothing_and_says_why() {
    let before =
        "fn one() {\n\tlet total = 1;\n}\n\nfn two() {\n\tlet total = 1;\n\treturn compute(total);\n}\naaa\n";
    let rig = Rig::with("f", before);
    let ambiguous = |lines| {
        format!(
            "old_string matches 2 places in f (lines {lines}), so nothing changed; \
             include more of the text around it, or set replace_all."
        )
    };
    let nearest = "old_string is not in f; copy it exactly. The nearest lines are:\n\
                   6\t\tlet total = 1;\n7\t\treturn compute(total);\n8\t}";
    for (old, new, message) in [
        ("    let total = 1;", "x", &*ambiguous("2, 6")),
        ("aa", "b", &ambiguous("9, 9")),
        ("return compute(totl)", "x", nearest),
        ("zzz", "x", "old_string is not in f; read the file and copy the text from it."),
        ("", "x", "old_string is empty; give text from f to replace, or use write_file."),
        ("one", "one", "This edit would leave f as it is; new_string must differ by more than line endings."),
    ] {
        assert_eq!(rig.edit("f", old, new).await.unwrap_err().to_string(), message);
    }
    assert_eq!(rig.string("f"), before);
}

#[tokio::test]
async fn replace_all_takes_every_place() {
    let rig = Rig::with("f", "aaaaa\r\n\tx = 1\n\t\tx = 1\n");
    let all = |old, new| json!({"path": "f", "old_string": old, "new_string": new, "replace_all": true});
    assert_eq!(rig.text("edit_file", all("aa", "b")).await, "Edited f in 2 places.");
    rig.put("g", "a".repeat(100_001));
    let endless = json!({"path": "g", "old_string": "a", "new_string": "b", "replace_all": true});
    assert_eq!(
        rig.refusal("edit_file", endless).await,
        "old_string matches over 100000 places in g; use a command to change it."
    );
    rig.text("edit_file", all("    x = 1", "    x = 1\n    y")).await;
    assert_eq!(rig.string("f"), "bba\r\n\tx = 1\n\ty\n\t\tx = 1\n\t\ty\n");
}

#[tokio::test]
async fn every_encoding_is_read_edited_and_written_as_it_is() {
    type Encode = Box<dyn Fn(&str) -> Vec<u8>>;
    let legacy = |encoding: &'static encoding_rs::Encoding| -> Encode {
        Box::new(|text| encoding.encode(text).0.into())
    };
    let wide = |order, mark: &'static str| -> Encode {
        Box::new(move |text| utf16(order, &format!("{mark}{text}")))
    };
    let cases = [
        ("Müller", legacy(encoding_rs::WINDOWS_1252)),
        ("これは日本語の設定ファイルの表です", legacy(SHIFT_JIS)),
        ("这是一个中文的配置文件说明", legacy(GBK)),
        ("這是一個中文的設定檔案說明", legacy(BIG5)),
        ("이것은 한국어 설정 파일입니다", legacy(EUC_KR)),
        ("Это файл настроек программы", legacy(WINDOWS_1251)),
        ("上😀", wide(u16::to_le_bytes, "\u{feff}")),
        ("上😀", wide(u16::to_be_bytes, "\u{feff}")),
        ("上😀", wide(u16::to_le_bytes, "")),
        ("上😀", wide(u16::to_be_bytes, "")),
        ("語", Box::new(|text| format!("\u{feff}{text}").into())),
    ];
    for (word, encode) in cases {
        let rig = Rig::with("f", encode(&format!("# {word}\r\nn=1\r\n")));
        assert_eq!(rig.read("f").await, format!("1\t# {word}\n2\tn=1"));
        assert_eq!(
            rig.text("search", json!({"pattern": format!("^# {word}$")})).await,
            format!("f:1:# {word}")
        );
        rig.edit("f", "n=1", &format!("n=2 {word}")).await.unwrap();
        assert_eq!(rig.bytes("f"), encode(&format!("# {word}\r\nn=2 {word}\r\n")));
        rig.write("f", &format!("new\n{word}\n")).await.unwrap();
        assert_eq!(rig.bytes("f"), encode(&format!("new\r\n{word}\r\n")));
    }
}

#[tokio::test]
async fn bytes_that_do_not_round_trip_survive_even_inside_the_match() {
    let japanese = SHIFT_JIS.encode("これは日本語の設定ファイルです").0;
    // Shift_JIS has two spellings of U+2252, and an encoder writes the other one.
    let cases: [(&[u8], &[u8], char); 2] =
        [(&japanese, b"\x87\x90", '≒'), ("café déjà été".as_bytes(), b"\xff", '\u{fffd}')];
    for (text, odd, shown) in cases {
        let file = |digit: &[u8]| [text, odd, b"\n", digit, odd, digit, b"\n", odd].concat();
        let rig = Rig::with("f", file(b"1"));
        rig.edit("f", &format!("1{shown}1"), &format!("2{shown}2")).await.unwrap();
        assert_eq!(rig.bytes("f"), file(b"2"));
        let text = prill_text::decode(&file(b"3")).unwrap();
        rig.write("f", &text).await.unwrap();
        assert_eq!(rig.bytes("f"), file(b"3"));
    }
}

#[tokio::test]
async fn text_that_the_encoding_cannot_hold_is_refused() {
    let japanese = SHIFT_JIS.encode("n=1\nこれは日本語の設定ファイルです").0;
    for (bytes, encoding, new) in
        [(&b"n=1\n# M\xfcller"[..], "windows-1252", "語"), (&japanese, "Shift_JIS", "¥")]
    {
        let rig = Rig::with("f", bytes);
        let message = format!(
            "f was not changed: its encoding, {encoding}, cannot hold '{new}'; write that another way, or convert the file."
        );
        assert_eq!(rig.edit("f", "1", new).await.unwrap_err().to_string(), message);
        assert_eq!(rig.write("f", new).await.unwrap_err().to_string(), message);
        assert_eq!(rig.bytes("f"), bytes);
    }
}

#[tokio::test]
async fn three_edits_land_in_order() {
    let rig = Rig::with("f", "a\n");
    rig.read("f").await;
    for (old, new) in [("a", "b"), ("b", "b\nc"), ("c", "d")] {
        rig.edit("f", old, new).await.unwrap();
    }
    assert_eq!(rig.string("f"), "b\nd\n");
}
