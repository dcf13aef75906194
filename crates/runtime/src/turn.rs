//! One turn of a session, from the user's message to its outcome.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use prill_agent::{Context, Ending, JournalError, Tool, Turn};
use prill_hooks::Occasion;
use prill_llm::{Auth, ErrorKind};
use prill_protocol::{
    ChildState, Decision, Event, GoalState, Level, NoteKind, Outcome, Question, Record, TurnStatus,
    UserMessage,
};
use prill_providers::Resolved;
use tokio_util::sync::CancellationToken;

use crate::gate::Passage;
use crate::prompt::{self, Prompt};
use crate::session::Session;
use crate::site::{Guidance, Site};
use crate::work::{self, GoalWish};
use crate::{compaction, guest, workspace};

/// A `Stop` hook that is never satisfied must not spend money for ever.
const MOST_STOP_HOOK_PUSHES: u32 = 8;
/// By then the first request has gone, and a model is still far from its first call.
const WARM_UP_AFTER: Duration = Duration::from_millis(50);
const OUTAGE_PAUSE: Duration = Duration::from_secs(60);

/// Why a turn ended before the model was asked.
struct Setback {
    ending: Ending,
    is_bad_settings: bool,
}

impl<T: Into<Ending>> From<T> for Setback {
    fn from(cause: T) -> Self {
        Self { ending: cause.into(), is_bad_settings: false }
    }
}

impl Session {
    /// With a `wish`, the message sets a goal or takes one up again.
    pub(crate) async fn turn(
        &mut self,
        message: UserMessage,
        wish: Option<GoalWish>,
        cancel: CancellationToken,
    ) -> Outcome {
        let (passage, spent_before) = (self.passage(cancel), self.conversation.recorder.info().spend);
        let (has_images, is_automatic) = (message.images().next().is_some(), message.is_automatic);
        let call = self.guards.extensions.skills.call_in(&message, &self.guards);
        if let Some(Err(cause)) = wish.as_ref().map(|wish| self.work.goal.vet(wish)) {
            return Outcome::failed(cause, Outcome::BAD_USAGE);
        }
        if let Err(ending) = self.begin(message, wish, &passage).await {
            let ending = if is_automatic { self.judge_goal(ending) } else { ending };
            return Outcome {
                status: ending.status,
                ..Outcome::failed(ending.reason.unwrap_or_default(), ending.status.exit_code())
            };
        }
        let mut text = String::new();
        let (mut ending, is_bad_settings) = match self.work(has_images, call, &passage, &mut text).await {
            Ok(ending) => (ending, false),
            Err(setback) => (setback.ending, setback.is_bad_settings),
        };
        if let Some(reason) = passage.halted_by_hook() {
            ending = Ending::stopped(format!("a hook ended the turn: {reason}"));
        }
        if ending.status == TurnStatus::Interrupted && self.guards.is_cut_off.load(Ordering::Relaxed) {
            ending.reason = Some(guest::CUT_OFF.to_owned());
        }
        ending = self.judge_goal(ending);
        if let Err(error) = self.conversation.end_turn(ending.clone()) {
            ending = error.into();
        }
        if ending.status == TurnStatus::Interrupted && self.guards.role.is_none() {
            passage.hook(Occasion::Interrupt).await;
        }

        let info = self.conversation.recorder.info();
        let spend = info.spend.since(&spent_before);
        self.guards.events.send(Event::TurnEnded { turn: spend, conversation: info.spend });
        Outcome {
            session: Some(info.uuid),
            status: ending.status,
            text,
            usage: spend.usage,
            cost_usd: spend.cost_usd(),
            error: ending.reason,
            exit_code: if is_bad_settings { Outcome::BAD_USAGE } else { ending.status.exit_code() },
        }
    }

    /// A turn that leaves its goal unreached for good has not completed.
    fn judge_goal(&self, ending: Ending) -> Ending {
        if self.guards.role.is_some() {
            return ending;
        }
        let mode = self.guards.policy.mode();
        let goal = self.work.goal.end_turn(&ending, mode.is_read_only);
        if goal.as_ref().is_some_and(|goal| !matches!(goal.state, GoalState::Active | GoalState::Paused)) {
            self.work.crew.end_running(ChildState::Interrupted, "the goal has stopped");
        }
        let Some(goal) = goal.filter(|_| ending.status == TurnStatus::Completed) else { return ending };
        match goal.state {
            GoalState::Blocked | GoalState::BudgetLimited => {
                Ending::stopped(format!("the goal is {}: {}", goal.state, goal.reason.unwrap_or_default()))
            }
            GoalState::Active if mode.is_read_only && !self.guards.consent.can_ask => {
                Ending::stopped(format!("a goal does not go on in the `{}` mode", mode.name))
            }
            _ => ending,
        }
    }

    /// The message is saved before the model is even looked for, so no failure there can lose it.
    /// Only a hook comes first, since it may be there to keep a secret out of the log.
    async fn begin(
        &mut self,
        message: UserMessage,
        wish: Option<GoalWish>,
        passage: &Passage,
    ) -> Result<(), Ending> {
        if self.guards.role.is_some() {
            self.conversation.finish_logging()?;
            return Ok(self.conversation.append(Record::User(message))?);
        }
        if self.is_half_reverted {
            let cause = "a revert or redo was cut short; first finish it with `revert` or go back with `redo`, \
                         with --force if need be";
            return Err(Ending::failed(cause));
        }
        let (source, text, is_the_users) = (self.unstarted.take(), message.text(), !message.is_automatic);
        let screened = async {
            if let Some(source) = source
                && let Some(reason) = passage.hook(Occasion::SessionStart { source }).await.stop
            {
                return Err(format!("a hook ended the session: {reason}"));
            }
            if is_the_users { passage.screen_prompt(&text).await } else { Ok(()) }
        };
        tokio::select! {
            biased;
            screened = screened => screened.map_err(Ending::failed)?,
            () = passage.cancel.cancelled() => return Err(Ending::interrupted()),
        }
        self.conversation.finish_logging()?;
        self.establish().map_err(Ending::failed)?;
        self.guards.events.send(Event::TurnStarted);
        self.conversation.append(Record::User(message))?;
        if is_the_users {
            self.guards.purse.start_afresh();
        }
        let granted = wish.map_or(Ok(()), |wish| self.work.goal.grant(wish));
        granted.and_then(|()| self.work.goal.begin_turn(is_the_users)).map_err(Ending::failed)
    }

    async fn work(
        &mut self,
        has_images: bool,
        skill_call: Option<String>,
        passage: &Passage,
        last_words: &mut String,
    ) -> Result<Ending, Setback> {
        let resolved = self.find_model(&passage.cancel).await?;
        let endpoint = resolved.model.endpoint();
        if has_images && !endpoint.abilities.vision {
            let remedy = "if it can see, set `support_modal: [text, image]`";
            self.guards.events.notice(
                Level::Warning,
                format!("{} gets a placeholder for each image; {remedy}", endpoint.origin()),
            );
        }
        let passage = if let Auth::Key(key) = &endpoint.auth { &passage.with_key(key) } else { passage };
        let briefed = self.brief(&resolved, passage).await;
        if briefed.is_err() {
            self.log_wanted_model()?;
        }
        let tools = briefed?;
        if let Some(line) = skill_call {
            self.guards.extensions.skills.obey(&line, &self.guards).await.map_err(Ending::failed)?;
        }
        if self.guards.role.is_none() {
            self.work.crew.set_model(resolved.clone());
            self.warm_up();
        }

        let turn = Turn {
            model: &passage.guards.metered(resolved.model.as_ref()),
            tools: &tools,
            gate: passage,
            inbox: passage,
            journal: self.conversation.recorder.clone(),
            cancel: passage.cancel.clone(),
            cache_key: &self.conversation.recorder.info().uuid,
            compaction: compaction::options(&self.guards.config, resolved.profile.as_deref()),
            archive: self.conversation.recorder.clone(),
        };
        for pushes in 0..=MOST_STOP_HOOK_PUSHES {
            let context = &mut self.conversation.context;
            let mut ending = outlasting_outages(&turn, context, last_words, passage).await;
            if ending.status == TurnStatus::Completed
                && self.guards.language_servers.sends_back(passage).await
            {
                ending = outlasting_outages(&turn, context, last_words, passage).await;
            }
            if ending.status != TurnStatus::Completed || self.guards.role.is_some() {
                return Ok(ending);
            }
            let stop = Occasion::Stop { stop_hook_active: pushes > 0, last_message: Some(last_words) };
            let hooked =
                passage.cancel.run_until_cancelled(passage.hook(stop)).await.ok_or(Ending::interrupted())?;
            match hooked.block.filter(|_| hooked.stop.is_none()) {
                Some(text) => self.guards.mailbox.post(Record::Note { about: NoteKind::Hook, text }),
                None => {
                    work::check_again(passage).await.map_err(Ending::failed)?;
                    return Ok(if passage.cancel.is_cancelled() { Ending::interrupted() } else { ending });
                }
            }
        }
        Ok(Ending::stopped(format!(
            "a Stop hook sent the model back {MOST_STOP_HOOK_PUSHES} times and still objects; check it"
        )))
    }

    async fn find_model(&mut self, cancel: &CancellationToken) -> Result<Arc<Resolved>, Setback> {
        let found = cancel.run_until_cancelled(self.model.get()).await;
        if !matches!(found, Some(Ok(_))) {
            self.log_wanted_model()?;
        }
        found.ok_or(Ending::interrupted())?.map_err(|error| Setback {
            is_bad_settings: error.is_bad_settings(),
            ending: if self.guards.site.has_guest() {
                Ending::failed(guest::NO_MODEL)
            } else {
                Ending::failed(error)
            },
        })
    }

    /// For a turn that ends before its setup can say which model the message was for.
    fn log_wanted_model(&mut self) -> Result<(), JournalError> {
        self.model.wanted().map_or(Ok(()), |wanted| self.conversation.append(wanted))
    }

    /// Brings the model up to date on all but the user's message, and returns its tools.
    async fn brief(
        &mut self,
        resolved: &Arc<Resolved>,
        passage: &Passage,
    ) -> Result<Vec<Arc<dyn Tool>>, Ending> {
        let (guards, endpoint) = (&self.guards, resolved.model.endpoint());
        let window = endpoint.abilities.context_window;
        let mut tools = self.conversation.toolbox.tools(&workspace::tool_options(
            &guards.config,
            endpoint.is_lean,
            window,
        ));
        let logged = self.conversation.context.setup().map(|setup| setup.tools.as_slice());
        tools.extend(guards.extensions.tools(passage, logged, endpoint.is_lean, window).await);
        let tools = work::tools(tools, passage, resolved);
        passage.send_for_secrets();
        let guidance = passage.cancel.run_until_cancelled(guards.site.guidance(&guards.config)).await;
        let Guidance { files, problems } = guidance.ok_or(Ending::interrupted())?.map_err(Ending::failed)?;
        problems.iter().for_each(|problem| guards.events.notice_once(Level::Warning, problem));
        guards.mailbox.mark_given(files.iter().map(prompt::instructions));
        guards.mailbox.set_room(prompt::result_chars(window));

        let prompt = Prompt::new(endpoint.is_lean, &guards.config, guards.host.as_ref(), &files)
            .with_skills(guards.extensions.skills.catalogue(&tools, guards).await)
            .in_role(guards.role.as_ref().map(|role| role.prompt.as_str()));
        let specs = tools.iter().map(|tool| tool.spec().clone()).collect();
        let setup = self.conversation.setup_for(endpoint.origin(), resolved.profile.clone(), &prompt, specs);
        prompt.check_fits(&setup, window).map_err(Ending::failed)?;
        self.conversation.brief(setup, &prompt)?;
        self.tell_news(endpoint.is_lean)?;
        Ok(tools)
    }

    fn tell_news(&mut self, lean: bool) -> Result<(), JournalError> {
        self.conversation.tell_mode(self.guards.policy.mode())?;
        if lean { Ok(()) } else { self.conversation.tell_date() }
    }

    /// The sandbox and the first snapshot are made while the model thinks.
    fn warm_up(&self) {
        let guards = Arc::downgrade(&self.guards);
        tokio::spawn(async move {
            tokio::time::sleep(WARM_UP_AFTER).await;
            let Some(guards) = guards.upgrade().filter(|guards| !guards.policy.mode().is_read_only) else {
                return;
            };
            // Another machine began when it was asked for its secrets.
            let Site::Here(tracker) = &guards.site else { return };
            if guards.config.settings.undo.enabled {
                tracker.warm_up();
            }
            guards.host.protection().await;
        });
    }

    /// After a turn in `planner`, the user's verdict on the plan, as their next message.
    pub(crate) async fn offer_plan(&mut self) -> Option<UserMessage> {
        let guards = &self.guards;
        if guards.policy.mode().name != "planner" {
            return None;
        }
        let question = Question {
            text: "Carry out this plan?".to_owned(),
            detail: "Yes switches to coder. No stays in planner, and may say what to change.".to_owned(),
            takes_reason: true,
            ..Question::default()
        };
        match guards.questions.ask(question).await {
            Decision::Refuse { reason } => reason.map(UserMessage::from_text),
            Decision::Answer { text } => Some(UserMessage::from_text(text)),
            _ => guards
                .policy
                .switch_mode("coder")
                .ok()
                .map(|_| UserMessage::from_text("I approve the plan. Carry it out.")),
        }
    }
}

/// A goal that has run for hours should not end because its provider was down for minutes.
async fn outlasting_outages(
    turn: &Turn<'_>,
    context: &mut Context,
    last_words: &mut String,
    passage: &Passage,
) -> Ending {
    let mut outage: Option<(u64, u32, u32)> = None;
    loop {
        let ending = turn.run(context, last_words).await;
        if !matches!(
            ending.error,
            Some(ErrorKind::Unavailable | ErrorKind::Unreachable | ErrorKind::RateLimited)
        ) {
            return ending;
        }
        let replies = passage.recorder.info().spend.replies;
        let pauses = (passage.work.goal.patience().as_secs() / OUTAGE_PAUSE.as_secs()) as u32;
        let (_, taken, most) = outage.filter(|(then, ..)| *then == replies).unwrap_or((replies, 0, pauses));
        if taken >= most {
            return ending;
        }
        outage = Some((replies, taken + 1, most));
        turn.journal.report(Event::Retrying {
            attempt: taken + 2,
            max_attempts: most + 1,
            wait_ms: OUTAGE_PAUSE.as_millis() as u64,
            cause: ending.reason.unwrap_or_default(),
        });
        if turn.cancel.run_until_cancelled(tokio::time::sleep(OUTAGE_PAUSE)).await.is_none() {
            return Ending::interrupted();
        }
    }
}
