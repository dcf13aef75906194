//! Search, selection and folding.

use super::*;

const LEFT: MouseButton = MouseButton::Left;

fn copied(text: &str) -> [Request; 1] {
    [Request::Copy(text.to_owned())]
}

#[test]
fn search_steps_through_matches_and_goes_round() {
    let mut rig = Rig::new(
        60,
        14,
        [turn("One?", "A Needle, early."), turns(20), turn("Two?", "A needle, late.")].concat(),
    );
    rig.press("ctrl+s");
    rig.type_text("NEEDLE");
    assert_eq!(rig.marked(), ["needle"]);
    rig.press("up");
    assert_eq!(rig.marked(), ["Needle"]);
    rig.press("enter");
    assert_eq!(rig.marked(), ["needle"]);
    rig.press("down esc");
    assert!(rig.marked().is_empty());
    rig.place_of("early");
}

#[test]
fn search_finds_what_is_shown_across_marks_and_wrapped_rows() {
    let mut rig = Rig::new(24, 14, turn("Go.", "日本語 one two three **four** five"));
    rig.press("f3");
    rig.type_text("three four");
    assert_eq!(rig.marked(), ["three", "four"]);
}

#[test]
fn search_opens_a_folded_block_and_folds_it_again() {
    let mut rig = Rig::new(60, 14, read_file(&("filler\n".repeat(60) + "buried\n" + &"filler\n".repeat(60))));
    rig.press("f3");
    rig.type_text("buried");
    assert_eq!(rig.marked(), ["buried"]);
    rig.type_text("x");
    rig.place_of("No match");
    assert!(!rig.screen().contains("filler"));
}

#[test]
fn a_drag_copies_the_text_without_its_wrapping_even_while_more_streams() {
    let mut rig = Rig::new(24, 14, turns(5));
    rig.stream("alpha beta gamma delta epsilon zeta\n\n");
    let (from, (column, row)) = (rig.place_of("beta"), rig.place_of("epsilon"));
    rig.mouse(MouseEventKind::Down(LEFT), from);
    rig.stream("More.\n\nAnd more.\n\n");
    rig.mouse(MouseEventKind::Drag(LEFT), (column + 6, row));
    rig.mouse(MouseEventKind::Up(LEFT), (column + 6, row));
    assert_eq!(rig.requests(), copied("beta gamma delta epsilon"));
    assert_eq!(rig.marked().join(" "), "beta gamma delta epsilon");
}

#[tokio::test(start_paused = true)]
async fn a_double_click_copies_a_path() {
    let mut rig = Rig::new(60, 14, turn("Where?", "See (src/main.rs:12), near the top."));
    let at = rig.place_of("main");
    rig.click(at);
    assert_eq!(rig.requests(), []);
    rig.click(at);
    assert_eq!(rig.requests(), copied("src/main.rs:12"));
}

#[test]
fn a_block_folds_by_click_or_key_and_all_by_one_key() {
    let mut rig = Rig::new(60, 20, read_file("the first line\nthe second line"));
    let is_open = |rig: &Rig| rig.screen().contains("the second line");
    assert!(!is_open(&rig));
    rig.click(rig.place_of("notes.txt"));
    assert!(is_open(&rig));
    rig.click(rig.place_of("second"));
    assert!(is_open(&rig));
    for (keys, expected) in
        [("alt+o", false), ("alt+a", true), ("alt+a", false), ("ctrl+up right enter", true)]
    {
        rig.press(keys);
        assert_eq!(is_open(&rig), expected, "{keys}");
    }
}
