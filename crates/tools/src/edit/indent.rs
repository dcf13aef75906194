//! Translates the model's indentation into the file's, from the lines that matched.

use std::collections::BTreeMap;

const USUAL_TAB_WIDTH: usize = 4;

/// With no examples, it changes nothing.
#[derive(Default)]
pub struct Indents<'a> {
    /// The model's indentation and the file's, the shallowest first.
    examples: Vec<(&'a str, &'a str)>,
    is_tabbed: bool,
}

impl<'a> Indents<'a> {
    /// `is_tabbed` describes the whole file, for when no line of the match is indented.
    pub fn new(pairs: impl Iterator<Item = (&'a str, &'a str)>, is_tabbed: bool) -> Self {
        let mut by_depth = BTreeMap::new();
        for (given, real) in pairs {
            by_depth.entry((given.len(), given)).or_insert((given, real));
        }
        let examples: Vec<_> = by_depth.into_values().collect();
        let indented = examples.iter().rfind(|(_, real)| !real.is_empty());
        Self { is_tabbed: indented.map_or(is_tabbed, |(_, real)| real.starts_with('\t')), examples }
    }

    /// Translates only what a line of the match had.
    pub fn known(&self, given: &str) -> String {
        let example = self.examples.iter().find(|(known, _)| *known == given && !given.is_empty());
        example.map_or(given, |(_, real)| real).into()
    }

    pub fn translate(&self, given: &str) -> String {
        let below = self.examples.iter().rfind(|(known, _)| known.len() <= given.len());
        let Some((known, real)) = below.or(self.examples.first()) else { return given.into() };
        if given.len() < known.len() {
            let (given_step, real_step) = self.step(given);
            let fewer = (known.len() - given.len()) * real_step / given_step;
            return prill_text::head(real, real.len().saturating_sub(fewer)).into();
        }
        format!("{real}{}", self.added(prill_text::tail(given, given.len() - known.len())))
    }

    /// Translates indentation that comes on top of some that is there already.
    pub fn added(&self, given: &str) -> String {
        if self.examples.is_empty() {
            return given.into();
        }
        let (given_step, real_step) = self.step(given);
        let unit = if self.is_tabbed { "\t" } else { " " };
        // What is less than a level is alignment, which is always spaces.
        unit.repeat(given.len() / given_step * real_step) + &" ".repeat(given.len() % given_step)
    }

    /// How many of the model's characters, and of the file's, make one level.
    fn step(&self, given: &str) -> (usize, usize) {
        let is_pure = |indent: &str| !(indent.contains('\t') && indent.contains(' '));
        let pure = self.examples.iter().filter(|(known, real)| is_pure(known) && is_pure(real));
        let depths: Vec<_> = pure.map(|(known, real)| (known.len(), real.len())).collect();
        let rises =
            depths.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1.saturating_sub(pair[0].1)));
        if let Some(step) = rises.filter(|(known, real)| *known > 0 && *real > 0).min() {
            return step;
        }
        let gives_tabs = given.contains('\t') || self.examples.iter().any(|(known, _)| known.contains('\t'));
        let tab_width = |spaces: usize, tabs: usize| {
            [2, 4, 8].into_iter().find(|width| tabs > 0 && spaces == tabs * width).unwrap_or(USUAL_TAB_WIDTH)
        };
        let (known, real) = depths.last().copied().unwrap_or_default();
        match (gives_tabs, self.is_tabbed) {
            (false, true) => (tab_width(known, real), 1),
            (true, false) => (1, tab_width(real, known)),
            _ => (1, 1),
        }
    }
}
