//! Revert and redo: first a plan, which touches nothing, and then applying it.

use prill_protocol::{Entry, EntryId, Record, Rewind, turn_starts};
use prill_store::{SessionLog, path_to};

use crate::error::{Result, UndoError};
use crate::files::{Request, Restoration};
use crate::ledger::{Ledger, Unfinished};
use crate::{Direction, Effort, Keeper, Preview, turns};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum What {
    Files,
    Conversation,
    Both,
}

#[derive(Debug)]
pub struct Plan {
    pub preview: Preview,
    restoration: Option<Restoration>,
    /// The head that it was made for.
    head: Option<EntryId>,
    /// The entry that `records` will follow.
    parent: Option<EntryId>,
    records: Vec<Record>,
    /// It is forced on an interrupted revert or redo, which it ends whatever cannot be written.
    is_last_try: bool,
}

/// A log that others may share. It is held only for moments, and never while the keeper is asked.
pub trait Logbook {
    fn read<T>(&self, read: impl FnOnce(&SessionLog) -> T) -> T;
    fn write<T>(&mut self, write: impl FnOnce(&mut SessionLog) -> T) -> T;
}

impl Logbook for SessionLog {
    fn read<T>(&self, read: impl FnOnce(&SessionLog) -> T) -> T {
        read(self)
    }

    fn write<T>(&mut self, write: impl FnOnce(&mut SessionLog) -> T) -> T {
        write(self)
    }
}

struct Planner<'a> {
    keeper: &'a dyn Keeper,
    head: Option<EntryId>,
    owner: String,
    all: Vec<Entry>,
    ledger: Ledger,
    force: bool,
}

/// Undoes turn `to` and all later ones. `None` is the last turn, or for files alone the last whose
/// changes they still hold. If a revert or redo was cut short, the plan only finishes that,
/// and with `force` gives up what cannot be finished.
pub fn plan_revert(
    keeper: &dyn Keeper,
    log: &impl Logbook,
    to: Option<u32>,
    what: What,
    force: bool,
) -> Result<Plan> {
    let planner = Planner::new(keeper, log, force)?;
    if let Some(unfinished) = planner.ledger.unfinished.clone().filter(|_| what != What::Conversation) {
        return planner.finish(unfinished);
    }
    let path = path_to(&planner.all, planner.head);
    let last_to_change = || {
        let latest = planner.ledger.effects.last()?.position;
        let count = turn_starts(&path).iter().filter(|start| path[**start].id <= latest).count();
        (count > 0).then_some(count as u32)
    };
    let (turn, span) = turns::find(&path, if what == What::Files { to.or_else(last_to_change) } else { to })?;
    let first = &path[span.start];
    let effects = if what == What::Conversation { &[] } else { planner.ledger.since(first.id) };
    let has_unrecorded = what != What::Conversation && turns::has_unrecorded(&path[span.start..]);
    if what == What::Files && effects.is_empty() {
        return Err(if has_unrecorded { UndoError::Unrecorded } else { UndoError::NoChanges });
    }
    let after_crash = effects.iter().flat_map(|effect| &effect.logged).any(|(_, changed)| changed.recovered);
    let snapshots: Vec<String> = effects.iter().map(|effect| effect.snapshot.clone()).collect();
    let restoration =
        (!snapshots.is_empty()).then(|| planner.restore(Request::Undo(snapshots))).transpose()?;
    let (left, parent) =
        if what == What::Files { (None, planner.head) } else { (planner.head, first.parent) };
    let files = restoration.as_ref().map(|restoration| restoration.snapshot.clone());
    let step = Rewind::Revert { turn, start: first.id, left, files };

    let mut plan = planner.plan(Direction::Revert, turn, step, parent, restoration);
    plan.preview.message = Some(turns::message(first));
    plan.preview.commits = keeper.commits_since(first.created_ms);
    plan.preview.after_crash = after_crash;
    plan.preview.has_unrecorded = has_unrecorded;
    Ok(plan)
}

/// Takes back the latest revert, finished or not. Once a new turn has begun that takes `force`, and
/// brings back only the files.
pub fn plan_redo(keeper: &dyn Keeper, log: &impl Logbook, force: bool) -> Result<Plan> {
    let planner = Planner::new(keeper, log, force)?;
    if let Some(unfinished) = planner.ledger.unfinished.clone().filter(|cut| cut.redone_at.is_some()) {
        return planner.finish(unfinished);
    }
    let revert = planner.ledger.reverts.last().cloned().ok_or(UndoError::NothingToRedo)?;
    if revert.is_stale && !force {
        return Err(UndoError::MovedOn);
    }
    let restoration = revert.files.map(|files| planner.restore(Request::Undo(vec![files]))).transpose();
    let restoration = match (restoration, planner.ledger.unfinished.clone()) {
        (Err(error), Some(unfinished)) if !error.may_pass() => return planner.give_up(&unfinished, &error),
        (restoration, _) => restoration?,
    };
    let step = Rewind::Redo {
        files: restoration.as_ref().map(|restoration| restoration.snapshot.clone()),
        displaced: restoration.as_ref().and_then(|restoration| restoration.displaced.clone()),
    };
    let parent = revert.left.filter(|_| !revert.is_stale).or(planner.head);
    let message = planner.all.iter().find(|entry| entry.id == revert.start).map(turns::message);
    let mut plan = planner.plan(Direction::Redo, revert.turn, step, parent, restoration);
    plan.preview.message = message;
    Ok(plan)
}

/// Fails with nothing touched if the plan has a conflict, or a file or the log has changed since it
/// was made. Afterwards the conversation is `log.entries()`, also if writing a file failed.
pub fn apply(plan: &Plan, keeper: &dyn Keeper, log: &mut impl Logbook) -> Result<()> {
    apply_steps(plan, keeper, log, usize::MAX).map(drop)
}

/// Whether a revert or redo was cut short, so that the files are partly one way and partly the other.
pub fn unfinished(log: &SessionLog) -> Result<bool> {
    Ok(Ledger::of(&log.all_entries()?).unfinished.is_some())
}

/// Stops after `limit` steps on disk, and says whether it came to the end first.
pub(crate) fn apply_steps(
    plan: &Plan,
    keeper: &dyn Keeper,
    log: &mut impl Logbook,
    limit: usize,
) -> Result<bool> {
    if log.read(SessionLog::head) != plan.head {
        return Err(UndoError::Outdated("the conversation".to_owned()));
    }
    let mut branch = || Ok(log.write(|log| log.branch(plan.parent, plan.records.clone()).map(drop))?);
    let Some(files) = &plan.restoration else { return branch().map(|()| true) };
    let effort = if plan.is_last_try { Effort::PastFailures } else { Effort::Steps(limit) };
    let ending = match keeper.restore(files, effort, &mut branch) {
        Ok(true) => Ok(true),
        Err(error) if plan.is_last_try && !error.may_pass() => Err(UndoError::GivenUp(error.cause())),
        unfinished => return unfinished,
    };
    log.write(|log| log.append(Record::Rewind(Rewind::Done)))?;
    ending
}

impl<'a> Planner<'a> {
    fn new(keeper: &'a dyn Keeper, log: &impl Logbook, force: bool) -> Result<Self> {
        let (all, head, owner) = log.read(|log| (log.all_entries(), log.head(), log.info().uuid.clone()));
        let all = all?;
        Ok(Self { keeper, head, owner, ledger: Ledger::of(&all), all, force })
    }

    fn restore(&self, request: Request) -> Result<Restoration> {
        self.keeper.plan(&self.owner, request, self.force)
    }

    fn finish(self, unfinished: Unfinished) -> Result<Plan> {
        let restoration = match self.restore(Request::Finish(unfinished.files.clone())) {
            Ok(restoration) => restoration,
            Err(error) if error.may_pass() => return Err(error),
            Err(error) => return self.give_up(&unfinished, &error),
        };
        let step =
            Rewind::Finish { files: restoration.snapshot.clone(), displaced: restoration.displaced.clone() };
        let (head, is_last_try) = (self.head, self.force);
        let plan = self.plan(unfinished.direction(), unfinished.turn, step, head, Some(restoration));
        Ok(Plan { is_last_try, ..plan })
    }

    /// Without this, a lost snapshot would leave the conversation unfinished for good.
    fn give_up(self, unfinished: &Unfinished, error: &UndoError) -> Result<Plan> {
        if !self.force {
            return Err(UndoError::Stuck(error.cause()));
        }
        let head = self.head;
        let mut plan = self.plan(unfinished.direction(), unfinished.turn, Rewind::Done, head, None);
        plan.preview.gives_up = Some(error.cause());
        Ok(plan)
    }

    fn plan(
        mut self,
        direction: Direction,
        turn: u32,
        step: Rewind,
        parent: Option<EntryId>,
        mut restoration: Option<Restoration>,
    ) -> Plan {
        let head = self.head;
        self.ledger.take(self.all.last().map_or(1, |last| last.id + 1), &step);
        let note = self.ledger.note_for(&path_to(&self.all, parent));
        let preview = Preview {
            direction,
            finishes: matches!(step, Rewind::Finish { .. }),
            turn,
            message: None,
            moves_conversation: parent != head,
            files: restoration
                .as_mut()
                .map(|restoration| std::mem::take(&mut restoration.files))
                .unwrap_or_default(),
            moved_from: restoration.as_ref().and_then(|restoration| restoration.moved_from.clone()),
            commits: Vec::new(),
            after_crash: false,
            has_unrecorded: false,
            gives_up: None,
        };
        Plan {
            preview,
            restoration,
            head,
            parent,
            records: [Record::Rewind(step)].into_iter().chain(note).collect(),
            is_last_try: false,
        }
    }
}
