use serde_json::json;

use crate::rig::{Rig, utf16};

fn project() -> Rig {
    let rig = Rig::with(".gitignore", "target/\n*.log\n");
    for name in [".hidden", "b.rs", "a.log", "src/a.rs", "src/deep/c.ts", "target/x.rs", "src/.git/config"] {
        rig.put(name, "one\nneedle\n");
    }
    rig
}

#[tokio::test]
async fn listing_obeys_ignore_files_outside_a_repository() {
    let rig = project();
    for (arguments, expected) in [
        (json!({}), ".gitignore\n.hidden\nb.rs\nsrc/\nsrc/a.rs\nsrc/deep/\nsrc/deep/c.ts"),
        (json!({"pattern": "*.rs"}), "b.rs\nsrc/a.rs"),
        (json!({"pattern": "./*.rs"}), "b.rs"),
        (json!({"pattern": "src/**/*.{rs,ts}"}), "src/a.rs\nsrc/deep/c.ts"),
        (json!({"path": "src", "pattern": "deep/*"}), "src/deep/c.ts"),
        (json!({"path": "src", "pattern": "src/*.rs"}), "src/a.rs"),
        (json!({"pattern": rig.absolute("src/*.rs")}), "src/a.rs"),
        (json!({"path": "target"}), "target/x.rs"),
        (json!({"pattern": "*.log"}), "No files found."),
    ] {
        assert_eq!(rig.text("list_files", arguments.clone()).await, expected, "{arguments}");
    }
}

#[tokio::test]
async fn an_ignore_file_above_a_repository_does_not_count() {
    let rig = Rig::with(".gitignore", "*\n");
    rig.put("repo/.git/HEAD", "");
    rig.put("repo/a", "");
    assert_eq!(rig.text("list_files", json!({"path": "repo"})).await, "repo/a");
}

#[tokio::test]
async fn search_skips_ignored_binary_and_special_files() {
    let rig = project();
    rig.put("binary", b"needle\0\x01\x02");
    rig.put("old-mac", "one\rneedle\r");
    rig.run("mkfifo pipe; ln -s . loop").await;
    for (arguments, expected) in [
        (
            json!({"pattern": "^needle$", "glob": "!src/"}),
            ".hidden:2:needle\nb.rs:2:needle\nold-mac:2:needle",
        ),
        (json!({"pattern": "ne+dle", "path": "src"}), "src/a.rs:2:needle\nsrc/deep/c.ts:2:needle"),
        (json!({"pattern": "NEEDLE", "path": "a.log", "-i": true}), "a.log:2:needle"),
        (json!({"pattern": "NEEDLE"}), "No matches."),
    ] {
        assert_eq!(rig.text("search", arguments.clone()).await, expected, "{arguments}");
    }
}

#[tokio::test]
async fn a_match_in_a_huge_line_gets_a_window() {
    let side = "語".repeat(350_000);
    let rig = Rig::with("narrow", format!("{side}needle{side}"));
    rig.put("wide", utf16(u16::to_le_bytes, &format!("\u{feff}\n{side}needle{side}")));
    let window = format!("…{}needle{}…", "語".repeat(33), "語".repeat(65));
    assert_eq!(
        rig.text("search", json!({"pattern": "needle"})).await,
        format!("narrow:1:{window}\nwide:2:{window}")
    );
}

#[tokio::test]
async fn a_cut_result_is_always_the_same_one() {
    let mut rig = Rig::with("z", "");
    for number in 10..70 {
        rig.put(&format!("{}/{number}", ["a", "b"][number % 2]), "x\nx\n");
    }
    rig.options.max_lines = 4;
    let listing =
        "a/\na/10\nb/\nz\n[These are the nearest to the top; name a folder or a pattern to see more.]";
    let matches = "a/10:1:x\na/10:2:x\na/12:1:x\na/12:2:x\n\
                   [There are more matches; narrow the pattern, the path or the glob.]";
    for _ in 0..5 {
        assert_eq!(rig.text("list_files", json!({})).await, listing);
        assert_eq!(rig.text("search", json!({"pattern": "x"})).await, matches);
    }
}

#[tokio::test]
async fn a_bad_pattern_is_explained() {
    let rig = Rig::new();
    assert_eq!(
        rig.refusal("search", json!({"pattern": "f("})).await,
        "The pattern is not a valid one-line regex (unclosed group); put a backslash before literal punctuation."
    );
    assert!(rig.refusal("search", json!({"pattern": "a\\nb"})).await.contains("one-line regex"));
    assert!(
        rig.refusal("list_files", json!({"pattern": "[a"}))
            .await
            .starts_with("The glob is not valid (unclosed")
    );
}

#[tokio::test]
async fn an_ignore_file_that_is_endless_or_huge_is_refused() {
    let irregular = "ignore: it is not a regular file of under 512.0 KiB";
    for (make, cause) in [
        ("mkfifo .gitignore", irregular),
        ("ln -s /dev/zero .gitignore", irregular),
        ("yes | head -c 600000 > .ignore", irregular),
        ("yes 'x*y' | head -n 5001 > .gitignore", "ignore: it has over 5000 lines with wildcards"),
    ] {
        let rig = Rig::with("sub/f", "a");
        rig.run(make).await;
        for tool in ["list_files", "search"] {
            let refusal = rig.refusal(tool, json!({"pattern": "a", "path": "sub"})).await;
            assert!(refusal.contains(cause), "{refusal}");
        }
        rig.run("mv .*ignore sub; echo a > g").await;
        assert_eq!(rig.text("search", json!({"pattern": "a"})).await, "g:1:a\n[1 path could not be read.]");
    }
}
