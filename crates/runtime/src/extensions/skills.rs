//! The `skill` tool and `/skills`.

use std::sync::Arc;

use prill_agent::Tool;
use prill_config::Config;

use crate::events::Events;
use crate::gate::Passage;

pub(crate) struct Skills;

impl Skills {
    pub(super) fn new(_: &Arc<Config>, _: &Events) -> Self {
        Self
    }

    pub(super) fn tool(&self, _: &Passage, _: bool) -> Option<Arc<dyn Tool>> {
        None
    }
}
