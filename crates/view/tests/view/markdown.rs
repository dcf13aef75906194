use insta::assert_snapshot;
use prill_view::{Depth, MarkdownStream, Row, Theme, markdown};

use crate::{assert_fit, copied, jumble, screen, theme};

const SAMPLE: &str = include_str!("sample.md");

/// Each frame of `text` arriving, with the checks that hold for every stream.
fn stream(text: &str, width: usize, theme: &Theme, mut step: impl FnMut() -> usize) -> Vec<Vec<Row>> {
    let whole = markdown(text, width, theme);
    let (mut stream, mut frames, mut end) = (MarkdownStream::default(), Vec::new(), 0);
    while end < text.len() {
        end = text.ceil_char_boundary(end + step());
        let settled = stream.settled();
        assert_eq!(stream.update(&text[..end], false, width, theme), settled);
        assert_fit(stream.rows(), width);
        let settled = &stream.rows()[..stream.settled()];
        assert!(whole.starts_with(settled), "{text:?} at {end}:\n{}\n{}", screen(settled), screen(&whole));
        frames.push(stream.rows().to_vec());
    }
    stream.update(text, true, width, theme);
    assert!(stream.rows() == whole, "{text:?}:\n{}\n{}", screen(stream.rows()), screen(&whole));
    assert_fit(&whole, width);
    frames
}

#[test]
fn a_reply_wide_narrow_and_without_colour() {
    assert_snapshot!("wide", screen(&markdown(SAMPLE, 60, &theme(Depth::True))));
    assert_snapshot!("narrow", screen(&markdown(SAMPLE, 20, &theme(Depth::True))));
    assert_snapshot!("without_colour", screen(&markdown(SAMPLE, 40, &theme(Depth::None))));
}

#[test]
fn what_has_been_drawn_stays_as_more_arrives() {
    let theme = theme(Depth::True);
    let whole = markdown(SAMPLE, 300, &theme);
    let mut height = 0;
    for frame in stream(SAMPLE, 300, &theme, || 1) {
        assert!(frame.len() >= height, "it shrank:\n{}", screen(&frame));
        height = frame.len();
        for (row, last) in frame.iter().zip(&whole).filter(|(row, _)| !row.shown().starts_with("table")) {
            assert!(
                last.shown().starts_with(row.shown().trim_end()),
                "{:?} became {:?}",
                row.shown(),
                last.shown()
            );
        }
    }
}

#[test]
fn any_text_streams_to_what_it_is_whole() {
    let pieces = [
        "\n",
        "\n",
        "\n\n",
        "\n- ",
        "\n1. ",
        "\n  ",
        "\n    ",
        "\n> ",
        "\n# ",
        "\n```",
        "\n```json\n",
        "~~~",
        "\n---",
        "\n===",
        "\n| a | b |",
        "\n|-|-:|",
        "|",
        "**",
        "*",
        "_",
        "~~",
        "`",
        "[",
        "]",
        "(u)",
        "\n[a]: u",
        "[a]",
        "![",
        "<b>",
        "<br>",
        "\n<div>",
        "<!--",
        "[ ] ",
        "word",
        "two words ",
        " ",
        "2",
        "日本👩‍💻é",
        "\u{301}",
        "ﾊﾞ",
        "\t",
        "\r\n",
        "\x1b[2J",
        "\\",
        "&#10;",
    ];
    let themes = [theme(Depth::True), theme(Depth::None)];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (text, width) = (jumble(&mut random, &pieces, 24), random.usize(1..40));
        stream(&text, width, &themes[random.usize(..2)], || random.usize(1..8));
    }
}

#[test]
fn a_long_fence_and_a_long_list_settle_as_they_come() {
    for text in [format!("```rust\n{}", "let x = 1;\n".repeat(50)), "- item\n".repeat(50)] {
        let mut stream = MarkdownStream::default();
        stream.update(&text, false, 40, &theme(Depth::True));
        assert_eq!((stream.settled(), stream.rows().len()), (49, 50));
    }
}

#[test]
fn a_resize_or_another_text_starts_again() {
    let (mut stream, theme) = (MarkdownStream::default(), theme(Depth::Ansi16));
    stream.update(SAMPLE, false, 60, &theme);
    assert_eq!(stream.update(SAMPLE, false, 30, &theme), 0);
    assert_eq!(stream.update("other", true, 30, &theme), 0);
    assert_eq!(screen(stream.rows()), "other\n");
}

#[test]
fn code_takes_the_themes_colours_unless_a_line_is_huge() {
    let theme = theme(Depth::True);
    let rows = markdown(&format!("```py\nreturn 'a'\nreturn '{}'\n```", "a".repeat(5000)), 80, &theme);
    let colours = |row: &Row| row.line.spans.iter().filter_map(|span| span.style.fg).collect::<Vec<_>>();
    assert_eq!(colours(&rows[0]), [theme.md_purple, theme.text, theme.md_green]);
    assert_eq!(colours(&rows[1]), [theme.text]);
}

#[test]
fn code_and_lists_are_copied_as_written() {
    let (theme, code) = (theme(Depth::True), "all:\n\tcc -o   a_long_name_of_a_program main.c\n\n\ttrue");
    assert_eq!(copied(&markdown(&format!("```make\n{code}\n```"), 12, &theme)), code);
    let list = "- one item that wraps\n  - and one inside it";
    assert_eq!(copied(&markdown(list, 12, &theme)), list);
}

#[test]
fn nothing_that_a_model_wrote_is_lost() {
    let rows = markdown(
        "See [a][1] in Vec<T>.\n\n[1]: https://example.com\n\n<think>\nhm\n</think>",
        60,
        &theme(Depth::True),
    );
    assert_eq!(screen(&rows), "See [a][1] in Vec<T>.\n\n[1]: https://example.com\n\n<think>\nhm\n</think>\n");
    assert!(
        screen(&markdown(&format!("{}deep", "> ".repeat(5000)), 20, &theme(Depth::True))).contains("deep")
    );
}

#[test]
fn what_is_too_deep_or_too_wide_is_shown_as_written() {
    let table = format!("{}|\n{}|", "|a".repeat(101), "|-".repeat(101));
    for text in [">".repeat(900) + " x", "- ".repeat(900) + "x", table] {
        assert_eq!(copied(&markdown(&text, 80, &theme(Depth::True))), text);
    }
}

#[test]
fn only_the_start_of_a_huge_text_is_drawn_and_only_once() {
    let (theme, mut stream) = (theme(Depth::None), MarkdownStream::default());
    let text = format!("start{}end", " ".repeat(2 << 20));
    stream.update(&text, false, 80, &theme);
    assert_eq!(
        screen(stream.rows()),
        "start\n… the rest is too long or too deeply nested to draw; `prill show` has it\n"
    );
    assert_eq!(stream.update(&(text + "more"), true, 80, &theme), 2);
    let deep = markdown(&(">".repeat(100_000) + &"lazy\n".repeat(100_000)), 80, &theme);
    assert!(deep.len() < 20 && screen(&deep).contains("too deeply nested"));
}
