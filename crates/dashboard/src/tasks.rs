//! The project's tasks, and mining more.

use std::sync::Arc;

use axum::Json;
use prill_bench::Bench;
use prill_tasks::{About, MineEvent, MineRequest, Task};
use prill_trials::Trials;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::jobs::{Kind, Work};
use crate::refusal::{Refusal, Reply, Sent};
use crate::state::App;

#[derive(Serialize)]
pub(crate) struct TaskList {
    folder: String,
    tasks: Vec<Listed>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    instruction: String,
    about: Option<About>,
}

/// As `prill bench mine`, but the page names no folder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mining {
    last: Option<usize>,
    setup: Option<String>,
    test: Option<String>,
    model: Option<String>,
    #[serde(default)]
    no_model: bool,
}

pub(crate) async fn list(app: App) -> Reply<TaskList> {
    let list = |bench: &Bench| {
        let folder = Trials::new(bench).tasks_dir();
        let mut list = TaskList { folder: folder.display().to_string(), tasks: vec![], warnings: vec![] };
        if folder.exists() {
            let loaded = prill_tasks::load_all(&folder)?;
            let listed = |Task { name, instruction, about, .. }| Listed { name, instruction, about };
            list.tasks.extend(loaded.tasks.into_iter().map(listed));
            list.warnings
                .extend(loaded.refused.iter().map(|it| format!("{} is left out: {}", it.name, it.reason)));
        }
        Ok::<_, Refusal>(list)
    };
    app.read(list).await.map(Json)
}

pub(crate) async fn mine(app: App, Sent(wanted): Sent<Mining>) -> Reply {
    let bench = app.bench().await?;
    let Mining { last, setup, test, model, no_model } = wanted;
    let out = Some(Trials::new(&bench).tasks_dir());
    let max_cost = bench.config().settings.app.max_cost;
    let request = MineRequest { last, setup, test, out, model, no_model, max_cost, ..MineRequest::default() };
    let config = Arc::new(bench.config().clone());
    let work = Work::new(Kind::Mining, |log, cancel| async move {
        let on_event = |event: MineEvent| {
            let mut told = json!(event);
            if let MineEvent::Decided(decision) = event {
                told["label"] = json!(decision.reason.map(|reason| reason.to_string()));
            }
            log.add(told);
        };
        prill_tasks::mine(config, &request, &on_event, &cancel).await
    });
    app.jobs.start(|| Ok(work))
}
