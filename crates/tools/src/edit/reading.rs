//! Works out how deep the model means its new lines to be.
//!
//! The old and the new text may each have a style of their own, and may each be moved to the left
//! edge. So this tries every likely reading, and answers only if the best ones agree.

use super::style::{Style, spaces};

const USUAL_WIDTHS: [isize; 2] = [2, 4];
const RARE_WIDTHS: [isize; 2] = [3, 8];

/// A line of the old text: the model's margin and the file's.
pub struct Example<'a> {
    pub given: &'a str,
    pub real: &'a str,
}

/// A line of the new text.
pub struct Row<'a> {
    pub margin: &'a str,
    pub body: &'a str,
}

pub struct Evidence<'a> {
    pub style: Style,
    pub examples: &'a [Example<'a>],
    pub rows: &'a [Row<'a>],
    /// The old text starts after its first line's margin, which the model may just have left out.
    pub may_omit_margin: bool,
    /// The texts start in the middle of a line, so the lack of a margin there says nothing.
    pub starts_inside: bool,
}

pub enum Verdict {
    /// One for each row.
    Depths(Vec<isize>),
    /// The old text's margins follow no rule.
    Irregular,
    Unclear,
}

#[derive(Clone, Copy, PartialEq)]
struct Reading {
    /// The spaces in one of the model's levels.
    width: isize,
    /// How much deeper the file is than the model's text.
    shift: isize,
    /// The first line comes on top of the file's margin, whatever the shift.
    omits_margin: bool,
}

/// The fields are in order of weight, and less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// The first line would not be as deep as the one that it replaces.
    moves: bool,
    /// Steps that are not one whole level.
    oddities: usize,
    /// The old text gives no reason to expect this reading.
    is_unexpected: bool,
    /// Lines that leave the block, close several at once, or do not nest as the line before suggests.
    doubts: usize,
}

impl Score {
    fn rivals(self, best: Self) -> bool {
        match (best.moves, self.moves) {
            (true, _) => self.oddities == best.oddities,
            (false, true) if best.is_unexpected => self.oddities <= best.oddities,
            (false, true) => self.oddities < best.oddities,
            (false, false) => self == best || self.oddities == best.oddities && self.doubts < best.doubts,
        }
    }
}

impl Evidence<'_> {
    pub fn verdict(&self) -> Verdict {
        let fits = self.fits();
        if fits.is_empty() || self.rows.is_empty() {
            return Verdict::Irregular;
        }
        let expected = self.expected(&fits);
        let others = self.others(&fits).into_iter().filter(|reading| !expected.contains(reading));
        let readings = expected.iter().map(|reading| (*reading, true)).chain(others.map(|it| (it, false)));
        let scored: Vec<_> = readings
            .filter(|(reading, _)| self.depths(*reading).all(|depth| depth >= 0))
            .map(|(reading, is_expected)| (self.score(reading, is_expected), reading))
            .collect();
        let Some(&(best, chosen)) = scored.iter().min_by_key(|(score, _)| *score) else {
            return Verdict::Unclear;
        };
        let mut rivals = scored.iter().filter(|(score, _)| score.rivals(best));
        let is_baseless = best.moves && spaces(self.rows[0].margin) % chosen.width != 0;
        if !is_baseless && rivals.all(|(_, rival)| self.depths(*rival).eq(self.depths(chosen))) {
            Verdict::Depths(self.depths(chosen).collect())
        } else {
            Verdict::Unclear
        }
    }

    /// The readings that turn the old text's margins into the file's.
    fn fits(&self) -> Vec<Reading> {
        let style = self.style;
        let counts = || self.examples.iter().map(|example| spaces(example.given));
        let is_possible = |width: &isize| {
            let is_shown = counts().any(|count| count >= *width);
            let is_rare = RARE_WIDTHS.contains(width);
            *width == style.width || is_shown && (!is_rare || counts().all(|count| count % width == 0))
        };
        let mut fits = Vec::new();
        for width in self.widths().filter(is_possible) {
            for omits_margin in [false, true].into_iter().filter(|omits| !omits || self.may_omit_margin) {
                let examples = &self.examples[usize::from(omits_margin)..];
                let mut shifts = examples.iter().map(|it| style.depth(it.real) - style.read(it.given, width));
                let shift = shifts.next().unwrap_or(0);
                let is_plain = shift == 0 || !omits_margin && examples.iter().any(|it| it.given.is_empty());
                if shifts.all(|other| other == shift) && (is_plain || shift % style.level() == 0) {
                    let is_whole = counts().all(|count| count % width == 0);
                    fits.push(((is_plain, is_whole), Reading { width, shift, omits_margin }));
                }
            }
        }
        let best = fits.iter().map(|(rank, _)| *rank).max();
        fits.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, reading)| reading).collect()
    }

    /// The new text is written like the old or, if it plainly is not, like the file.
    fn expected(&self, fits: &[Reading]) -> Vec<Reading> {
        let has_tab = |margin: &str| (!margin.is_empty()).then(|| margin.contains('\t'));
        let old = self.examples.iter().filter_map(|example| has_tab(example.given)).max();
        let new = self.rows.iter().filter_map(|row| has_tab(row.margin)).max();
        let differs = old.zip(new).is_some_and(|(old, new)| old != new);
        fits.iter().copied().chain(differs.then(|| self.literal())).collect()
    }

    /// The file's own style, and any other that leaves the first line where it is.
    fn others(&self, fits: &[Reading]) -> Vec<Reading> {
        let first = self.rows[0].margin;
        let is_at_edge = self.rows.iter().any(|row| row.margin.is_empty());
        let is_anchored = !self.starts_inside && (is_at_edge || first == self.examples[0].given);
        let mut others = vec![self.literal()];
        for width in self.widths() {
            let shift = self.first_depth() - self.style.read(first, width);
            let is_whole = spaces(first) % width == 0 && shift % self.style.level() == 0;
            if is_whole && (shift == 0 || is_anchored || fits.iter().any(|fit| fit.shift == shift)) {
                others.push(Reading { width, shift, omits_margin: false });
            }
            let omitting = fits.iter().filter(|fit| fit.omits_margin && first.is_empty());
            others.extend(omitting.map(|fit| Reading { width, ..*fit }));
        }
        others
    }

    fn score(&self, reading: Reading, is_expected: bool) -> Score {
        let (style, width) = (self.style, reading.width);
        let is_rare = !is_expected && width != style.width && RARE_WIDTHS.contains(&width);
        // A model that copied the file's margins is trusted with how it aligns a continued line.
        let is_trusted = !style.is_tabbed
            && reading == self.literal()
            && self.examples.iter().all(|it| it.given == it.real);
        let is_partial = |row: &Row| spaces(row.margin) % width != 0;
        let floor = self.examples.iter().map(|example| style.depth(example.real)).min().unwrap_or(0);

        let mut oddities = usize::from(is_rare && !style.is_tabbed) + usize::from(is_partial(&self.rows[0]));
        let mut doubts = usize::from(self.depths(reading).any(|depth| depth < floor));
        let rises =
            self.depths(reading).zip(self.depths(reading).skip(1)).map(|(above, below)| below - above);
        for (pair, rise) in self.rows.windows(2).zip(rises) {
            let (above, row) = (&pair[0], &pair[1]);
            if rise > style.level() || is_partial(row) && row.margin != above.margin {
                oddities += if above.body.ends_with([':', '{']) { 2 } else { usize::from(!is_trusted) };
            } else if is_rare && rise > 0 {
                oddities += 1;
            }
            let opens = above.body.ends_with([':', '{', '(', '[']) && !row.body.starts_with(['}', ')', ']']);
            doubts += usize::from(opens != (rise > 0)) + usize::from(rise <= -2 * style.level());
        }
        let moves = self.depths(reading).next() != Some(self.first_depth());
        Score { moves, oddities, is_unexpected: !is_expected, doubts }
    }

    fn depths(&self, reading: Reading) -> impl Iterator<Item = isize> {
        self.rows.iter().enumerate().map(move |(index, row)| {
            let shift = if index == 0 && reading.omits_margin { self.first_depth() } else { reading.shift };
            self.style.read(row.margin, reading.width) + shift
        })
    }

    fn first_depth(&self) -> isize {
        self.style.depth(self.examples[0].real)
    }

    fn literal(&self) -> Reading {
        Reading { width: self.style.width, shift: 0, omits_margin: false }
    }

    fn widths(&self) -> impl Iterator<Item = isize> {
        let own = self.style.width;
        USUAL_WIDTHS.into_iter().chain(RARE_WIDTHS).filter(move |width| *width != own).chain([own])
    }
}
