//! The goal: its state, what it has used, and whether to go on.

mod history;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use prill_agent::{Ending, Journal};
use prill_config::GoalSettings;
use prill_llm::ErrorKind;
use prill_protocol::{Goal, GoalState, NoteKind, Record, TurnStatus};

pub(super) use self::history::GoalHistory;
use crate::recorder::Recorder;

const RULES: &str = include_str!("../../../prompts/goal.md");
const GO_ON: &str = include_str!("../../../prompts/goal-go-on.md");
const WRAP_UP: &str = include_str!("../../../prompts/goal-wrap-up.md");
const BUDGET_IS_SPENT: &str =
    "its token budget is spent; `/goal budget` raises it, and `/goal resume` goes on";
const NO_GOAL: &str = "there is no goal; `/goal OBJECTIVE` sets one";
/// It is in every request after a compaction.
const MOST_OBJECTIVE_BYTES: usize = 8000;
const MOST_PATIENCE: Duration = Duration::from_secs(3600);

/// What the user asks of a goal. With no objective, the conversation's own goal is taken up again.
#[derive(Debug, Clone, Default)]
pub struct GoalWish {
    pub objective: Option<String>,
    pub check: Option<String>,
    pub token_budget: Option<u64>,
}

pub(crate) struct Pursuit {
    recorder: Arc<Recorder>,
    settings: GoalSettings,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    goal: Option<Goal>,
    /// The tally's tokens when the goal's were last brought up to date.
    counted: u64,
    /// Set while this process works on it. After a restart, that waits for the user.
    clock: Option<Instant>,
    /// The running turn is one of its iterations, and this was the count of novelties at its start.
    iteration: Option<u64>,
    stalled_turns: u32,
    /// What is spent now is spent for it, in whatever state, until the user asks for something else.
    is_charged: bool,
    /// The model has been told to wrap up, and so has had its last request.
    is_wrapping_up: bool,
    /// The count of changes to files when its check last passed.
    checked_at: Option<u64>,
    /// The user has spoken since the last goal ended, so a new one is not a way to a new budget.
    may_create: bool,
    has_news: bool,
}

impl State {
    fn is_active(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.state == GoalState::Active)
    }

    fn is_over_budget(&self) -> bool {
        self.goal
            .as_ref()
            .is_some_and(|goal| goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget))
    }

    fn is_spent(&self) -> bool {
        self.is_charged && self.is_over_budget()
    }

    fn is_pursued(&self) -> bool {
        self.is_active() && self.clock.is_some()
    }

    fn halt(&mut self, state: GoalState, reason: Option<String>) {
        if let Some(goal) = &mut self.goal {
            (goal.state, goal.reason) = (state, reason);
        }
        (self.clock, self.may_create) = (None, false);
    }

    fn take_up(&mut self) {
        if let Some(goal) = &mut self.goal {
            (goal.state, goal.reason) = (GoalState::Active, None);
        }
        self.clock.get_or_insert_with(Instant::now);
        (self.stalled_turns, self.is_charged, self.is_wrapping_up) = (0, true, false);
    }
}

impl Pursuit {
    pub(super) fn of(goal: Option<Goal>, recorder: Arc<Recorder>, settings: GoalSettings) -> Self {
        let counted = recorder.with_tally(|tally| tally.tokens);
        let state = State { goal, counted, ..State::default() };
        Self { recorder, settings, state: Mutex::new(state) }
    }

    pub(crate) fn get(&self) -> Option<Goal> {
        self.state().goal.clone()
    }

    pub(crate) fn is_pursued(&self) -> bool {
        self.state().is_pursued()
    }

    pub(crate) fn describe(&self) -> String {
        let Some(goal) = self.get() else { return "There is no goal.".to_owned() };
        let reason = goal.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let check = goal.check.as_ref().map(|check| format!("\nCheck: {check}")).unwrap_or_default();
        format!("Goal: {}\nState: {}{reason}{check}\nUsed: {}", goal.objective, goal.state, goal.usage())
    }

    /// Why `wish` cannot be granted, before anything is logged for it.
    pub(crate) fn vet(&self, wish: &GoalWish) -> Result<(), String> {
        if wish.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err("the check is empty; give a command, such as \"cargo test\"".to_owned());
        }
        match (&wish.objective, self.get()) {
            (Some(objective), _) => vet_objective(objective),
            (None, None) => Err(NO_GOAL.to_owned()),
            (None, Some(goal)) if goal.state == GoalState::Complete => {
                Err("the goal is complete; give a new objective".to_owned())
            }
            (None, Some(goal))
                if wish.token_budget.or(goal.token_budget).is_some_and(|it| goal.tokens_used >= it) =>
            {
                Err("the goal's token budget is spent; first raise it with `/goal budget` or --token-budget"
                    .to_owned())
            }
            (None, Some(_)) => Ok(()),
        }
    }

    pub(crate) fn grant(&self, wish: GoalWish) -> Result<(), String> {
        self.vet(&wish)?;
        self.change(|state| {
            if let Some(objective) = wish.objective {
                let token_budget = self.settings.default_token_budget;
                state.goal = Some(Goal { objective, token_budget, ..Goal::default() });
            }
            if let Some(goal) = &mut state.goal {
                goal.check = wish.check.or(goal.check.take());
                goal.token_budget = wish.token_budget.or(goal.token_budget);
            }
            state.take_up();
            state.has_news = true;
        })
    }

    /// For the user's changes, which the model is told of.
    pub(crate) fn amend(&self, change: impl FnOnce(&mut Goal)) -> Result<(), String> {
        let mut goal = self.get().ok_or(NO_GOAL)?;
        change(&mut goal);
        self.vet(&GoalWish {
            objective: Some(goal.objective.clone()),
            check: goal.check.clone(),
            token_budget: None,
        })?;
        self.change(|state| {
            state.clock.take_if(|_| goal.state != GoalState::Active);
            (state.goal, state.has_news) = (Some(goal), true);
        })
    }

    pub(crate) fn pause(&self, reason: &str) -> Result<(), String> {
        match self.get().ok_or(NO_GOAL)?.state {
            GoalState::Active => {
                self.amend(|goal| (goal.state, goal.reason) = (GoalState::Paused, Some(reason.into())))
            }
            state => Err(format!("the goal is {state}, so there is nothing to pause")),
        }
    }

    pub(crate) fn clear(&self) -> Result<(), String> {
        self.get().ok_or(NO_GOAL)?;
        self.change(|state| *state = State { counted: state.counted, has_news: true, ..State::default() })
    }

    pub(super) fn create_for_model(&self, objective: String) -> Result<(), String> {
        let (goal, may_create) = (self.get(), self.state().may_create);
        if goal.is_some_and(|goal| goal.state != GoalState::Complete) {
            return Err("There is a goal already, and only the user can replace it.".to_owned());
        }
        if !may_create {
            return Err("A new goal needs a new request from the user.".to_owned());
        }
        self.grant(GoalWish { objective: Some(objective), ..GoalWish::default() })?;
        self.begin_turn(false)
    }

    /// The goal, if the model may end it.
    pub(super) fn open_to_model(&self) -> Result<Goal, String> {
        let state = self.state();
        match state.goal.clone() {
            Some(goal) if state.is_active() => Ok(goal),
            Some(goal) if goal.state == GoalState::BudgetLimited && state.iteration.is_some() => Ok(goal),
            Some(goal) => Err(format!("The goal is {}, and only the user can change that.", goal.state)),
            None => Err("There is no goal.".to_owned()),
        }
    }

    pub(super) fn end(&self, how: GoalState, reason: Option<String>) -> Result<(), String> {
        let changes = self.recorder.with_tally(|tally| tally.changes);
        self.change(|state| {
            state.halt(how, reason);
            (state.is_wrapping_up, state.checked_at) =
                (false, (how == GoalState::Complete).then_some(changes));
        })
    }

    /// The check of a goal that was completed in this turn, if files have changed since it passed.
    pub(super) fn outdated_check(&self) -> Option<String> {
        let (changes, mut state) = (self.recorder.with_tally(|tally| tally.changes), self.state());
        state.checked_at.take().filter(|then| *then != changes)?;
        state.goal.as_ref()?.check.clone()
    }

    pub(super) fn reopen(&self) -> Result<(), String> {
        self.change(|state| {
            let stalled_turns = state.stalled_turns;
            state.take_up();
            state.stalled_turns = stalled_turns;
        })
    }

    /// How long a provider's outage is waited out: as long as the goal has run, within a limit.
    pub(crate) fn patience(&self) -> Duration {
        let state = self.state();
        let worked = state.goal.as_ref().filter(|_| state.is_pursued()).map_or(0, |goal| goal.elapsed_ms);
        Duration::from_millis(worked).min(MOST_PATIENCE)
    }

    /// The user has asked for something that is not the goal's work.
    pub(crate) fn stop_charging(&self) {
        let mut state = self.state();
        state.is_charged = state.is_pursued();
    }

    pub(crate) fn begin_turn(&self, is_the_users: bool) -> Result<(), String> {
        let novelties = self.recorder.with_tally(|tally| tally.novelties);
        {
            let mut state = self.state();
            state.may_create |= is_the_users;
            state.is_charged &= !is_the_users;
            state.checked_at = None;
            if !state.is_active() || !is_the_users && !state.is_pursued() {
                return Ok(());
            }
            if is_the_users {
                state.take_up();
            }
        }
        self.change(|state| {
            state.iteration = Some(novelties);
            state.goal.iter_mut().for_each(|goal| goal.iterations += 1);
        })
    }

    /// Decides whether the goal goes on. While `is_held`, it waits for the user's next message.
    /// Returns the goal if this turn was spent on it.
    pub(crate) fn end_turn(&self, ending: &Ending, is_held: bool) -> Option<Goal> {
        let novelties = self.recorder.with_tally(|tally| tally.novelties);
        let mut state = self.state();
        let began = state.iteration.take();
        if began.is_none() && !state.is_charged {
            return None;
        }
        if state.is_active() {
            let has_stalled = began == Some(novelties);
            state.stalled_turns = if has_stalled { state.stalled_turns + 1 } else { 0 };
            let halt = match (ending.status, ending.error) {
                (TurnStatus::Interrupted, _) => Some((GoalState::Paused, ending.reason.clone())),
                _ if state.is_over_budget() => Some((GoalState::BudgetLimited, Some(BUDGET_IS_SPENT.into()))),
                (_, Some(ErrorKind::RateLimited | ErrorKind::Quota)) => {
                    Some((GoalState::UsageLimited, ending.reason.clone()))
                }
                (TurnStatus::Failed | TurnStatus::Stopped, _) => {
                    Some((GoalState::Blocked, ending.reason.clone()))
                }
                _ if state.stalled_turns >= self.settings.max_stalled_turns => {
                    let turns = state.stalled_turns;
                    let reason = format!(
                        "no progress in {turns} turns: no file changed, and no call brought anything new"
                    );
                    Some((GoalState::Blocked, Some(reason)))
                }
                _ => None,
            };
            state.clock.take_if(|_| is_held);
            if let Some((how, reason)) = halt {
                state.halt(how, reason);
                state.has_news = true;
            }
        }
        // A log that cannot be written fails the end of the turn too, and that is reported.
        if self.recorder.append(Record::Goal { goal: state.goal.clone() }).is_err() {
            state.clock = None;
        }
        state.goal.clone()
    }

    /// Why the main agent, or else a sub-agent, may make no further request.
    pub(crate) fn refusal(&self, is_main: bool) -> Option<String> {
        let state = self.state();
        let is_refused = state.is_spent() && (state.is_wrapping_up || !is_main);
        is_refused.then(|| format!("the goal is out of budget: {BUDGET_IS_SPENT}"))
    }

    pub(super) fn take_note(&self) -> Option<Record> {
        let mut state = self.state();
        let text = if state.is_spent() {
            if state.is_active() {
                state.halt(GoalState::BudgetLimited, Some(BUDGET_IS_SPENT.to_owned()));
            }
            (state.is_wrapping_up, state.has_news) = (true, false);
            WRAP_UP.trim().to_owned()
        } else if std::mem::take(&mut state.has_news) {
            state.goal.as_ref().map_or_else(|| "The user has cleared the goal.".to_owned(), briefing)
        } else {
            return None;
        };
        Some(Record::Note { about: NoteKind::Goal, text })
    }

    pub(super) fn pinned(&self) -> Option<String> {
        self.get().as_ref().map(briefing)
    }

    /// What starts its next iteration.
    pub(super) fn prompt(&self) -> Option<String> {
        let state = self.state();
        let goal = state.goal.as_ref().filter(|_| state.is_pursued())?;
        Some(format!("{}\n<goal>\n{}\n</goal>\nUsed so far: {}.", GO_ON.trim(), goal.objective, goal.usage()))
    }

    fn change(&self, change: impl FnOnce(&mut State)) -> Result<(), String> {
        let mut state = self.state();
        change(&mut state);
        self.recorder.append(Record::Goal { goal: state.goal.clone() }).map_err(|error| error.to_string())
    }

    /// With the tokens and the time brought up to date.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let tokens = self.recorder.with_tally(|tally| tally.tokens);
        let is_charged = state.is_active() || state.is_charged;
        let State { goal, counted, clock, .. } = &mut *state;
        let new_tokens = tokens.saturating_sub(std::mem::replace(counted, tokens));
        if let Some(goal) = goal.as_mut().filter(|_| is_charged) {
            goal.tokens_used = goal.tokens_used.saturating_add(new_tokens);
            if let Some(since) = clock {
                let passed = since.elapsed().as_millis() as u64;
                goal.elapsed_ms += passed;
                *since += Duration::from_millis(passed);
            }
        }
        state
    }
}

fn vet_objective(objective: &str) -> Result<(), String> {
    match objective.trim().len() {
        0 => Err("the objective is empty; say what should be true at the end".to_owned()),
        1..=MOST_OBJECTIVE_BYTES => Ok(()),
        _ => Err("the objective is over 8,000 bytes; put the detail in a file, and name that".to_owned()),
    }
}

fn briefing(goal: &Goal) -> String {
    let objective = format!("<goal>\n{}\n</goal>", goal.objective);
    if goal.state != GoalState::Active {
        return format!("This goal is {}, so work on it only if the user asks.\n{objective}", goal.state);
    }
    let check =
        goal.check.as_ref().map(|check| format!("\nIt is complete only once prill has seen `{check}` pass."));
    format!("{}\n{objective}{}", RULES.trim(), check.unwrap_or_default())
}
