#![allow(clippy::unwrap_used)]

mod blocks;
mod diffs;
mod markdown;
mod script;
mod transcript;

use std::path::Path;

use prill_view::{Depth, Row, Theme};

fn theme(depth: Depth) -> Theme {
    Theme::load("default", Path::new("/nonexistent"), depth).0
}

fn screen(rows: &[Row]) -> String {
    rows.iter().map(|row| row.shown().trim_end().to_owned() + "\n").collect()
}

fn copied(rows: &[Row]) -> String {
    prill_view::copy(rows.iter().map(|row| (row, 0..usize::MAX)))
}

#[track_caller]
fn assert_fit(rows: &[Row], width: usize) {
    for row in rows {
        assert!(!row.shown().contains(char::is_control), "{row:?}");
        let used: usize = row.line.spans.iter().map(|span| prill_view::width(&span.content)).sum();
        assert!(used <= width, "wider than {width}: {row:?}");
    }
}

/// Up to `count` pieces, joined.
fn jumble(random: &mut fastrand::Rng, pieces: &[&str], count: usize) -> String {
    (0..random.usize(..=count)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}
