//! Doing a job: all the answers first, and then the judging.
//!
//! Each cloud provider is a lane, and the lanes run side by side. All local servers share one lane,
//! where models take turns, since they share the hardware.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{BoxFuture, FutureExt, try_join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use indexmap::IndexMap;
use prill_config::Config;
use prill_llm::ErrorKind;
use prill_protocol::Ending;
use tokio_util::sync::CancellationToken;

use super::{Event, Finished, Job, Place, Sheet, StartedRun, owed_rubric};
use crate::ask::{self, Trail};
use crate::files::Flush;
use crate::models::Speaker;
use crate::run::file::Writer;
use crate::set::ready::Ready;
use crate::{About, Case, JudgeError, JudgeRecord, Prompt, PromptHeading, Result, Rubric, judge, text};

/// A model is given up after this many refusals in a row that the next request would get too.
const PATIENCE: usize = 3;
const MAX_NAME_BYTES: usize = 120;

impl Job {
    /// Saves each case as it ends. A cancel drops the requests in flight.
    pub async fn run(
        self,
        on_event: &(dyn Fn(Event) + Send + Sync),
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        let timestamp = jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S").to_string();
        let mut open = Vec::new();
        for sheet in &self.sheets {
            match self.open(sheet, &timestamp) {
                Ok(run) => open.push(run),
                Err(error) => return close(open).and(Err(error)),
            }
        }
        let work = Work { config: Arc::new(self.bench.config().clone()), on_event, tally: Mutex::default() };
        on_event(started(&open));
        let outcome = cancel.run_until_cancelled(work.all(&open)).await;

        let tally = work.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        let unanswered: usize = open.iter().map(|run| run.sheet.to_ask(&lock(&run.writer).run).len()).sum();
        let runs = open.iter().map(|run| run.id.clone()).collect();
        let closed = close(open);
        let ending = match outcome.transpose()? {
            None => Ending::Cancelled,
            Some(()) if tally.is_capped => Ending::Capped,
            Some(()) => Ending::Complete,
        };
        closed.map(|()| Finished {
            runs,
            ending,
            failures: unanswered + tally.unjudged,
            spent_usd: tally.spent_usd,
        })
    }

    fn open<'a>(&self, sheet: &'a Sheet, timestamp: &str) -> Result<OpenRun<'a>> {
        let (id, writer) = match &sheet.place {
            Place::Saved { id, path } => (id.clone(), Writer::open(path)?),
            Place::New { suffix } => {
                let run = crate::Run { timestamp: timestamp.to_owned(), ..sheet.run.clone() };
                let model = run.model.replace(|c: char| !c.is_alphanumeric() && !"-.:@+".contains(c), "_");
                let think = run.thinking_budget.map(|budget| format!("_think{budget}")).unwrap_or_default();
                let stem =
                    format!("eval_{}{think}_{timestamp}{suffix}", prill_text::tail(&model, MAX_NAME_BYTES));
                let writer = Writer::create(&self.bench.results_dir(), &stem, run)?;
                (writer.path.file_name().unwrap_or_default().to_string_lossy().into_owned(), writer)
            }
        };
        Ok(OpenRun { id, sheet, replaces: self.replaces, writer: Mutex::new(writer) })
    }
}

struct OpenRun<'a> {
    id: String,
    sheet: &'a Sheet,
    replaces: bool,
    writer: Mutex<Writer>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn started(open: &[OpenRun]) -> Event {
    let run = |open: &OpenRun| {
        let run = &lock(&open.writer).run;
        let to_ask = open.sheet.to_ask(run).iter().map(|ready| ready.prompt.number()).collect();
        StartedRun { id: open.id.clone(), label: About::of(&open.id, run).label, to_ask }
    };
    let prompts = open.iter().flat_map(|run| run.sheet.prompts.iter()).map(|ready| &ready.prompt);
    let prompts: IndexMap<u64, &Prompt> = prompts.map(|prompt| (prompt.number(), prompt)).collect();
    let heading = |(id, it): (u64, &Prompt)| PromptHeading {
        id,
        title: it.title.clone(),
        category: it.category.clone(),
    };
    Event::Started {
        runs: open.iter().map(run).collect(),
        prompts: prompts.into_iter().map(heading).collect(),
    }
}

/// Closes every one, and returns the first error.
fn close(open: Vec<OpenRun>) -> Result<()> {
    let close = |open: OpenRun| {
        let mut writer = open.writer.into_inner().unwrap_or_else(PoisonError::into_inner);
        let run = &mut writer.run;
        if !open.sheet.judges.is_empty() && !run.judges.is_empty() {
            run.adopt_flat_judgments();
            // A judge that scored nothing is not the run's, unless there was nothing for it to score.
            let cases = || run.results.iter();
            let has_scored =
                |name: &str| cases().flat_map(|case| &case.judgments).any(|it| it.judge_model == name);
            let has_failed =
                |name: &str| cases().flat_map(|case| &case.judge_errors).any(|it| it.judge_model == name);
            let was_asked = |name: &str| open.sheet.judges.iter().any(|judge| judge.name() == name);
            let stays = |it: &&JudgeRecord| {
                has_scored(&it.model) || (was_asked(&it.model) || !open.replaces) && !has_failed(&it.model)
            };
            run.judges = run.judges.iter().filter(stays).cloned().collect();
            run.settle();
        }
        writer.close()
    };
    Vec::from_iter(open.into_iter().map(close)).into_iter().collect()
}

struct Work<'a> {
    config: Arc<Config>,
    on_event: &'a (dyn Fn(Event) + Send + Sync),
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    spent_usd: f64,
    is_capped: bool,
    unjudged: usize,
    /// By [`key`].
    refusals: IndexMap<String, usize>,
    said: HashSet<String>,
}

fn key(speaker: &Speaker) -> String {
    format!("{} {}", speaker.url(), speaker.name())
}

/// Its future takes kilobytes, so that is made only when its turn comes.
type Task<'a> = Box<dyn FnOnce() -> BoxFuture<'a, Result<()>> + Send + 'a>;

/// Requests to one model or one provider, none of which has started.
struct Batch<'a> {
    speaker: &'a Speaker,
    tasks: Vec<Task<'a>>,
}

impl Work<'_> {
    async fn all(&self, open: &[OpenRun<'_>]) -> Result<()> {
        let mut tasks = Vec::<(_, Task)>::new();
        for run in open {
            let Some(speaker) = &run.sheet.speaker else { continue };
            for ready in run.sheet.to_ask(&lock(&run.writer).run) {
                tasks.push((speaker, Box::new(move || self.answer(run, speaker, ready).boxed())));
            }
        }
        self.in_lanes(tasks, true).await?;

        let mut tasks = Vec::<(_, Task)>::new();
        for run in open.iter().filter(|run| !run.sheet.judges.is_empty()) {
            let writer = &mut *lock(&run.writer);
            enrol_judges(writer, run.sheet)?;
            for (judge, ready) in
                run.sheet.judges.iter().flat_map(|judge| run.sheet.prompts.iter().map(move |it| (judge, it)))
            {
                let prompt = &ready.prompt;
                if let Some(rubric) = writer
                    .case(prompt.number())
                    .and_then(|case| owed_rubric(prompt, case, judge, run.replaces))
                {
                    tasks.push((judge, Box::new(move || self.judge(run, judge, prompt, rubric).boxed())));
                    mark_unjudged(writer, prompt.number(), judge)?;
                }
            }
        }
        lock(&self.tally).unjudged = tasks.len();
        self.in_lanes(tasks, false).await
    }

    async fn in_lanes<'a>(&self, tasks: Vec<(&'a Speaker, Task<'a>)>, is_timed: bool) -> Result<()> {
        let mut lanes = IndexMap::<Option<&str>, IndexMap<String, Batch>>::new();
        for (speaker, task) in tasks {
            let endpoint = speaker.endpoint();
            let (lane, turn) = if endpoint.is_local {
                (None, key(speaker))
            } else {
                (Some(&*endpoint.provider), String::new())
            };
            lanes
                .entry(lane)
                .or_default()
                .entry(turn)
                .or_insert(Batch { speaker, tasks: Vec::new() })
                .tasks
                .push(task);
        }
        let mut running = Vec::new();
        for batches in lanes.into_values() {
            running.push(self.lane(batches.into_values().collect(), is_timed));
        }
        try_join_all(running).await.map(drop)
    }

    async fn lane(&self, batches: Vec<Batch<'_>>, is_timed: bool) -> Result<()> {
        for Batch { speaker, tasks } in batches {
            if is_timed && speaker.endpoint().is_local && self.may_ask(speaker) {
                (self.on_event)(Event::WarmingUp { model: speaker.name().to_owned() });
                ask::warm_up(speaker).await;
            }
            let (mut waiting, mut running) = (tasks.into_iter(), FuturesUnordered::new());
            for task in waiting.by_ref().take(speaker.concurrency.max(1)) {
                running.push(task());
            }
            while let Some(outcome) = running.next().await {
                outcome?;
                running.extend(waiting.next().map(|task| task()));
            }
        }
        Ok(())
    }

    fn may_ask(&self, speaker: &Speaker) -> bool {
        let mut tally = lock(&self.tally);
        tally.is_capped |= self.config.settings.app.max_cost.is_some_and(|cap| tally.spent_usd >= cap);
        !tally.is_capped && tally.refusals.get(&key(speaker)).is_none_or(|count| *count < PATIENCE)
    }

    fn account(&self, speaker: &Speaker, mut trail: Trail) {
        let mut tally = lock(&self.tally);
        tally.spent_usd += trail.spend.priced_usd;
        let refusals = tally.refusals.entry(key(speaker)).or_default();
        match trail.failure {
            Some(ErrorKind::Auth | ErrorKind::UnknownModel | ErrorKind::Quota | ErrorKind::Unreachable) => {
                *refusals += 1
            }
            _ if *refusals < PATIENCE => *refusals = 0,
            _ => {}
        }
        if *refusals >= PATIENCE {
            trail.notices.push(format!(
                "{} failed {PATIENCE} times in a row, so it is not asked again.",
                speaker.name()
            ));
        }
        trail.notices.retain(|notice| tally.said.insert(notice.clone()));
        drop(tally);
        trail.notices.into_iter().for_each(|message| (self.on_event)(Event::Notice { message }));
    }

    async fn answer(&self, open: &OpenRun<'_>, speaker: &Speaker, ready: &Ready) -> Result<()> {
        if !self.may_ask(speaker) {
            return Ok(());
        }
        let (run, prompt_id) = (open.id.clone(), ready.prompt.number());
        (self.on_event)(Event::Asking { run: run.clone(), prompt_id });
        let (case, trail) = ask::ask(speaker, ready, &self.config).await;
        let Case { status, score, elapsed_seconds: seconds, .. } = case;
        let error = case.error.clone();
        lock(&open.writer).save(case)?;
        (self.on_event)(Event::Answered { run, prompt_id, status, score, seconds, error });
        self.account(speaker, trail);
        Ok(())
    }

    async fn judge(
        &self,
        open: &OpenRun<'_>,
        judge: &Speaker,
        prompt: &Prompt,
        rubric: &Rubric,
    ) -> Result<()> {
        let (run, prompt_id, name) = (open.id.clone(), prompt.number(), judge.name().to_owned());
        let case = lock(&open.writer).case(prompt_id).cloned();
        let Some(case) = case.filter(|_| self.may_ask(judge)) else { return Ok(()) };
        (self.on_event)(Event::Judging { run: run.clone(), prompt_id, judge: name.clone() });
        let (outcome, trail) = judge::judge(judge, prompt, rubric, &case).await;

        let mut writer = lock(&open.writer);
        // Another judge may have scored it meanwhile.
        let mut case = writer.case(prompt_id).cloned().unwrap_or(case);
        case.judge_errors.retain(|error| error.judge_model != name);
        let error = outcome.as_ref().err().cloned();
        match outcome {
            Ok(judgment) => {
                let stays =
                    |other: &str| !open.replaces || open.sheet.judges.iter().any(|own| own.name() == other);
                case.judgments.retain(|old| old.judge_model != name && stays(&old.judge_model));
                case.judgments.push(judgment);
                lock(&self.tally).unjudged -= 1;
            }
            Err(error) => {
                case.judge_errors.push(JudgeError { judge_model: name.clone(), error, at: text::now() })
            }
        }
        case.rescore(true);
        let score = case.score;
        writer.save(case)?;
        drop(writer);
        (self.on_event)(Event::Judged { run, prompt_id, judge: name, score, error });
        self.account(judge, trail);
        Ok(())
    }
}

/// Until the judge has answered, so that an interrupted run does not keep the 3 of a passed check.
fn mark_unjudged(writer: &mut Writer, prompt_id: u64, judge: &Speaker) -> Result<()> {
    let Some(mut case) = writer.case(prompt_id).cloned() else { return Ok(()) };
    case.judge_errors.retain(|error| error.judge_model != judge.name());
    let error = "It has not been judged yet; resume the run.".to_owned();
    case.judge_errors.push(JudgeError { judge_model: judge.name().to_owned(), error, at: text::now() });
    case.rescore(true);
    writer.save(case)
}

fn enrol_judges(writer: &mut Writer, sheet: &Sheet) -> Result<()> {
    let mut prompts: Vec<&Prompt> = sheet.prompts.iter().map(|ready| &ready.prompt).collect();
    prompts.sort_by_key(|prompt| prompt.id);
    let version = judge::scoring_version(prompts.iter().filter_map(|prompt| prompt.rubric.as_ref()));
    writer.run.adopt_flat_judgments();
    for judge in &sheet.judges {
        writer.run.judges.retain(|record| record.model != judge.name());
        writer.run.judges.push(JudgeRecord {
            model: judge.name().to_owned(),
            url: judge.url(),
            judged_at: text::now(),
            scoring_version: version.clone(),
            ..JudgeRecord::default()
        });
    }
    writer.write(Flush::Later)
}
