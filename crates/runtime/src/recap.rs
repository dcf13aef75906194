//! What a path through the log adds up to: all that a session needs to go on from its end.

use std::collections::{BTreeMap, BTreeSet};

use prill_agent::Context;
use prill_config::{Config, ImageRetention};
use prill_protocol::{Entry, EntryId, NoteKind, Record};
use prill_store::{SessionLog, StoreError};
use serde::{Deserialize, Serialize};

use crate::conversation::Told;
use crate::model::Remembered;
use crate::tally::Tally;
use crate::work::WorkHistory;

/// A recap that took this many entries is kept as the log's bookmark, so that they are not read again.
const BOOKMARK_EVERY: EntryId = 2000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recap {
    pub context: Context,
    pub told: Told,
    pub last_model: Option<Remembered>,
    /// The version of each file that the model last saw, by its path.
    pub files_seen: BTreeMap<String, String>,
    /// The folders' instructions, as they were worded to the model.
    pub instructions: BTreeSet<String>,
    pub tally: Tally,
    pub work: WorkHistory,
    /// A revert, redo or fork has come since the last message.
    pub has_rewound: bool,
    /// How many have begun.
    pub turns: u32,
    is_in_turn: bool,
}

impl Recap {
    pub(crate) fn empty(config: &Config) -> Self {
        Self { context: Context::new(drops_images(config)), ..Self::default() }
    }

    /// From the log's bookmark on, or else from its start.
    pub(crate) fn of(log: &SessionLog, config: &Config) -> Result<Self, StoreError> {
        // Another release may make something else of the same entries, and so does this setting.
        let format = format!("{} drops_images={}", env!("CARGO_PKG_VERSION"), drops_images(config));
        let marked = log
            .bookmark(&format)?
            .and_then(|(entry, state)| Some((entry, serde_json::from_str(&state).ok()?)));
        let (after, mut recap) = marked.unwrap_or_else(|| (0, Self::empty(config)));
        let mut read = 0;
        log.visit_after(after, |entry| {
            recap.see(entry);
            read += 1;
        })?;
        if read >= BOOKMARK_EVERY
            && let Ok(state) = serde_json::to_string(&recap)
        {
            // Without it, the next resume only takes as long as this one.
            let _ = log.set_bookmark(&format, &state);
        }
        Ok(recap)
    }

    /// The run that made a log long pays for its bookmark, and not the next one's start.
    pub(crate) fn move_bookmark(log: &SessionLog, config: &Config) {
        if log.is_saved() && log.head() >= Some(BOOKMARK_EVERY) {
            let _ = Self::of(log, config);
        }
    }

    fn see(&mut self, entry: Entry) {
        let counted = self.tally.tokens;
        self.tally.see(&entry.record);
        self.work.see(&entry, self.tally.tokens - counted);
        self.told.see(&entry.record);
        match &entry.record {
            Record::User(_) => {
                self.turns += u32::from(!self.is_in_turn);
                (self.is_in_turn, self.has_rewound) = (true, false);
            }
            Record::TurnEnd { .. } => self.is_in_turn = false,
            Record::Rewind(_) => self.has_rewound = true,
            Record::ToolResult(result) => {
                self.files_seen.extend(result.seen.clone().map(|stamp| (stamp.path, stamp.version)));
            }
            Record::Note { about: NoteKind::Instructions { .. }, text } => {
                self.instructions.insert(text.clone());
            }
            Record::Setup(setup) => self.last_model = Some(Remembered::asked(setup)),
            Record::Assistant(_) => self.last_model = self.context.setup().map(Remembered::asked),
            Record::Wanted { provider, model } => {
                self.last_model =
                    Some(Remembered::Wanted { provider: provider.clone(), model: model.clone() });
            }
            _ => {}
        }
        self.context.replay(entry.record);
    }
}

fn drops_images(config: &Config) -> bool {
    config.settings.context.image_retention == ImageRetention::UserTurn
}
