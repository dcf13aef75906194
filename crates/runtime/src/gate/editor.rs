//! What the gate owes an editor: whole files for its diffs, and leaving its unsaved files alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use prill_agent::{Action, ToolError};
use prill_protocol::{Effect, Event};

use super::Passage;
use crate::events::Events;

pub(crate) struct Editor {
    /// The main agent's, so that a sub-agent's preview goes where its approval does.
    events: Events,
    wants_previews: AtomicBool,
    unsaved: Mutex<HashSet<PathBuf>>,
}

impl Editor {
    pub(crate) fn new(events: Events) -> Self {
        Self { events, wants_previews: AtomicBool::new(false), unsaved: Mutex::default() }
    }

    pub(crate) fn want_previews(&self) {
        self.wants_previews.store(true, Ordering::Relaxed);
    }

    /// An editor may know a file by way of a link, and tools know it by its real path.
    pub(crate) fn set_unsaved(&self, paths: &[String], cwd: &Path) {
        let spellings = paths.iter().map(|path| cwd.join(path)).flat_map(|path| {
            let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
            [path.canonicalize().ok(), in_real_folder(), Some(path)]
        });
        *self.unsaved.lock().unwrap_or_else(PoisonError::into_inner) = spellings.flatten().collect();
    }

    pub(super) fn refuse_unsaved(&self, effect: &Effect) -> Result<(), ToolError> {
        changed_by(effect).map_or(Ok(()), |path| self.refuse_path(path.as_ref()))
    }

    pub(super) fn refuse_path(&self, path: &Path) -> Result<(), ToolError> {
        if !self.unsaved.lock().unwrap_or_else(PoisonError::into_inner).contains(path) {
            return Ok(());
        }
        Err(ToolError::Failed(format!(
            "Refused: {} has unsaved changes in the user's editor, so it was left as it is. Ask the user to \
             save or discard them, then read it again. Do not change it another way.",
            path.display()
        )))
    }
}

impl Passage {
    pub(super) fn show_preview(&self, call_id: &str, action: &Action) {
        let editor = &self.guards.editor;
        if editor.wants_previews.load(Ordering::Relaxed)
            && let Some((path, preview)) = changed_by(&action.intent.effect).zip(action.preview())
        {
            let masker = self.masker();
            let masked = |text: &Option<String>| text.as_ref().map(|text| masker.mask(text).into_owned());
            editor.events.send(Event::FilePreview {
                call_id: call_id.to_owned(),
                path: path.to_owned(),
                before: masked(&preview.before),
                after: masked(&preview.after),
            });
        }
    }
}

fn changed_by(effect: &Effect) -> Option<&str> {
    match effect {
        Effect::Write { path, .. } | Effect::Delete { path } => Some(path),
        _ => None,
    }
}
