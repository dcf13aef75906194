//! The editor in which a message is written. It takes keys, pastes and the session's events, and
//! yields rows and ops. It never touches the terminal.

mod buffer;
mod chips;
mod draw;
mod external;
mod field;
mod history;
mod layout;
mod menu;
mod pasting;
mod paths;
#[cfg(test)]
pub(crate) mod tests;

use std::cell::Cell;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::KeyEvent;
use prill_protocol::{Command, Delivery, Draft, Event, Memo, Op, Query, Reply};
use tokio::time::Instant;

use crate::keys::{Action, Keymap, Scope, typed};
use buffer::Buffer;
use chips::{Chips, Kind};
pub(crate) use draw::item_lines;
pub use field::Field;
use history::History;
pub use layout::Drawn;
use layout::Layout;
pub(crate) use layout::{position, scrolled};
use menu::Menu;

/// How long an edit may go unsaved.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// The menu's queries count from 1.
const MEMORY_QUERY: u64 = 0;

#[derive(Debug, Clone, Default)]
pub struct ComposerOptions {
    pub keymap: Keymap,
    /// What relative paths start from.
    pub cwd: PathBuf,
    /// The workspace is on another machine, so `@path` names a file there, and only pictures can be attached from here.
    pub is_remote: bool,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
    /// Where pictures from the clipboard are saved. It is made when the first one is.
    pub scratch: PathBuf,
    /// Pictures that the draft starts with.
    pub images: Vec<String>,
}

/// What became of a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Handled {
    Used,
    /// It is the front end's, as are Ctrl+C, Esc, and keys that have nowhere to move to.
    Ignored,
    /// A message or a command is among the ops.
    Sent,
    /// A command that the front end carries out.
    Local {
        command: Command,
        arguments: String,
    },
    /// Hand the terminal over, and call [`Composer::edit_outside`].
    WantsEditor,
}

struct Search {
    field: Field,
    is_found: bool,
}

/// After each call, send [`Self::take_ops`] and show [`Self::take_notice`].
#[derive(Default)]
pub struct Composer {
    options: ComposerOptions,
    buffer: Buffer,
    history: History,
    search: Option<Search>,
    menu: Menu,
    ops: Vec<Op>,
    notice: Option<String>,
    /// The paste that is on its way to the user's editor.
    opening: Option<(Range<usize>, String)>,
    /// Where the input that came back since the last key ends.
    returned: usize,
    /// The column that ↑ and ↓ keep to.
    goal_column: Option<usize>,
    /// The text as it was last noted for saving.
    noted: String,
    save_at: Option<Instant>,
    typed_at: Option<Instant>,
    /// As last drawn.
    columns: Cell<usize>,
    top: Cell<usize>,
    menu_top: Cell<usize>,
}

impl Composer {
    pub fn new(options: ComposerOptions) -> Self {
        let mut composer = Self {
            ops: vec![Op::Query { id: MEMORY_QUERY, query: Query::Memory }],
            columns: Cell::new(usize::MAX - 1),
            ..Self::default()
        };
        for image in &options.images {
            let marker = composer.buffer.chips.add(Kind::Image, image.clone());
            composer.buffer.insert(&(marker + " "));
        }
        Self { options, ..composer }
    }

    pub fn take_ops(&mut self) -> Vec<Op> {
        std::mem::take(&mut self.ops)
    }

    /// One sentence on what could not be done.
    pub fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.text().is_empty()
    }

    /// The draft, with a marker for each chip.
    pub fn text(&self) -> &str {
        self.buffer.text()
    }

    /// Undo brings the draft back.
    pub fn clear(&mut self) {
        self.set_text("");
    }

    pub fn set_text(&mut self, text: &str) {
        self.search = None;
        self.history.leave();
        self.buffer.set("");
        self.returned = 0;
        self.take_back(text, &[]);
    }

    /// When a key last went into the draft, if there still is one.
    pub fn typed_at(&self) -> Option<Instant> {
        self.typed_at.filter(|_| !self.is_empty())
    }

    /// When to call [`Self::save`]. `None` while there is nothing to save.
    pub fn save_at(&self) -> Option<Instant> {
        self.save_at
    }

    /// Asks the session to keep the draft, if it has changed. Call it before leaving, too.
    pub fn save(&mut self) {
        if self.save_at.take().is_some() {
            let shown = self.draft();
            let draft = self.history.aside(&shown).cloned().unwrap_or(shown);
            self.ops.push(Op::Remember(Memo::Draft(draft)));
        }
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Reply { id, reply: Reply::Completions { from, items } } => {
                let is_fresh = self.menu.fill(*id, *from, items);
                if is_fresh && self.menu.is_wanted {
                    self.complete(self.menu.for_tab());
                    self.settle(true);
                }
            }
            Event::Reply { reply: Reply::Memory { draft, history }, .. } => self.recall(draft, history),
            Event::InputReturned { text, images } => self.take_back(text, images),
            _ => {}
        }
    }

    /// `is_busy` says whether a turn is running.
    pub fn on_key(&mut self, key: KeyEvent, is_busy: bool) -> Handled {
        if self.search.is_some() && self.search_key(key) {
            self.settle(false);
            return Handled::Used;
        }
        if let Some(c) = typed(key) {
            self.buffer.type_char(c);
            (self.typed_at, self.goal_column) = (Some(Instant::now()), None);
            self.settle(true);
            return Handled::Used;
        }
        match self.options.keymap.action(key, Scope::Editor) {
            Some(action) => self.perform(action, is_busy),
            None if self.options.keymap.is(key, Action::Stop) && !self.menu.items.is_empty() => {
                self.menu.close(self.buffer.before_caret());
                Handled::Used
            }
            None => Handled::Ignored,
        }
    }

    /// Does what a key for `action` does.
    pub fn perform(&mut self, action: Action, is_busy: bool) -> Handled {
        let goal_column = self.goal_column.take();
        let is_back = matches!(action, Action::Up | Action::HistoryPrevious);
        let (mut handled, mut opens_menu) = (Handled::Used, false);
        match action {
            Action::Up | Action::Down | Action::HistoryPrevious | Action::HistoryNext
                if !self.menu.items.is_empty() =>
            {
                self.menu.step(is_back);
                return handled;
            }
            Action::Up | Action::Down => handled = self.move_vertically(is_back, goal_column),
            Action::HistoryPrevious | Action::HistoryNext => drop(self.step_history(is_back, "")),
            Action::HistorySearch => self.search = Some(Search { field: Field::default(), is_found: true }),
            Action::Send => (handled, opens_menu) = (self.enter(), true),
            Action::Queue if is_busy => handled = self.send(Delivery::FollowUp),
            Action::Queue | Action::Newline => self.buffer.insert("\n"),
            Action::Complete => {
                self.ask_for_completions();
                self.complete(self.menu.for_tab());
                opens_menu = true;
            }
            Action::Paste => self.paste_clipboard(),
            Action::OpenPaste => handled = self.open_paste(),
            Action::ExternalEditor => handled = Handled::WantsEditor,
            _ if self.is_empty() && !matches!(action, Action::Yank | Action::Undo | Action::Redo) => {
                handled = Handled::Ignored;
            }
            _ if self.buffer.apply(action) => {
                opens_menu = matches!(action, Action::Backspace | Action::KillWordBack);
                self.typed_at = Some(Instant::now());
            }
            _ => handled = Handled::Ignored,
        }
        self.settle(opens_menu);
        handled
    }

    fn draft(&self) -> Draft {
        self.buffer.chips.draft(self.buffer.text())
    }

    /// Brings the menu and the saved draft into step with the buffer.
    fn settle(&mut self, opens_menu: bool) {
        self.returned = 0;
        if opens_menu {
            self.ops.extend(self.menu.follow(self.buffer.before_caret()));
        } else {
            self.menu.close(self.buffer.before_caret());
        }
        if self.noted != self.buffer.text() {
            self.buffer.text().clone_into(&mut self.noted);
            self.save_at.get_or_insert(Instant::now() + SAVE_DELAY);
        }
    }

    fn ask_for_completions(&mut self) {
        if self.menu.items.is_empty() && !self.menu.is_awaited() {
            self.menu.close("");
            self.ops.extend(self.menu.follow(self.buffer.before_caret()));
        }
        self.menu.is_wanted = self.menu.is_awaited();
    }

    fn complete(&mut self, completion: Option<(usize, String)>) {
        if let Some((from, text)) = completion {
            self.buffer.replace(from..self.buffer.caret(), &text);
            self.menu.close("");
        }
    }

    fn enter(&mut self) -> Handled {
        let caret = self.buffer.caret();
        if self.buffer.before_caret().ends_with('\\') {
            self.buffer.replace(caret - 1..caret, "\n");
            return Handled::Used;
        }
        let completion = self.menu.for_enter();
        let goes_on = completion
            .as_ref()
            .is_some_and(|(_, text)| self.menu.is_file() || self.menu.is_guess(text) || text.ends_with('/'));
        self.complete(completion);
        if goes_on { Handled::Used } else { self.send(Delivery::Steer) }
    }

    fn send(&mut self, delivery: Delivery) -> Handled {
        let draft = self.draft();
        let input = Chips::input(&draft);
        if input.text.trim().is_empty() {
            return Handled::Used;
        }
        // Only what is in view makes a command; a folded paste that starts like one does not.
        let last_line = self.buffer.line_at(self.text().trim_end().len());
        if let Some(("attach", path)) = Command::split(&self.text()[last_line.clone()]) {
            let path = self.buffer.chips.expand(path, usize::MAX);
            self.attach(last_line, &path);
            return Handled::Used;
        }
        let name = Command::split(&draft.text).map(|(name, _)| name);
        let mut handled = Handled::Sent;
        if let Some(command) = name.and_then(Command::named).filter(|command| command.belongs_to_front_end())
        {
            let arguments = Command::split(&input.text).map_or("", |(_, arguments)| arguments).to_owned();
            handled = Handled::Local { command, arguments };
        } else if name.is_some() || draft.text.starts_with('!') {
            // A command is only text, so its pictures go as mentions.
            let mention = |line: String, (path, number)| {
                line.replace(&format!("[Image #{number}]"), &format!("@\"{path}\""))
            };
            self.ops.push(Op::Command { line: input.images.iter().zip(1..).fold(input.text, mention) });
        } else {
            self.ops.push(Op::Submit { input, delivery });
        }
        // The emptied draft is saved first, since the command may be the one that quits.
        let at = self.ops.len() - usize::from(handled == Handled::Sent);
        let aside = self.history.leave().unwrap_or_default();
        self.ops.splice(at..at, [Memo::Sent(draft.clone()), Memo::Draft(aside.clone())].map(Op::Remember));
        self.history.push(draft);
        self.buffer.reset();
        self.show(&aside);
        self.menu.close(self.buffer.before_caret());
        (self.noted, self.save_at, self.typed_at) = (self.text().to_owned(), None, None);
        handled
    }

    fn move_vertically(&mut self, is_up: bool, goal_column: Option<usize>) -> Handled {
        let layout = Layout::new(&self.buffer, self.columns.get());
        let (row, column) = (layout.caret.0, goal_column.unwrap_or(layout.caret.1));
        let place =
            row.checked_add_signed(if is_up { -1 } else { 1 }).and_then(|row| layout.place(row, column));
        let Some(place) = place else { return Handled::Ignored };
        self.buffer.move_to(place);
        self.goal_column = Some(column);
        Handled::Used
    }

    fn show(&mut self, draft: &Draft) {
        let text = self.buffer.chips.adopt(draft);
        self.buffer.set(&text);
    }

    /// A draft from the last run never replaces one that was begun meanwhile: it goes into the history.
    fn recall(&mut self, draft: &Draft, history: &[Draft]) {
        if self.is_empty() && self.history.is_empty() {
            self.show(draft);
            self.noted = self.text().to_owned();
            self.settle(false);
        } else if !draft.text.is_empty() {
            self.history.prepend(std::slice::from_ref(draft));
            self.ops.push(Op::Remember(Memo::Sent(draft.clone())));
        }
        self.history.prepend(history);
    }

    fn step_history(&mut self, is_back: bool, needle: &str) -> bool {
        let found = self.history.step(is_back, needle, self.draft());
        found.inspect(|draft| self.show(draft)).is_some()
    }

    /// False if `key` ends the search, and then means what it always does.
    fn search_key(&mut self, key: KeyEvent) -> bool {
        let keymap = self.options.keymap.clone();
        let is = |actions: &[Action]| actions.iter().any(|action| keymap.is(key, *action));
        let Some(search) = &mut self.search else { return false };
        let needle = search.field.text().to_owned();
        if is(&[Action::HistorySearch, Action::HistoryPrevious, Action::Up]) {
            self.step_history(true, &needle);
        } else if is(&[Action::HistoryNext, Action::Down]) {
            self.step_history(false, &needle);
        } else if is(&[Action::Stop, Action::Interrupt]) {
            self.search = None;
            self.history.leave().inspect(|aside| self.show(aside));
        } else if typed(key).is_some() || is(&[Action::Backspace, Action::KillToBlank, Action::KillToStart]) {
            search.field.on_key(key, &keymap);
            self.search_afresh();
        } else {
            self.search = None;
            return is(&[Action::Send, Action::Complete]);
        }
        true
    }

    fn search_afresh(&mut self) {
        let Some(mut search) = self.search.take() else { return };
        self.history.leave().inspect(|aside| self.show(aside));
        search.is_found = search.field.text().is_empty() || self.step_history(true, search.field.text());
        self.search = Some(search);
    }
}

/// Terminals paste a line's end as CR, and Windows as CRLF.
fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
