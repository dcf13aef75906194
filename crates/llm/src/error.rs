/// A request that failed for good.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct LlmError {
    pub kind: ErrorKind,
    /// One sentence with the cause and the next step. It holds no key.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Unreachable,
    /// The key is missing, wrong or not allowed.
    Auth,
    UnknownModel,
    /// The account's credit or quota is spent.
    Quota,
    RateLimited,
    /// Overload, a server fault, or a stream that broke.
    Unavailable,
    /// The request does not fit the model's window.
    Overflow,
    /// The provider refused the request for another reason.
    Rejected,
}
