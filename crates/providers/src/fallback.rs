//! `models.fallbacks`: other models to ask when one cannot answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use prill_config::{Config, Provenance, Source};
use prill_llm::{Delta, Endpoint, ErrorKind, LlmError, Model, Request};
use prill_protocol::AssistantMessage;
use tokio::sync::OnceCell;

use crate::resolve::resolve_alone;
use crate::target::is_untrusted;
use crate::{Choice, ProviderError, Resolved};

/// `first` with the fallbacks behind it. They also stand in for a server that is down from the
/// start, but never for bad settings.
pub(crate) async fn behind(
    config: &Config,
    first: Result<Resolved, ProviderError>,
) -> Result<Resolved, ProviderError> {
    let mut names = config.settings.models.fallbacks.iter();
    let mut resolved = match first {
        Ok(resolved) => resolved,
        Err(error) if error.is_bad_settings() => return Err(error),
        Err(error) => loop {
            let Some(name) = names.next() else { return Err(error) };
            if let Ok(mut resolved) = resolve_name(config, name).await {
                resolved.notices.insert(0, format!("{} {error}", switch_notice(resolved.model.endpoint())));
                break resolved;
            }
        },
    };
    let spares: Vec<_> = names.map(|name| (name.clone(), OnceCell::new())).collect();
    if !spares.is_empty() {
        let (config, first, active) = (config.clone(), resolved.model, AtomicUsize::new(0));
        resolved.model = Arc::new(Fallbacks { config, first, spares, active });
    }
    Ok(resolved)
}

pub(crate) async fn resolve_name(config: &Config, name: &str) -> Result<Resolved, ProviderError> {
    resolve_alone(&without_overrides(config), &Choice { provider: None, model: Some(name.to_owned()) }).await
}

/// Flags and DEFAULT_PROVIDER are meant for the first model, so here they count as no more than `app`.
fn without_overrides(config: &Config) -> Config {
    let mut plain = Config { provenance: Provenance::default(), ..config.clone() };
    let is_flag = |key: &str| config.source(&format!("app.{key}")) == Source::Flag;
    let app = &mut plain.settings.app.model;
    if app.provider.is_none()
        && ["api_key", "api_key_env", "api_key_command", "base_url"].into_iter().any(is_flag)
    {
        (app.api_key, app.api_key_env, app.api_key_command, app.base_url) = (None, None, None, None);
    }
    // Without its source, an untrusted project's model could name a provider.
    let is_projects = |key: &str| is_untrusted(config, &config.source(key));
    app.model.take_if(|_| is_projects("app.model"));
    for (name, profile) in &mut plain.settings.models.profiles {
        profile
            .model
            .take_if(|_| profile.provider.is_none() && is_projects(&format!("models.profiles.{name}.model")));
    }
    plain
}

fn switch_notice(next: &Endpoint) -> String {
    format!("Falling back to {}/{}.", next.provider, next.model)
}

struct Fallbacks {
    config: Config,
    first: Arc<dyn Model>,
    spares: Vec<(String, OnceCell<Arc<dyn Model>>)>,
    /// The one that answered last, counting `first` as 0. It stays in use, which keeps its cache warm
    /// and spares each request the retries of one that is down.
    active: AtomicUsize,
}

impl Fallbacks {
    fn spare(&self, place: usize) -> Option<&(String, OnceCell<Arc<dyn Model>>)> {
        self.spares.get(place.checked_sub(1)?)
    }

    /// `notices` gets what there is to say of one that is used for the first time.
    async fn model(&self, place: usize, notices: &mut Vec<String>) -> Result<&Arc<dyn Model>, String> {
        let Some((name, cell)) = self.spare(place) else { return Ok(&self.first) };
        let resolve = async {
            let resolved = resolve_name(&self.config, name).await?;
            *notices = resolved.notices;
            Ok(resolved.model)
        };
        cell.get_or_try_init(|| resolve)
            .await
            .map_err(|error: ProviderError| format!("The fallback {name} is skipped. {error}"))
    }
}

#[async_trait]
impl Model for Fallbacks {
    fn endpoint(&self) -> &Endpoint {
        let spare = self.spare(self.active.load(Ordering::Relaxed)).and_then(|(_, cell)| cell.get());
        spare.unwrap_or(&self.first).endpoint()
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<AssistantMessage, LlmError> {
        let (start, count) = (self.active.load(Ordering::Relaxed), self.spares.len() + 1);
        let mut tried = Vec::new();
        let mut failure: Option<LlmError> = None;
        let mut has_streamed = false;
        for place in (start..count).chain(0..start) {
            let mut notices = Vec::new();
            let model = match self.model(place, &mut notices).await {
                Ok(model) => model,
                Err(notice) => {
                    on_delta(Delta::Notice(notice));
                    continue;
                }
            };
            let endpoint = model.endpoint();
            if tried.contains(&(&endpoint.base_url, &endpoint.model, &endpoint.key_source)) {
                continue;
            }
            tried.push((&endpoint.base_url, &endpoint.model, &endpoint.key_source));
            if let Some(LlmError { message: cause, .. }) = failure {
                let mut notice = switch_notice(endpoint);
                // Only a retry voids what has been shown.
                if std::mem::take(&mut has_streamed) {
                    let (attempt, max_attempts) = (tried.len() as u32, count as u32);
                    on_delta(Delta::Retry { attempt, max_attempts, wait: Duration::ZERO, cause });
                } else {
                    notice = format!("{notice} {cause}");
                }
                on_delta(Delta::Notice(notice));
            }
            notices.into_iter().map(Delta::Notice).for_each(&mut *on_delta);
            let mut watch = |delta| {
                match delta {
                    Delta::Text(_) | Delta::Reasoning(_) => has_streamed = true,
                    Delta::Retry { .. } => has_streamed = false,
                    _ => {}
                }
                on_delta(delta);
            };
            match model.reply(request, &mut watch).await {
                Err(error) if another_model_may_help(error.kind) => failure = Some(error),
                outcome => {
                    self.active.store(place, Ordering::Relaxed);
                    return outcome;
                }
            }
        }
        Err(failure.expect("the active model was tried"))
    }
}

/// An overflow is for compaction to mend, and a refused request would be refused again.
fn another_model_may_help(kind: ErrorKind) -> bool {
    !matches!(kind, ErrorKind::Overflow | ErrorKind::Rejected)
}
