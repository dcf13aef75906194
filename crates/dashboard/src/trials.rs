//! Trials: planning them, what they add up to, and adopting the pick.

use axum::Json;
use axum::extract::Path;
use prill_bench::Bench;
use prill_trials::report::{self, Adopted, Criterion, Detail, Pick, Report};
use prill_trials::{Known, Request, Trials};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::jobs::{Kind, Plan, Work};
use crate::refusal::{Refusal, Reply, Sent};
use crate::state::App;

/// As `prill bench trial`, but the page names no folder or file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wanted {
    contenders: Vec<String>,
    #[serde(default)]
    tasks: Vec<String>,
    repeat: Option<u32>,
    timeout_seconds: Option<f64>,
    max_cost: Option<f64>,
    concurrency: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Standings {
    #[serde(flatten)]
    report: Report,
    pick: Pick,
}

#[derive(Deserialize)]
pub(crate) struct Adoption {
    criterion: Criterion,
    /// Of the contender that the page showed as the pick.
    key: String,
}

pub(crate) async fn contenders(app: App) -> Reply<Vec<Known>> {
    app.read(|bench| Ok::<_, Refusal>(Trials::new(bench).known_contenders())).await.map(Json)
}

pub(crate) async fn plan(app: App, Sent(wanted): Sent<Wanted>) -> Reply<Plan<Value>> {
    let trials = Trials::new(&app.bench().await?).hiding(app.hidden.clone());
    app.jobs.forget_plan();
    let Wanted { contenders, tasks, repeat, timeout_seconds, max_cost, concurrency } = wanted;
    contenders.iter().try_for_each(|contender| check_settings(contender))?;
    let request =
        Request { contenders, tasks, repeat, timeout_seconds, max_cost, concurrency, ..Request::default() };
    let plan = trials.plan(&request).await?;
    let estimate =
        json!({ "summary": plan.estimate.summary, "missing": plan.missing.len(), "done": plan.done.len() });
    let warnings = plan.warnings.clone();
    let work = Work::new(Kind::Trials, |log, cancel| async move {
        let finished = plan.run(&|event| log.add(event), &cancel).await;
        finished.map(|it| json!({ "ending": it.ending, "missing": it.missing, "spent_usd": it.spent_usd }))
    });
    Ok(Json(app.jobs.offer(work, estimate, warnings)))
}

/// Any other setting could read a file into a request, or send a key elsewhere.
fn check_settings(contender: &str) -> Result<(), Refusal> {
    let is_allowed = |setting: &&str| match setting.split_once('=') {
        Some(("name", _) | ("agents_md", "none")) => true,
        Some((key, _)) => report::only_tunes(key),
        None => false,
    };
    contender.split(',').skip(1).find(|setting| !is_allowed(setting)).map_or(Ok(()), |setting| {
        let key = setting.split('=').next().unwrap_or_default();
        Err(Refusal::invalid(format!(
            "The page cannot give a contender `{key}`; define it under `bench.contenders`, or use `prill bench trial`."
        )))
    })
}

pub(crate) async fn standings(app: App, Sent(criterion): Sent<Criterion>) -> Reply<Standings> {
    let standings = move |bench: &Bench| {
        let report = Report::read(Trials::new(bench).store());
        Ok::<_, Refusal>(Standings { pick: report.pick(criterion), report })
    };
    app.read(standings).await.map(Json)
}

pub(crate) async fn read(app: App, Path(id): Path<String>) -> Reply<Detail> {
    app.read(move |bench| Detail::read(Trials::new(bench).store(), &id)).await.map(Json)
}

pub(crate) async fn adopt(app: App, Sent(wanted): Sent<Adoption>) -> Reply<Adopted> {
    let adopt = move |bench: &Bench| {
        let pick = Report::read(Trials::new(bench).store()).pick(wanted.criterion);
        if pick.chosen.as_ref().is_none_or(|chosen| chosen.key != wanted.key) {
            return Err(Refusal::conflict("The pick has changed with new trials; reload the page."));
        }
        Ok(report::adopt(bench, &pick)?)
    };
    app.edit(adopt).await.map(Json)
}
