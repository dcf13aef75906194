//! The state of the interface, and how the session's events change it. Nothing here does I/O but
//! through a [`Request`].

use std::time::Duration;

use prill_protocol::{Command, Event, Level, Op, Reply, TurnStatus};
use prill_view::{Kind, Transcript};
use tokio::time::Instant;

use super::activity::Clock;
use super::browse::Retake;
use super::earlier::Asked;
use super::pointer::Pointer;
use super::search::Search;
use super::viewport::{Place, Viewport};
use crate::Interface;
use crate::composer::Composer;
use crate::dialog::{Dialog, Dialogs};
use crate::keys::{Action, Keymap, Scope};
use crate::themes::Themes;

/// How long a passing word stays, and how long the first of two presses waits for the second.
const FLASH: Duration = Duration::from_secs(3);

/// What the event loop is to do.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Request {
    Send(Op),
    Copy(String),
    Call(String),
    EditOutside,
    Suspend,
    Repaint,
}

/// What has the keys, unless the session has a question open.
pub(super) enum Mode {
    Typing,
    /// A block is selected.
    Browsing(usize),
    /// The user chooses what to do with the selected message.
    Acting(usize, Box<Dialog>),
    Searching(Box<Search>),
    Theming(Box<Dialog>),
}

/// A passing word beside the editor.
pub(super) struct Flash {
    pub text: String,
    pub until: Instant,
    /// What a second press will do for as long as this shows.
    pub armed: Option<Action>,
}

pub(super) struct App {
    pub transcript: Transcript,
    pub viewport: Viewport,
    pub composer: Composer,
    pub dialogs: Dialogs,
    pub keymap: Keymap,
    pub mode: Mode,
    pub pointer: Pointer,
    pub clock: Clock,
    pub flash: Option<Flash>,
    pub retake: Option<Retake>,
    pub earlier: Asked,
    pub themes: Themes,
    pub margin: u16,
    pub requests: Vec<Request>,
    /// Shown again when the first conversation replaces the empty transcript.
    warnings: Vec<String>,
    is_help_due: bool,
    /// What to tell a user who is away, once the session is idle.
    ending: Option<&'static str>,
}

impl App {
    pub fn new(interface: Interface) -> Self {
        let Interface { look, composer, mut warnings, .. } = interface;
        let (themes, problems) = Themes::new(&look);
        warnings.extend(problems);
        let mut transcript = Transcript::default();
        transcript.status.thinking = look.options.thinking;
        warnings.iter().for_each(|warning| transcript.notice(Level::Warning, warning));
        Self {
            transcript,
            viewport: Viewport::new(themes.chosen, look.options),
            dialogs: Dialogs::new(composer.keymap.clone()),
            keymap: composer.keymap.clone(),
            composer: Composer::new(composer),
            mode: Mode::Typing,
            pointer: Pointer::default(),
            clock: Clock::default(),
            flash: None,
            retake: None,
            earlier: Asked::default(),
            themes,
            margin: 0,
            requests: Vec::new(),
            warnings,
            is_help_due: false,
            ending: None,
        }
    }

    pub fn on_event(&mut self, event: &Event) {
        let thinking = self.transcript.status.thinking;
        self.transcript.apply(event);
        self.composer.on_event(event);
        if self.dialogs.on_event(event, self.composer.typed_at()) {
            self.requests.push(Request::Call("waiting for your answer".to_owned()));
        }
        match event {
            Event::Session { .. } => self.on_conversation(),
            Event::Reply { id, reply: Reply::Entries { entries } } => self.on_earlier(*id, entries),
            Event::Status(status) if status.thinking != thinking => {
                self.viewport.options.thinking = status.thinking;
            }
            Event::CommandOutput { .. } => self.on_command_output(),
            Event::Result(outcome) if outcome.status != TurnStatus::Completed => {
                self.ending = self.ending.map(|_| "stopped before the end");
            }
            Event::TurnStarted => self.ending = Some("finished"),
            Event::Idle => {
                self.requests.extend(self.ending.take().map(|ending| Request::Call(ending.to_owned())));
                self.retake = None;
                // A second press was meant to stop the turn, and must not now leave.
                self.flash.take_if(|flash| flash.armed.is_some());
            }
            _ => {}
        }
        self.clock.on_event(event, self.transcript.is_busy());
    }

    fn on_conversation(&mut self) {
        self.viewport.reset();
        (self.pointer, self.earlier.is_waiting) = (Pointer::default(), false);
        if !matches!(self.mode, Mode::Theming(_)) {
            self.mode = Mode::Typing;
        }
        for warning in std::mem::take(&mut self.warnings) {
            self.transcript.notice(Level::Warning, warning);
        }
        if let Some(retake) = self.retake.take_if(|retake| retake.turns_left == self.transcript.turns()) {
            self.give_back(retake.text);
        }
    }

    fn on_command_output(&mut self) {
        let latest = self.transcript.blocks().len().saturating_sub(1);
        if std::mem::take(&mut self.is_help_due) {
            self.transcript.apply(&Event::CommandOutput { text: self.keymap.help(Scope::Screen) });
        }
        // What is longer than the screen is read from its start.
        if self.viewport.is_following() && !self.transcript.is_busy() {
            self.viewport.go_to(Place::start_of(latest));
        }
    }

    pub fn send(&mut self, op: Op) {
        match &op {
            Op::Command { line } => {
                let command = Command::split(line).and_then(|(name, _)| Command::named(name));
                self.is_help_due = command == Some(Command::Help);
                self.viewport.follow();
            }
            Op::Submit { .. } => {
                self.warnings.clear();
                self.viewport.follow();
            }
            _ => {}
        }
        self.requests.push(Request::Send(op));
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        self.drain_composer();
        std::mem::take(&mut self.requests)
    }

    pub fn drain_composer(&mut self) {
        self.composer.take_ops().into_iter().for_each(|op| self.send(op));
        if let Some(notice) = self.composer.take_notice() {
            self.notice(Level::Warning, notice);
        }
    }

    pub fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.transcript.notice(level, text);
        self.viewport.follow();
    }

    pub fn flash(&mut self, text: impl Into<String>) {
        self.flash = Some(Flash { text: text.into(), until: Instant::now() + FLASH, armed: None });
    }

    /// Expands or folds a block, which stays where it is on the screen.
    pub fn toggle(&mut self, index: usize) {
        self.viewport.hold();
        self.transcript.toggle(index);
    }

    pub fn toggle_latest(&mut self) {
        let blocks = self.transcript.blocks();
        let below = self.viewport.shown().last().map_or(0, |place| place.block + 1);
        let latest = (0..below.min(blocks.len())).rev().find(|index| {
            matches!(blocks[*index].kind, Kind::Tool(_) | Kind::Thinking(_) | Kind::Child { .. })
                && !self.viewport.rows(blocks, *index).is_empty()
        });
        match latest {
            Some(index) => self.transcript.toggle(index),
            None => self.flash("There is nothing to expand"),
        }
    }

    pub fn quit(&mut self) {
        self.composer.save();
        self.drain_composer();
        self.send(Op::Shutdown);
    }

    /// When the screen next changes by itself. `None` when idle, so that nothing wakes prill.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let tick = self.clock.next_tick(now).filter(|_| !self.dialogs.is_open());
        let dialog = self.dialogs.wake_at().filter(|at| *at > now);
        let flash = self.flash.as_ref().map(|flash| flash.until);
        [tick, dialog, flash, self.composer.save_at()].into_iter().flatten().min()
    }

    pub fn on_time(&mut self, now: Instant) {
        self.flash.take_if(|flash| flash.until <= now);
        if self.composer.save_at().is_some_and(|at| at <= now) {
            self.composer.save();
        }
    }
}
