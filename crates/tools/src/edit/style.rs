//! How a file indents, and margins as numbers that can be compared.

use prill_text::LineBreaks;

use super::locate::margins;

const USUAL_WIDTH: isize = 4;
const MAX_WIDTH: usize = 8;
/// So deep that the spaces which align a line never add up to a tab.
const TAB_DEPTH: isize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Style {
    pub is_tabbed: bool,
    /// The spaces in one level, wherever the file uses spaces.
    pub width: isize,
}

impl Default for Style {
    fn default() -> Self {
        Self { is_tabbed: false, width: USUAL_WIDTH }
    }
}

impl Style {
    /// `None` if no line is indented.
    pub fn of(text: &str, breaks: LineBreaks) -> Option<Self> {
        let (mut tabbed, mut spaced, mut previous) = (0usize, 0usize, 0);
        let mut rises = [0usize; MAX_WIDTH + 1];
        let lines = breaks.split(text).map(|line| margins(line.text));
        for (margin, ..) in lines.filter(|(_, body, _)| !body.is_empty()) {
            if margin.contains('\t') {
                tabbed += 1;
                continue;
            }
            spaced += usize::from(margin.len() > 1);
            if let Some(count) = rises.get_mut(margin.len().saturating_sub(previous)) {
                *count += 1;
            }
            previous = margin.len();
        }
        let commonest = (2..=MAX_WIDTH).rev().filter(|rise| rises[*rise] > 0).max_by_key(|rise| rises[*rise]);
        let width = commonest.map_or(USUAL_WIDTH, usize::cast_signed);
        (tabbed + spaced > 0).then_some(Self { is_tabbed: tabbed > spaced, width })
    }

    /// In a file that mixes styles, the margins at hand decide.
    pub fn near<'a>(self, margins: impl Iterator<Item = &'a str>) -> Self {
        let telling = margins.filter(|margin| !matches!(*margin, "" | " "));
        let is_tabbed = telling.map(|margin| margin.contains('\t')).max().unwrap_or(self.is_tabbed);
        Self { is_tabbed, width: if is_tabbed { USUAL_WIDTH } else { self.width } }
    }

    /// The depth of one level.
    pub fn level(self) -> isize {
        if self.is_tabbed { TAB_DEPTH } else { self.width }
    }

    /// The depth of one of the file's own margins.
    pub fn depth(self, margin: &str) -> isize {
        margin.chars().map(|c| if c == '\t' { self.level() } else { 1 }).sum()
    }

    /// The depth of a margin whose writer takes `width` spaces for a level.
    pub fn read(self, margin: &str, width: isize) -> isize {
        match spaces(margin) {
            0 => self.depth(margin),
            spaces => spaces / width * self.level() + spaces % width,
        }
    }

    /// `None` for a depth that is left of the edge, or a few spaces short of a tab.
    pub fn margin(self, depth: isize) -> Option<String> {
        let (tabs, spaces) = if self.is_tabbed { (depth / TAB_DEPTH, depth % TAB_DEPTH) } else { (0, depth) };
        (depth >= 0 && spaces < TAB_DEPTH / 2)
            .then(|| "\t".repeat(tabs.unsigned_abs()) + &" ".repeat(spaces.unsigned_abs()))
    }
}

/// The spaces that may stand for levels. Beside a tab, they only align.
pub fn spaces(margin: &str) -> isize {
    if margin.contains('\t') { 0 } else { margin.chars().count().cast_signed() }
}
