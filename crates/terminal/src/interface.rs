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
