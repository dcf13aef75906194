//! Layered settings with their sources, credentials and instruction files.

mod environment;
mod home;
mod settings;

pub use environment::Environment;
pub use home::Home;
pub use settings::*;

/// Everything that the user has set, merged.
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub settings: Settings,
    pub home: Home,
    pub env: Environment,
}
