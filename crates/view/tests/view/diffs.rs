use prill_view::{Depth, Row, diff};
use ratatui::style::{Modifier, Style};

use crate::script::DIFF;
use crate::{assert_fit, copied, jumble, screen, theme};

fn styled(rows: &[Row], is_wanted: impl Fn(Style) -> bool) -> String {
    let spans = rows.iter().flat_map(|row| &row.line.spans).filter(|span| is_wanted(span.style));
    spans.map(|span| span.content.as_ref()).collect::<Vec<_>>().join("|")
}

#[test]
fn several_files() {
    let unified = "--- a/q.sql\n+++ b/q.sql\n@@ -99,2 +99,2 @@\n--- a comment\n+++ not a header\n select 1\n\\ No newline at end of file\n\
        --- /dev/null\n+++ b/big.txt\n@@ -0,0 +1,900 @@\n+one\r\n\\ 899 more lines of this diff are not shown\n\
        --- a/ends.txt\n+++ b/ends.txt\n@@ -1 +1 @@\n-same\r\n+same\n\
        --- a/gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-\x1b[2J\nBinary files differ\n";
    insta::assert_snapshot!(screen(&diff(unified, 50, &theme(Depth::True))));
}

#[test]
fn changed_words_stand_out_with_colour_and_without() {
    let colours = theme(Depth::True);
    let rows = diff(DIFF, 80, &colours);
    assert_eq!(styled(&rows, |style| style.bg == Some(colours.diff_del_word_bg)), "split|10");
    assert_eq!(styled(&rows, |style| style.bg == Some(colours.diff_add_word_bg)), "split_inclusive|200");
    assert!(styled(&rows, |style| style.fg == Some(colours.md_purple)).contains("const"));
    let rows = diff(DIFF, 80, &theme(Depth::None));
    assert_eq!(
        styled(&rows, |style| style.add_modifier.contains(Modifier::UNDERLINED)),
        "split|split_inclusive|10|200"
    );
}

#[test]
fn a_copy_has_the_code_alone() {
    assert!(
        copied(&diff(DIFF, 24, &theme(Depth::True)))
            .contains("\n    text.split_inclusive('\\n').collect()\n}")
    );
}

#[test]
fn any_text_fits_any_width() {
    let pieces = [
        "--- a/x.rs\n",
        "+++ b/x.rs\n",
        "@@ -1,9 +1,9 @@\n",
        "@@ -4294967295 +0,0 @@\n",
        "@@ é é\n",
        "\n-",
        "\n+",
        "\n ",
        "\n\\ ",
        "\n",
        "let x",
        " = ",
        "日本👩‍💻é",
        "\t",
        "\r",
        "\x1b",
        "\"",
    ];
    let (mut random, theme) = (fastrand::Rng::with_seed(2), theme(Depth::True));
    for _ in 0..500 {
        let width = random.usize(1..30);
        assert_fit(&diff(&jumble(&mut random, &pieces, 30), width, &theme), width);
    }
}
