//! Events for tests.

use prill_protocol::*;
use serde_json::{Value, json};

pub const DIFF: &str = "--- a/src/parse.rs\n+++ b/src/parse.rs\n@@ -8,3 +8,4 @@\n fn lines(text: &str) -> Vec<&str> {\n-    text.split('\\n').collect()\n+    // The last line may have no ending.\n+    text.split_inclusive('\\n').collect()\n }\n@@ -40,2 +41,2 @@\n-const LIMIT: usize = 10;\n+const LIMIT: usize = 200;\n \n";

pub fn logged(record: Record) -> Event {
    Event::Entry { entry: Entry { id: 1, parent: None, created_ms: 0, record } }
}

pub fn user(text: &str) -> Event {
    logged(Record::User(UserMessage::from_text(text)))
}

pub fn delta(text: &str) -> Event {
    Event::TextDelta { text: text.into() }
}

pub fn reply(blocks: Vec<Block>) -> Event {
    logged(Record::Assistant(AssistantMessage { blocks, ..Default::default() }))
}

pub fn call(id: &str, name: &str, arguments: Value) -> Block {
    Block::Call(ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.to_string(),
        ..Default::default()
    })
}

pub fn command(line: &str) -> Intent {
    let effect = Effect::Command { command: line.into(), background: false };
    Intent { title: line.into(), effect, reach: Reach::Confined }
}

pub fn started(id: &str, line: &str) -> Event {
    Event::ToolStarted { call_id: id.into(), tool: "run_command".into(), intent: command(line) }
}

pub fn result(id: &str, name: &str, text: &str, is_error: bool) -> Event {
    let diff = (name == "edit_file" && !is_error).then(|| DIFF.to_owned());
    let (call_id, name, text) = (id.into(), name.into(), text.into());
    logged(Record::ToolResult(ToolResult { call_id, name, text, is_error, diff, ..Default::default() }))
}

pub fn child(state: ChildState, report: Option<&str>) -> Event {
    let (id, agent, title) = ("a1".into(), "explore".into(), "Find every caller of lines".into());
    logged(Record::Child(Child {
        id,
        agent,
        title,
        state,
        report: report.map(Into::into),
        ..Default::default()
    }))
}

pub fn goal(state: GoalState, iterations: u32) -> Event {
    let (objective, check) = ("Make the suite pass".into(), Some("cargo test".into()));
    let goal = Goal {
        objective,
        check,
        state,
        iterations,
        tokens_used: 12_000,
        elapsed_ms: 250_000,
        ..Default::default()
    };
    logged(Record::Goal { goal: Some(goal) })
}

pub fn turn_end(status: TurnStatus, reason: Option<&str>) -> Event {
    logged(Record::TurnEnd { status, reason: reason.map(Into::into) })
}

pub fn retry() -> Event {
    Event::Retrying { attempt: 2, max_attempts: 5, wait_ms: 1500, cause: "The server is overloaded".into() }
}

pub fn todos(statuses: [TodoStatus; 4]) -> Event {
    let items =
        ["Reproduce it", "Fix the parser", "Run the suite", "Rewrite it all"].into_iter().zip(statuses);
    let todos =
        items.map(|(content, status)| Todo { content: content.into(), status, priority: Priority::Low });
    logged(Record::Todos { todos: todos.collect() })
}

pub fn talk() -> Vec<Event> {
    let (name, media_type, base64) = ("shot.png".into(), "image/png".into(), String::new());
    let parts = vec![
        Part::Text { text: "expanded".into() },
        Part::Image(Image { name, media_type, width: 8, height: 6, base64 }),
    ];
    vec![
        logged(Record::User(UserMessage {
            parts,
            typed: Some("Why does @parse.rs fail?\n\x1b[2J".into()),
            is_automatic: false,
        })),
        reply(vec![
            Block::reasoning("**Reading the parser**\n\nIt may be the last line."),
            Block::text("Let me look."),
        ]),
        logged(Record::User(UserMessage {
            is_automatic: true,
            ..UserMessage::from_text("Go on with the goal.\nIt is not met.")
        })),
        Event::ReasoningDelta { text: "First this.\nNow that".into() },
    ]
}

pub fn tools() -> Vec<Event> {
    let tests: String = (1..=12).map(|number| format!("test case_{number} ... ok\n")).collect();
    vec![
        reply(vec![
            call("1", "read_file", json!({"path": "src/parse.rs", "offset": 7})),
            call("2", "search", json!({"pattern": "lines", "path": "src"})),
            call("3", "edit_file", json!({"path": "src/parse.rs"})),
            call("4", "edit_file", json!({"path": "src/main.rs"})),
            call("5", "run_command", json!({"command": "cargo test"})),
            call("6", "run_command", json!({"command": "cargo build"})),
            call("7", "mcp__docs__look_up", json!({"topic": "split"})),
        ]),
        result(
            "1",
            "read_file",
            "7\tuse std::fmt;\n8\tfn lines() {}\n[Lines 7-8. Read on with offset 9.]",
            false,
        ),
        result("2", "search", "No matches.", false),
        result("3", "edit_file", "Edited src/parse.rs.", false),
        result(
            "4",
            "edit_file",
            "old_string is not in src/main.rs; read the file and copy the text from it.",
            true,
        ),
        result("5", "run_command", &format!("{tests}[The command exited with code 101.]"), true),
        started("6", "cargo build"),
        Event::ToolOutput {
            call_id: "6".into(),
            text: format!("Compiling parser\nCompiling {}\n", "long-".repeat(20)),
        },
    ]
}

pub fn work() -> Vec<Event> {
    use TodoStatus::*;
    let spend = Spend {
        usage: Usage { input_tokens: 4200, ..Default::default() },
        priced_usd: 0.0123,
        replies: 2,
        ..Default::default()
    };
    vec![
        goal(GoalState::Active, 0),
        reply(vec![call("1", "todowrite", json!({})), call("2", "task", json!({"prompt": "Find them"}))]),
        todos([InProgress, Pending, Pending, Cancelled]),
        result("1", "todowrite", "Saved.", false),
        child(ChildState::Running, None),
        child(ChildState::Waiting, Some("Do the **tests** count?")),
        result("2", "task", "It asks.", false),
        child(ChildState::Running, None),
        Event::ChildActivity { child: "a1".into(), doing: "search lines".into(), spend },
        todos([Completed, InProgress, Pending, Cancelled]),
        goal(GoalState::Active, 2),
        goal(GoalState::Complete, 3),
        logged(Record::Goal { goal: None }),
        Event::TurnEnded { turn: spend, conversation: spend },
    ]
}

pub fn remarks() -> Vec<Event> {
    let (strategy, summary) = (Strategy::Summarize, "We fixed the parser.".into());
    vec![
        started("u1", "git status -s"),
        logged(Record::Ran(Ran {
            call_id: "u1".into(),
            command: "git status -s".into(),
            output: " M src/parse.rs\n".into(),
            ..Default::default()
        })),
        Event::Notice { level: Level::Info, text: "Saved as conversation 3.".into() },
        retry(),
        Event::CommandOutput { text: "model  fast\nmode   plan".into() },
        Event::CommandOutput { text: DIFF.into() },
        Event::CommandFailed {
            error: "There is no /thiking; did you mean /thinking?".into(),
            changes_course: false,
        },
        logged(Record::Note { about: NoteKind::Date, text: "It is Friday.".into() }),
        logged(Record::Compacted(Compaction {
            strategy,
            tokens_before: 30_000,
            tokens_after: 4000,
            summary,
            ..Default::default()
        })),
        logged(Record::Recovered(Partial { text: "I was about to".into(), ..Default::default() })),
        turn_end(TurnStatus::Interrupted, None),
        turn_end(TurnStatus::Stopped, Some("the cap of 3 rounds was reached")),
        turn_end(TurnStatus::Failed, Some("The key was refused.")),
    ]
}
