//! The model's todo list.

use std::sync::{Arc, Mutex, PoisonError};

use prill_agent::{Journal, ToolError};
use prill_protocol::{Priority, Record, Todo, TodoStatus};
use prill_tools::Args;
use serde_json::Value;

use crate::recorder::Recorder;

/// The list is in every request after a compaction.
const MOST_BYTES: usize = 8000;
const BYTES_ROUND_AN_ITEM: usize = 24;

pub(crate) struct Todos {
    recorder: Arc<Recorder>,
    list: Mutex<Vec<Todo>>,
}

impl Todos {
    pub(super) fn of(list: Vec<Todo>, recorder: Arc<Recorder>) -> Self {
        Self { recorder, list: Mutex::new(list) }
    }

    pub(super) fn write(&self, todos: Vec<Todo>) -> Result<String, ToolError> {
        let is_open = |todo: &&Todo| matches!(todo.status, TodoStatus::Pending | TodoStatus::InProgress);
        let said = format!("Saved; {} of {} left to do.", todos.iter().filter(is_open).count(), todos.len());
        let logged = self.recorder.append(Record::Todos { todos: todos.clone() });
        logged.map_err(|error| ToolError::Failed(error.to_string()))?;
        *self.list.lock().unwrap_or_else(PoisonError::into_inner) = todos;
        Ok(said)
    }

    pub(crate) fn read(&self) -> String {
        self.lines().unwrap_or_else(|| "The todo list is empty.".to_owned())
    }

    pub(super) fn pinned(&self) -> Option<String> {
        self.lines().map(|lines| format!("Your todo list:\n{lines}"))
    }

    fn lines(&self) -> Option<String> {
        let list = self.list.lock().unwrap_or_else(PoisonError::into_inner);
        let word = |word: serde_json::Result<Value>| word.ok()?.as_str().map(str::to_owned);
        let line = |todo: &Todo| {
            let (status, priority) = (serde_json::to_value(todo.status), serde_json::to_value(todo.priority));
            Some(format!("- [{}] {} ({})", word(status)?, todo.content, word(priority)?))
        };
        (!list.is_empty()).then(|| list.iter().filter_map(line).collect::<Vec<_>>().join("\n"))
    }
}

pub(super) fn parse(args: &Args) -> Result<Vec<Todo>, ToolError> {
    let invalid = |cause: &str| ToolError::InvalidArguments(cause.to_owned());
    let items = match args.value(&["todos", "plan", "items", "tasks"]) {
        Some(Value::String(json)) => serde_json::from_str(json).ok(),
        value => value.and_then(Value::as_array).cloned(),
    };
    let items: Vec<Value> =
        items.ok_or_else(|| invalid("`todos` must be a list of {content, status, priority}"))?;
    let todos: Vec<Todo> = items.into_iter().map(todo).collect::<Result<_, _>>()?;
    match todos.iter().map(|todo| todo.content.len() + BYTES_ROUND_AN_ITEM).sum() {
        ..=MOST_BYTES => Ok(todos),
        _ => Err(invalid("the list is over 8,000 bytes; shorten the items, or drop those that are done")),
    }
}

fn todo(item: Value) -> Result<Todo, ToolError> {
    let item = match item {
        Value::Object(fields) => Args::new(fields),
        other => Args::new([("content".to_owned(), other)].into_iter().collect()),
    };
    let word = |names| -> Result<String, ToolError> {
        Ok(item.optional_text(names)?.unwrap_or_default().trim().to_lowercase().replace([' ', '-'], "_"))
    };
    let status = match word(&["status", "state"])?.as_str() {
        "" | "pending" | "todo" | "not_started" => TodoStatus::Pending,
        "in_progress" | "active" | "doing" => TodoStatus::InProgress,
        "completed" | "complete" | "done" => TodoStatus::Completed,
        "cancelled" | "canceled" | "skipped" => TodoStatus::Cancelled,
        _ => {
            return Err(prill_tools::invalid(
                &["status"],
                "must be pending, in_progress, completed or cancelled",
            ));
        }
    };
    let priority = match word(&["priority"])?.as_str() {
        "high" => Priority::High,
        "" | "medium" | "normal" => Priority::Medium,
        "low" => Priority::Low,
        _ => return Err(prill_tools::invalid(&["priority"], "must be high, medium or low")),
    };
    Ok(Todo { content: item.filled_text(&["content", "step", "text", "title"])?, status, priority })
}
