//! Why an attempt failed, what can be done about it, and how to say so.

use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

use prill_text::{one_line, printable};
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use crate::adjustments::Remedy;
use crate::quirks::matches_any;
use crate::retry::{hinted_wait, spoken, wait_for_reset};
use crate::secrets::Secrets;
use crate::{Auth, Endpoint, ErrorKind, LlmError};

const MAX_DETAIL_CHARS: usize = 400;

/// Patterns for the lower-cased message, followed by the error's codes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Phrases {
    quota: Vec<String>,
    /// Google words a limit for each minute just as OpenAI words an empty account.
    quota_unless_hinted: Vec<String>,
    rate_limit: Vec<String>,
    overflow: Vec<String>,
    not_overflow: Vec<String>,
    auth: Vec<String>,
    unknown_model: Vec<String>,
    transient: Vec<String>,
    invalid: Vec<String>,
    verdicts: Vec<Verdict>,
    remedies: Vec<Cure>,
}

/// A refusal that its status would misjudge, and that waiting does not mend.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    status: Option<u16>,
    says: Vec<String>,
    kind: ErrorKind,
    remedy: Option<Remedy>,
    /// With `{provider}`, `{model}` and `{cause}` to fill in.
    message: String,
}

impl Verdict {
    fn on(status: Option<u16>, said: &str) -> Option<&'static Self> {
        let fits = |verdict: &&Self| {
            (status.is_some() && verdict.status == status) || matches_any(&verdict.says, said)
        };
        PHRASES.verdicts.iter().find(fits)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cure {
    remedy: Remedy,
    says: Vec<String>,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/errors.json")).expect("errors.json is checked by the tests")
});

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    /// The provider's own words, which may echo a key.
    pub detail: String,
    pub status: Option<u16>,
    pub is_transient: bool,
    pub wait: Option<Duration>,
    /// Changes to the request that might get it accepted, best first.
    pub remedies: Vec<Remedy>,
    wording: Wording,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Wording {
    ByKind,
    WrongUrl,
    Verdict(&'static Verdict),
    /// The detail is a whole sentence already.
    Finished,
}

impl From<LlmError> for Failure {
    fn from(error: LlmError) -> Self {
        Self { wording: Wording::Finished, ..Self::permanent(error.kind, error.message) }
    }
}

impl Failure {
    pub fn permanent(kind: ErrorKind, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self {
            kind,
            detail,
            status: None,
            is_transient: false,
            wait: None,
            remedies: Vec::new(),
            wording: Wording::ByKind,
        }
    }

    pub fn transient(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::permanent(kind, detail) }
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::transient(ErrorKind::Unavailable, detail)
    }

    /// Another attempt would cost as much again.
    pub fn too_large(what: &str) -> Self {
        Self::permanent(ErrorKind::Unavailable, format!("it sent {what}"))
    }

    pub fn not_an_api(detail: impl Into<String>) -> Self {
        Self { wording: Wording::WrongUrl, ..Self::permanent(ErrorKind::Rejected, detail) }
    }

    pub fn broken(error: &reqwest::Error) -> Self {
        let cause = root_cause(error);
        match Verdict::on(None, &cause.to_lowercase()) {
            Some(verdict) => {
                Self { wording: Wording::Verdict(verdict), ..Self::permanent(verdict.kind, cause) }
            }
            None if error.is_connect() => Self::transient(ErrorKind::Unreachable, cause),
            None => Self::unavailable(format!("the connection broke: {cause}")),
        }
    }

    /// Whether the URL leads to no API.
    pub fn is_lost(&self) -> bool {
        self.wording == Wording::WrongUrl
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let body =
            serde_json::from_slice(body).unwrap_or_else(|_| page_text(&String::from_utf8_lossy(body)).into());
        let mut failure = Self::read(Some(status), header("x-amzn-errortype").unwrap_or(""), &body, headers);
        failure.detail = format!("HTTP {status}: {}", failure.detail).trim_end_matches([':', ' ']).to_owned();
        match header("x-should-retry") {
            Some("false") => failure.is_transient = false,
            Some("true") if !matches!(failure.kind, ErrorKind::Quota | ErrorKind::Overflow) => {
                failure.is_transient = true;
            }
            _ => {}
        }
        failure
    }

    /// An error inside a 200. `name` is the event's, which may be all that tells its kind.
    pub fn from_event(name: &str, body: &Value) -> Self {
        let error = error_in(body);
        let codes = ["status_code", "code", "status"].into_iter().filter_map(|key| error[key].as_u64());
        let status = codes.filter_map(|code| u16::try_from(code).ok()).find(|code| (400..600).contains(code));
        Self::read(status, name, body, &HeaderMap::new())
    }

    fn read(status: Option<u16>, label: &str, body: &Value, headers: &HeaderMap) -> Self {
        let error = error_in(body);
        let detail = message_in(error);
        let codes =
            ["code", "type", "status", "param", "details"].map(|key| error[key].to_string()).join(" ");
        let said = format!("{detail} {codes} {label}").to_lowercase().replace('’', "'");
        let says = |patterns: &[String]| matches_any(patterns, &said);
        let wait = hinted_wait(headers, error, &said);
        let phrases = &*PHRASES;

        if let Some(verdict) = Verdict::on(status, &said) {
            let too_large = (status == Some(413)).then_some(Remedy::FewerImages);
            let remedies = verdict.remedy.iter().cloned().chain(too_large).collect();
            let wording = Wording::Verdict(verdict);
            return Self { status, remedies, wording, ..Self::permanent(verdict.kind, detail) };
        }
        let is_limited = status == Some(429) || says(&phrases.rate_limit);
        let kind = match status {
            Some(413) => ErrorKind::Overflow,
            Some(402) => ErrorKind::Quota,
            _ if says(&phrases.quota) => ErrorKind::Quota,
            _ if wait.is_none() && says(&phrases.quota_unless_hinted) => ErrorKind::Quota,
            Some(401) => ErrorKind::Auth,
            _ if is_limited => ErrorKind::RateLimited,
            _ if says(&phrases.overflow) && !says(&phrases.not_overflow) => ErrorKind::Overflow,
            None | Some(..=404 | 422) if says(&phrases.unknown_model) => ErrorKind::UnknownModel,
            Some(403) => ErrorKind::Auth,
            _ if says(&phrases.auth) => ErrorKind::Auth,
            _ if says(&phrases.transient) => ErrorKind::Unavailable,
            Some(408 | 409 | 499..) => ErrorKind::Unavailable,
            None if !says(&phrases.invalid) => ErrorKind::Unavailable,
            _ => ErrorKind::Rejected,
        };
        let remedies = match kind {
            ErrorKind::Overflow if status == Some(413) => vec![Remedy::FewerImages],
            ErrorKind::Rejected | ErrorKind::Unavailable => {
                let cures = phrases.remedies.iter().filter(|cure| says(&cure.says));
                cures.map(|cure| cure.remedy.clone()).collect()
            }
            _ => Vec::new(),
        };
        let is_lost = kind == ErrorKind::Rejected && matches!(status, Some(404 | 405));
        Self {
            kind,
            detail,
            status,
            is_transient: matches!(kind, ErrorKind::RateLimited | ErrorKind::Unavailable),
            wait: wait.or_else(|| wait_for_reset(headers).filter(|_| kind == ErrorKind::RateLimited)),
            remedies,
            wording: if is_lost { Wording::WrongUrl } else { Wording::ByKind },
        }
    }

    /// The detail, fit to show. It is masked before it is cut, so that no part of a key is left.
    pub fn cause(&self, secrets: &Secrets) -> String {
        let line = one_line(&secrets.mask(&self.detail), MAX_DETAIL_CHARS);
        printable(line.trim_end_matches('.')).into_owned()
    }

    pub fn into_error(self, endpoint: &Endpoint, url: &Url, secrets: &Secrets) -> LlmError {
        let Endpoint { provider, model, .. } = endpoint;
        let cause = self.cause(secrets);
        let server = url.origin().ascii_serialization();
        let later = self.wait.map_or("later".to_owned(), |wait| format!("in {}", spoken(wait)));
        let key = endpoint.key_source.as_deref();
        let message = match (self.wording, self.kind) {
            (Wording::Finished, _) => secrets.mask(&self.detail),
            (Wording::Verdict(verdict), _) => verdict
                .message
                .replace("{provider}", provider)
                .replace("{model}", model)
                .replace("{cause}", &cause),
            (Wording::WrongUrl, _) => {
                format!(
                    "{server}{} is not {provider}'s API ({cause}); check the base URL and the model's name.",
                    url.path()
                )
            }
            (_, ErrorKind::Unreachable) if cause.contains("certificate") => {
                format!(
                    "{server} is not trusted ({cause}); add its authority to the system's certificates or set SSL_CERT_FILE."
                )
            }
            (_, ErrorKind::Unreachable) if endpoint.is_local || crate::http::is_loopback(url) => {
                format!(
                    "Could not reach {provider} at {server} ({cause}); start the server or check the base URL."
                )
            }
            (_, ErrorKind::Unreachable) => {
                format!(
                    "Could not reach {provider} at {server} ({cause}); check the network, the proxy and the base URL."
                )
            }
            (_, ErrorKind::Auth) if endpoint.is_key_displaced() => {
                format!(
                    "{provider} refused the login in the URL or `headers`, which is sent in place of the API key ({cause}); correct or remove it."
                )
            }
            (_, ErrorKind::Auth) if matches!(endpoint.auth, Auth::None) => {
                format!(
                    "{provider} wants an API key ({cause}); set {} or run `prill connect`.",
                    key.unwrap_or("one")
                )
            }
            (_, ErrorKind::Auth) if matches!(endpoint.auth, Auth::Signed(_)) => {
                format!(
                    "{provider} refused the credentials ({cause}); renew them or check their access to {model}."
                )
            }
            (_, ErrorKind::Auth) => {
                format!(
                    "{provider} refused the API key ({cause}); check {} or run `prill connect`.",
                    key.unwrap_or("it")
                )
            }
            (_, ErrorKind::UnknownModel) => {
                format!(
                    "{provider} does not offer the model `{model}` ({cause}); `prill models` lists those that it does."
                )
            }
            (_, ErrorKind::Quota) => {
                format!(
                    "The quota or credit at {provider} is spent ({cause}); add to it or choose another model."
                )
            }
            (_, ErrorKind::RateLimited) => {
                format!(
                    "{provider} is rate limiting requests ({cause}); try again {later} or choose another model."
                )
            }
            (_, ErrorKind::Unavailable) => {
                format!("{provider} failed to answer ({cause}); try again {later} or choose another model.")
            }
            (_, ErrorKind::Overflow) => {
                format!(
                    "The request does not fit the context window of {model} ({cause}); try `/compact`, start a new conversation, or choose a larger window."
                )
            }
            (_, ErrorKind::Rejected) => {
                format!(
                    "{provider} refused the request ({cause}); check the settings for {model} or choose another model."
                )
            }
        };
        LlmError { kind: self.kind, message }
    }
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").filter(|error| error.is_object()).unwrap_or(body)
}

fn message_in(error: &Value) -> String {
    match error {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(errors) => errors.iter().map(message_in).collect::<Vec<_>>().join("; "),
        // A validator's report, whose other fields quote the request.
        _ if error["msg"].is_string() && error["loc"].is_array() => {
            format!("{} at {}", message_in(&error["msg"]), error["loc"])
        }
        _ => {
            let keys = ["message", "Message", "error", "detail", "msg"];
            let message = keys.iter().map(|&key| message_in(&error[key])).find(|text| !text.is_empty());
            let message = message.unwrap_or_else(|| error.to_string());
            // A router's own message only says that its upstream failed.
            match error["metadata"]["raw"].as_str() {
                Some(upstream) => format!("{message}: {upstream}"),
                None => message,
            }
        }
    }
}

/// A proxy's error page is told by its title.
fn page_text(page: &str) -> &str {
    let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(page, |(title, _)| title)
}
