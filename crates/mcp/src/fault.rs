//! Why a server gave no answer.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorCode;

use crate::http::HttpError;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fault {
    /// The server answered, with an error.
    Refused {
        code: ErrorCode,
        message: String,
    },
    /// With its `WWW-Authenticate` header, if it sent one.
    NeedsLogin(Option<String>),
    /// It cannot be reached, or could not be any more.
    Lost(String),
    Silent(Duration),
    Interrupted,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { message, .. } | Self::Lost(message) => formatter.write_str(message),
            Self::NeedsLogin(_) => formatter.write_str("it needs a sign-in"),
            Self::Silent(limit) => write!(formatter, "it gave no answer in {} s", limit.as_secs_f64()),
            Self::Interrupted => formatter.write_str("it was interrupted"),
        }
    }
}

/// The error and its innermost cause, without the address, which may hold a key.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let error = match error.downcast_ref() {
        Some(HttpError::Client(inner)) => inner,
        _ => error,
    };
    let mut text = error.to_string();
    if let Some((before, rest)) = text.split_once(" for url (") {
        text = [before, rest.rsplit_once(')').map_or("", |(_, after)| after)].concat();
    }
    let innermost = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    match innermost.map(ToString::to_string) {
        Some(cause) if !text.contains(&cause) => format!("{text}: {cause}"),
        _ => text,
    }
}

pub(crate) fn refused(error: rmcp::ErrorData) -> Fault {
    Fault::Refused { code: error.code, message: error.message.into_owned() }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            _ if error.is_authorization_required() => {
                Self::NeedsLogin(error.auth_challenge().map(str::to_owned))
            }
            ServiceError::McpError(error) => refused(error),
            ServiceError::Timeout { timeout } => Self::Silent(timeout),
            ServiceError::TransportSend(error) => Self::Lost(causes(&*error.error)),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => {
                Self::Lost("the connection closed".to_owned())
            }
            ServiceError::ResponseTooLarge { max_line_length } => Self::Refused {
                code: ErrorCode::INTERNAL_ERROR,
                message: format!("its answer is over {}", prill_text::byte_size(max_line_length as u64)),
            },
            error => Self::Refused { code: ErrorCode::INTERNAL_ERROR, message: error.to_string() },
        }
    }
}
