use serde::Serialize;

/// How a job of the bench ended: a run, mining, or trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Complete,
    Cancelled,
    /// `app.max_cost` was reached.
    Capped,
}
