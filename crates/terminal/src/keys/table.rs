//! Every action, with its name in `ui.keys` and the keys that it has by default.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Send,
    Queue,
    Newline,
    Complete,
    Paste,
    OpenPaste,
    ExternalEditor,
    HistoryPrevious,
    HistoryNext,
    HistorySearch,
    Left,
    Right,
    Up,
    Down,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    Backspace,
    Delete,
    KillWordBack,
    KillToBlank,
    KillWord,
    KillToStart,
    KillToEnd,
    Yank,
    Transpose,
    Undo,
    Redo,
    Interrupt,
    Stop,
    Quit,
    Suspend,
    Withdraw,
    Details,
    Outputs,
    Redraw,
    ScrollUp,
    ScrollDown,
    PageUp,
    PageDown,
    ScrollTop,
    ScrollBottom,
    Search,
    SelectMessage,
    ExpandOne,
    ExpandAll,
    Thinking,
}

/// Who listens for an action. The editor comes first, and a front end gets the keys that it leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Editor,
    /// Both interactive front ends.
    Session,
    /// The full-screen one, which also has the actions of `Session`.
    Screen,
}

pub(super) struct Row {
    pub action: Action,
    pub scope: Scope,
    pub name: &'static str,
    pub keys: &'static str,
    /// Empty for a key that needs no telling.
    pub summary: &'static str,
}

const fn row(
    action: Action,
    scope: Scope,
    name: &'static str,
    keys: &'static str,
    summary: &'static str,
) -> Row {
    Row { action, scope, name, keys, summary }
}

use Action as A;
use Scope::{Editor, Screen, Session};

#[rustfmt::skip]
pub(super) const TABLE: &[Row] = &[
    row(A::Send, Editor, "send", "enter", "Send, or steer a running turn"),
    row(A::Queue, Editor, "queue", "alt+enter", "Queue for after this turn; a new line when idle"),
    row(A::Newline, Editor, "newline", "shift+enter ctrl+j", "New line, as is \\ and then Enter"),
    row(A::Complete, Editor, "complete", "tab", "Complete a /command or an @file"),
    row(A::Paste, Editor, "paste", "ctrl+v alt+v", "Paste text or a picture"),
    row(A::OpenPaste, Editor, "open_paste", "alt+e", "Open a folded paste"),
    row(A::ExternalEditor, Editor, "external_editor", "ctrl+g", "Edit the draft in $VISUAL or $EDITOR"),
    row(A::HistoryPrevious, Editor, "history_previous", "ctrl+p", "Earlier prompt"),
    row(A::HistoryNext, Editor, "history_next", "ctrl+n", "Later prompt"),
    row(A::HistorySearch, Editor, "history_search", "ctrl+r", "Search earlier prompts"),
    row(A::Left, Editor, "left", "left ctrl+b", ""),
    row(A::Right, Editor, "right", "right ctrl+f", ""),
    row(A::Up, Editor, "up", "up", ""),
    row(A::Down, Editor, "down", "down", ""),
    row(A::WordLeft, Editor, "word_left", "alt+b ctrl+left alt+left", ""),
    row(A::WordRight, Editor, "word_right", "alt+f ctrl+right alt+right", ""),
    row(A::LineStart, Editor, "line_start", "ctrl+a home", ""),
    row(A::LineEnd, Editor, "line_end", "ctrl+e end", ""),
    row(A::Backspace, Editor, "backspace", "backspace ctrl+h shift+backspace", ""),
    row(A::Delete, Editor, "delete", "delete ctrl+d", ""),
    row(A::KillWordBack, Editor, "kill_word_back", "alt+backspace ctrl+backspace", ""),
    row(A::KillToBlank, Editor, "kill_to_blank", "ctrl+w", ""),
    row(A::KillWord, Editor, "kill_word", "alt+d ctrl+delete", ""),
    row(A::KillToStart, Editor, "kill_to_start", "ctrl+u", ""),
    row(A::KillToEnd, Editor, "kill_to_end", "ctrl+k", ""),
    row(A::Yank, Editor, "yank", "ctrl+y", ""),
    row(A::Transpose, Editor, "transpose", "ctrl+t", ""),
    row(A::Undo, Editor, "undo", "ctrl+_ alt+z", "Undo an edit"),
    row(A::Redo, Editor, "redo", "alt+_ alt+shift+z", ""),
    row(A::Interrupt, Session, "interrupt", "ctrl+c", "Clear the draft, or interrupt; twice when idle leaves"),
    row(A::Stop, Session, "stop", "esc", "Twice stops the turn"),
    row(A::Quit, Session, "quit", "ctrl+d", "Leave, when the draft is empty"),
    row(A::Suspend, Session, "suspend", "ctrl+z", "Suspend"),
    row(A::Withdraw, Session, "withdraw", "alt+up", "Take waiting input back into the draft"),
    row(A::Details, Session, "details", "f2 ctrl+o", "Session, todos, sub-agents and waiting input"),
    row(A::Outputs, Session, "outputs", "f4", "Tools' whole arguments and output"),
    row(A::Redraw, Session, "redraw", "ctrl+l", ""),
    row(A::ScrollUp, Screen, "scroll_up", "up shift+up", "Scroll up"),
    row(A::ScrollDown, Screen, "scroll_down", "down shift+down", "Scroll down"),
    row(A::PageUp, Screen, "page_up", "pageup", ""),
    row(A::PageDown, Screen, "page_down", "pagedown", ""),
    row(A::ScrollTop, Screen, "scroll_top", "ctrl+home home", "Go to the start"),
    row(A::ScrollBottom, Screen, "scroll_bottom", "ctrl+end end", "Go to the end"),
    row(A::Search, Screen, "search", "ctrl+s f3", "Search the conversation"),
    row(A::SelectMessage, Screen, "select_message", "ctrl+up alt+m", "Select a message to revert to, fork at or copy"),
    row(A::ExpandOne, Screen, "expand_one", "alt+o", "Expand or fold the latest tool block"),
    row(A::ExpandAll, Screen, "expand_all", "alt+a", "Expand or fold every tool block"),
    row(A::Thinking, Screen, "thinking", "alt+t", "Show, fold or hide reasoning"),
];
