//! `prill bench run` and `prill bench judge`.

use prill_bench::{Bench, Job, JudgeRequest, ModelChoice, RunList, RunRequest};
use prill_protocol::{Level, TurnStatus};
use prill_terminal::{Console, can_ask, table};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use super::arguments::{JudgeOptions, RunOptions, WorkOptions};
use super::progress::Progress;
use super::{jobs, results};
use crate::arguments::Options;
use crate::failure::Failure;

/// From this estimate up, a user at a terminal is asked first.
const WORTH_ASKING_USD: f64 = 1.0;
/// The same, for a model with no price.
const WORTH_ASKING_REQUESTS: usize = 100;

pub async fn run(
    bench: &Bench,
    wanted: RunOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let is_judged = wanted.judge || !wanted.work.judge_model.is_empty() || wanted.work.judge_url.is_some();
    let judges = if is_judged { judges(bench, &wanted.work)? } else { Vec::new() };
    let names =
        wanted.models.iter().chain(&options.model).map(|name| name.trim()).filter(|name| !name.is_empty());
    let with_provider =
        |name: &str| ModelChoice { provider: options.provider.clone(), ..ModelChoice::named(name) };
    let mut models: Vec<ModelChoice> = names.map(with_provider).collect();
    let job = match &wanted.resume {
        Some(runs) => {
            let job = match &runs[..] {
                [] => latest_unfinished(bench, &models, &judges, console).await?,
                runs => bench.plan_resume(&results::expand(bench, runs)?, &judges).await?,
            };
            console
                .notice(Level::Info, "Resuming, with the prompts and settings that each run started with.");
            job
        }
        None => {
            models.extend((models.is_empty() && options.provider.is_some()).then(|| with_provider("")));
            let prompt_ids = wanted.prompts.map(|ids| ids.0).unwrap_or_default();
            let RunOptions { categories, thinking, repeat, .. } = wanted;
            bench.plan_run(&RunRequest { models, prompt_ids, categories, thinking, repeat, judges }).await?
        }
    };
    // A run's file does not say which variable holds a key.
    let again = if wanted.work.judge_key_env.is_some() { " with the same --judge options" } else { "" };
    carry_out(bench, job, &wanted.work, &format!("`prill bench run --resume`{again}"), options, console).await
}

/// The runs that were started together last, or else the last such that have answers missing.
async fn latest_unfinished(
    bench: &Bench,
    models: &[ModelChoice],
    judges: &[ModelChoice],
    console: &mut Console,
) -> Result<Job, Failure> {
    let RunList { mut runs, warnings } = bench.runs()?;
    warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    let is_named = |name: &str| models.is_empty() || models.iter().any(|model| model.model.ends_with(name));
    runs.retain(|run| !run.about.is_example && is_named(&run.about.model));
    let batch = |timestamp: &str| {
        Vec::from_iter(runs.iter().filter(|run| run.timestamp == timestamp).map(|run| run.id.clone()))
    };
    let Some(latest) = runs.first() else {
        return Err(Failure::usage(format!(
            "there is no run to resume in {}; start one without --resume",
            bench.results_dir().display()
        )));
    };
    let job = bench.plan_resume(&batch(&latest.timestamp), judges).await;
    match runs.iter().find(|run| run.is_resumable).filter(|run| run.timestamp != latest.timestamp) {
        Some(run) if !job.as_ref().is_ok_and(|job| !job.estimate().lines.is_empty()) => {
            Ok(bench.plan_resume(&batch(&run.timestamp), judges).await?)
        }
        _ => Ok(job?),
    }
}

pub async fn judge(
    bench: &Bench,
    wanted: JudgeOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let runs = results::expand(bench, &wanted.runs)?;
    if let Some(judge) = &wanted.drop_judge {
        runs.iter().try_for_each(|id| bench.drop_judge(id, judge))?;
        return results::show(&bench.leaderboard_of(&runs)?, &wanted.work.gate, options, console);
    }
    if wanted.show_agreement {
        return disagreements(bench, &runs, options, console);
    }
    let request = JudgeRequest { runs, judges: judges(bench, &wanted.work)?, replace: wanted.replace };
    let job = bench.plan_judging(&request).await?;
    if job.estimate().lines.is_empty() {
        let causes = "Each answer has this judge's score already, has no rubric, or failed a check";
        console.notice(Level::Info, &format!("{causes}; --replace judges the first kind again."));
    }
    carry_out(bench, job, &wanted.work, "the same command", options, console).await
}

fn judges(bench: &Bench, wanted: &WorkOptions) -> Result<Vec<ModelChoice>, Failure> {
    let own = &bench.config().settings.bench.judge;
    let choice = |name: &str| match wanted.judge_url.is_some()
        || own.model.as_deref().is_none_or(|model| model == name)
    {
        true => ModelChoice {
            api_url: own.api_url.clone(),
            api_key_env: own.api_key_env.clone(),
            ..ModelChoice::named(name)
        },
        false => ModelChoice::named(name),
    };
    let named: Vec<_> = wanted
        .judge_model
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty())
        .map(choice)
        .collect();
    Ok(if named.is_empty() { vec![bench.required_judge()?] } else { named })
}

fn disagreements(
    bench: &Bench,
    runs: &[String],
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let (mut rows, mut items, mut compared) = (Vec::new(), Vec::new(), 0);
    for id in runs {
        let run = bench.run(id)?;
        for case in run.results.iter().filter(|case| case.judgments.len() > 1) {
            compared += 1;
            if case.judge_agreement.is_some_and(|spread| spread > 0) {
                let scores =
                    case.judgments.iter().filter_map(|it| Some(format!("{} {}", it.judge_model, it.score?)));
                rows.push([
                    run.model.clone(),
                    format!("{}. {}", case.id, case.title),
                    scores.collect::<Vec<_>>().join(", "),
                ]);
                items.push(json!({"run": id, "prompt_id": case.id, "judgments": case.judgments}));
            }
        }
    }
    if options.json {
        console.print_json(&json!({"compared": compared, "disagreements": items}));
    } else {
        let agreed = compared - rows.len();
        console.print(&format!(
            "{}The judges agree on {agreed} of the {compared} answers that have several.",
            table(rows)
        ));
    }
    Ok(0)
}

/// `again` is how to do what is left undone.
async fn carry_out(
    bench: &Bench,
    job: Job,
    wanted: &WorkOptions,
    again: &str,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    job.warnings().iter().for_each(|warning| console.notice(Level::Warning, warning));
    let estimate = job.estimate();
    if options.json {
        jobs::print_event("estimate", json!(estimate), console);
    } else if wanted.estimate {
        let lines = estimate.lines.iter().map(|line| {
            [
                line.model.clone(),
                format!("{} {}", line.requests, if line.is_judge { "to judge" } else { "to answer" }),
                jobs::likely_cost(line.usd),
            ]
        });
        console.print(&(table(lines) + &estimate.summary));
    } else {
        console.notice(Level::Info, &estimate.summary);
    }
    if wanted.estimate {
        return Ok(0);
    }
    if estimate.has_unpriced && bench.config().settings.app.max_cost.is_some() {
        console.notice(Level::Warning, "The cap on cost cannot count a model that has no price.");
    }
    let is_unbounded =
        estimate.lines.iter().any(|line| line.usd.is_none() && line.requests > WORTH_ASKING_REQUESTS);
    let may_be_dear =
        estimate.usd >= WORTH_ASKING_USD || estimate.max_usd >= 10.0 * WORTH_ASKING_USD || is_unbounded;
    if may_be_dear && can_ask() && !options.yes && !options.json && !jobs::may_go_ahead(console)? {
        return Ok(TurnStatus::Interrupted.exit_code());
    }

    let (cancel, (sender, mut events)) = (jobs::cancel_on_signal()?, unbounded_channel());
    // On the worker, so that a slow terminal adds nothing to a model's times.
    let running = tokio::spawn(async move { job.run(&move |event| _ = sender.send(event), &cancel).await });
    let mut progress = Progress::new(&estimate);
    while let Some(event) = events.recv().await {
        if options.json { console.print_json(&event) } else { progress.show(event, console) }
    }
    drop(progress);
    let finished = running.await.map_err(Failure::new)??;

    let board = bench.leaderboard_of(&finished.runs)?;
    if options.json {
        let mut line = json!(finished);
        line["groups"] = json!(board.groups);
        jobs::print_event("result", line, console);
    } else {
        console.print(&results::tables(&board));
        let spent = jobs::spent(finished.spent_usd);
        let files = finished.runs.iter().map(|id| {
            if bench.config().cwd.join(id).exists() { id.into() } else { bench.results_dir().join(id) }
        });
        let files =
            files.map(|path| path.strip_prefix(&bench.config().cwd).unwrap_or(&path).display().to_string());
        console.notice(Level::Info, &format!("{spent}Saved {}", files.collect::<Vec<_>>().join(", ")));
    }
    let unfinished = jobs::report_rest(finished.ending, finished.failures, again, console);
    Ok(unfinished.unwrap_or_else(|| results::gate(&board, &wanted.gate, console)))
}
