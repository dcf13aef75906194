//! Pricing a run of prompts, its judging or its rest.

use axum::Json;
use prill_bench::{Bench, Estimate, JudgeRequest, ModelChoice, RunRequest};
use serde::Deserialize;

use crate::jobs::{Kind, Plan, Work};
use crate::models::check_servers;
use crate::refusal::{Reply, Sent};
use crate::state::App;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wanted {
    Run(RunRequest),
    Judge(JudgeRequest),
    Resume(Vec<String>),
}

pub(crate) async fn plan(app: App, Sent(wanted): Sent<Wanted>) -> Reply<Plan<Estimate>> {
    let bench = app.bench().await?;
    app.jobs.forget_plan();
    let job = match wanted {
        Wanted::Run(mut request) => {
            check_servers(bench.config(), &[&request.models[..], &request.judges].concat()).await?;
            complete_default_judge(&bench, &mut request.judges);
            bench.plan_run(&request).await?
        }
        Wanted::Judge(mut request) => {
            check_servers(bench.config(), &request.judges).await?;
            complete_default_judge(&bench, &mut request.judges);
            bench.plan_judging(&request).await?
        }
        Wanted::Resume(runs) => bench.plan_resume(&runs, &[]).await?,
    };
    let (estimate, warnings) = (job.estimate(), job.warnings().to_vec());
    let work =
        Work::new(Kind::Run, |log, cancel| async move { job.run(&|event| log.add(event), &cancel).await });
    Ok(Json(app.jobs.offer(work, estimate, warnings)))
}

/// The page knows the judge in the settings by its name alone, and not by its URL.
fn complete_default_judge(bench: &Bench, judges: &mut [ModelChoice]) {
    let Some(default) = bench.default_judge() else { return };
    let bare = ModelChoice::named(&default.model);
    judges.iter_mut().filter(|judge| **judge == bare).for_each(|judge| judge.clone_from(&default));
}
