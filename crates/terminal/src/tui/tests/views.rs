use std::time::Duration;

use insta::assert_snapshot;
use prill_protocol::{
    Child, ChildState, Delivery, Effect, Goal, Intent, Item, Priority, Reach, Reply, Todo, TodoStatus,
};

use super::*;
use crate::tui::status_bar::status_bar;

fn approval() -> Event {
    let effect = Effect::Command { command: "git push".to_owned(), background: false };
    Event::ApprovalRequested {
        id: 7,
        child: None,
        call_id: "call".to_owned(),
        tool: "run_command".to_owned(),
        intent: Intent { title: "git push".to_owned(), effect, reach: Reach::Unconfined },
        why: "it is not confined".to_owned(),
        can_remember: true,
    }
}

fn at_long_work(columns: u16, rows: u16) -> Rig {
    let mut rig = Rig::new(columns, rows, Vec::new());
    let todo =
        |content: &str, status| Todo { content: content.to_owned(), status, priority: Priority::Medium };
    let todos = vec![
        todo("Read the parser", TodoStatus::Completed),
        todo("Split the lexer out", TodoStatus::InProgress),
        todo("Update the manual", TodoStatus::Pending),
    ];
    let goal = Goal { objective: "Make the tests pass".to_owned(), iterations: 2, ..Goal::default() };
    let child = Child {
        id: "a1".to_owned(),
        agent: "explore".to_owned(),
        title: "Find the callers".to_owned(),
        state: ChildState::Running,
        ..Child::default()
    };
    rig.event(Event::TurnStarted);
    for record in
        [user("Go."), Record::Goal { goal: Some(goal) }, Record::Todos { todos }, Record::Child(child)]
    {
        rig.log(record);
    }
    let (child, doing) = ("a1".to_owned(), "search lex(".to_owned());
    rig.event(Event::ChildActivity { child, doing, spend: Spend::default() });
    rig.event(Event::InputQueued { text: "Keep the old\nnames".to_owned(), delivery: Delivery::Steer });
    rig.event(Event::InputQueued { text: "Then commit".to_owned(), delivery: Delivery::FollowUp });
    rig
}

#[test]
fn welcome() {
    assert_snapshot!(Rig::new(72, 14, Vec::new()).picture());
}

#[test]
fn conversation() {
    let mut rig = Rig::new(72, 16, turns(2));
    rig.type_text("日本 next");
    assert_snapshot!(rig.picture());
    let ((column, row), caret) = (rig.place_of("next"), rig.frame.caret.unwrap());
    assert_eq!((caret.x + rig.frame.margin, caret.y), (column + 4, row));
}

#[tokio::test(start_paused = true)]
async fn long_work() {
    let mut rig = at_long_work(80, 26);
    tokio::time::advance(Duration::from_secs(75)).await;
    rig.draw();
    assert_snapshot!(rig.picture());
    rig.press("f2");
    assert_snapshot!("details", rig.picture());
}

#[tokio::test(start_paused = true)]
async fn the_smallest_window() {
    let mut rig = Rig::new(20, 5, turns(2));
    let idle = rig.picture();
    rig.event(Event::TurnStarted);
    let busy = rig.picture();
    rig.event(approval());
    assert_snapshot!([idle, busy, rig.picture()].join("\n"));
}

#[tokio::test(start_paused = true)]
async fn an_approval_keeps_the_draft_in_view() {
    let mut rig = Rig::new(72, 20, turns(1));
    rig.type_text("half a thought");
    rig.event(approval());
    tokio::time::advance(Duration::from_secs(2)).await;
    rig.draw();
    assert_snapshot!(rig.picture());
}

#[test]
fn the_menu_covers_and_moves_nothing() {
    let mut rig = Rig::new(72, 14, turns(1));
    rig.type_text("/re");
    let caret = rig.frame.caret;
    for request in rig.app.take_requests() {
        let items =
            vec![Item::new("/revert", "Take turns back"), Item::new("/redo", "Take the last revert back")];
        if let Request::Send(Op::Query { id, .. }) = request {
            rig.event(Event::Reply { id, reply: Reply::Completions { from: 0, items } });
        }
    }
    assert_eq!(rig.frame.caret, caret);
    assert_snapshot!(rig.picture());
}

#[test]
fn pickers_and_search() {
    let after = |steps: fn(&mut Rig)| {
        let mut rig = Rig::new(72, 18, turns(2));
        steps(&mut rig);
        rig.picture()
    };
    assert_snapshot!("browsing", after(|rig| rig.press("ctrl+up")));
    assert_snapshot!("message_actions", after(|rig| rig.press("ctrl+up enter")));
    assert_snapshot!("search", after(|rig| rig.press("f3 z")));
    assert_snapshot!("themes", after(|rig| rig.press("/ t h e m e enter")));
}

#[test]
fn the_status_bar_sheds_parts() {
    let theme = prill_view::Theme::default();
    let bars = |status: Status| {
        let bar = |columns| format!("{}|\n", status_bar(&status, Duration::from_secs(250), columns, &theme));
        [100, 70, 50, 30, 20, 8].map(bar).concat()
    };
    let exposed = Status { sandbox: "off".to_owned(), branch: Some("a\x1b[2Jb".to_owned()), ..status() };
    assert_snapshot!(bars(status()) + &bars(exposed));
}

#[tokio::test(start_paused = true)]
async fn a_retry_counts_down() {
    let mut rig = Rig::new(60, 14, Vec::new());
    rig.event(Event::TurnStarted);
    rig.event(Event::Retrying { attempt: 1, max_attempts: 5, wait_ms: 8000, cause: "overloaded".to_owned() });
    rig.place_of("Retrying in 8s");
    tokio::time::advance(Duration::from_millis(5500)).await;
    rig.draw();
    rig.place_of("Retrying in 3s");
}

#[tokio::test(start_paused = true)]
async fn any_steps_at_any_size_keep_within_the_screen() {
    let keys = "up down left right enter esc pageup pagedown home end ctrl+up f3 f2 alt+o alt+a alt+t e a ctrl+j ctrl+c";
    let keys: Vec<&str> = keys.split(' ').collect();
    let kinds =
        [MouseEventKind::Down, MouseEventKind::Drag, MouseEventKind::Up].map(|kind| kind(MouseButton::Left));
    for seed in 0..40 {
        let (mut random, mut rig) = (fastrand::Rng::with_seed(seed), at_long_work(40, 12));
        for _ in 0..80 {
            match random.u8(..24) {
                0..3 => rig.resize(random.u16(1..50), random.u16(1..20)),
                3..5 => rig.stream("an 日本語 **answer** that goes on\n\n"),
                5 => rig.open([turns(random.usize(..3)), read_file("a\nb")].concat()),
                6 if random.bool() => rig.event(approval()),
                7 => rig.event(Event::Idle),
                8..13 => rig.mouse(random.choice(kinds).unwrap(), (random.u16(..50), random.u16(..12))),
                _ => rig.press(random.choice(&keys).unwrap()),
            }
            let (columns, rows) = rig.size;
            assert_eq!(rig.frame.strips.len(), usize::from(rows), "seed {seed}");
            assert!(rig.frame.caret.is_none_or(|caret| caret.y < rows), "seed {seed}");
            let widest = rig.frame.strips.iter().map(|strip| width(&strip.line.to_string())).max().unwrap();
            assert!(columns < 20 || widest <= usize::from(columns), "seed {seed}:\n{}", rig.screen());
        }
    }
}
