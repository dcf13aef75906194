//! Saved runs, and the leaderboard that they make.

use axum::Json;
use axum::extract::Path;
use prill_bench::{Comparison, ExportFormat, Filter, Leaderboard, Metric, Run, RunList};
use serde::Deserialize;

use crate::refusal::{Reply, Sent};
use crate::state::App;

#[derive(Deserialize)]
pub(crate) struct Pair {
    first: Vec<String>,
    second: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Export {
    runs: Vec<String>,
    format: ExportFormat,
}

pub(crate) async fn leaderboard(app: App, Sent(filter): Sent<Filter>) -> Reply<Leaderboard> {
    app.warm_up().await;
    let mut board = app.read(move |bench| bench.leaderboard(&filter)).await?;
    // A third of the answer, and the page has no use for it.
    board.groups.iter_mut().flat_map(|group| &mut group.rows).for_each(|row| row.prompt_scores.clear());
    Ok(Json(board))
}

pub(crate) async fn compare(app: App, Sent(pair): Sent<Pair>) -> Reply<Comparison> {
    app.read(move |bench| bench.compare(&pair.first, &pair.second, Metric::Score)).await.map(Json)
}

pub(crate) async fn export(app: App, Sent(export): Sent<Export>) -> Reply<String> {
    app.read(move |bench| bench.export(&export.runs, export.format)).await.map(Json)
}

pub(crate) async fn list(app: App) -> Reply<RunList> {
    app.read(|bench| bench.runs()).await.map(Json)
}

pub(crate) async fn read(app: App, Path(id): Path<String>) -> Reply<Run> {
    app.read(move |bench| bench.run(&id)).await.map(Json)
}

pub(crate) async fn delete(app: App, Path(id): Path<String>) -> Reply {
    app.edit(move |bench| bench.delete_run(&id)).await.map(Json)
}

pub(crate) async fn tag(app: App, Path(id): Path<String>, Sent(tags): Sent<Vec<String>>) -> Reply {
    app.edit(move |bench| bench.set_tags(&id, &tags)).await.map(Json)
}

pub(crate) async fn mute(app: App, Path(id): Path<String>, Sent(is_muted): Sent<bool>) -> Reply {
    app.edit(move |bench| bench.set_muted(&id, is_muted)).await.map(Json)
}
