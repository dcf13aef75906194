//! What takes the place of the dropped messages. Only the summary in it is a model's work.

use std::collections::HashSet;

use prill_protocol::{NoteKind, TurnStatus};

use crate::context::standing::{Request, Standing, fingerprint};
use crate::size::{self, tokens};
use crate::wording::{filled, note, phrase};

/// Less than this of an earlier request says nothing.
const LEAST_OF_A_REQUEST: u64 = 60;

pub(super) struct Opening {
    earlier: Vec<Item>,
    rules: Vec<Item>,
    pinned: Vec<String>,
    /// The user's latest request, if its turn is over.
    latest: Vec<Item>,
    current: Vec<Item>,
    pub clips_request: bool,
}

struct Item {
    text: String,
    /// The parts of the message that it came from.
    parts: Vec<u64>,
    is_whole: bool,
}

impl Opening {
    /// It takes little of `room` unless the rules, the pinned text or the request need more.
    pub(super) fn new(standing: &Standing, pinned: &[String], room: u64) -> Self {
        let mut opening = Self {
            earlier: Vec::new(),
            rules: rules(standing, room * 3 / 10),
            pinned: size::fitted(pinned, room * 3 / 10),
            latest: Vec::new(),
            current: Vec::new(),
            clips_request: false,
        };
        let (earlier, recent) = standing.split_requests();
        let free = room.saturating_sub(opening.size());
        let wanted: u64 = recent.iter().map(|request| tokens(&request.text)).sum();
        // A request that must be cut anyway leaves room to work on it.
        let budget = if wanted <= free * 4 / 5 { wanted } else { free / 2 };
        for (request, item) in recent.iter().zip(items(&Vec::from_iter(recent), budget)) {
            opening.clips_request |= !item.is_whole && request.status.is_none();
            if request.status.is_some() { &mut opening.latest } else { &mut opening.current }.push(item);
        }

        let budget = (room / 12).min(room.saturating_sub(opening.size()) / 4);
        let mut earlier = Vec::from_iter(earlier);
        let cost = |request: &&Request| tokens(&request.text).min(LEAST_OF_A_REQUEST);
        while earlier.len() > 1 && earlier.iter().map(cost).sum::<u64>() > budget {
            earlier.remove(usize::from(earlier.len() > 2));
        }
        opening.earlier = items(&earlier, budget.max(LEAST_OF_A_REQUEST));
        opening
    }

    pub(super) fn size(&self) -> u64 {
        tokens(&self.text(""))
    }

    /// The parts of messages that are here in full.
    pub(super) fn whole_parts(&self) -> HashSet<u64> {
        let items = self.rules.iter().chain(&self.latest).chain(&self.current);
        items.filter(|item| item.is_whole).flat_map(|item| item.parts.iter().copied()).collect()
    }

    /// Does not repeat what the kept messages hold. An earlier request stays, for its mark.
    pub(super) fn leave_out(&mut self, kept: &HashSet<u64>) {
        for items in [&mut self.rules, &mut self.latest, &mut self.current] {
            items.retain(|item| !item.parts.iter().all(|part| kept.contains(part)));
        }
        self.clips_request &= self.current.iter().any(|item| !item.is_whole);
    }

    pub(super) fn text(&self, summary: &str) -> String {
        fn texts(items: &[Item]) -> Vec<&str> {
            items.iter().map(|item| item.text.as_str()).collect()
        }
        let sections = [
            ("earlier", texts(&self.earlier).join("\n")),
            ("latest", texts(&self.latest).join("\n")),
            ("summary", summary.to_owned()),
            ("rules", texts(&self.rules).join("\n\n")),
            ("pinned", self.pinned.join("\n\n")),
        ];
        let mut text = phrase("intro").to_owned();
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            text += &format!("\n\n{}\n{body}", phrase(heading));
        }
        match texts(&self.current).join("\n\n") {
            current if current.is_empty() => note(&text),
            current => format!("{}\n\n{current}", note(&format!("{text}\n\n{}", phrase("current")))),
        }
    }
}

/// Of folders' instructions and skills, the latest that fit stay whole, and the rest are named.
fn rules(standing: &Standing, mut budget: u64) -> Vec<Item> {
    let mut items = Vec::new();
    let mut names_budget = budget / 4;
    for (about, text) in standing.rules.iter().rev() {
        let (parts, fits) = (vec![fingerprint(&note(text))], tokens(text) <= budget);
        let pointer = match about {
            NoteKind::Instructions { path } => Some(filled("rule_left_out", &[("path", path)])),
            NoteKind::Skill { name, path } => {
                Some(filled("skill_left_out", &[("name", name), ("path", path)]))
            }
            _ => None,
        };
        match pointer {
            Some(text) if !fits => {
                if let Some(left) = names_budget.checked_sub(tokens(&text)) {
                    names_budget = left;
                    items.push(Item { text, parts, is_whole: false });
                }
            }
            _ => {
                budget = budget.saturating_sub(tokens(text));
                items.push(Item { text: text.clone(), parts, is_whole: true });
            }
        }
    }
    items.reverse();
    items
}

fn items(requests: &[&Request], budget: u64) -> Vec<Item> {
    let texts: Vec<&str> = requests.iter().map(|request| request.text.as_str()).collect();
    let item = |(request, text): (&&Request, String)| {
        let mark = match request.status {
            None => "",
            Some(TurnStatus::Completed) => "- [done] ",
            Some(TurnStatus::Interrupted) => "- [interrupted] ",
            Some(TurnStatus::Failed | TurnStatus::Stopped) => "- [not finished] ",
        };
        Item { is_whole: text == request.text, text: format!("{mark}{text}"), parts: request.parts.clone() }
    };
    requests.iter().zip(size::fitted(&texts, budget)).map(item).collect()
}
