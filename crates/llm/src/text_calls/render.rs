//! Tools, calls and results as a model without native tools reads them.

use prill_protocol::ToolSpec;
use serde_json::Value;

use crate::prompt::Call;

const INSTRUCTIONS: &str = include_str!("../../prompts/text_calls.md");
const RESULT: &str = include_str!("../../prompts/text_result.md");
const MAX_SCHEMA_DEPTH: usize = 4;

/// The system prompt, followed by the tools and how to call them.
pub(crate) fn describe_tools(system: &str, tools: &[ToolSpec]) -> String {
    let line = |tool: &ToolSpec| {
        let description = prill_text::one_line(&tool.description, usize::MAX);
        format!("- {}({}): {description}", tool.name, fields(&tool.parameters, 0))
    };
    let lines: Vec<_> = tools.iter().map(line).collect();
    let instructions = INSTRUCTIONS.replace("{tools}", &lines.join("\n"));
    format!("{}\n\n{instructions}", system.trim_end()).trim().to_owned()
}

fn fields(schema: &Value, depth: usize) -> String {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let field = |(name, schema): (&String, &Value)| {
        let mark = if required.iter().any(|required| required == name) { "" } else { "?" };
        format!("{name}{mark}: {}", type_of(schema, depth + 1))
    };
    schema["properties"].as_object().into_iter().flatten().map(field).collect::<Vec<_>>().join(", ")
}

fn type_of(schema: &Value, depth: usize) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().map(Value::to_string).collect::<Vec<_>>().join("|");
    }
    match super::parse::types_of(schema).find(|kind| *kind != "null") {
        Some("array") if depth < MAX_SCHEMA_DEPTH => format!("[{}]", type_of(&schema["items"], depth + 1)),
        Some("object") if depth < MAX_SCHEMA_DEPTH => format!("{{{}}}", fields(schema, depth)),
        kind => kind.unwrap_or("any").to_owned(),
    }
}

/// In the form that the instructions ask for.
pub(crate) fn render_calls(calls: &[Call<'_>]) -> String {
    let render =
        |call: &Call<'_>| format!(r#"{{"name": "{}", "arguments": {}}}"#, call.name, call.arguments_text());
    format!("<tool_call>[{}]</tool_call>", calls.iter().map(render).collect::<Vec<_>>().join(", "))
}

pub(crate) fn render_result(name: &str, result: &str) -> String {
    RESULT.trim_end().replace("{name}", name).replace("{result}", result)
}
