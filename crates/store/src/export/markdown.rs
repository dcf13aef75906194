use prill_protocol::{AssistantMessage, Entry, Image, Partial, Record, SessionInfo, StopReason, ToolResult};

/// What a person would read: messages, calls and results, without the prompt and prill's notes.
pub fn markdown(session: &SessionInfo, entries: &[Entry]) -> String {
    let title = session.name.clone().unwrap_or_else(|| format!("Conversation {}", session.number));
    let mut blocks = vec![
        format!("# {}", prill_text::one_line(&title, 200)),
        format!("{} in {}; {}", session.uuid, session.cwd, session.spend),
    ];
    let starts = prill_protocol::turn_starts(entries);
    for (index, entry) in entries.iter().enumerate() {
        match &entry.record {
            Record::User(message) => {
                let who = if message.is_automatic { "prill" } else { "User" };
                let turn = starts.binary_search(&index).map(|at| format!(" (turn {})", at + 1));
                blocks.extend([format!("## {who}{}", turn.unwrap_or_default()), message.shown()]);
                blocks.extend(message.images().map(Image::label));
            }
            Record::Assistant(reply) => blocks.extend(reply_blocks(reply)),
            Record::ToolResult(result) => blocks.extend(result_blocks(result)),
            Record::Recovered(partial) => blocks.extend(recovered_blocks(partial)),
            Record::TurnEnd { reason: Some(reason), .. } => {
                blocks.push(format!("*The turn ended: {reason}*"))
            }
            Record::Ran(ran) => {
                blocks.push(fenced("console", &format!("$ {}\n{}", ran.command, ran.output)));
            }
            Record::Compacted(compaction) => {
                blocks.extend(["*The context was compacted here.*".to_owned(), quoted(&compaction.summary)]);
            }
            Record::Charged { .. } | Record::Todos { .. } | Record::Goal { .. } | Record::Child(_) => {}
            Record::TurnEnd { .. } | Record::Setup(_) | Record::Note { .. } => {}
            Record::Changed(_) | Record::Rewind(_) | Record::Wanted { .. } | Record::Wasted { .. } => {}
        }
    }
    blocks.retain(|block| !block.trim().is_empty());
    blocks.iter().map(|block| block.trim_end()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn reply_blocks(reply: &AssistantMessage) -> Vec<String> {
    let cut = if reply.stop == StopReason::Cancelled { ", interrupted" } else { "" };
    let mut blocks =
        vec![format!("## Assistant ({}{cut})", reply.origin), quoted(&reply.reasoning()), reply.text()];
    for call in reply.calls() {
        blocks.extend([format!("**Call: {}**", call.name), fenced("json", &call.arguments)]);
    }
    blocks
}

fn result_blocks(result: &ToolResult) -> Vec<String> {
    let outcome = if result.is_error { "Error" } else { "Result" };
    let mut blocks = vec![format!("**{outcome}: {}**", result.name), fenced("text", &result.text)];
    blocks.extend(result.diff.iter().map(|diff| fenced("diff", diff)));
    blocks.extend(result.images.iter().map(Image::label));
    blocks
}

fn recovered_blocks(partial: &Partial) -> [String; 4] {
    let heading = "## Recovered output (interrupted, not a finished reply)".to_owned();
    [heading, quoted(&partial.reasoning), partial.text.clone(), fenced("text", &partial.tool_output)]
}

fn quoted(text: &str) -> String {
    text.trim().lines().map(|line| format!("> {line}\n")).collect()
}

/// The fence is longer than any in `text`, which therefore cannot close it.
fn fenced(language: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
