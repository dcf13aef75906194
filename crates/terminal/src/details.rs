//! What the `details` key shows: the session, its long work, and the input that waits.

use prill_protocol::{Delivery, TodoStatus, grouped};
use prill_text::one_line;
use prill_view::Transcript;

const MAX_TEXT_CHARS: usize = 200;

pub(crate) fn details(transcript: &Transcript) -> String {
    let (session, status) = (&transcript.session, &transcript.status);
    let both = |first: &str, second: &Option<String>| match second {
        Some(second) => format!("{first} ({second})"),
        None => first.to_owned(),
    };
    let number = if session.number > 0 { session.number.to_string() } else { "not saved yet".to_owned() };
    let mut rows = vec![
        ("Conversation", both(&number, &session.name)),
        ("Folder", both(&status.folder, &status.branch)),
        ("Model", both(status.model.as_deref().unwrap_or("none yet"), &status.effort)),
        ("Mode", status.mode.clone()),
        ("Sandbox", status.sandbox.clone()),
    ];
    if status.window_tokens > 0 {
        let [used, window] = [status.context_tokens, status.window_tokens].map(grouped);
        rows.push(("Context", format!("{used} of {window} tokens")));
    }
    rows.extend((status.spend.replies > 0).then(|| ("Used", status.spend.to_string())));
    rows.extend(
        transcript
            .goal
            .iter()
            .map(|goal| ("Goal", format!("{} ({}; {})", goal.objective, goal.state, goal.usage()))),
    );
    rows.extend(transcript.todos.iter().map(|todo| {
        let label = match todo.status {
            TodoStatus::Pending => "To do",
            TodoStatus::InProgress => "Doing",
            TodoStatus::Completed => "Done",
            TodoStatus::Cancelled => "Dropped",
        };
        (label, todo.content.clone())
    }));
    rows.extend(transcript.live_children().map(|(child, _)| {
        ("Sub-agent", format!("{} {}, {}: {}", child.id, child.agent, child.state, child.title))
    }));
    rows.extend(transcript.waiting.iter().map(|waiting| {
        (if waiting.delivery == Delivery::Steer { "Steering" } else { "Queued" }, waiting.text.clone())
    }));
    crate::table(rows.into_iter().map(|(label, text)| [label.to_owned(), one_line(&text, MAX_TEXT_CHARS)]))
}
