use prill_protocol::SessionInfo;
use prill_view::Look;

use crate::Alert;
use crate::composer::ComposerOptions;

/// What an interactive front end takes from the settings and the command line.
#[derive(Debug, Clone, Default)]
pub struct Interface {
    pub look: Look,
    pub composer: ComposerOptions,
    pub alert: Alert,
    pub takes_mouse: bool,
    /// What is wrong with the settings, and has not been shown.
    pub warnings: Vec<String>,
}

/// How the interface ended. The terminal is as it was before.
pub struct Farewell {
    pub exit_code: u8,
    /// The conversation that was open, if it is saved.
    pub session: Option<SessionInfo>,
}

impl Farewell {
    pub(crate) fn new(exit_code: u8, session: SessionInfo) -> Self {
        Self { exit_code, session: Some(session).filter(|session| session.number > 0) }
    }
}
