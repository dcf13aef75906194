use std::collections::BTreeSet;

use prill_protocol::{Child, NoteKind, Record};
use serde::{Deserialize, Serialize};

use super::HEADING;

/// The sub-agents as the log last has them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CrewHistory {
    pub children: Vec<Child>,
    /// The ids of those whose latest state the main agent has not heard of.
    pub untold: BTreeSet<String>,
}

impl CrewHistory {
    pub(crate) fn see(&mut self, record: &Record) {
        match record {
            Record::Child(child) => {
                let known = self.children.iter_mut().rfind(|known| known.id == child.id);
                if known.as_ref().is_none_or(|known| known.state != child.state) {
                    self.untold.insert(child.id.clone());
                }
                match known {
                    Some(known) => *known = child.clone(),
                    None => self.children.push(child.clone()),
                }
            }
            Record::Note { about: NoteKind::Child { id }, .. } => {
                self.untold.remove(id);
            }
            Record::ToolResult(result) => {
                if let Some((id, _)) =
                    result.text.strip_prefix(HEADING).and_then(|rest| rest.split_once(" ("))
                {
                    self.untold.remove(id);
                }
            }
            _ => {}
        }
    }
}
