//! `/model`.

use futures_util::future::join_all;
use prill_config::Config;
use prill_llm::ToolCalls;
use prill_protocol::{Event, Item, Level, grouped};
use prill_providers::{Choice, ProviderError, Resolved};

use super::{Said, choices, first_word};
use crate::gate::Guards;
use crate::session::Session;

/// How models did on this project's tasks, the best first. It reads the disk, so only the picker calls it.
pub type Scores = fn(&Config) -> Vec<Score>;

pub struct Score {
    /// As `provider/id`.
    pub model: String,
    /// The profile that it was tried as.
    pub profile: Option<String>,
    pub summary: String,
}

pub(super) async fn model(session: &mut Session, arguments: &str) -> Said {
    match first_word(arguments) {
        ("", _) if session.guards.consent.can_ask => pick(session).await,
        ("" | "list" | "show", "") => list(session).await,
        ("set-main" | "set-sub", "") => {
            Err(format!("name a profile, as in `/model {arguments} fast`").into())
        }
        ("set-main", name) => set_main(session, name).await,
        ("set-sub", name) => set_sub(session, name).await,
        _ => switch(session, arguments).await,
    }
}

async fn switch(session: &mut Session, name: &str) -> Said {
    Ok(describe(&*session.model.choose(named(name)).await?))
}

fn named(name: &str) -> Choice {
    Choice { provider: None, model: Some(name.to_owned()) }
}

async fn list(session: &mut Session) -> Said {
    let resolved = session.model.get().await?;
    let mut lines = vec![describe(&resolved)];
    lines.extend(session.guards.sub_model().map(|name| format!("Sub-agents: {name}")));
    let profiles = profiles(&session.guards.config, resolved.profile.as_deref());
    if !profiles.is_empty() {
        let rows = profiles.into_iter().map(|item| (item.is_current, item.value, item.detail));
        lines.push(format!("Profiles:\n{}", choices(rows)));
    }
    Ok(lines.join("\n"))
}

fn profiles(config: &Config, current: Option<&str>) -> Vec<Item> {
    let item = |name: &String| {
        let settings = config.model_settings(Some(name));
        let model: Vec<String> = [settings.provider, settings.model].into_iter().flatten().collect();
        Item { is_current: current == Some(name), ..Item::new(name, model.join("/")) }
    };
    config.settings.models.profiles.keys().map(item).collect()
}

/// The profiles, the models of the provider in use, and those of the others that are set up.
/// With them come the errors of the providers that gave no list.
pub(crate) async fn on_offer(guards: &Guards) -> (Vec<Item>, Vec<ProviderError>) {
    let status = guards.events.update_status(|status| status.clone()).unwrap_or_default();
    let mut items = profiles(&guards.config, status.profile.as_deref());
    let own = status.model.as_ref().and_then(|model| Some(model.split_once('/')?.0.to_owned()));
    let mut providers = Vec::from_iter(own.clone());
    let set_up = prill_providers::providers(&guards.config).into_iter().filter(|it| it.is_set_up);
    providers.extend(set_up.map(|it| it.name).filter(|name| own.as_ref() != Some(name)));
    let in_use = status.model.filter(|_| !items.iter().any(|item| item.is_current));
    let mut errors = Vec::new();
    for listed in join_all(providers.iter().map(|name| prill_providers::models(&guards.config, name))).await {
        match listed {
            Ok(list) => items.extend(list.models.iter().map(|model| {
                let name = format!("{}/{}", list.provider, model.id);
                Item { is_current: in_use.as_ref() == Some(&name), ..Item::new(name, model.traits()) }
            })),
            Err(error) => errors.push(error),
        }
    }
    if let Some(name) = in_use.filter(|_| !items.iter().any(|item| item.is_current)) {
        items.insert(0, Item { is_current: true, ..Item::new(name, "") });
    }
    (items, errors)
}

async fn pick(session: &mut Session) -> Said {
    let guards = session.guards.clone();
    guards.events.send(Event::Busy { doing: "listing models".to_owned() });
    if session.model.get().await.is_err() {
        // The status may still name the model of the conversation that was left.
        guards.events.update_status(|status| (status.model, status.profile) = (None, None));
    }
    let (mut items, errors) = on_offer(&guards).await;
    errors.iter().for_each(|error| guards.events.notice_once(Level::Info, error));
    if items.is_empty() {
        return Err("no provider is set up; /connect adds one".into());
    }
    if let Some(read) = session.scores {
        let config = guards.main_config.clone();
        add_scores(&mut items, &tokio::task::spawn_blocking(move || read(&config)).await.unwrap_or_default());
    }
    let unchanged = items.iter().find(|item| item.is_current).map(|item| item.value.clone());
    match guards.questions.choose("Model", items, true).await {
        Some(name) if Some(&name) != unchanged.as_ref() => switch(session, &name).await,
        _ => Ok(String::new()),
    }
}

/// Those with a score go first, since a provider may list hundreds.
fn add_scores(items: &mut [Item], scores: &[Score]) {
    let place = |item: &Item| {
        let as_named = |score: &Score| *score.profile.as_ref().unwrap_or(&score.model) == item.value;
        // A profile's detail is its model.
        let of_model = |score: &Score| score.model == item.value || score.model == item.detail;
        scores.iter().position(as_named).or_else(|| scores.iter().position(of_model))
    };
    items.sort_by_cached_key(|item| place(item).unwrap_or(usize::MAX));
    for item in items {
        let Some(summary) = place(item).map(|place| &scores[place].summary) else { break };
        item.detail =
            if item.detail.is_empty() { summary.clone() } else { format!("{summary} · {}", item.detail) };
    }
}

async fn set_main(session: &mut Session, name: &str) -> Said {
    let config = session.guards.config.clone();
    if !config.settings.models.profiles.contains_key(name) {
        let cause = format!(
            "there is no profile `{name}`; add it under `models.profiles`, or use /connect to set the default model"
        );
        return Err(cause.into());
    }
    let described = switch(session, name).await?;
    let file = config.set_in_project(&["models", "active_main"], &name.into())?;
    Ok(format!("{described}\nIt is this project's default, in {}.", file.display()))
}

async fn set_sub(session: &mut Session, name: &str) -> Said {
    let guards = &session.guards;
    let origin = prill_providers::resolve(&guards.config, &named(name)).await?.model.endpoint().origin();
    let file = guards.config.set_in_project(&["models", "active_sub"], &name.into())?;
    guards.set_sub_model(name);
    Ok(format!("Sub-agents use {origin} in this project, as {} now says.", file.display()))
}

pub(super) fn describe(resolved: &Resolved) -> String {
    let endpoint = resolved.model.endpoint();
    let traits = [
        resolved.profile.as_ref().map(|profile| format!("profile {profile}")),
        Some(format!("{}-token window", grouped(endpoint.abilities.context_window))),
        (endpoint.abilities.tool_calls == ToolCalls::Text).then(|| "tool calls as text".to_owned()),
        endpoint.is_lean.then(|| "lean prompt".to_owned()),
    ];
    format!("Model: {} ({})", endpoint.origin(), traits.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
