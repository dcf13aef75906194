//! Turns "replace this with that" into the smallest changes to a file's text.

mod edges;
mod indent;
mod locate;
mod nearest;
mod reading;
mod rewrite;
mod style;

use prill_host::MAX_LOADED_BYTES;
use prill_text::{LineBreaks, Splice};

pub use locate::MAX_PLACES;
use locate::Tolerance;
use rewrite::Rewrite;

const MAX_LISTED_PLACES: usize = 5;

pub struct Edit {
    pub splices: Vec<Splice>,
    pub places: usize,
    pub first_line: usize,
    pub is_exact: bool,
}

pub enum Miss {
    Empty,
    /// With the numbered lines that look most like the text, if any do.
    NotFound {
        nearest: Vec<(usize, String)>,
    },
    /// It matched these lines, but how the result should be indented is not clear.
    Unclear {
        lines: Vec<(usize, String)>,
    },
    Ambiguous {
        places: usize,
        first_lines: Vec<usize>,
    },
    TooManyPlaces,
    TooLarge,
}

pub fn replace(text: &str, old: &str, new: &str, replace_all: bool) -> Result<Edit, Miss> {
    if old.is_empty() {
        let filled = || Edit { splices: replace_whole(text, new), places: 1, first_line: 1, is_exact: true };
        return text.is_empty().then(filled).ok_or(Miss::Empty);
    }
    let breaks = LineBreaks::of(text);
    let attempts =
        [(Tolerance::Exact, (old, new)), (Tolerance::Loose, edges::without_next_margin(old, new, breaks))];
    let (mut places, tolerance, (old, new)) = attempts
        .into_iter()
        .map(|(tolerance, texts)| (locate::find(text, texts.0, breaks, tolerance), tolerance, texts))
        .find(|(places, ..)| !places.is_empty())
        .ok_or_else(|| Miss::NotFound { nearest: nearest::lines(text, old, breaks) })?;
    if places.len() > MAX_PLACES {
        return Err(Miss::TooManyPlaces);
    }
    let line_of = |offset| breaks.split(&text[..offset]).count();
    if places.len() > 1 && !replace_all {
        let first_lines = places.iter().take(MAX_LISTED_PLACES).map(|place| line_of(place.start)).collect();
        return Err(Miss::Ambiguous { places: places.len(), first_lines });
    }
    places.dedup_by(|next, kept| next.start < kept.end);
    if places.len().saturating_mul(new.len()) as u64 > 2 * MAX_LOADED_BYTES {
        return Err(Miss::TooLarge);
    }
    let rewrite = Rewrite::new(text, old, new, tolerance);
    let is_exact_deletion = tolerance == Tolerance::Exact && new.is_empty();
    let mut splices = Vec::new();
    for place in &places {
        let is_safe = !(is_exact_deletion && edges::strands_margin(text, place, breaks));
        let changes = rewrite.at(place.clone()).filter(|_| is_safe);
        splices.extend(changes.ok_or_else(|| Miss::Unclear { lines: nearest::around(text, place, breaks) })?);
    }
    Ok(Edit {
        splices,
        places: places.len(),
        first_line: line_of(places[0].start),
        is_exact: tolerance == Tolerance::Exact,
    })
}

pub fn replace_whole(text: &str, new: &str) -> Vec<Splice> {
    let changes = Rewrite::new(text, text, new, Tolerance::Exact).at(0..text.len());
    changes.unwrap_or_else(|| vec![Splice { range: 0..text.len(), text: new.into() }])
}
