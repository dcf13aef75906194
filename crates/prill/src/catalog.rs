//! `prill providers` and `prill models`.

use futures_util::future::join_all;
use prill_protocol::{Level, grouped};
use prill_providers::{ModelInfo, ModelList, ProviderError, ProviderInfo};
use prill_terminal::{Console, table};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::settings;

pub fn providers(filter: Option<&str>, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let mut providers = prill_providers::providers(&settings::require(options, console)?);
    let filter = filter.unwrap_or_default().to_lowercase();
    providers.retain(|provider| {
        provider.name.contains(&filter) || provider.title.to_lowercase().contains(&filter)
    });
    providers.sort_by_key(|provider| !provider.is_set_up);
    if options.json {
        console.print_json(&providers);
        return Ok(0);
    }
    let row = |provider: &ProviderInfo| {
        let variable = provider.key_variables.first().cloned().unwrap_or_default();
        [
            provider.name.clone(),
            variable,
            provider.default_model.clone().unwrap_or_default(),
            provider.standing(),
        ]
    };
    let header = ["PROVIDER", "KEY VARIABLE", "DEFAULT MODEL", ""].map(String::from);
    console.print(&table([header].into_iter().chain(providers.iter().map(row))));
    Ok(0)
}

/// With no provider named, the models of each one that is set up or running here.
pub async fn models(name: Option<String>, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let config = settings::require(options, console)?;
    let mut lists = Vec::new();
    if let Some(name) = name.or(options.provider.clone()) {
        lists.push(prill_providers::models(&config, &name).await?);
    } else {
        let set_up = prill_providers::providers(&config).into_iter().filter(|provider| provider.is_set_up);
        let mut names: Vec<String> = set_up.map(|provider| provider.name).collect();
        for server in prill_providers::discover(&config).await {
            if server.provider == "compatible" {
                lists.push(ModelList { provider: server.provider, models: server.models, note: None });
            } else if !names.contains(&server.provider) {
                names.push(server.provider);
            }
        }
        let mut failures = Vec::new();
        for listed in join_all(names.iter().map(|name| prill_providers::models(&config, name))).await {
            listed.map_or_else(|error| failures.push(error), |list| lists.push(list));
        }
        if lists.is_empty() {
            return Err(failures.into_iter().next().unwrap_or(ProviderError::NothingConfigured).into());
        }
        failures.iter().for_each(|error| console.notice(Level::Warning, &error.to_string()));
    }

    lists.iter().filter_map(|list| list.note.as_ref()).for_each(|note| console.notice(Level::Warning, note));
    if options.json {
        console.print_json(&lists);
        return Ok(0);
    }
    let rows = lists.iter().flat_map(|list| {
        list.models.iter().map(|model| {
            model_row(&ModelInfo { id: format!("{}/{}", list.provider, model.id), ..model.clone() })
        })
    });
    let header = ["MODEL", "WINDOW", "$ IN / OUT PER MILLION", "CAN"].map(String::from);
    console.print(&table([header].into_iter().chain(rows)));
    Ok(0)
}

fn model_row(model: &ModelInfo) -> [String; 4] {
    let abilities = [("tools", model.tools), ("images", model.vision), ("reasoning", model.reasoning)];
    let can: Vec<&str> =
        abilities.iter().filter(|(_, has)| *has == Some(true)).map(|(name, _)| *name).collect();
    [
        model.id.clone(),
        model.context_window.map(grouped).unwrap_or_default(),
        model.price_label().unwrap_or_default(),
        can.join(", "),
    ]
}
