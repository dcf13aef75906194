//! Earlier prompts: stepping through them, and searching them.

use prill_protocol::Draft;

use super::chips::Chips;

const RECENT: usize = 20;

#[derive(Debug, Default)]
pub(super) struct History {
    /// The oldest first.
    sent: Vec<Draft>,
    /// Which one is shown, and the draft that it stands in for.
    visit: Option<(usize, Draft)>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.sent.is_empty()
    }

    /// The prompt that was sent last, or not long before, as this text with these pictures.
    pub fn find(&self, text: &str, images: &[String]) -> Option<&Draft> {
        let mut recent = self.sent.iter().rev().take(RECENT);
        recent.find(|draft| draft.images == images && Chips::input(draft).text == text)
    }

    pub fn prepend(&mut self, earlier: &[Draft]) {
        self.sent.splice(0..0, earlier.iter().cloned());
        if let Some((index, _)) = &mut self.visit {
            *index += earlier.len();
        }
    }

    pub fn push(&mut self, draft: Draft) {
        self.sent.retain(|other| *other != draft);
        self.sent.push(draft);
    }

    /// Ends a visit, and returns the draft that was set aside for it.
    pub fn leave(&mut self) -> Option<Draft> {
        self.visit.take().map(|(_, aside)| aside)
    }

    /// The draft that is set aside, while `shown` is still just as it was recalled.
    pub fn aside(&self, shown: &Draft) -> Option<&Draft> {
        self.visit.as_ref().filter(|(index, _)| self.sent.get(*index) == Some(shown)).map(|(_, aside)| aside)
    }

    /// The next prompt that holds `needle`, going back or forward from the one that is shown.
    pub fn step(&mut self, is_back: bool, needle: &str, current: Draft) -> Option<Draft> {
        let from = self.visit.as_ref().map_or(self.sent.len(), |(index, _)| *index);
        let needle = needle.to_lowercase();
        let matches = |index: &usize| self.sent[*index].text.to_lowercase().contains(&needle);
        let found =
            if is_back { (0..from).rev().find(matches) } else { (from + 1..self.sent.len()).find(matches) };
        let Some(index) = found else {
            return if is_back || !needle.is_empty() { None } else { self.leave() };
        };
        self.visit = Some((index, self.leave().unwrap_or(current)));
        Some(self.sent[index].clone())
    }
}
