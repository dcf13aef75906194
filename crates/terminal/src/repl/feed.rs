//! Decides which rows of the transcript are final, and so go into scrollback, each exactly once.

use std::collections::{BTreeMap, HashMap, HashSet};

use prill_protocol::{Effect, Event};
use prill_view::{Block, BlockView, Kind, Options, Row, Theme, ToolOutput, ToolState, Transcript, plain};

use super::output::Output;

const REPLAYED_TURNS: usize = 3;

/// All that the rows depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pen {
    pub columns: usize,
    pub theme: Theme,
    pub options: Options,
}

#[derive(Default)]
struct Progress {
    view: BlockView,
    printed: usize,
}

#[derive(Default)]
pub(super) struct Feed {
    /// The first block that has not been looked at.
    next: usize,
    unfinished: BTreeMap<usize, Progress>,
    outputs: HashMap<String, Output>,
    /// Calls whose diff was printed for approval.
    previewed: HashSet<String>,
    /// The block that the last row belongs to.
    last: Option<usize>,
    /// Final rows that wait for the next frame.
    pub finished: Vec<Row>,
}

impl Feed {
    /// Starts on a conversation that was just opened. Returns how many of its turns are left out.
    pub fn replay(&mut self, transcript: &Transcript) -> usize {
        let starts_turn =
            |(_, block): &(usize, &Block)| matches!(block.kind, Kind::User { turn: Some(_), .. });
        let starts: Vec<_> = transcript.blocks().iter().enumerate().filter(starts_turn).collect();
        let skipped = starts.len().saturating_sub(REPLAYED_TURNS);
        let next = if skipped > 0 { starts[skipped].0 } else { 0 };
        *self = Self { next, finished: std::mem::take(&mut self.finished), ..Self::default() };
        transcript.turns() as usize - (starts.len() - skipped)
    }

    pub fn on_event(&mut self, event: &Event, pen: &Pen) {
        match event {
            Event::ToolOutput { call_id, text }
                if matches!(pen.options.tool_output, ToolOutput::Summary | ToolOutput::Preview) =>
            {
                self.outputs.entry(call_id.clone()).or_default().push(text);
            }
            Event::ApprovalRequested { child: None, call_id, intent, .. } => {
                if matches!(intent.effect, Effect::Write { .. }) {
                    self.previewed.insert(call_id.clone());
                }
            }
            _ => {}
        }
    }

    /// Rows of the front end's own, after a blank one.
    pub fn print(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.finished.extend([Row::default()].into_iter().chain(rows));
        self.last = None;
    }

    /// Moves all that has become final into [`Self::finished`].
    pub fn advance(&mut self, transcript: &Transcript, pen: &Pen) {
        let blocks = transcript.blocks();
        self.unfinished.extend((self.next..blocks.len()).map(|index| (index, Progress::default())));
        self.next = blocks.len();
        for (index, mut progress) in std::mem::take(&mut self.unfinished) {
            let (block, had_begun) = (&blocks[index], progress.printed > 0);
            let rows = self.new_rows(block, &mut progress, pen);
            if let Some(first) = rows.first() {
                let is_parted = self.last != Some(index) && (had_begun || self.last.is_none());
                self.finished.extend((is_parted && !first.shown().is_empty()).then(Row::default));
                self.finished.extend(rows);
                self.last = Some(index);
            }
            if !block.is_finished {
                self.unfinished.insert(index, progress);
            }
        }
    }

    fn new_rows(&mut self, block: &Block, progress: &mut Progress, pen: &Pen) -> Vec<Row> {
        // Live output has gaps, and the user ran this in order to see all of it.
        if let Kind::Tool(tool) = &block.kind
            && tool.name.is_empty()
        {
            self.outputs.remove(&tool.call_id);
        }
        match &block.kind {
            Kind::Void if progress.printed > 0 => {
                plain("(the unfinished reply above is discarded)", pen.columns, pen.theme.quiet())
            }
            Kind::Tool(tool) if self.outputs.contains_key(&tool.call_id) => {
                let mut rows = if progress.printed == 0 { heading(block, pen) } else { Vec::new() };
                progress.printed = 1;
                if block.is_finished {
                    rows.extend(
                        self.outputs
                            .remove(&tool.call_id)
                            .into_iter()
                            .flat_map(|output| output.finish(tool, pen)),
                    );
                } else {
                    rows.extend(
                        self.outputs
                            .get_mut(&tool.call_id)
                            .into_iter()
                            .flat_map(|output| output.take_rows(pen)),
                    );
                }
                rows
            }
            Kind::Tool(tool)
                if block.is_finished
                    && self.previewed.remove(&tool.call_id)
                    && tool.state == ToolState::Ok =>
            {
                let options = Options { tool_output: ToolOutput::Errors, ..pen.options };
                block.render(pen.columns, &pen.theme, &options)
            }
            _ => {
                progress.view.update(block, pen.columns, &pen.theme, &pen.options);
                let settled = progress.view.settled();
                let rows = progress.view.rows().get(progress.printed..settled).unwrap_or_default().to_vec();
                progress.printed = progress.printed.max(settled);
                rows
            }
        }
    }

    /// Goes on in another width or look from the same place in each block.
    pub fn change_pen(&mut self, transcript: &Transcript, old: &Pen, new: &Pen) {
        self.advance(transcript, old);
        for (index, progress) in &mut self.unfinished {
            let block = &transcript.blocks()[*index];
            if progress.printed > 0 && !matches!(block.kind, Kind::Tool(_)) {
                progress.view.update(block, new.columns, &new.theme, &new.options);
                progress.printed = progress.view.settled();
            }
        }
    }

    /// The last `max_rows` of what is not final yet. Sub-agents are not among them.
    pub fn pending(&self, transcript: &Transcript, max_rows: usize, pen: &Pen) -> Vec<Row> {
        let mut rows = Vec::new();
        for (index, progress) in &self.unfinished {
            match &transcript.blocks()[*index].kind {
                Kind::Child { .. } => {}
                Kind::Tool(tool) if tool.state == ToolState::Pending => {}
                Kind::Tool(tool) if self.outputs.contains_key(&tool.call_id) => {
                    rows.extend(self.outputs[&tool.call_id].pending(pen));
                }
                _ => {
                    let all = progress.view.rows();
                    rows.extend(
                        all.iter().skip(progress.printed.max(all.len().saturating_sub(max_rows))).cloned(),
                    );
                }
            }
        }
        rows.split_off(rows.len().saturating_sub(max_rows))
    }
}

/// A running call's block, without the output.
fn heading(block: &Block, pen: &Pen) -> Vec<Row> {
    let mut block = block.clone();
    if let Kind::Tool(tool) = &mut block.kind {
        (tool.state, tool.output, tool.diff) = (ToolState::Running, String::new(), None);
    }
    block.render(pen.columns, &pen.theme, &pen.options)
}
