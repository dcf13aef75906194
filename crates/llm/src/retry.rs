//! Whether to try again, and when.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::ErrorKind;
use crate::failure::Failure;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for more is reported, so that the user can choose.
const LONGEST_HINT: Duration = Duration::from_secs(120);
/// A host that has never answered is more likely misspelt than down.
const ATTEMPTS_AT_A_STRANGER: u32 = 3;

pub(crate) struct Patience {
    pub max_attempts: u32,
    pub has_answered: bool,
    pub is_loopback: bool,
}

impl Patience {
    pub fn attempts_for(&self, failure: &Failure) -> u32 {
        match failure.kind {
            _ if !failure.is_transient || failure.wait.is_some_and(|wait| wait > LONGEST_HINT) => 1,
            ErrorKind::Unreachable if !self.has_answered && self.is_loopback => 1,
            ErrorKind::Unreachable if !self.has_answered => self.max_attempts.min(ATTEMPTS_AT_A_STRANGER),
            _ => self.max_attempts,
        }
    }
}

/// The backoff is a floor, or a hint of zero would use up every attempt at once.
pub(crate) fn wait_after(attempt: u32, failure: &Failure) -> Duration {
    let doubled = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1)));
    doubled.min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0).max(failure.wait.unwrap_or_default())
}

/// How long until every limit that is used up is whole again. A `remaining` header says which those
/// are, and the one with `reset` in its place has a duration, a number of seconds or a time.
pub(crate) fn wait_for_reset(headers: &HeaderMap) -> Option<Duration> {
    let spent = headers.iter().filter(|(name, left)| {
        name.as_str().contains("ratelimit-") && name.as_str().contains("remaining") && *left == "0"
    });
    let waits = spent.filter_map(|(name, _)| {
        let reset = headers.get(name.as_str().replace("remaining", "reset"))?.to_str().ok()?;
        match (reset.parse::<Timestamp>(), reset.parse::<f64>()) {
            (Ok(then), _) => then.duration_since(Timestamp::now()).try_into().ok(),
            // A larger number is a time since 1970, in units that differ from host to host.
            (_, Ok(seconds)) => Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds < 1e6),
            _ => duration_at(reset),
        }
    });
    waits.max()
}

/// The wait that a provider asks for, in a header, a detail of the error, or its message.
pub(crate) fn hinted_wait(headers: &HeaderMap, error: &Value, said: &str) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |count: f64| Duration::try_from_secs_f64(count).ok();
    let until = |date: &str| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        seconds(then.duration_since(Timestamp::now()).as_secs_f64())
    };
    let millis = ["retry-after-ms", "x-ms-retry-after-ms"]
        .map(|name| seconds(header(name)?.parse::<f64>().ok()? / 1e3));
    let after = header("retry-after").and_then(|text| text.parse().map_or_else(|_| until(text), seconds));
    let mut details = error["details"].as_array().into_iter().flatten();
    let detail = details.find_map(|detail| duration_at(detail["retryDelay"].as_str()?));
    let worded = || {
        let leads = ["try again in ", "retry in ", "retry after ", "try again after "];
        leads.iter().find_map(|lead| duration_at(said.split_once(lead)?.1))
    };
    // Azure sends a zero in one header beside the real wait in another.
    millis.into_iter().chain([after, detail]).flatten().max().or_else(worded)
}

/// The duration that `text` starts with, such as `1m3.5s`, `20ms` or `6 seconds`.
fn duration_at(mut text: &str) -> Option<Duration> {
    let mut total = None;
    loop {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(0));
        let rest = rest.trim_start();
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
        let scale = match unit {
            "ms" | "milliseconds" => Some(1e-3),
            "s" | "sec" | "second" | "seconds" => Some(1.0),
            "m" | "min" | "minute" | "minutes" => Some(60.0),
            "h" | "hour" | "hours" => Some(3600.0),
            _ => None,
        };
        let (Ok(number), Some(scale)) = (number.parse::<f64>(), scale) else {
            return Duration::try_from_secs_f64(total?).ok();
        };
        total = Some(total.unwrap_or(0.0) + number * scale);
        text = rest;
    }
}

pub(crate) fn spoken(wait: Duration) -> String {
    match wait.as_secs_f64().ceil() as u64 {
        ..=1 => "a second".to_owned(),
        seconds @ ..120 => format!("{seconds} seconds"),
        seconds @ ..7200 => format!("{} minutes", seconds.div_ceil(60)),
        seconds => format!("{} hours", seconds.div_ceil(3600)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn from_headers(headers: &[(&'static str, &str)]) -> Option<u128> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        hinted_wait(&headers.collect(), &Value::Null, "").map(|wait| wait.as_millis())
    }

    #[test]
    fn every_form_of_hint_is_read() {
        assert_eq!(from_headers(&[("retry-after", "1.5")]), Some(1500));
        assert_eq!(from_headers(&[("retry-after-ms", "250")]), Some(250));
        assert_eq!(from_headers(&[("retry-after-ms", "0"), ("retry-after", "1")]), Some(1000));
        assert!(from_headers(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]) > Some(1 << 30));
        for nonsense in ["-1", "NaN", "1e400", "soon", "Thu, 01 Jan 2015 00:00:00 GMT"] {
            assert_eq!(from_headers(&[("retry-after", nonsense)]), None, "{nonsense}");
        }
        let from_body =
            |error, said| hinted_wait(&HeaderMap::new(), &error, said).map(|wait| wait.as_millis());
        assert_eq!(from_body(json!({"details": [{}, {"retryDelay": "48s"}]}), ""), Some(48_000));
        assert_eq!(from_body(json!({}), "please try again in 1m3.5s. visit"), Some(63_500));
        assert_eq!(from_body(json!({}), "retry after 6 seconds."), Some(6000));
        assert_eq!(from_body(json!({}), "try again in a moment"), None);
    }

    #[test]
    fn a_limit_that_is_used_up_is_waited_for() {
        let soon = (Timestamp::now() + Duration::from_secs(3630)).to_string();
        for (name, left, reset, expected) in [
            ("x-ratelimit-*-tokens", "0", "1m3s", Some("63 seconds")),
            ("x-ratelimit-*-requests", "0", "7", Some("7 seconds")),
            ("anthropic-ratelimit-input-tokens-*", "0", &soon, Some("61 minutes")),
            ("x-ratelimit-*-tokens", "10", "3s", None),
            ("x-ratelimit-*", "0", "1762179802000", None),
        ] {
            let headers = [("remaining", left), ("reset", reset)]
                .map(|(word, value)| (name.replace('*', word).parse().unwrap(), value.parse().unwrap()));
            let wait =
                |status| Failure::from_response(status, &HeaderMap::from_iter(headers.clone()), b"").wait;
            assert_eq!((wait(429).map(spoken).as_deref(), wait(500)), (expected, None), "{name}");
        }
    }

    #[test]
    fn backoff_doubles_to_a_ceiling() {
        for (attempt, most) in [(1, 500), (2, 1000), (5, 8000), (u32::MAX, 8000)] {
            for hint in [None, Some(Duration::ZERO)] {
                let mut failure = Failure::unavailable("");
                failure.wait = hint;
                let wait = wait_after(attempt, &failure).as_millis();
                assert!((most * 3 / 4..=most).contains(&wait), "{attempt}: {wait}");
            }
        }
    }

    #[test]
    fn a_host_that_never_answered_gets_few_attempts() {
        let failure = Failure::transient(ErrorKind::Unreachable, "");
        let attempts = [(false, true), (false, false), (true, true)].map(|(has_answered, is_loopback)| {
            Patience { max_attempts: 6, has_answered, is_loopback }.attempts_for(&failure)
        });
        assert_eq!(attempts, [1, 3, 6]);
    }
}
