use prill_protocol::{
    Abridged, Block, ChildState, Delivery, Entry, Event, GoalState, Outcome, Record, TodoStatus, TurnStatus,
    turn_starts,
};
use prill_view::{Activity, BlockView, Depth, Kind, Options, Transcript};

use crate::script::*;
use crate::theme;

fn after(events: impl IntoIterator<Item = Event>) -> Transcript {
    let mut transcript = Transcript::default();
    events.into_iter().for_each(|event| transcript.apply(&event));
    transcript
}

fn entries(events: impl IntoIterator<Item = Event>) -> Vec<Entry> {
    let entry = |event| if let Event::Entry { entry } = event { Some(entry) } else { None };
    events.into_iter().filter_map(entry).collect()
}

fn texts(transcript: &Transcript) -> Vec<String> {
    transcript.blocks().iter().map(prill_view::Block::text).collect()
}

fn unfinished(transcript: &Transcript) -> Vec<usize> {
    (0..transcript.blocks().len()).filter(|at| !transcript.blocks()[*at].is_finished).collect()
}

#[test]
fn background_work_leaves_a_streaming_reply_whole() {
    let charged = logged(Record::Charged { usage: Default::default(), cost_usd: None });
    let mut transcript = after([
        delta("one "),
        child(ChildState::Running, None),
        charged,
        goal(GoalState::Active, 1),
        delta("two"),
    ]);
    assert_eq!((transcript.last_reply(), unfinished(&transcript)), (Some("one two"), vec![0, 1]));
    transcript.apply(&reply(vec![Block::text("one two")]));
    assert_eq!(transcript.live_children().count(), 1);
    assert!(transcript.blocks().len() == 3 && transcript.blocks()[0].is_finished);
}

#[test]
fn a_retry_voids_the_deltas() {
    let transcript =
        after([Event::ReasoningDelta { text: "hm".into() }, delta("wrong"), retry(), delta("right")]);
    assert_eq!(
        texts(&transcript),
        ["", "", "The server is overloaded; retrying in 1.5 s (attempt 2 of 5)", "right"]
    );
    assert_eq!(unfinished(&transcript), [3]);
}

#[test]
fn a_session_replaces_everything_and_numbers_turns_as_undo_does() {
    let history = entries([user("a"), user("steer"), turn_end(TurnStatus::Completed, None), user("b")]);
    let mut transcript = after(work());
    let newest = transcript.blocks().iter().map(|block| block.revision).max().unwrap();
    transcript.apply(&Event::Session {
        session: Default::default(),
        history: history.clone(),
        abridged: None,
    });
    let turn =
        |block: &prill_view::Block| if let Kind::User { turn, .. } = block.kind { turn } else { panic!() };
    assert_eq!(transcript.blocks().iter().map(turn).collect::<Vec<_>>(), [Some(1), None, Some(2)]);
    assert_eq!(transcript.turns() as usize, turn_starts(&history).len());
    assert!(transcript.todos.is_empty() && unfinished(&transcript).is_empty());
    assert!(transcript.blocks()[0].revision > newest);
}

#[test]
fn an_end_with_its_start_put_before_it_reads_as_the_whole() {
    use TodoStatus::*;
    let turns = [
        vec![goal(GoalState::Active, 0), todos([InProgress, Pending, Pending, Pending])],
        vec![child(ChildState::Running, None), goal(GoalState::Active, 1)],
        vec![child(ChildState::Running, None), todos([Completed, InProgress, Pending, Pending])],
        vec![child(ChildState::Waiting, Some("Which?")), goal(GoalState::Complete, 2)],
        vec![child(ChildState::Running, None), logged(Record::Goal { goal: None })],
        vec![],
    ]
    .map(|work| entries([vec![user("go")], work, vec![turn_end(TurnStatus::Completed, None)]].concat()));
    let open = |history, abridged| after([Event::Session { session: Default::default(), history, abridged }]);
    let shown = |transcript: &Transcript| -> Vec<(Kind, bool)> {
        let blocks = transcript.blocks().iter().filter(|block| block.kind != Kind::Void);
        blocks.map(|block| (block.kind.clone(), block.is_finished)).collect()
    };
    for cut in 1..turns.len() {
        let mut whole = open(turns.concat(), None);
        let abridged = Abridged { last: 1, turns: cut as u32, todos: whole.todos.clone(), goal: None };
        let mut joined = open(turns[cut..].concat(), Some(abridged));
        joined.prepend(&turns[..cut].concat());
        assert_eq!(shown(&joined), shown(&whole), "cut after turn {cut}");
        for transcript in [&mut whole, &mut joined] {
            transcript.apply(&child(ChildState::Waiting, Some("And?")));
        }
        assert_eq!(shown(&joined), shown(&whole), "going on, cut after turn {cut}");
    }
}

#[test]
fn live_output_is_bounded_and_keeps_its_end() {
    let line = |number| Event::ToolOutput { call_id: "1".into(), text: format!("語 line {number}\n") };
    let transcript = after([started("1", "yes")].into_iter().chain((0..50_000).map(line)));
    let text = &texts(&transcript)[0];
    assert!(text.len() < 70_000 && text.starts_with("yes\n語 line") && text.ends_with("49999\n"));
    assert_eq!(transcript.activity, Some(Activity::Running));
}

#[test]
fn a_failure_is_told_once() {
    let outcome = || Event::Result(Outcome::failed("No key.".into(), 1));
    assert_eq!(texts(&after([turn_end(TurnStatus::Failed, Some("No key.")), outcome()])), ["No key."]);
    assert_eq!(texts(&after([outcome(), outcome()])), ["No key.", "No key."]);
}

#[test]
fn taking_input_leaves_its_twin_waiting() {
    let queued = |text: &str| Event::InputQueued { text: text.into(), delivery: Delivery::Steer };
    let transcript = after([queued("a"), queued("a"), Event::InputTaken { text: "a".into() }]);
    assert_eq!(transcript.waiting.len(), 1);
}

#[test]
fn idle_leaves_nothing_unfinished() {
    let transcript = after(tools().into_iter().chain([delta("unlogged"), Event::Idle]));
    assert!(!transcript.is_busy() && transcript.blocks().iter().all(|block| block.is_finished));
    assert_eq!(transcript.last_reply(), Some("unlogged"));
}

#[test]
fn a_kept_view_equals_a_fresh_one_after_any_events() {
    let deltas = ["a **b", "\n\n", "\n```\n", "\n- c"].map(delta).into_iter().chain([Event::Idle]).collect();
    let events = [talk(), tools(), work(), remarks(), deltas].concat();
    let (mut random, theme, options) =
        (fastrand::Rng::with_seed(3), theme(Depth::Ansi16), Options::default());
    let (mut transcript, mut views) = (Transcript::default(), Vec::new());
    for _ in 0..800 {
        let from = if random.bool() { events.len() - 5 } else { 0 };
        transcript.apply(&events[random.usize(from..events.len())]);
        views.resize_with(transcript.blocks().len(), BlockView::default);
        for (block, view) in transcript.blocks().iter().zip(&mut views) {
            if view.update(block, 30, &theme, &options) {
                assert_eq!(view.rows(), block.render(30, &theme, &options));
                assert!(!view.update(block, 30, &theme, &options));
            }
        }
    }
    for (block, view) in transcript.blocks().iter().zip(&views) {
        assert_eq!(view.rows(), block.render(30, &theme, &options));
    }
}
