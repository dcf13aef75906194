//! The bench in a browser: a loopback server and its page. Scores come from `prill-bench`
//! and `prill-trials` as they are.

mod assets;
mod connections;
mod guard;
mod jobs;
mod models;
mod planning;
mod prompts;
mod refusal;
mod runs;
mod settings;
mod state;
mod tasks;
mod trials;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::{delete, get, post, put};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use prill_bench::Bench;

use crate::guard::Guard;
use crate::state::Shared;

/// A dashboard that has its port, and does not answer yet.
pub struct Dashboard {
    listener: TcpListener,
    guard: Arc<Guard>,
    shared: Arc<Shared>,
}

impl Dashboard {
    /// Port 0 takes any free one. `hidden` are more places that no contender may read.
    pub fn bind(bench: Bench, port: u16, hidden: Vec<PathBuf>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let guard = Arc::new(Guard::new(listener.local_addr()?.port()));
        Ok(Self { listener, guard, shared: Arc::new(Shared::new(bench, hidden)) })
    }

    /// Whoever has it can spend the user's money, until this dashboard stops.
    pub fn link(&self) -> String {
        self.guard.link()
    }

    /// For a browser's command line, which other users of the machine can read.
    pub fn single_use_link(&self) -> String {
        self.guard.single_use_link()
    }

    /// Answers until `stop`, and then stops the job that is running, which can be resumed.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        // While the browser starts.
        let shared = self.shared.clone();
        tokio::spawn(async move { shared.warm_up().await });
        let router = routes()
            .layer(DefaultBodyLimit::max(refusal::MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(self.guard, guard::check))
            .with_state(self.shared.clone());
        tokio::select! {
            served = axum::serve(listener, router) => served?,
            () = stop => {}
        }
        self.shared.jobs.stop_all().await;
        Ok(())
    }
}

fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/api/leaderboard", post(runs::leaderboard))
        .route("/api/compare", post(runs::compare))
        .route("/api/export", post(runs::export))
        .route("/api/runs", get(runs::list))
        .route("/api/runs/{id}", get(runs::read).delete(runs::delete))
        .route("/api/runs/{id}/tags", put(runs::tag))
        .route("/api/runs/{id}/muted", put(runs::mute))
        .route("/api/prompts", get(prompts::list).post(prompts::save))
        .route("/api/prompts/{id}", delete(prompts::delete))
        .route("/api/draft", post(prompts::draft))
        .route("/api/plan", post(planning::plan))
        .route("/api/jobs", post(jobs::start))
        .route("/api/jobs/{kind}", get(jobs::status).delete(jobs::stop))
        .route("/api/jobs/{kind}/events", get(jobs::events))
        .route("/api/tasks", get(tasks::list))
        .route("/api/mine", post(tasks::mine))
        .route("/api/contenders", get(trials::contenders))
        .route("/api/plan-trials", post(trials::plan))
        .route("/api/standings", post(trials::standings))
        .route("/api/trials/{id}", get(trials::read))
        .route("/api/adopt", post(trials::adopt))
        .route("/api/models", get(models::list))
        .route("/api/settings", get(settings::read).put(settings::change))
        .route("/api/providers", get(connections::list).post(connections::save))
        .route("/api/providers/{name}", delete(connections::forget))
        .route("/api/connection/models", post(connections::models))
        .route("/api/connection/test", post(connections::test))
        .fallback(get(assets::serve))
}
