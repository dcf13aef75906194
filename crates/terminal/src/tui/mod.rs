//! The full-screen interface. This file is its event loop, and all of its I/O.

mod activity;
mod app;
mod browse;
mod earlier;
mod frame;
mod input;
mod layout;
mod parts;
mod pinned;
mod pointer;
mod search;
mod selection;
mod status_bar;
#[cfg(test)]
mod tests;
mod themes;
mod viewport;
mod welcome;

use std::io;
use std::time::Duration;

use prill_protocol::{Level, SessionHandle, TurnStatus};
use tokio::time::Instant;

use crate::screen::{Alert, Arrival, Modes, Screen};
use crate::signals::Caught;
use crate::{Farewell, Interface, Signals, clipboard};
use app::{App, Request};
use frame::Painter;

/// The session's events share a frame for this long after the last one is done, so that slow frames
/// cannot fall behind them. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);

pub struct Tui {
    app: App,
    screen: Screen,
    painter: Painter,
    alert: Alert,
    drawn_at: Instant,
    exit_code: u8,
}

impl Tui {
    /// Takes the terminal and draws the first frame, for which no session is needed.
    pub fn open(interface: Interface) -> io::Result<Self> {
        let mut tui = Self {
            screen: Screen::open(Modes { is_full_screen: true, takes_mouse: interface.takes_mouse })?,
            alert: interface.alert,
            app: App::new(interface),
            painter: Painter::default(),
            drawn_at: Instant::now(),
            exit_code: 0,
        };
        tui.screen.read_typed_ahead();
        if let Some(event) = tui.screen.next_waiting() {
            tui.on_arrival(Arrival::Event(event));
        }
        tui.draw()?;
        Ok(tui)
    }

    pub async fn run(mut self, mut session: SessionHandle, signals: Signals) -> io::Result<Farewell> {
        let mut signals = signals.guard(&session, true);
        let (mut due, mut painted_at) = (None, self.drawn_at);
        loop {
            let now = Instant::now();
            self.app.on_time(now);
            for request in self.app.take_requests() {
                self.carry_out(request, &session);
            }
            if due.take_if(|due| *due <= now).is_some() {
                self.draw()?;
                painted_at = Instant::now();
            }
            let wake_at = due.into_iter().chain(self.app.wake_at(self.drawn_at)).min();
            tokio::select! {
                biased;
                Some(caught) = signals.recv() => if caught == Caught::End {
                    self.exit_code = TurnStatus::Interrupted.exit_code();
                    self.app.quit();
                },
                arrival = self.screen.next() => {
                    self.on_arrival(arrival);
                    due = Some(now);
                }
                () = async { tokio::time::sleep_until(wake_at.unwrap_or(now)).await }, if wake_at.is_some() => {
                    due = Some(now);
                }
                event = session.next() => {
                    let Some(event) = event else { break };
                    self.app.on_event(&event);
                    due = Some(painted_at + FRAME);
                }
            }
        }
        Ok(Farewell::new(self.exit_code, self.app.transcript.session))
    }

    fn on_arrival(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Event(event) => self.app.on_input(event),
            Arrival::Continued => self.painter = Painter::default(),
            Arrival::Closed => self.app.quit(),
        }
        // What follows a key that gives the terminal away waits until it is back.
        while !self
            .app
            .requests
            .iter()
            .any(|request| matches!(request, Request::EditOutside | Request::Suspend))
            && let Some(event) = self.screen.next_waiting()
        {
            self.app.on_input(event);
        }
    }

    fn carry_out(&mut self, request: Request, session: &SessionHandle) {
        match request {
            Request::Send(op) => return session.send(op),
            Request::Call(message) => return self.screen.call(self.alert, &message),
            Request::Copy(text) => return self.copy(&text),
            Request::EditOutside => self.screen.lend(|| self.app.composer.edit_outside()),
            Request::Suspend => self.screen.suspend(),
            Request::Repaint => {}
        }
        self.app.drain_composer();
        self.painter = Painter::default();
    }

    fn copy(&mut self, text: &str) {
        match (clipboard::copy(text), text.lines().count()) {
            (Ok(()), ..=1) => self.app.flash("Copied"),
            (Ok(()), lines) => self.app.flash(format!("Copied {lines} lines")),
            (Err(error), _) => self.app.notice(Level::Warning, error.to_string()),
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        self.drawn_at = Instant::now();
        let bytes = self.painter.paint(self.app.frame(self.screen.size(), self.drawn_at))?;
        if !bytes.is_empty() {
            self.screen.show(&bytes);
        }
        Ok(())
    }
}
