//! The set: reading it, drafting a prompt, and saving one.

use axum::Json;
use axum::extract::Path;
use prill_bench::{Bench, DraftRequest, Prompt, Set};

use crate::models::check_servers;
use crate::refusal::{Refusal, Reply, Sent};
use crate::state::App;

pub(crate) async fn list(app: App) -> Reply<Set> {
    app.read(Bench::set).await.map(Json)
}

pub(crate) async fn save(app: App, Sent(prompt): Sent<Prompt>) -> Reply<Prompt> {
    let save = move |bench: &Bench| {
        let old = bench.set()?.prompts.into_iter().find(|old| old.id == prompt.id).unwrap_or_default();
        if reach(&prompt).any(|new| reach(&old).all(|known| known != new)) {
            return Err(Refusal::invalid(
                "The page cannot add or change a command or an image; edit the set's file for that.",
            ));
        }
        Ok(bench.save_prompt(prompt)?)
    };
    app.edit(save).await.map(Json)
}

/// The commands that a prompt runs, and the files that it sends.
fn reach(prompt: &Prompt) -> impl Iterator<Item = (&'static str, &String)> {
    let commands = prompt.checks.iter().filter_map(|check| Some(("command", check.command.as_ref()?)));
    commands.chain(prompt.images.iter().map(|image| ("image", image)))
}

pub(crate) async fn delete(app: App, Path(id): Path<u64>) -> Reply {
    app.edit(move |bench| bench.delete_prompt(id)).await.map(Json)
}

pub(crate) async fn draft(app: App, Sent(request): Sent<DraftRequest>) -> Reply<Prompt> {
    let bench = app.bench().await?;
    check_servers(bench.config(), request.model.as_slice()).await?;
    Ok(Json(bench.draft(&request).await?))
}
