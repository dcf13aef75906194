//! A conversation that opens without its start.

use prill_protocol::{Abridged, Child, ChildState, Query, Reply};

use super::*;

const LEFT_OUT: usize = 30;

fn child(state: ChildState) -> Record {
    Record::Child(Child { id: "a1".to_owned(), title: "Survey".to_owned(), state, ..Child::default() })
}

/// Sixty turns. A sub-agent starts in the last that is left out, and ends after it.
fn halves() -> [Vec<Record>; 2] {
    let mut start = turns(2 * LEFT_OUT);
    let mut end = start.split_off(3 * LEFT_OUT);
    start.insert(start.len() - 1, child(ChildState::Running));
    end.insert(0, child(ChildState::Completed));
    [start, end]
}

impl Rig {
    fn open_abridged(&mut self) {
        let [_, end] = halves();
        let abridged = Some(Abridged { last: 91, turns: LEFT_OUT as u32, todos: Vec::new(), goal: None });
        let history = end.into_iter().map(entry).collect();
        self.event(Event::Session { session: SessionInfo::default(), history, abridged });
    }

    fn abridged() -> Self {
        let mut rig = Self::new(60, 16, Vec::new());
        rig.open_abridged();
        rig
    }

    fn asked_for_start(&mut self) -> Vec<u64> {
        let id = |request| match request {
            Request::Send(Op::Query { id, query: Query::Entries { last: 91 } }) => Some(id),
            _ => None,
        };
        self.app.take_requests().into_iter().filter_map(id).collect()
    }

    fn receive_start(&mut self, id: u64) {
        let [start, _] = halves();
        let entries = start.into_iter().map(entry).collect();
        self.event(Event::Reply { id, reply: Reply::Entries { entries } });
    }

    #[track_caller]
    fn answer(&mut self) {
        let [id] = self.asked_for_start()[..] else { panic!("it should have asked once") };
        self.receive_start(id);
    }
}

#[test]
fn the_start_is_sent_for_once_and_moves_nothing_on_the_screen() {
    let mut rig = Rig::abridged();
    rig.type_text("typing");
    assert!(rig.asked_for_start().is_empty());

    rig.stream("Half ");
    rig.press("pageup pageup");
    let before = rig.screen();
    rig.answer();
    assert_eq!(rig.screen(), before);
    rig.stream("a reply.");
    rig.press("ctrl+end");
    rig.place_of("Half a reply.");
    rig.press("ctrl+home");
    rig.place_of("Question 1?");
    assert!(rig.asked_for_start().is_empty());
    assert_eq!(rig.app.transcript.live_children().count(), 0);
}

#[test]
fn going_to_the_top_or_searching_reaches_the_start_when_it_comes() {
    let mut rig = Rig::abridged();
    rig.press("ctrl+home");
    rig.answer();
    rig.place_of("Question 1?");

    for needle in ["Answer 7.", "Answer 47."] {
        let mut rig = Rig::abridged();
        rig.press("ctrl+s");
        rig.type_text(needle);
        rig.answer();
        assert_eq!(rig.marked(), [needle]);
    }
}

#[test]
fn a_selected_message_stays_selected_and_keeps_its_number() {
    let mut rig = Rig::abridged();
    rig.press("ctrl+up up");
    rig.answer();
    rig.press("enter enter");
    assert_eq!(rig.requests(), [command("/revert 59")]);
}

#[test]
fn the_start_of_a_conversation_that_was_left_is_dropped() {
    let mut rig = Rig::abridged();
    rig.press("ctrl+home");
    let stale = rig.asked_for_start()[0];
    rig.open_abridged();
    rig.receive_start(stale);
    rig.press("ctrl+home");
    rig.receive_start(stale);
    rig.place_of("Question 31?");
    rig.answer();
    rig.place_of("Question 1?");
}
