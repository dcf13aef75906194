use std::time::Duration;

use prill_protocol::{Delivery, Memo};

use super::*;

#[tokio::test(start_paused = true)]
async fn escape_twice_stops_and_never_quits() {
    let mut rig = Rig::new(60, 14, Vec::new());
    rig.press("esc esc esc");
    rig.event(Event::TurnStarted);
    rig.press("esc a esc");
    tokio::time::advance(Duration::from_secs(10)).await;
    rig.draw();
    rig.press("esc");
    assert_eq!(rig.requests(), []);
    rig.press("esc");
    assert_eq!((rig.requests(), rig.app.composer.text()), (vec![Request::Send(Op::Cancel)], "a"));
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_clears_then_promotes_then_stops_then_leaves() {
    let mut rig = Rig::new(60, 14, Vec::new());
    rig.event(Event::TurnStarted);
    rig.event(Event::InputQueued { text: "next".to_owned(), delivery: Delivery::FollowUp });
    rig.press("a ctrl+c ctrl+c ctrl+c");
    assert_eq!(rig.requests(), [Op::Promote, Op::Cancel].map(Request::Send));
    rig.event(Event::Idle);
    rig.press("ctrl+c");
    assert_eq!(rig.requests(), [Request::Call("finished".to_owned())]);
    rig.press("ctrl+c");
    assert_eq!(rig.requests(), [Request::Send(Op::Shutdown)]);
}

#[tokio::test(start_paused = true)]
async fn one_more_ctrl_c_at_a_turn_that_has_just_ended_does_not_leave() {
    let mut rig = Rig::new(60, 14, Vec::new());
    rig.event(Event::TurnStarted);
    rig.event(Event::InputQueued { text: "next".to_owned(), delivery: Delivery::FollowUp });
    rig.press("ctrl+c");
    rig.event(Event::Idle);
    rig.press("ctrl+c");
    assert!(!rig.requests().contains(&Request::Send(Op::Shutdown)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_due_once_all_is_idle() {
    let mut rig = Rig::new(60, 14, Vec::new());
    rig.event(Event::TurnStarted);
    assert!(rig.app.wake_at(Instant::now()).is_some());
    rig.event(Event::Idle);
    rig.press("a alt+t");
    tokio::time::advance(Duration::from_secs(5)).await;
    rig.draw();
    assert_eq!(rig.app.wake_at(Instant::now()), None);
}

#[test]
fn a_selected_message_is_reverted_to_or_forked_at() {
    let mut rig = Rig::new(72, 20, turns(3));
    rig.press("ctrl+up up");
    assert!(rig.marked().concat().contains("Question 2?"));
    rig.press("enter enter");
    assert_eq!(rig.requests(), [command("/revert 2")]);

    rig.click(rig.place_of("Question 3?"));
    rig.press("enter down enter");
    assert_eq!((rig.requests(), rig.app.composer.text()), (vec![command("/fork 2")], ""));
    rig.open(turns(2));
    assert_eq!(rig.app.composer.text(), "Question 3?");
}

#[test]
fn typing_after_a_stray_click_on_a_message_only_types() {
    let mut rig = Rig::new(72, 20, turns(2));
    rig.click(rig.place_of("Question 1?"));
    rig.type_text("fix recursion");
    assert_eq!((rig.requests(), rig.app.composer.text()), (vec![], "fix recursion"));
}

#[test]
fn a_theme_is_previewed_and_kept_only_if_chosen() {
    let mut rig = Rig::new(72, 20, turns(1));
    let before = rig.frame.base;
    rig.press("/ t h e m e enter d r a c");
    let previewed = rig.frame.base;
    assert_ne!(previewed, before);
    rig.press("esc");
    assert_eq!((rig.frame.base, rig.requests()), (before, vec![]));

    rig.type_text("/theme dracla");
    rig.press("enter");
    rig.place_of("did you mean `dracula`?");
    rig.press("/ t h e m e enter d r a c enter");
    let remember = Request::Send(Op::Remember(Memo::Theme { name: "dracula".to_owned() }));
    assert_eq!((rig.frame.base, rig.requests()), (previewed, vec![remember]));
}
