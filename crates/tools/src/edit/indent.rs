//! Gives each new line its margin in the file, after a loose match.

use std::collections::HashMap;

use prill_text::Line;

use super::locate::margins;
use super::reading::{Evidence, Example, Row, Verdict};
use super::style::Style;

/// What shares a line with the match.
pub struct Surroundings<'a> {
    /// The margin of the first line, if the match starts after some of its text.
    pub outer_margin: Option<&'a str>,
    /// The last line has more text after the match.
    pub runs_on: bool,
}

pub struct Indents<'a> {
    style: Style,
    new: &'a [Line<'a>],
    starts_inside: bool,
    /// By line of the new text, where it has been worked out.
    depths: Vec<Option<isize>>,
    /// The file's margin for each of the old text's, or `None` if that stands for several.
    known: HashMap<&'a str, Option<&'a str>>,
    /// How the matched lines spell each of their depths.
    spellings: HashMap<isize, &'a str>,
}

impl<'a> Indents<'a> {
    /// `real` is the file's form of `old`. `None` if the new lines could be meant in several ways.
    pub fn new(
        style: Style,
        [real, old]: [&[Line<'a>]; 2],
        new: &'a [Line<'a>],
        around: &Surroundings<'a>,
    ) -> Option<Self> {
        let has_text = |line: &Line| !line.text.trim().is_empty();
        let pairs = old.iter().zip(real).filter(|(old, _)| has_text(old));
        let mut examples: Vec<_> = pairs
            .map(|(old, real)| Example { given: margins(old.text).0, real: margins(real.text).0 })
            .collect();
        if let Some(real) = around.outer_margin.filter(|_| has_text(&old[0])) {
            examples[0] = Example { given: "", real };
        }
        let starts_inside = around.outer_margin.is_some();
        let row = |(index, line): (usize, &Line<'a>)| {
            let (margin, body, _) = margins(line.text);
            if starts_inside && index == 0 {
                return has_text(&old[0]).then_some((index, Row { margin: "", body }));
            }
            (has_text(line) || around.runs_on && line.ending.is_empty())
                .then_some((index, Row { margin, body }))
        };
        let (indexes, rows): (Vec<_>, Vec<_>) = new.iter().enumerate().filter_map(row).unzip();

        let style = style.near(examples.iter().map(|example| example.real));
        let may_omit_margin =
            has_text(&old[0]) && examples[0].given.is_empty() && !examples[0].real.is_empty();
        let mut depths = vec![None; new.len()];
        match (Evidence { style, examples: &examples, rows: &rows, may_omit_margin, starts_inside }).verdict()
        {
            Verdict::Depths(found) => {
                indexes.into_iter().zip(found).for_each(|(index, depth)| depths[index] = Some(depth));
            }
            Verdict::Irregular => {}
            Verdict::Unclear => return None,
        }
        let (mut known, mut spellings) = (HashMap::new(), HashMap::new());
        for Example { given, real } in examples {
            known.entry(given).or_insert(Some(real)).take_if(|other| *other != real);
            spellings.entry(style.depth(real)).or_insert(real);
        }
        Some(Self { style, new, starts_inside, depths, known, spellings })
    }

    /// The margin for a line of the new text. `same` is that of the file's line which it replaces,
    /// if the model gave both the same one. `None` if there is no telling.
    pub fn margin(&self, index: usize, same: Option<&str>) -> Option<String> {
        let (given, body, _) = margins(self.new[index].text);
        if self.starts_inside && index == 0 {
            return Some(same.unwrap_or(given).into());
        }
        let known = || self.known.get(given).copied().flatten();
        match self.depths[index] {
            Some(depth) => {
                let same = same.filter(|margin| self.style.depth(margin) == depth);
                let spelled = same.or_else(|| self.spellings.get(&depth).copied());
                spelled.map(String::from).or_else(|| self.style.margin(depth))
            }
            None if body.is_empty() => {
                Some(same.or_else(|| known().filter(|_| !given.is_empty())).unwrap_or(given).into())
            }
            None => same.or_else(known).map(String::from),
        }
    }
}
