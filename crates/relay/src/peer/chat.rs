//! A session on the host, as a handle for a front end on the peer.
//!
//! When the connection drops, the host stops the turn, and the next connection resumes the conversation
//! from its log. No op is ever sent twice.

use std::collections::BTreeSet;
use std::mem;
use std::time::{Duration, Instant};

use prill_config::Home;
use prill_protocol::{Event, Level, Memo, Op, SessionHandle, SessionPort};
use tokio::io::{AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::Member;
use super::backoff::Backoff;
use super::client::Setback;
use crate::lines::{self, Lines};
use crate::wire::{self, MAX_EVENT_BYTES, MAX_OP_BYTES, Told};

/// For the host to close the session, once the front end has asked it to.
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

pub struct Chat {
    pub session: SessionHandle,
    /// Ends with the session, and says why if that was not the user's wish.
    pub ending: JoinHandle<Result<(), String>>,
}

impl Member {
    /// The session's tools need [`Member::stay`] to be running. The theme is kept in `home`.
    pub fn chat(&self, home: Home) -> Chat {
        let (session, SessionPort { ops, events }) = prill_protocol::connect();
        let ops = Ops { all: ops, home };
        let front = Front { events, conversation: None, questions: BTreeSet::new(), queued: Vec::new() };
        Chat { session, ending: tokio::spawn(keep_connected(self.clone(), ops, front)) }
    }
}

async fn keep_connected(member: Member, mut ops: Ops, mut front: Front) -> Result<(), String> {
    let (mut backoff, mut is_back) = (Backoff::default(), false);
    loop {
        let dialing = redial(&member, front.conversation, &mut backoff, is_back);
        let stream = match is_back {
            false => dialing.await?,
            true => tokio::select! {
                stream = dialing => stream?,
                () = front.turn_away(&mut ops) => return Ok(()),
            },
        };
        let began = Instant::now();
        if let Some(ending) = converse(stream, &mut ops, &mut front, is_back).await {
            return ending;
        }
        backoff.note_connection(began.elapsed());
        front.lose_connection();
        is_back = true;
    }
}

/// Only a chat that has worked once is tried again.
async fn redial(
    member: &Member,
    resume: Option<i64>,
    backoff: &mut Backoff,
    is_back: bool,
) -> Result<DuplexStream, String> {
    let dialing = async {
        loop {
            if is_back {
                sleep(backoff.next()).await;
                let _ = member.is_online.subscribe().wait_for(|is_online| *is_online).await;
            }
            match member.dial(wire::CHAT, resume).await {
                Err(Setback::Passing(_)) if is_back => {}
                dialed => return Ok(dialed?),
            }
        }
    };
    let gone = "this peer is no longer in the relay; run the bootstrap line again";
    member.cut.run_until_cancelled(dialing).await.ok_or(gone)?
}

/// `None` if the connection was cut.
async fn converse(
    stream: DuplexStream,
    ops: &mut Ops,
    front: &mut Front,
    mut owes_greeting: bool,
) -> Option<Result<(), String>> {
    let (reader, mut writer) = tokio::io::split(stream);
    let (events, mut is_closing) = (front.events.clone(), false);
    let hearing = async {
        let mut lines = Lines::new(reader, MAX_EVENT_BYTES);
        loop {
            match lines.next().await? {
                Ok(Told::Event(event)) => {
                    // By then a resumed conversation has replaced what was shown.
                    if matches!(*event, Event::Idle) && mem::take(&mut owes_greeting) {
                        front.notice(Level::Info, "Reconnected.");
                    }
                    front.show(*event);
                }
                Ok(Told::End { error }) => return Some(error.map_or(Ok(()), Err)),
                Err(cause) => front.notice(Level::Error, &cause),
            }
        }
    };
    let speaking = async {
        while !is_closing {
            let op = ops.next().await.unwrap_or(Op::Shutdown);
            is_closing = op == Op::Shutdown;
            say(op, &mut writer, &events).await;
        }
        // A front end keeps its draft as it leaves.
        let last_words = async {
            while let Some(op) = ops.next().await {
                say(op, &mut writer, &events).await;
            }
        };
        let _ = tokio::time::timeout(TIME_TO_CLOSE, last_words).await;
    };
    let ending = tokio::select! {
        ending = hearing => ending,
        () = speaking => None,
    };
    ending.or(is_closing.then_some(Ok(())))
}

/// A write fails only when the stream has ended, which its reader reports.
async fn say(op: Op, writer: &mut (impl AsyncWrite + Unpin), events: &UnboundedSender<Event>) {
    let line = lines::encode(&op).unwrap_or_default();
    if line.len() > MAX_OP_BYTES {
        let limit = prill_text::byte_size(MAX_OP_BYTES as u64);
        hand_back(op, &format!("the relay takes {limit} at once; put it in a file, and name that"), events);
    } else if writer.write_all(&line).await.is_err() {
        hand_back(op, OFFLINE, events);
    }
}

const OFFLINE: &str = "the relay is out of reach; send it again once it is back";

fn hand_back(op: Op, cause: &str, events: &UnboundedSender<Event>) {
    let mut said = wire::unsent(op, cause);
    if cause == OFFLINE && !said.is_empty() {
        said.push(Event::Idle);
    }
    said.into_iter().for_each(|event| drop(events.send(event)));
}

/// The front end's ops, without those that are about this machine's terminal.
struct Ops {
    all: UnboundedReceiver<Op>,
    home: Home,
}

impl Ops {
    async fn next(&mut self) -> Option<Op> {
        loop {
            match self.all.recv().await? {
                Op::Remember(Memo::Theme { name }) => drop(prill_config::remember_theme(&self.home, &name)),
                op => return Some(op),
            }
        }
    }
}

/// The front end, and what it shows that would not outlast the session.
struct Front {
    events: UnboundedSender<Event>,
    conversation: Option<i64>,
    questions: BTreeSet<u64>,
    queued: Vec<String>,
}

impl Front {
    fn show(&mut self, event: Event) {
        match &event {
            Event::Session { session, .. } | Event::Saved { session } => {
                self.conversation = Some(session.number).filter(|number| *number > 0);
            }
            Event::ApprovalRequested { id, .. } => drop(self.questions.insert(*id)),
            Event::Question(question) => drop(self.questions.insert(question.id)),
            Event::InputQueued { text, .. } => self.queued.push(text.clone()),
            Event::InputTaken { text } | Event::InputReturned { text, .. } => {
                if let Some(index) = self.queued.iter().position(|queued| queued == text) {
                    self.queued.remove(index);
                }
            }
            _ => {}
        }
        let _ = self.events.send(event);
    }

    fn notice(&mut self, level: Level, text: &str) {
        self.show(Event::Notice { level, text: text.to_owned() });
    }

    fn lose_connection(&mut self) {
        for id in mem::take(&mut self.questions) {
            self.show(Event::QuestionWithdrawn { id });
        }
        for text in mem::take(&mut self.queued) {
            self.show(Event::InputReturned { text, images: Vec::new() });
        }
        self.notice(
            Level::Warning,
            "The connection to the relay was lost, which stops any turn. Reconnecting.",
        );
        self.show(Event::Idle);
    }

    /// Returns when the front end wants to leave.
    async fn turn_away(&self, ops: &mut Ops) {
        while let Some(op) = ops.next().await.filter(|op| *op != Op::Shutdown) {
            hand_back(op, OFFLINE, &self.events);
        }
    }
}
