//! Approvals, confirmations, pickers and text prompts: from a question to the op that answers it.

mod draw;
mod picker;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use prill_protocol::{Decision, Event, Form, Item, Op, Question};
use prill_view::{Asked, Theme};
use tokio::time::Instant;

use crate::composer::{Drawn, Field};
use crate::keys::{Action, Keymap, Scope, typed};
use draw::Body;
use picker::Picker;

/// A key that comes sooner than this after a question cannot be a reply to it.
const REACTION: Duration = Duration::from_millis(300);
/// Someone who was typing has stopped once they have been quiet for this long.
const QUIET: Duration = Duration::from_millis(1000);
const PAGE_ROWS: isize = 10;

/// What became of a key.
#[derive(Debug, Clone, PartialEq)]
pub enum Answered {
    Used,
    /// It is the front end's, such as Ctrl+C at an approval.
    Ignored,
    /// It was meant for the draft.
    Typing,
    /// The dialog is closed, and this is its [`Op::Decide`].
    Op(Op),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Choice {
    Yes,
    Conversation,
    Project,
    No,
    Explain,
}

impl Choice {
    fn letter(self) -> char {
        match self {
            Self::Yes => 'y',
            Self::Conversation => 'c',
            Self::Project => 'p',
            Self::No => 'n',
            Self::Explain => 'r',
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Yes => "Yes",
            Self::Conversation => "Yes, for this conversation",
            Self::Project => "Yes, for this project",
            Self::No => "No",
            Self::Explain => "No, and give a reason",
        }
    }
}

enum Part {
    /// None is selected while there is a draft that an Enter could be meant for.
    Choices {
        choices: Vec<Choice>,
        selected: Option<usize>,
        is_explaining: bool,
    },
    Picker(Box<Picker>),
    Text,
}

pub struct Dialog {
    asked: Asked,
    part: Part,
    field: Field,
    keymap: Keymap,
    /// Until then, keys go to the draft.
    listens_at: Option<Instant>,
    /// It waits because the user is typing.
    is_held: bool,
    has_subject: bool,
    body: RefCell<Body>,
}

impl Dialog {
    /// A picker of the front end's own. Its answer has the id 0, and is not for the session.
    pub fn picker(title: &str, items: Vec<Item>) -> Self {
        let form = Form::Choose { items, takes_other: false };
        Self::new(
            Asked::Question(Question { text: title.to_owned(), form, ..Question::default() }),
            Keymap::default(),
        )
    }

    fn new(mut asked: Asked, keymap: Keymap) -> Self {
        let choices = |can_remember: bool, takes_reason: bool| {
            let offered = [true, can_remember, can_remember, true, takes_reason];
            let all = [Choice::Yes, Choice::Conversation, Choice::Project, Choice::No, Choice::Explain];
            let choices =
                all.into_iter().zip(offered).filter_map(|(choice, is_offered)| is_offered.then_some(choice));
            Part::Choices { choices: choices.collect(), selected: Some(0), is_explaining: false }
        };
        let mut field = Field::default();
        let part = match &mut asked {
            Asked::Approval(approval) => choices(approval.can_remember, true),
            Asked::Question(question) => match &mut question.form {
                Form::Confirm => choices(false, question.takes_reason),
                Form::Choose { items, takes_other } => {
                    Part::Picker(Box::new(Picker::new(std::mem::take(items), *takes_other)))
                }
                Form::Text { is_secret } => {
                    field = if *is_secret { Field::secret() } else { field };
                    Part::Text
                }
            },
        };
        Self {
            asked,
            part,
            field,
            keymap,
            listens_at: None,
            is_held: false,
            has_subject: true,
            body: RefCell::default(),
        }
    }

    pub fn id(&self) -> u64 {
        self.asked.id()
    }

    /// The row of a picker that Enter would choose, for a preview.
    pub fn highlighted(&self) -> Option<&Item> {
        match &self.part {
            Part::Picker(picker) => picker.highlighted(),
            _ => None,
        }
    }

    pub fn on_key(&mut self, key: KeyEvent, keymap: &Keymap) -> Answered {
        self.keymap = keymap.clone();
        let is_approval = matches!(self.asked, Asked::Approval(_));
        if keymap.is(key, Action::Stop) || (keymap.is(key, Action::Interrupt) && !is_approval) {
            return self.leave();
        }
        let action = keymap.action(key, Scope::Editor);
        let is_enter = key.code == KeyCode::Enter || action == Some(Action::Send);
        if self.wake_at().is_some() && (typed(key).is_some() || action.is_some()) {
            return self.hold();
        }
        let rows = match (key.code, action) {
            (KeyCode::BackTab, _) | (_, Some(Action::Up | Action::HistoryPrevious)) => -1,
            (_, Some(Action::Down | Action::HistoryNext | Action::Complete)) => 1,
            _ if keymap.is(key, Action::PageUp) => return self.turn_page(-1),
            _ if keymap.is(key, Action::PageDown) => return self.turn_page(1),
            _ if keymap.is(key, Action::ScrollUp) || keymap.is(key, Action::ScrollDown) => {
                self.scroll(if keymap.is(key, Action::ScrollUp) { -1 } else { 1 });
                return Answered::Used;
            }
            _ if is_enter => return self.confirm(),
            _ => return self.type_key(key, action),
        };
        match &mut self.part {
            Part::Choices { choices, selected, is_explaining: false } => {
                *selected = Some(
                    selected.map_or(0, |at| (at + choices.len()).saturating_add_signed(rows) % choices.len()),
                );
            }
            _ => self.scroll(rows),
        }
        Answered::Used
    }

    /// False if there is nothing here to paste into.
    pub fn on_paste(&mut self, text: &str) -> bool {
        if self.wake_at().is_some() || matches!(self.part, Part::Choices { is_explaining: false, .. }) {
            self.hold();
            return false;
        }
        self.field.on_paste(text);
        self.narrow();
        true
    }

    /// Moves a picker's highlight, or else what is asked about.
    pub fn scroll(&mut self, rows: isize) {
        match &mut self.part {
            Part::Picker(picker) => picker.step(rows),
            _ => self.body.get_mut().top = self.body.get_mut().top.saturating_add_signed(rows),
        }
    }

    fn wake_at(&self) -> Option<Instant> {
        self.listens_at.filter(|at| *at > Instant::now())
    }

    fn hold(&mut self) -> Answered {
        (self.listens_at, self.is_held) = (Some(Instant::now() + QUIET), true);
        self.deselect();
        Answered::Typing
    }

    fn deselect(&mut self) {
        if let Part::Choices { selected, .. } = &mut self.part {
            *selected = None;
        }
    }

    fn turn_page(&mut self, direction: isize) -> Answered {
        let height = self.body.get_mut().height.saturating_sub(1).max(1).cast_signed();
        self.scroll(direction * if matches!(self.part, Part::Picker(_)) { PAGE_ROWS } else { height });
        Answered::Used
    }

    /// A lasting yes takes Enter too, since `please` and `can` start like one.
    fn type_key(&mut self, key: KeyEvent, action: Option<Action>) -> Answered {
        if let Part::Choices { choices, selected, is_explaining: false } = &mut self.part {
            let letter = typed(key).map(|c| c.to_ascii_lowercase());
            let Some(index) = choices.iter().position(|choice| Some(choice.letter()) == letter) else {
                return if letter.is_some() || action == Some(Action::Backspace) {
                    self.hold()
                } else {
                    Answered::Ignored
                };
            };
            *selected = Some(index);
            let lasts = matches!(choices[index], Choice::Conversation | Choice::Project);
            return if lasts { Answered::Used } else { self.confirm() };
        }
        if action == Some(Action::Paste) {
            if let Ok(crate::clipboard::Content::Text(text)) = crate::clipboard::read() {
                self.field.on_paste(&text);
            }
        } else if (self.field.text().is_empty() && self.keymap.is(key, Action::Quit))
            || !self.field.on_key(key, &self.keymap)
        {
            return Answered::Ignored;
        }
        self.narrow();
        Answered::Used
    }

    fn narrow(&mut self) {
        if let Part::Picker(picker) = &mut self.part {
            picker.narrow(self.field.text());
        }
    }

    fn leave(&mut self) -> Answered {
        if let Part::Choices { is_explaining: is_explaining @ true, .. } = &mut self.part {
            *is_explaining = false;
            return Answered::Used;
        }
        self.decide(Decision::Refuse { reason: None })
    }

    fn confirm(&mut self) -> Answered {
        let text = self.field.text().trim().to_owned();
        let decision = match &mut self.part {
            Part::Text => Decision::Answer { text },
            Part::Picker(picker) => match picker.highlighted() {
                Some(item) => Decision::Answer { text: item.value.clone() },
                None => return Answered::Used,
            },
            Part::Choices { is_explaining: true, .. } => {
                Decision::Refuse { reason: Some(text).filter(|text| !text.is_empty()) }
            }
            Part::Choices { selected: None, .. } => return Answered::Used,
            Part::Choices { choices, selected: Some(selected), is_explaining } => match choices[*selected] {
                Choice::Yes => Decision::Allow,
                Choice::Conversation => Decision::AllowForConversation,
                Choice::Project => Decision::AllowForProject,
                Choice::No => Decision::Refuse { reason: None },
                Choice::Explain => {
                    *is_explaining = true;
                    return Answered::Used;
                }
            },
        };
        self.decide(decision)
    }

    fn decide(&self, decision: Decision) -> Answered {
        Answered::Op(Op::Decide { id: self.id(), decision })
    }
}

/// The session's open questions. The oldest is the one that is shown and answered.
pub struct Dialogs {
    open: VecDeque<Dialog>,
    keymap: Keymap,
}

impl Dialogs {
    pub fn new(keymap: Keymap) -> Self {
        Self { open: VecDeque::new(), keymap }
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn current(&mut self) -> Option<&mut Dialog> {
        self.open.front_mut()
    }

    /// True if `event` is a new question. `typed_at` is when the user last typed into the draft.
    pub fn on_event(&mut self, event: &Event, typed_at: Option<Instant>) -> bool {
        let shown = self.open.front().map(Dialog::id);
        if let Event::QuestionWithdrawn { id } = event {
            self.open.retain(|dialog| dialog.id() != *id);
        }
        let asked = Asked::by(event);
        let is_new = asked.is_some();
        self.open.extend(asked.map(|asked| Dialog::new(asked, self.keymap.clone())));
        if self.open.front().map(Dialog::id) != shown {
            self.present(typed_at);
        }
        is_new
    }

    pub fn on_key(&mut self, key: KeyEvent) -> Answered {
        let Some(dialog) = self.open.front_mut() else { return Answered::Typing };
        let answered = dialog.on_key(key, &self.keymap);
        if matches!(answered, Answered::Op(_)) {
            self.open.pop_front();
            self.present(None);
        }
        answered
    }

    /// False if the paste belongs in the draft.
    pub fn on_paste(&mut self, text: &str) -> bool {
        self.current().is_some_and(|dialog| dialog.on_paste(text))
    }

    pub fn scroll(&mut self, rows: isize) {
        self.current().into_iter().for_each(|dialog| dialog.scroll(rows));
    }

    /// When the dialog starts to take keys, and must be drawn again. Ask before drawing.
    pub fn wake_at(&self) -> Option<Instant> {
        self.open.front()?.wake_at()
    }

    /// No rows if nothing is asked.
    pub fn view(&self, columns: usize, max_rows: usize, theme: &Theme) -> Drawn {
        self.open.front().map(|dialog| dialog.view(columns, max_rows, theme)).unwrap_or_default()
    }

    fn present(&mut self, typed_at: Option<Instant>) {
        let Some(dialog) = self.open.front_mut() else { return };
        let quiet_at = typed_at.map(|at| at + QUIET).filter(|at| *at > Instant::now());
        let seen_at = matches!(dialog.part, Part::Choices { .. }).then(|| Instant::now() + REACTION);
        (dialog.listens_at, dialog.is_held) = (quiet_at.max(seen_at), quiet_at.is_some());
        if typed_at.is_some() {
            dialog.deselect();
        }
    }
}
