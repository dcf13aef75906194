//! Takes ops from the front end, and runs one turn or command at a time.

use std::collections::VecDeque;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::poll_immediate;
use prill_agent::Ending;
use prill_protocol::{
    ChildState, Command, Delivery, Event, Input, Level, Op, Outcome, SessionHandle, Spend, TurnStatus,
    UserMessage,
};
use prill_undo::UndoError;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use crate::attachments::Letter;
use crate::commands::{self, Meaning};
use crate::events::Events;
use crate::gate::{Guards, Passage};
use crate::queries::{Clerk, Errand};
use crate::session::{Session, SessionOptions};
use crate::work::GoalWish;
use crate::{compaction, guest, mentions, status};

pub(crate) const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

/// Opens a conversation and serves it on the current Tokio runtime, until the handle shuts it
/// down or is dropped.
pub fn start(options: SessionOptions) -> Result<SessionHandle, UndoError> {
    let (handle, port) = prill_protocol::connect();
    let events = Events::new(port.events, options.consent.can_ask);
    let wish = options.goal.clone();
    let session = Session::open(options, events)?;
    status::show_first(&session.guards);
    let desk = Desk {
        ops: port.ops,
        waiting: VecDeque::new(),
        is_closing: false,
        is_promoting: false,
        clerk: Clerk::start(session.guards.clone()),
        passage: session.passage(CancellationToken::new()),
        wish,
        unreported: None,
        owes_idle: false,
        is_in_command: false,
        guards: session.guards.clone(),
    };
    tokio::spawn(desk.serve(session));
    Ok(handle)
}

enum Job {
    Greet,
    Turn(UserMessage, Option<GoalWish>),
    Command(Command, String),
    /// The slash command of an MCP server's prompt.
    ServersPrompt(String),
    Shell {
        command: String,
        is_shared: bool,
    },
}

/// The part of a session that stays free to listen while a job has the rest.
struct Desk {
    ops: UnboundedReceiver<Op>,
    /// Each with the input that the front end shows as waiting.
    waiting: VecDeque<(Job, Input)>,
    is_closing: bool,
    /// The running turn is being stopped to make way for what waits.
    is_promoting: bool,
    clerk: Clerk,
    /// To the conversation that is open.
    passage: Passage,
    /// For the first message.
    wish: Option<GoalWish>,
    /// How the turns since the user's last input came out, and what had been spent before them.
    unreported: Option<(Outcome, Spend)>,
    owes_idle: bool,
    /// What runs is a command of the user's, so a cancel is for that alone.
    is_in_command: bool,
    guards: Arc<Guards>,
}

impl Desk {
    async fn serve(mut self, mut session: Session) {
        if let Some(program) = &self.guards.config.settings.shell.program
            && let Err(error) = self.guards.host.use_shell(Some(program)).await
        {
            self.guards.events.notice(Level::Warning, format!("`shell.program` is not used: {error}"));
        }
        self.guards.extensions.mcp.start();
        let mut next = self.guards.consent.can_ask.then_some(Job::Greet);
        while !self.is_closing {
            let Some(job) = next.take().or_else(|| self.take_waiting()) else {
                next = self.listen().await;
                continue;
            };
            if !matches!(&job, Job::Turn(message, _) if message.is_automatic) {
                self.report();
            }
            self.is_in_command = !matches!(job, Job::Turn(..));
            next = self.run(job, &mut session).await;
            self.is_in_command = false;
            self.queue_late_steering();
            (self.passage, self.owes_idle) = (session.passage(CancellationToken::new()), true);
            status::refresh(&self.guards);
        }
        session.work.crew.disband().await;
        if let Some((outcome, _)) = self.unreported.as_mut().filter(|_| !self.guards.consent.can_ask) {
            (outcome.status, outcome.exit_code) =
                (TurnStatus::Interrupted, TurnStatus::Interrupted.exit_code());
            outcome.error = Ending::interrupted().reason;
        }
        self.report();
        self.hand_back_waiting();
        session.leave("other").await;
        self.guards.extensions.shutdown().await;
        self.guards.language_servers.stop();
        self.guards.host.shutdown().await;
        // A front end keeps its draft as it leaves, which may be after it has asked to.
        while let Ok(op) = self.ops.try_recv() {
            if self.guards.takes(&op)
                && let Op::Remember(memo) = op
            {
                self.clerk.send(Errand::Keep(memo));
            }
        }
        self.clerk.finish().await;
        // The database closes before the event stream does, which is the front end's cue to exit.
        drop((session, self.passage));
    }

    /// Returns a job that follows from this one.
    async fn run(&mut self, job: Job, session: &mut Session) -> Option<Job> {
        let cancel = CancellationToken::new();
        match job {
            Job::Greet => {
                self.attend(cancel.run_until_cancelled(Box::pin(commands::greet(session))), &cancel).await;
            }
            Job::Turn(message, wish) => {
                let spent = self.passage.recorder.info().spend;
                let outcome =
                    self.attend(Box::pin(session.turn(message, wish, cancel.clone())), &cancel).await;
                let has_plan = outcome.status == TurnStatus::Completed && !outcome.text.is_empty();
                self.settle(outcome, spent);
                if has_plan
                    && self.guards.consent.can_ask
                    && self.waiting.is_empty()
                    && self.unreported.is_none()
                {
                    let verdict =
                        self.attend(cancel.run_until_cancelled(session.offer_plan()), &cancel).await;
                    return verdict.flatten().map(|message| Job::Turn(message, None));
                }
            }
            Job::Command(command, arguments) => {
                let passage = self.passage.clone();
                let running = cancel
                    .run_until_cancelled(Box::pin(commands::run(session, command, &arguments, &passage)));
                if let Some(said) = self.attend(running, &cancel).await {
                    commands::tell(Some(command), said, &self.guards);
                }
            }
            Job::ServersPrompt(line) => {
                let guards = self.guards.clone();
                let getting = Box::pin(guards.extensions.mcp.message_for(&line, &guards));
                match self.attend(cancel.run_until_cancelled(getting), &cancel).await {
                    Some(Ok(message)) => return Some(Job::Turn(message, None)),
                    Some(Err(cause)) => commands::tell(None, Err(cause.into()), &guards),
                    None => {}
                }
            }
            Job::Shell { command, is_shared } => {
                self.attend(session.run_for_user(command, is_shared, cancel.clone()), &cancel).await;
            }
        }
        if self.is_in_command && cancel.is_cancelled() && !mem::take(&mut self.is_promoting) {
            self.hand_back_waiting();
        }
        None
    }

    /// Takes one op while nothing runs. The user's input goes before a goal's or a sub-agent's next turn.
    async fn listen(&mut self) -> Option<Job> {
        let work = self.passage.work.clone();
        let mut changes = work.crew.changes();
        if work.is_due() {
            if self.ops.is_empty() && !self.ops.is_closed() {
                return work.next_message().map(|message| Job::Turn(message, None));
            }
        } else if self.guards.consent.can_ask || !work.crew.is_busy() {
            self.report();
            if mem::take(&mut self.owes_idle) {
                self.guards.events.send(Event::Idle);
            }
        }
        let op = tokio::select! {
            op = self.ops.recv() => op.unwrap_or(Op::Shutdown),
            _ = changes.changed() => return None,
        };
        self.owes_idle |= matches!(op, Op::Submit { .. } | Op::Command { .. });
        match op {
            Op::Submit { input, .. } => return self.first_turn(input).await,
            Op::Command { line } => return self.job_for(&line).await,
            op => self.take(op, &CancellationToken::new()).await,
        }
        None
    }

    async fn first_turn(&mut self, mut input: Input) -> Option<Job> {
        let mut wish = self.wish.take();
        match &mut wish {
            Some(_) if input.text.is_empty() => input.text = "Go on with the goal.".to_owned(),
            Some(wish) => wish.objective = Some(mentions::own_words(&input.text).trim().to_owned()),
            None => {}
        }
        // An interactive front end sends a command as one, so what it submits is meant as it is.
        let text = match self.guards.consent.can_ask || wish.is_some() {
            true => Ok(input.text.clone()),
            false => commands::expanded(&input.text, &self.guards),
        };
        let letter = async { Letter::saying(&text?, &input, &self.guards).await };
        match letter.await {
            Ok(letter) => return Some(Job::Turn(letter.message, wish)),
            Err(cause) => self.guards.events.send(Event::Result(Outcome::failed(cause, Outcome::BAD_USAGE))),
        }
        if self.guards.consent.can_ask {
            self.guards.events.hand_back(input);
        }
        None
    }

    /// Drives `job` to its end, taking ops meanwhile.
    async fn attend<T>(&mut self, job: impl Future<Output = T>, cancel: &CancellationToken) -> T {
        let mut job = pin!(job);
        let mut ticks = interval_at(Instant::now() + CHECKPOINT_EVERY, CHECKPOINT_EVERY);
        loop {
            tokio::select! {
                done = &mut job => return done,
                op = self.ops.recv(), if !self.is_closing => {
                    self.guards.is_cut_off.store(op.is_none() && self.guards.site.has_guest(), Ordering::Relaxed);
                    self.take(op.unwrap_or(Op::Shutdown), cancel).await;
                    // The job sees each op before the next, or a yes and a cancel would count as the yes alone.
                    if let Some(done) = poll_immediate(&mut job).await {
                        return done;
                    }
                }
                _ = ticks.tick() => self.passage.recorder.checkpoint(),
            }
        }
    }

    async fn take(&mut self, op: Op, cancel: &CancellationToken) {
        match op {
            op if !self.guards.takes(&op) => {
                self.guards.events.notice(Level::Warning, guest::refusal("keeping or showing that"))
            }
            Op::Submit { input, delivery } => {
                match (Letter::from(&input, &self.guards).await, delivery) {
                    (Ok(letter), Delivery::Steer) => self.guards.mailbox.steer(letter),
                    (Ok(letter), Delivery::FollowUp) => {
                        self.waiting.push_back((Job::Turn(letter.message, None), letter.input))
                    }
                    (Err(cause), _) => {
                        self.guards.events.notice(Level::Error, cause);
                        return self.guards.events.hand_back(input);
                    }
                }
                self.guards.events.send(Event::InputQueued { text: input.text, delivery });
            }
            Op::Command { line } => {
                if let Some(job) = self.job_for(&line).await {
                    self.queue(job, line);
                }
            }
            Op::Decide { id, decision } => self.guards.questions.decide(id, decision),
            Op::Query { id, query } => {
                self.clerk.send(Errand::Query(id, query, self.passage.recorder.clone()))
            }
            Op::Remember(memo) => self.clerk.send(Errand::Keep(memo)),
            Op::Unsaved { paths } => self.guards.editor.set_unsaved(&paths, &self.guards.config.cwd),
            Op::WantPreviews => self.guards.editor.want_previews(),
            Op::Withdraw => self.hand_back_waiting(),
            Op::Promote => {
                self.is_promoting = !self.waiting.is_empty() || self.guards.mailbox.has_steering();
                cancel.cancel();
            }
            Op::Cancel => {
                self.is_promoting = false;
                cancel.cancel();
                self.stop_work();
            }
            Op::Shutdown => self.is_closing = true,
        }
        if self.is_closing {
            cancel.cancel();
        }
    }

    /// `/tokens` is wanted most while a turn spends them, so it does not wait for one.
    fn queue(&mut self, job: Job, line: String) {
        let events = &self.guards.events;
        if matches!(job, Job::Command(Command::Tokens, _))
            && !self.is_in_command
            && let Some(text) = events.update_status(|status| compaction::tokens_so_far(status))
        {
            return events.send(Event::CommandOutput { text });
        }
        events.send(Event::InputQueued { text: line.clone(), delivery: Delivery::FollowUp });
        self.waiting.push_back((job, Input { text: line, images: Vec::new() }));
    }

    /// `None` for a command that is over already: one that needs no turn to end, or a wrong one.
    async fn job_for(&mut self, line: &str) -> Option<Job> {
        let (command, said) = match commands::meaning(line, &self.passage) {
            Ok(Meaning::Shell { command, is_shared }) => return Some(Job::Shell { command, is_shared }),
            Ok(Meaning::Prompt(text)) => return self.turn_saying(&text, line, None).await,
            Ok(Meaning::ServersPrompt) => return Some(Job::ServersPrompt(line.to_owned())),
            Ok(Meaning::Goal(wish)) => {
                return self.turn_saying(&wish.objective.clone().unwrap_or_default(), line, Some(wish)).await;
            }
            Ok(Meaning::BuiltIn(Command::Quit, _)) => {
                self.is_closing = true;
                return None;
            }
            Ok(Meaning::BuiltIn(command, arguments)) => {
                match commands::at_once(command, &arguments, &self.passage) {
                    Some(said) => (Some(command), said),
                    None => return Some(Job::Command(command, arguments)),
                }
            }
            Err(cause) => {
                // More than a slip of one word is worth having back.
                if self.guards.consent.can_ask && line.trim().contains(char::is_whitespace) {
                    self.guards.events.hand_back(Input { text: line.to_owned(), images: Vec::new() });
                }
                (None, Err(cause.into()))
            }
        };
        commands::tell(command, said, &self.guards);
        None
    }

    async fn turn_saying(&self, text: &str, line: &str, wish: Option<GoalWish>) -> Option<Job> {
        let typed = Input { text: line.to_owned(), images: Vec::new() };
        let letter = match wish.as_ref().map(|wish| self.passage.work.goal.vet(wish)) {
            Some(Err(cause)) => Err(cause),
            _ => Letter::saying(text, &typed, &self.guards).await,
        };
        let letter = letter.map_err(|cause| commands::tell(None, Err(cause.into()), &self.guards)).ok()?;
        Some(Job::Turn(letter.message, wish))
    }

    /// Whoever stops the agent wants its spending to stop, in the background too.
    fn stop_work(&self) {
        let work = &self.passage.work;
        if work.crew.is_busy() && !self.is_in_command {
            work.crew.end_running(ChildState::Cancelled, "the user interrupted it");
            let _ = work.goal.pause("interrupted by the user");
        }
    }

    fn take_waiting(&mut self) -> Option<Job> {
        let (job, input) = self.waiting.pop_front()?;
        self.guards.events.send(Event::InputTaken { text: input.text });
        Some(job)
    }

    /// What waits was written for a turn that would succeed, so after any other it is handed back.
    fn settle(&mut self, mut outcome: Outcome, mut spent_before: Spend) {
        self.queue_late_steering();
        let (work, has_completed) = (self.passage.work.clone(), outcome.status == TurnStatus::Completed);
        if !mem::take(&mut self.is_promoting) && !has_completed {
            self.hand_back_waiting();
            work.crew.stay_quiet();
        }
        if let Some((earlier, spent)) = self.unreported.take() {
            spent_before = spent;
            if outcome.text.is_empty() {
                outcome.text = earlier.text;
            }
        }
        self.unreported = Some((outcome, spent_before));
        let goes_on = work.is_due() || work.crew.is_busy() && !self.guards.consent.can_ask;
        if !(has_completed && goes_on) {
            self.report();
        }
    }

    /// One result covers all the turns that an input led to.
    fn report(&mut self) {
        if let Some((outcome, spent_before)) = self.unreported.take() {
            let spend = self.passage.recorder.info().spend.since(&spent_before);
            self.guards.events.send(Event::Result(Outcome {
                usage: spend.usage,
                cost_usd: spend.cost_usd(),
                ..outcome
            }));
        }
    }

    fn hand_back_waiting(&mut self) {
        self.queue_late_steering();
        for (job, input) in self.waiting.drain(..) {
            if matches!(job, Job::Command(..) | Job::ServersPrompt(_) | Job::Shell { .. })
                && self.guards.consent.can_ask
            {
                let text =
                    format!("Not run: {}. It is in the history.", prill_text::one_line(&input.text, 80));
                self.guards.events.notice(Level::Info, text);
            }
            self.guards.events.hand_back(input);
        }
    }

    /// Steering that came after the last model call goes first, as a turn of its own.
    fn queue_late_steering(&mut self) {
        for letter in self.guards.mailbox.take_steering().into_iter().rev() {
            self.waiting.push_front((Job::Turn(letter.message, None), letter.input));
        }
    }
}
