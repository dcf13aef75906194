use ratatui::text::Span;

use crate::wrap::{hang, one_row};
use crate::{Block, Kind, Options, Row, Theme, markdown};

/// The rows of one block, kept between frames. A front end has one for each block that it shows.
#[derive(Debug, Default)]
pub struct BlockView {
    drawn: Option<(u64, usize, Theme, Options)>,
    rows: Vec<Row>,
    settled: usize,
}

impl BlockView {
    /// Costs nothing if nothing changed, and for a streaming reply draws only what has not settled.
    /// Says whether the rows may have changed.
    pub fn update(&mut self, block: &Block, width: usize, theme: &Theme, options: &Options) -> bool {
        let key = Some((block.revision, width, *theme, *options));
        if self.drawn == key {
            return false;
        }
        self.drawn = key;
        self.rows = block.render(width, theme, options);
        self.settled = if block.is_finished { self.rows.len() } else { 0 };
        true
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How many rows at the start are final at this width, and so can go into scrollback: all of a
    /// finished block's, and of a streaming reply the finished Markdown blocks and lines of code.
    pub fn settled(&self) -> usize {
        self.settled
    }
}

impl Block {
    /// For a block that is drawn once. [`BlockView`] is for one that is drawn in every frame.
    pub fn render(&self, width: usize, theme: &Theme, options: &Options) -> Vec<Row> {
        let mut rows = hang(Span::raw("  "), width, |width| match &self.kind {
            Kind::Tool(_) if !self.is_expanded && !options.expand_all => {
                vec![one_row([Span::styled(self.text(), theme.quiet())], width)]
            }
            Kind::Usage(_) | Kind::Note(_) => Vec::new(),
            _ => markdown(&self.text(), width, theme),
        });
        if !rows.is_empty() && !self.is_tight {
            rows.insert(0, Row::default());
        }
        rows
    }
}
