//! The front end that leaves the conversation in the terminal's own scrollback, and the plain loop
//! that stands in for it where there is no terminal to draw on.

mod feed;
mod input;
mod live;
mod output;
mod plain;
mod tail;

use std::io;
use std::time::Duration;

use prill_protocol::{Event, Level, Op, SessionHandle, SessionInfo, TurnStatus};
use prill_view::{Asked, Kind, Options, Row, Transcript};
use tokio::time::{Instant, sleep_until};

use crate::composer::Composer;
use crate::dialog::{Dialog, Dialogs};
use crate::keys::{Keymap, Scope};
use crate::screen::{Arrival, Modes, Screen};
use crate::signals::Caught;
use crate::themes::Themes;
use crate::{Alert, Farewell, Interface, Signals};
use feed::{Feed, Pen};
use input::Pressed;
pub use plain::repl;
use tail::Tail;

/// Events that come faster than this share a frame.
const FRAME: Duration = Duration::from_millis(30);

struct Repl {
    session: SessionHandle,
    screen: Screen,
    transcript: Transcript,
    composer: Composer,
    dialogs: Dialogs,
    /// The picker of `/theme`, which the session knows nothing of.
    theme_picker: Option<Dialog>,
    keymap: Keymap,
    themes: Themes,
    alert: Alert,
    pen: Pen,
    rows: usize,
    feed: Feed,
    tail: Tail,
    /// Since when a turn or a command has been under way.
    busy_since: Option<Instant>,
    /// The key that means more if it is pressed again now.
    pressed: Option<Pressed>,
    /// The next command output is that of `/help`.
    owes_keys: bool,
    is_closing: bool,
}

/// Runs the scrollback interface until the user leaves or the session ends.
pub async fn scrollback(
    session: SessionHandle,
    interface: Interface,
    signals: Signals,
) -> io::Result<Farewell> {
    let mut caught = signals.guard(&session, true);
    let mut repl = Repl::open(session, interface)?;
    let mut exit_code = 0;
    let (mut drawn_at, mut draw_at) = (Instant::now(), Some(Instant::now()));
    loop {
        let (now, save_at) = (Instant::now(), repl.composer.save_at());
        if save_at.is_some_and(|at| at <= now) {
            repl.composer.save();
        }
        repl.pass_on();
        if draw_at.is_some_and(|at| at <= now) {
            draw_at = repl.changes_at();
            repl.draw();
            drawn_at = Instant::now();
        }
        let wake_at = draw_at.into_iter().chain(repl.composer.save_at()).min();
        let soon = tokio::select! {
            biased;
            Some(caught) = caught.recv() => {
                if caught == Caught::End {
                    exit_code = TurnStatus::Interrupted.exit_code();
                    repl.close();
                }
                now
            }
            arrival = repl.screen.next() => {
                repl.on_arrival(arrival);
                now
            }
            event = repl.session.next() => {
                let Some(event) = event else { break };
                repl.on_event(&event);
                drawn_at + FRAME
            }
            () = async { sleep_until(wake_at.unwrap_or(now)).await }, if wake_at.is_some() => continue,
        };
        draw_at = Some(draw_at.map_or(soon, |at| at.min(soon)));
    }
    repl.leave_rows();
    Ok(Farewell::new(exit_code, repl.transcript.session))
}

impl Repl {
    fn open(session: SessionHandle, interface: Interface) -> io::Result<Self> {
        let Interface { look, composer, alert, mut warnings, .. } = interface;
        let screen = Screen::open(Modes::default())?;
        let (columns, rows) = screen.size();
        let options = Options { is_scrollback: true, ..look.options };
        let keymap = composer.keymap.clone();
        let (themes, problems) = Themes::new(&look);
        let theme = themes.chosen.without_background();
        let mut repl = Self {
            session,
            screen,
            transcript: Transcript::default(),
            composer: Composer::new(composer),
            dialogs: Dialogs::new(keymap.clone()),
            theme_picker: None,
            keymap,
            themes,
            alert,
            pen: Pen { columns: columns.into(), theme, options },
            rows: rows.into(),
            feed: Feed::default(),
            tail: Tail::default(),
            busy_since: None,
            pressed: None,
            owes_keys: false,
            is_closing: false,
        };
        warnings.extend(problems);
        let greeting = concat!("prill ", env!("CARGO_PKG_VERSION"), " · /help lists the commands and keys");
        repl.feed.finished = prill_view::plain(greeting, repl.pen.columns, repl.pen.theme.quiet());
        warnings.into_iter().for_each(|warning| repl.transcript.notice(Level::Warning, warning));
        Ok(repl)
    }

    fn on_event(&mut self, event: &Event) {
        if matches!(event, Event::Session { .. }) {
            self.feed.advance(&self.transcript, &self.pen);
        }
        let had_turns = self.transcript.turns() > 0;
        self.transcript.apply(event);
        self.feed.on_event(event, &self.pen);
        self.composer.on_event(event);
        if self.dialogs.on_event(event, self.composer.typed_at()) {
            let title = Asked::by(event).map(|asked| asked.title());
            self.screen.call(self.alert, &title.unwrap_or_default());
        }
        match event {
            Event::Session { session, .. } => self.replay(session, had_turns),
            Event::Status(status) => {
                let options = Options { thinking: status.thinking, ..self.pen.options };
                self.change_pen(Pen { options, ..self.pen });
            }
            Event::CommandOutput { .. } if std::mem::take(&mut self.owes_keys) => {
                self.show_text(self.keymap.help(Scope::Session));
            }
            Event::TurnStarted | Event::Busy { .. } | Event::ToolStarted { .. } => {
                self.busy_since.get_or_insert_with(Instant::now);
            }
            Event::Idle => {
                self.pressed = self.pressed.filter(|pressed| *pressed == Pressed::Leave);
                if self.busy_since.take().is_some() && !self.is_closing {
                    self.screen.call(self.alert, "finished");
                }
            }
            _ => {}
        }
    }

    /// Scrollback cannot be taken back, so a line says where another conversation starts.
    fn replay(&mut self, session: &SessionInfo, had_turns: bool) {
        let skipped = self.feed.replay(&self.transcript);
        if !had_turns && self.transcript.turns() == 0 {
            return;
        }
        let mut title = match session.number {
            0 => "new conversation".to_owned(),
            number => format!("conversation {number}"),
        };
        title.extend(session.name.as_ref().map(|name| format!(" · {name}")));
        if skipped > 0 {
            let turns = self.transcript.turns() as usize;
            title += &format!(" · the last {} of {turns} turns", turns - skipped);
        }
        self.feed.print(prill_view::plain(
            &format!("── {title} ──"),
            self.pen.columns,
            self.pen.theme.quiet(),
        ));
    }

    fn show_text(&mut self, text: String) {
        self.transcript.apply(&Event::CommandOutput { text });
    }

    /// The calls of the latest turn that made any, with nothing left out.
    fn show_outputs(&mut self) {
        let is_tool = |kind: &Kind| matches!(kind, Kind::Tool(_));
        let blocks = self.transcript.blocks().iter().rev().skip_while(|block| !is_tool(&block.kind));
        let turn = blocks.take_while(|block| !matches!(block.kind, Kind::User { turn: Some(_), .. }));
        let calls: Vec<_> = turn.filter(|block| is_tool(&block.kind)).collect();
        let options = Options { expand_all: true, ..self.pen.options };
        let rows =
            calls.iter().rev().flat_map(|block| block.render(self.pen.columns, &self.pen.theme, &options));
        let rows: Vec<Row> = rows.skip_while(|row| row.shown().is_empty()).collect();
        if rows.is_empty() {
            let text = match self.transcript.last_left_out() {
                Some(_) => "No tool was called in the latest turns; `prill show` has the rest.",
                None => "No tool has been called yet.",
            };
            return self.transcript.notice(Level::Info, text);
        }
        self.feed.advance(&self.transcript, &self.pen);
        self.feed.print(rows);
    }

    fn change_pen(&mut self, pen: Pen) {
        if pen != self.pen {
            self.feed.change_pen(&self.transcript, &self.pen, &pen);
            self.pen = pen;
        }
    }

    fn on_arrival(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Event(event) => {
                self.on_input(event);
                while let Some(event) = self.screen.next_waiting() {
                    self.on_input(event);
                }
            }
            // The shell has written below the rows, so they are no longer where they were.
            Arrival::Continued => {
                self.tail = Tail::default();
                self.resize();
            }
            Arrival::Closed => self.close(),
        }
    }

    fn resize(&mut self) {
        let (columns, rows) = self.screen.size();
        // Nearly every terminal wraps long rows again. These cut them.
        let cuts = std::env::var_os("TMUX").is_none()
            && (std::env::var_os("XTERM_VERSION").is_some()
                || std::env::var_os("TERM").is_some_and(|name| name == "linux"));
        self.tail.rewrapped(if cuts { usize::MAX } else { columns.into() }, rows.into());
        self.rows = rows.into();
        self.change_pen(Pen { columns: columns.into(), ..self.pen });
    }

    fn pass_on(&mut self) {
        self.composer.take_ops().into_iter().for_each(|op| self.session.send(op));
        if let Some(notice) = self.composer.take_notice() {
            self.transcript.notice(Level::Error, notice);
        }
    }

    fn close(&mut self) {
        self.is_closing = true;
        self.composer.save();
        self.pass_on();
        self.session.send(Op::Shutdown);
    }

    /// When the screen goes out of date by itself: never, while nothing is running.
    fn changes_at(&self) -> Option<Instant> {
        if self.dialogs.is_open() {
            return self.dialogs.wake_at();
        }
        let since = self.busy_since.filter(|_| self.transcript.is_busy())?;
        Some(since + Duration::from_secs(since.elapsed().as_secs() + 1))
    }

    fn draw(&mut self) {
        self.feed.advance(&self.transcript, &self.pen);
        let subject =
            self.dialogs.current().map(|dialog| dialog.take_subject(self.pen.columns, &self.pen.theme));
        if let Some(lines) = subject.filter(|lines| !lines.is_empty()) {
            self.feed.print(lines.into_iter().map(Row::from));
        }
        let live = self.live();
        let frame = self.tail.frame(&std::mem::take(&mut self.feed.finished), live);
        if !frame.is_empty() {
            self.screen.show(frame.as_bytes());
        }
    }

    /// Leaves the scrollback complete and nothing below it, for the shell or an editor.
    fn leave_rows(&mut self) {
        self.feed.advance(&self.transcript, &self.pen);
        let frame = self.tail.frame(&std::mem::take(&mut self.feed.finished), Default::default())
            + &self.tail.erase();
        self.screen.show(frame.as_bytes());
    }
}
