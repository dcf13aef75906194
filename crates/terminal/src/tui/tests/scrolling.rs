use super::*;
use crate::tui::frame::Painter;

#[test]
fn a_scrolled_view_stays_put_while_text_streams_and_follows_again_at_the_end() {
    let mut rig = Rig::new(60, 16, turns(20));
    rig.stream("First.\n\n");
    rig.press("pageup up");
    rig.mouse(MouseEventKind::ScrollUp, (5, 5));
    let top = rig.rows()[..10].to_vec();
    (0..30).for_each(|number| rig.stream(&format!("Line {number}.\n\n")));
    assert_eq!(rig.rows()[..10], top);
    rig.place_of("More below");

    (0..12).for_each(|_| rig.press("pagedown"));
    rig.stream("Last.");
    rig.place_of("Last.");
    rig.press("home");
    rig.place_of("Question 1?");
    rig.press("end");
    rig.place_of("Last.");
}

#[test]
fn each_step_moves_by_one_row() {
    let mut rig = Rig::new(60, 16, turns(6));
    let end = rig.rows();
    for _ in 0..8 {
        let before = rig.rows();
        rig.press("up");
        assert_eq!(rig.rows()[1..10], before[..9]);
    }
    (0..8).for_each(|_| rig.press("down"));
    assert_eq!(rig.rows(), end);
}

#[test]
fn a_resize_keeps_the_place_in_a_long_reply() {
    let reply: String =
        (0..200).map(|number| format!("Paragraph {number:03} {}\n\n", "word ".repeat(20))).collect();
    let mut rig = Rig::new(130, 20, turn("Go.", &reply));
    (0..15).for_each(|_| rig.press("pageup"));
    let first = |rig: &Rig| rig.screen().split_once("Paragraph ").unwrap().1[..3].parse::<i32>().unwrap();
    let before = first(&rig);
    rig.resize(40, 20);
    assert!((first(&rig) - before).abs() <= 1, "{before} became {}", first(&rig));
}

#[test]
fn a_long_conversation_is_laid_out_only_near_the_screen_and_a_key_repaints_one_row() {
    let mut rig = Rig::new(80, 24, turns(25_000));
    let mut painter = Painter::default();
    rig.type_text("a");
    painter.paint(rig.frame.clone()).unwrap();
    rig.type_text("b");
    let bytes = painter.paint(rig.frame.clone()).unwrap();
    assert!(bytes.len() < 120, "{:?}", String::from_utf8_lossy(&bytes));
    assert_eq!(painter.paint(rig.frame.clone()).unwrap(), b"");

    rig.press("ctrl+home");
    rig.place_of("Question 1?");
    rig.press("f3");
    rig.input(Input::Paste("answer 12345.".to_owned()));
    rig.place_of("Answer 12345.");
    assert!(rig.app.viewport.laid_out_blocks() < 60);
}

#[test]
fn long_command_output_is_read_from_its_start_and_help_adds_the_keys() {
    let mut rig = Rig::new(90, 14, turns(3));
    rig.type_text("/help");
    rig.press("enter");
    rig.event(Event::CommandOutput { text: "/first\n".to_owned() + &"/other\n".repeat(30) });
    rig.place_of("/first");
    rig.press("end");
    rig.place_of("Search the conversation");
}
