//! How a request fails: a status, and one sentence for the page to show.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use prill_bench::BenchError;
use prill_providers::ProviderError;
use prill_tasks::TaskError;
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;

pub(crate) type Reply<T = ()> = Result<Json<T>, Refusal>;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    /// The fault is in what was sent, or in the user's files.
    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn failed(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn crashed() -> Self {
        Self::failed("prill met a fault of its own; its terminal has the details.")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.message }))).into_response()
    }
}

impl From<ProviderError> for Refusal {
    fn from(error: ProviderError) -> Self {
        if error.is_bad_settings() { Self::invalid(error) } else { Self::new(StatusCode::BAD_GATEWAY, error) }
    }
}

impl From<BenchError> for Refusal {
    fn from(error: BenchError) -> Self {
        match error {
            BenchError::Provider(error) => error.into(),
            BenchError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            BenchError::Busy(_) => Self::conflict(error),
            _ if error.is_bad_usage() => Self::invalid(error),
            _ => Self::failed(error),
        }
    }
}

impl From<TaskError> for Refusal {
    fn from(error: TaskError) -> Self {
        if error.is_bad_usage() { Self::invalid(error) } else { Self::failed(error) }
    }
}

/// A JSON body, whose faults are refusals like any other.
pub(crate) struct Sent<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Sent<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        match Json::from_request(request, state).await {
            Ok(Json(value)) => Ok(Self(value)),
            Err(fault) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(Refusal::new(
                fault.status(),
                "That is more than 1 MiB; shorten it, or edit the file itself.",
            )),
            Err(fault) => Err(Refusal::new(fault.status(), fault.body_text())),
        }
    }
}
