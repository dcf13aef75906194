//! Long pastes and pictures, which the draft shows as markers such as `[Image #1]`.

use std::ops::Range;

use prill_protocol::{Draft, Input, grouped};

/// The most text that the editor lays out. More stays folded, and opens in the user's own editor.
pub(super) const INLINE_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Paste,
    Image,
}

#[derive(Debug, Clone)]
struct Chip {
    marker: String,
    /// The text, or the picture's path.
    content: String,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Chips {
    pastes: Vec<Chip>,
    images: Vec<Chip>,
}

pub(super) struct Marker<'a> {
    pub range: Range<usize>,
    pub kind: Kind,
    pub content: &'a str,
}

impl Chips {
    /// Returns its marker.
    pub fn add(&mut self, kind: Kind, content: String) -> String {
        let chips = if kind == Kind::Paste { &mut self.pastes } else { &mut self.images };
        if let Some(same) = chips.iter().find(|chip| chip.content == content) {
            return same.marker.clone();
        }
        let marker = marker(kind, chips.len() + 1, &content);
        chips.push(Chip { marker: marker.clone(), content });
        marker
    }

    pub fn markers<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Marker<'a>> {
        text.match_indices('[').filter_map(move |(start, _)| {
            let pastes = self.pastes.iter().map(|chip| (Kind::Paste, chip));
            let mut chips = pastes.chain(self.images.iter().map(|chip| (Kind::Image, chip)));
            let (kind, chip) = chips.find(|(_, chip)| text[start..].starts_with(&chip.marker))?;
            Some(Marker { range: start..start + chip.marker.len(), kind, content: &chip.content })
        })
    }

    /// `text` with each marker replaced by what `with` gives for it, if anything.
    fn rewrite(&self, text: &str, mut with: impl FnMut(&Marker) -> Option<String>) -> String {
        let (mut rewritten, mut at) = (String::new(), 0);
        for marker in self.markers(text) {
            if let Some(replacement) = with(&marker) {
                rewritten.extend([&text[at..marker.range.start], &replacement]);
                at = marker.range.end;
            }
        }
        rewritten + &text[at..]
    }

    /// `text` with as many of its pastes opened as fit in `room` bytes.
    pub fn expand(&self, text: &str, mut room: usize) -> String {
        self.rewrite(text, |marker| {
            room = room.checked_sub(marker.content.len()).filter(|_| marker.kind == Kind::Paste)?;
            Some(marker.content.to_owned())
        })
    }

    /// `text` with the chips that it uses, numbered from 1.
    pub fn draft(&self, text: &str) -> Draft {
        let mut used = Self::default();
        let text = self.rewrite(text, |marker| Some(used.add(marker.kind, marker.content.to_owned())));
        let contents = |chips: Vec<Chip>| chips.into_iter().map(|chip| chip.content).collect();
        Draft { text, pastes: contents(used.pastes), images: contents(used.images) }
    }

    /// Takes in the chips of `draft`, and returns its text with their new markers.
    pub fn adopt(&mut self, draft: &Draft) -> String {
        Self::of(draft).rewrite(&draft.text, |marker| Some(self.add(marker.kind, marker.content.to_owned())))
    }

    /// What `draft` sends.
    pub fn input(draft: &Draft) -> Input {
        Input { text: Self::of(draft).expand(draft.text.trim(), usize::MAX), images: draft.images.clone() }
    }

    fn of(draft: &Draft) -> Self {
        let chips = |kind, contents: &[String]| {
            let chip = |(content, number): (&String, _)| Chip {
                marker: marker(kind, number, content),
                content: content.clone(),
            };
            contents.iter().zip(1..).map(chip).collect()
        };
        Self { pastes: chips(Kind::Paste, &draft.pastes), images: chips(Kind::Image, &draft.images) }
    }
}

pub(super) fn marker(kind: Kind, number: usize, content: &str) -> String {
    match (kind, content.lines().count()) {
        (Kind::Image, _) => format!("[Image #{number}]"),
        (Kind::Paste, ..2) => {
            format!("[Paste #{number}, {} characters]", grouped(content.chars().count() as u64))
        }
        (Kind::Paste, lines) => format!("[Paste #{number}, {} lines]", grouped(lines as u64)),
    }
}
