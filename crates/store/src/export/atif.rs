//! Harbor's Agent Trajectory Interchange Format. It rejects unknown keys, so ours go in `extra`.

use jiff::Timestamp;
use prill_protocol::{AssistantMessage, Entry, Image, Record, SessionInfo, ToolCall, ToolResult};
use serde_json::{Map, Value, json};

pub fn atif(session: &SessionInfo, entries: &[Entry]) -> Value {
    let mut steps = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let mut step = match &entry.record {
            Record::Setup(setup) => json!({"source": "system", "message": setup.system}),
            Record::Note { text, .. } => json!({"source": "system", "message": text}),
            Record::User(message) => {
                json!({"source": "user", "message": labelled(message.text(), message.images())})
            }
            Record::Assistant(reply) => agent_step(reply, &entries[index + 1..]),
            Record::Recovered(partial) => {
                json!({"source": "system", "message": "Output recovered after an interruption.", "extra": partial})
            }
            Record::Ran(ran) if ran.is_shared => {
                json!({"source": "system", "message": format!("$ {}\n{}", ran.command, ran.output)})
            }
            Record::Compacted(compaction) => {
                json!({"source": "system", "message": compaction.summary, "extra": {"compaction": compaction.strategy}})
            }
            Record::ToolResult(_)
            | Record::Ran(_)
            | Record::Charged { .. }
            | Record::Todos { .. }
            | Record::Goal { .. }
            | Record::Child(_)
            | Record::TurnEnd { .. }
            | Record::Changed(_)
            | Record::Rewind(_)
            | Record::Wanted { .. }
            | Record::Wasted { .. } => {
                continue;
            }
        };
        step["step_id"] = json!(steps.len() + 1);
        step["timestamp"] =
            json!(Timestamp::from_millisecond(entry.created_ms).ok().map(|time| time.to_string()));
        steps.push(step);
    }
    let usage = session.spend.usage;
    let mut trajectory = json!({
        "schema_version": "ATIF-v1.8",
        "session_id": session.uuid,
        "agent": {"name": "prill", "version": env!("CARGO_PKG_VERSION"), "model_name": session.model},
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            "total_cost_usd": session.spend.cost_usd(),
            "total_steps": steps.len(),
        },
    });
    // Moved in, since `json!` would copy them all.
    trajectory["steps"] = steps.into();
    trajectory
}

/// A step holds its calls' results, which are among the `later` entries.
fn agent_step(reply: &AssistantMessage, later: &[Entry]) -> Value {
    let mut step = json!({
        "source": "agent",
        "model_name": reply.origin.to_string(),
        "message": reply.text(),
        "metrics": {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "cached_tokens": reply.usage.cached_tokens,
            "cost_usd": reply.cost_usd,
        },
    });
    let reasoning = reply.reasoning();
    if !reasoning.is_empty() {
        step["reasoning_content"] = json!(reasoning);
    }
    let calls: Vec<Value> = reply.calls().map(tool_call).collect();
    if !calls.is_empty() {
        let results = later.iter().filter_map(|entry| match &entry.record {
            Record::ToolResult(result) => Some(observation(result)),
            _ => None,
        });
        step["observation"] = json!({"results": results.take(calls.len()).collect::<Vec<_>>()});
        step["tool_calls"] = json!(calls);
    }
    step
}

fn tool_call(call: &ToolCall) -> Value {
    let arguments = serde_json::from_str::<Map<String, Value>>(&call.arguments)
        .map_or_else(|_| json!({"unparsed": call.arguments}), Value::Object);
    json!({"tool_call_id": call.id, "function_name": call.name, "arguments": arguments})
}

fn observation(result: &ToolResult) -> Value {
    json!({"source_call_id": result.call_id, "content": labelled(result.text.clone(), result.images.iter())})
}

fn labelled<'a>(text: String, images: impl Iterator<Item = &'a Image>) -> String {
    images.fold(text, |text, image| format!("{text}\n{}", image.label()))
}
