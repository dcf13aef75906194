use prill_protocol::{StopReason, Usage};

use super::fixtures::{THOUGHT, WIRES, chat_delta, chat_stream, events, frame, stream, whole};
use super::*;
use crate::{ErrorKind, Price};

fn on(wire: WireKind) -> Endpoint {
    endpoint(wire, "acme", "m1")
}

#[test]
fn every_wire_gives_the_same_reply() {
    for wire in WIRES {
        let Reading { outcome, text, reasoning } = Reading::whole(&on(wire), &stream(wire));
        let reply = outcome.unwrap();
        let calls: Vec<_> = reply.calls().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
        let cached_tokens = if wire == WireKind::Ollama { 0 } else { 60 };
        assert_eq!((text.as_str(), reasoning.as_str()), ("Voilà 語", THOUGHT), "{wire:?}");
        assert_eq!((reply.text(), reply.reasoning()), (text, reasoning), "{wire:?}");
        assert_eq!(calls, [("read", r#"{"path":"a"}"#), ("read", r#"{"path":"b"}"#)], "{wire:?}");
        let usage = Usage { input_tokens: 100, cached_tokens, cache_write_tokens: 0, output_tokens: 20 };
        assert_eq!((reply.usage, reply.stop), (usage, StopReason::End), "{wire:?}");
    }
}

#[test]
fn a_stream_reads_the_same_however_it_is_split() {
    for wire in WIRES {
        assert_splitting_changes_nothing(&on(wire), &stream(wire), 40);
    }
}

#[test]
fn one_plain_body_reads_like_the_stream() {
    for wire in WIRES {
        let body = format!("{:#}", whole(wire));
        assert_eq!(read(&on(wire), &body), read(&on(wire), stream(wire)), "{wire:?}");
        assert_splitting_changes_nothing(&on(wire), body.as_bytes(), 5);
    }
}

#[test]
fn a_stream_that_just_ends_is_retried_and_never_gives_part_of_a_reply() {
    for wire in WIRES {
        let body = stream(wire);
        let complete = read(&on(wire), &body).blocks;
        for length in (0..body.len()).step_by(7) {
            match Reading::whole(&on(wire), &body[..length]).outcome {
                Ok(reply) => assert_eq!(reply.blocks, complete, "{wire:?} at {length}"),
                Err(failure) => assert!(failure.is_transient, "{wire:?} at {length}"),
            }
        }
    }
}

#[test]
fn damage_to_a_binary_stream_is_always_noticed() {
    let intact = frame("event", "messageStop", &json!({"stopReason": "end_turn"}));
    assert_eq!(read(&on(WireKind::Converse), &intact).stop, StopReason::End);
    for at in 0..intact.len() {
        let mut body = intact.clone();
        body[at] ^= 4;
        assert!(Reading::whole(&on(WireKind::Converse), &body).outcome.unwrap_err().is_transient, "{at}");
    }
}

#[test]
fn no_field_of_the_wrong_type_causes_a_panic() {
    fn spoil(value: &mut Value, countdown: &mut usize, with: &Value) {
        *countdown = countdown.wrapping_sub(1);
        match value {
            _ if *countdown == 0 => *value = with.clone(),
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, countdown, with)),
            Value::Object(fields) => fields.values_mut().for_each(|field| spoil(field, countdown, with)),
            _ => {}
        }
    }
    let mut replies = 0;
    for wire in WIRES {
        for with in [json!(null), json!(u64::MAX), json!("x"), json!([[]]), json!({"x": 1})] {
            for mut countdown in 1..45 {
                let mut body = whole(wire);
                spoil(&mut body, &mut countdown, &with);
                if let Ok(reply) = Reading::whole(&on(wire), body.to_string().as_bytes()).outcome {
                    replies += 1;
                    assert!(encode(&on(wire), &answered(reply)).is_object());
                }
            }
        }
    }
    assert!(replies > 1000, "{replies}");
}

#[test]
fn an_error_inside_a_200_is_read_on_every_wire() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded", "message": "Busy"}}});
    for (wire, body, kind) in [
        (
            WireKind::Chat,
            events(&[json!({"error": {"code": 502, "message": "Busy"}})]).into(),
            ErrorKind::Unavailable,
        ),
        (WireKind::Chat, b"event: error\ndata: Busy\n\n".to_vec(), ErrorKind::Unavailable),
        (WireKind::Chat, br#"error: {"code":400,"message":"Busy"}"#.to_vec(), ErrorKind::Rejected),
        (WireKind::Ollama, br#"{"error":"Busy"}"#.to_vec(), ErrorKind::Unavailable),
        (WireKind::Messages, events(&[overloaded]).into(), ErrorKind::Unavailable),
        (WireKind::Responses, events(&[failed]).into(), ErrorKind::Overflow),
        (
            WireKind::Gemini,
            b"{\n \"error\": {\"code\": 429, \"message\": \"Busy\"}\n}".to_vec(),
            ErrorKind::RateLimited,
        ),
        (
            WireKind::Converse,
            frame("exception", "throttlingException", &json!({"message": "Busy"})),
            ErrorKind::RateLimited,
        ),
    ] {
        let failure = Reading::whole(&on(wire), &body).outcome.unwrap_err();
        assert_eq!((failure.kind, failure.detail.as_str()), (kind, "Busy"), "{wire:?}");
    }
}

#[test]
fn a_garbled_event_is_not_skipped() {
    let body = format!("data: {{\"choices\": [oops\n\n{}", chat_stream([json!({"content": "b"})], "stop"));
    let outcome = Reading::whole(&plain_chat(), body.as_bytes()).outcome;
    assert_eq!(outcome, Err(Failure::unavailable("the stream was garbled")));
}

#[test]
fn a_reply_past_a_limit_is_refused_and_not_retried() {
    let call = json!({"function": {"name": "read", "arguments": {}}});
    let megabyte = events(&[chat_delta(json!({"reasoning": "a".repeat(1 << 20)}))]);
    for (body, limit) in [
        (format!("data: {}", "a".repeat(16 << 20)), "an event of more than 16 MiB"),
        (format!("data: [{}0]\n", "0,".repeat(1_000_000)), "JSON with more than a million values"),
        (megabyte.repeat(17), "a reply of more than 16 MiB"),
        (
            chat_stream(
                [json!({"content": r#"<tool_call>{"name": "read"}</tool_call>"#.repeat(4097)})],
                "stop",
            ),
            "a reply of more than 4,096 calls and other parts",
        ),
    ] {
        assert_eq!(Reading::whole(&plain_chat(), body.as_bytes()).outcome, Err(Failure::too_large(limit)));
    }
    let calls = json!({"message": {"tool_calls": vec![call; 4097]}}).to_string();
    assert!(!Reading::whole(&on(WireKind::Ollama), calls.as_bytes()).outcome.unwrap_err().is_transient);
}

/// Read again from each line or each marker, they would take very long.
#[test]
fn long_runs_of_one_thing_are_read_once() {
    let lines = format!("data: {{\"a\": [\n{}data: 0]}}\n\n", "data: 0,\n".repeat(50_000));
    assert_eq!(read(&plain_chat(), lines + &chat_stream([json!({"content": "a"})], "stop")).text(), "a");
    let stuck = "<function=read>x ".repeat(300) + &"<function=a".repeat(20_000);
    assert_eq!(read(&plain_chat(), chat_stream([json!({"content": stuck})], "stop")).text(), stuck);
}

#[test]
fn two_calls_stay_two_however_a_server_numbers_them() {
    let piece = |index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (name, head, tail, second) = (Some("read"), r#"{"path":"#, r#""a"}"#, r#"{"path":"b"}"#);
    for (indexes, ids, echo) in [
        ([Some(0); 3], [Some("x"), None, Some("y")], None),
        ([Some(0); 3], [None; 3], None),
        ([Some(0); 3], [Some("x"); 3], name),
        ([None; 3], [Some("x"), Some("x"), Some("y")], None),
        ([None; 3], [None; 3], None),
        ([Some(1), Some(1), Some(2)], [Some(""); 3], Some("")),
        ([Some(0), Some(0), Some(1)], [Some("x"); 3], None),
        ([Some(0), Some(0), Some(1)], [Some("x"), Some("y"), Some("z")], None),
    ] {
        let deltas = [
            piece(indexes[0], ids[0], name, head),
            piece(indexes[1], ids[1], echo, tail),
            piece(indexes[2], ids[2], name, second),
        ];
        let reply = read(&plain_chat(), chat_stream(deltas, "stop"));
        assert_eq!(reply.calls().map(|call| &call.id).collect::<std::collections::HashSet<_>>().len(), 2);
        let expected = [call("", "read", r#"{"path":"a"}"#), call("", "read", second)].map(Block::Call);
        assert_eq!(without_ids(reply.blocks), expected, "{indexes:?} {ids:?}");
    }
}

#[test]
fn an_id_that_repeats_an_earlier_one_is_renamed() {
    let body = stream(WireKind::Chat);
    let history = answered(read(&plain_chat(), &body));
    let again = Reading::of(&plain_chat(), &history, [&body[..]]).outcome.unwrap();
    assert_eq!(again.calls().map(|call| call.id.len()).collect::<Vec<_>>(), [9, 9]);
}

#[test]
fn only_the_call_that_the_limit_ended_is_cut_off() {
    let reply = read(
        &plain_chat(),
        String::from_utf8(stream(WireKind::Chat)).unwrap().replace(":\"tool_calls\"", ":\"length\""),
    );
    assert_eq!(reply.calls().map(|call| call.cut_off).collect::<Vec<_>>(), [false, true]);
    assert_eq!(reply.stop, StopReason::Length);
}

#[test]
fn refusals_are_told_from_answers() {
    assert_eq!(
        read(&plain_chat(), chat_stream([json!({"refusal": "No."})], "stop")).stop,
        StopReason::Refusal
    );
    let filtered =
        String::from_utf8(stream(WireKind::Chat)).unwrap().replace(":\"tool_calls\"", ":\"content_filter\"");
    let filtered = read(&plain_chat(), filtered);
    assert_eq!((filtered.calls().count(), filtered.stop), (0, StopReason::Refusal));
    let blocked = events(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]);
    assert_eq!(read(&on(WireKind::Gemini), blocked).stop, StopReason::Refusal);
    assert_eq!(read(&plain_chat(), chat_stream([], "odd")).stop, StopReason::Other("odd".into()));
}

#[test]
fn cost_is_the_providers_figure_or_else_the_price() {
    let price = Price { input: 1e6, output: 2e6, cache_read: Some(0.0), cache_write: None };
    let priced = Endpoint { price: Some(price), ..plain_chat() };
    let cost = |usage: Value| {
        let body = events(&[chat_delta(json!({"content": "a"})), json!({"usage": usage})]) + "data: [DONE]";
        read(&priced, body).cost_usd
    };
    assert_eq!(
        cost(json!({"prompt_tokens": 5, "prompt_cache_hit_tokens": 2, "completion_tokens": 1})),
        Some(5.0)
    );
    assert_eq!(cost(json!({"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 8})), Some(11.0));
    assert_eq!(cost(json!({"prompt_tokens": 5, "cost": 0.25})), Some(0.25));
    assert_eq!(cost(json!({"prompt_tokens": 5, "cost_in_usd_ticks": 5_000_000_000u64})), Some(0.5));
    assert_eq!(cost(json!({"prompt_tokens": 5, "cost": 1e308})), Some(5.0));
    assert_eq!(cost(Value::Null), None);
}
