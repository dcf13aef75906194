mod earlier;
mod finding;
mod keys;
mod scrolling;
mod views;

use crossterm::event::{Event as Input, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use prill_protocol::{
    AssistantMessage, Block, Entry, Event, Op, Record, SessionInfo, Spend, Status, ToolCall, ToolResult,
    TurnStatus, Usage, UserMessage,
};
use prill_view::width;
use tokio::time::Instant;

use super::app::{App, Request};
use super::frame::Frame;
use crate::Interface;
use crate::keys::tests::key;

/// The interface with no terminal and no session. It is drawn after each step, as the real one is.
struct Rig {
    app: App,
    size: (u16, u16),
    frame: Frame,
}

fn entry(record: Record) -> Entry {
    Entry { id: 0, parent: None, created_ms: 0, record }
}

fn user(text: &str) -> Record {
    Record::User(UserMessage::from_text(text))
}

fn assistant(block: Block) -> Record {
    Record::Assistant(AssistantMessage { blocks: vec![block], ..AssistantMessage::default() })
}

fn turn(question: &str, answer: &str) -> Vec<Record> {
    let end = Record::TurnEnd { status: TurnStatus::Completed, reason: None };
    vec![user(question), assistant(Block::text(answer)), end]
}

fn turns(count: usize) -> Vec<Record> {
    (1..=count)
        .flat_map(|number| turn(&format!("Question {number}?"), &format!("Answer {number}.")))
        .collect()
}

fn read_file(output: &str) -> Vec<Record> {
    let (id, name) = ("call".to_owned(), "read_file".to_owned());
    let arguments = r#"{"path":"notes.txt"}"#.to_owned();
    let call = ToolCall { id: id.clone(), name: name.clone(), arguments, ..ToolCall::default() };
    let result = ToolResult { call_id: id, name, text: output.to_owned(), ..ToolResult::default() };
    vec![user("Read it."), assistant(Block::Call(call)), Record::ToolResult(result)]
}

fn status() -> Status {
    let usage = Usage { input_tokens: 50_000, cached_tokens: 45_500, output_tokens: 900, ..Usage::default() };
    Status {
        model: Some("acme/large-2".to_owned()),
        mode: "coder".to_owned(),
        sandbox: "workspace".to_owned(),
        folder: "~/courier".to_owned(),
        branch: Some("main".to_owned()),
        context_tokens: 24_000,
        window_tokens: 200_000,
        spend: Spend { usage, priced_usd: 1.25, replies: 3, unpriced_replies: 0 },
        ..Status::default()
    }
}

impl Rig {
    fn new(columns: u16, rows: u16, history: Vec<Record>) -> Self {
        let mut rig =
            Self { app: App::new(Interface::default()), size: (columns, rows), frame: Frame::default() };
        rig.open(history);
        rig.event(Event::Status(status()));
        rig.requests();
        rig
    }

    fn open(&mut self, history: Vec<Record>) {
        let history = history.into_iter().map(entry).collect();
        self.event(Event::Session { session: SessionInfo::default(), history, abridged: None });
    }

    fn draw(&mut self) {
        self.app.on_time(Instant::now());
        self.frame = self.app.frame(self.size, Instant::now());
    }

    fn event(&mut self, event: Event) {
        self.app.on_event(&event);
        self.draw();
    }

    fn log(&mut self, record: Record) {
        self.event(Event::Entry { entry: entry(record) });
    }

    fn stream(&mut self, text: &str) {
        self.event(Event::TextDelta { text: text.to_owned() });
    }

    fn input(&mut self, input: Input) {
        self.app.on_input(input);
        self.draw();
    }

    /// Keys as settings spell them, with spaces between.
    fn press(&mut self, keys: &str) {
        keys.split(' ').for_each(|spelling| self.input(Input::Key(key(spelling))));
    }

    fn type_text(&mut self, text: &str) {
        text.chars().for_each(|letter| self.input(Input::Key(KeyCode::Char(letter).into())));
    }

    fn mouse(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) {
        self.input(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
    }

    fn click(&mut self, at: (u16, u16)) {
        self.mouse(MouseEventKind::Down(MouseButton::Left), at);
        self.mouse(MouseEventKind::Up(MouseButton::Left), at);
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.size = (columns, rows);
        self.input(Input::Resize(columns, rows));
    }

    /// What was asked for since the last call, apart from the editor's own errands.
    fn requests(&mut self) -> Vec<Request> {
        let mut requests = self.app.take_requests();
        requests.retain(|request| {
            use prill_protocol::Memo::{Draft, Sent};
            !matches!(request, Request::Send(Op::Query { .. } | Op::Remember(Draft(_) | Sent(_))))
        });
        requests
    }

    fn rows(&self) -> Vec<String> {
        let row = |y| {
            let (mut text, cells) = (String::new(), self.frame.cells(y));
            for (x, cell) in cells.content.iter().enumerate() {
                text += if width(&text) > x { "" } else { cell.symbol() };
            }
            text.trim_end().to_owned()
        };
        (0..self.size.1).map(row).collect()
    }

    fn screen(&self) -> String {
        self.rows().join("\n")
    }

    /// The screen with an edge, so that a snapshot keeps its blank rows and its margin.
    fn picture(&self) -> String {
        self.rows().iter().map(|row| format!("|{row}\n")).collect()
    }

    /// The column and the row at which `text` shows.
    #[track_caller]
    fn place_of(&self, text: &str) -> (u16, u16) {
        let found =
            self.rows().iter().zip(0..).find_map(|(row, y)| Some((width(row.split_once(text)?.0) as u16, y)));
        found.unwrap_or_else(|| panic!("no {text:?} in:\n{}", self.screen()))
    }

    /// The text under each selection or match, from the top.
    fn marked(&self) -> Vec<String> {
        let marks = self.frame.strips.iter().flat_map(|strip| {
            let row = prill_view::Row::from(strip.line.clone());
            strip.marks.iter().map(move |(columns, _)| row.slice(columns.clone()))
        });
        marks.collect()
    }
}

fn command(line: &str) -> Request {
    Request::Send(Op::Command { line: line.to_owned() })
}
