/// What the session is busy with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Activity {
    /// Most often, waiting for the model's first word.
    Working,
    Thinking,
    Writing,
    Running,
    Retrying,
    /// Such as `compacting`.
    Other(String),
}

impl Activity {
    /// One word or a few, such as `Thinking`.
    pub fn label(&self) -> &str {
        match self {
            Self::Working => "Working",
            Self::Thinking => "Thinking",
            Self::Writing => "Writing",
            Self::Running => "Running",
            Self::Retrying => "Retrying",
            Self::Other(doing) => doing,
        }
    }
}
