//! Real responses, against what an independent decoder read from them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use prill_protocol::StopReason;
use reqwest::header::HeaderMap;

use super::*;
use crate::{ErrorKind, parse_arguments};

/// The files whose names pass `is_wanted`, each with an endpoint for its wire and host.
fn recordings(is_wanted: impl Fn(&str) -> bool) -> Vec<(PathBuf, Endpoint)> {
    let mut found = Vec::new();
    for (folder, wire) in [
        ("anthropic", WireKind::Messages),
        ("bedrock", WireKind::Converse),
        ("gemini", WireKind::Gemini),
        ("openai-chat", WireKind::Chat),
        ("openai-responses", WireKind::Responses),
    ] {
        for entry in fs::read_dir(prill_testkit::test_data("recordings").join(folder)).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            if is_wanted(name) {
                found.push((path.clone(), endpoint(wire, name.split('-').next().unwrap(), "recorded")));
            }
        }
    }
    assert!(!found.is_empty());
    found
}

fn is_stream(name: &str) -> bool {
    name.ends_with(".sse") || name.ends_with(".bin")
}

fn json_beside(path: &Path, extension: &str) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(path.with_extension(extension)).ok()?).unwrap())
}

#[test]
#[ignore = "needs PRILL_TEST_DATA"]
fn every_stream_gives_its_expected_reading() {
    for (path, endpoint) in recordings(is_stream) {
        let (body, expected) = (fs::read(&path).unwrap(), json_beside(&path, "expect.json").unwrap());
        assert_splitting_changes_nothing(&endpoint, &body, 4);
        let reading = Reading::whole(&endpoint, &body);
        assert_eq!(reading.text, expected["text"], "{path:?}");
        let reply = match reading.outcome {
            Ok(reply) => reply,
            Err(failure) => {
                assert_eq!(failure.detail, expected["error"], "{path:?}");
                continue;
            }
        };
        let calls = reply.calls().map(|call| {
            json!({"name": call.name, "arguments": parse_arguments(&call.arguments).ok().filter(|_| !call.cut_off)})
        });
        // The expected figure is the wire's own, and xAI's leaves out reasoning that is paid for.
        let is_short = endpoint.host == "xai" && endpoint.wire == WireKind::Chat;
        let unlisted = String::from_utf8_lossy(&body)
            .rsplit_once("\"reasoning_tokens\":")
            .filter(|_| is_short)
            .map_or(0, |(_, rest)| rest.split([',', '}']).next().unwrap().parse().unwrap());
        let actual = json!({
            "text": reply.text(),
            "reasoning": reply.reasoning(),
            "tool_calls": Value::from_iter(calls),
            "input_tokens": reply.usage.input_tokens,
            "output_tokens": reply.usage.output_tokens - unlisted,
            "cached_tokens": reply.usage.cached_tokens,
            "stop": expected["stop"],
            "error": null,
        });
        assert_eq!(actual, expected, "{path:?}");
        let stop = match expected["stop"].as_str().unwrap_or("stop").to_lowercase().as_str() {
            _ if path.to_string_lossy().contains("refusal") => StopReason::Refusal,
            "length" | "max_tokens" | "max_output_tokens" => StopReason::Length,
            _ => StopReason::End,
        };
        assert_eq!(reply.stop, stop, "{path:?}");
    }
}

#[test]
#[ignore = "needs PRILL_TEST_DATA"]
fn every_error_is_retried_compacted_or_final() {
    for (path, endpoint) in
        recordings(|name| name.starts_with("error-") || (is_stream(name) && name.contains("midstream")))
    {
        let (name, body) = (path.file_name().unwrap().to_str().unwrap(), fs::read(&path).unwrap());
        let failure = match name.strip_prefix("error-") {
            Some(rest) => Failure::from_response(rest[..3].parse().unwrap(), &HeaderMap::new(), &body),
            None => Reading::whole(&endpoint, &body).outcome.unwrap_err(),
        };
        let is_named = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let expected = match () {
            () if is_named(&["context"]) => (ErrorKind::Overflow, false),
            () if is_named(&["-429", "throttling"]) => (ErrorKind::RateLimited, true),
            () if is_named(&["overloaded", "groq-midstream", "vertex-midstream"]) => {
                (ErrorKind::Unavailable, true)
            }
            () if is_named(&["openai-midstream"]) => (ErrorKind::Quota, false),
            () if is_named(&["-401", "bad-key", "bad-token"]) => (ErrorKind::Auth, false),
            () if is_named(&["-model", "inference-profile"]) => (ErrorKind::UnknownModel, false),
            () => (ErrorKind::Rejected, false),
        };
        assert_eq!((failure.kind, failure.is_transient), expected, "{path:?}");
        assert!(!failure.detail.contains('{'), "{path:?} has no sentence: {}", failure.detail);
    }
}

/// Each id, signature and piece of reasoning in a request, by where it is.
fn carried(value: &Value, place: &str, found: &mut BTreeSet<(String, String)>) {
    const KEYS: [&str; 14] = [
        "id",
        "call_id",
        "tool_call_id",
        "tool_use_id",
        "toolUseId",
        "signature",
        "thoughtSignature",
        "thinking",
        "data",
        "encrypted_content",
        "reasoning_content",
        "reasoning_details",
        "summary",
        "phase",
    ];
    match value {
        Value::Array(items) => items.iter().for_each(|item| carried(item, place, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if KEYS.contains(&key.as_str()) {
                    let mut field = field.clone();
                    field.sort_all_objects();
                    found.insert((format!("{place}/{key}"), field.to_string()));
                }
                carried(field, &format!("{place}/{key}"), found);
            }
        }
        _ => {}
    }
}

#[test]
#[ignore = "needs PRILL_TEST_DATA"]
fn a_follow_up_carries_what_the_accepted_one_did() {
    let mut checked = 0;
    for (path, endpoint) in recordings(is_stream) {
        let Some(accepted) = json_beside(&path, "next-request.json") else { continue };
        let body = fs::read(&path).unwrap();
        let ours = encode(&endpoint, &[vec![user("Hi")], answered(read(&endpoint, &body))].concat());
        let [mut theirs, ours] = [accepted, ours].map(|request| {
            let mut found = BTreeSet::new();
            ["messages", "input", "contents"].iter().for_each(|key| carried(&request[key], "", &mut found));
            found
        });
        // The recorded client made up ids where the stream had none.
        theirs.retain(|(place, id)| !place.ends_with("/id") || String::from_utf8_lossy(&body).contains(id));
        assert!(!theirs.is_empty(), "{path:?}");
        assert_eq!(&theirs - &ours, BTreeSet::new(), "{path:?}");
        checked += 1;
    }
    assert!(checked > 0);
}
