//! `prill bench init` and `prill bench author`.

use std::fs::File;
use std::io::{ErrorKind, Write};

use prill_bench::{Bench, DraftRequest, ModelChoice};
use prill_protocol::Level;
use prill_terminal::Console;
use serde_json::json;

use super::arguments::AuthorOptions;
use crate::arguments::Options;
use crate::failure::Failure;

const SETTINGS: &str = include_str!("config.yml");
const MAX_MODELS: usize = 5;

/// Nothing that exists is changed.
pub async fn init(bench: &Bench, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let path = bench.config().cwd.join("config.yml");
    let mut models = Vec::new();
    let mut bench = bench.clone();
    let is_new = options.config.is_none() && !path.exists();
    if is_new {
        for server in prill_providers::discover(bench.config()).await {
            // An unrecognised server has no name, but is found again by its model.
            let prefix =
                if server.provider == "compatible" { String::new() } else { format!("{}/", server.provider) };
            models.extend(server.models.iter().map(|model| format!("{prefix}{}", model.id)));
        }
        models.truncate(MAX_MODELS);
        let text = SETTINGS.replace("{{models}}", &json!(models).to_string());
        File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            let advice =
                if error.kind() == ErrorKind::AlreadyExists { "remove it" } else { "check its folder" };
            Failure::new(format!("{} cannot be written ({}); {advice}", path.display(), error.kind()))
        })?;
        if let Some(found) = bench.reloaded().0.found_file() {
            found.grant_trust().map_err(Failure::new)?;
        }
        bench = bench.reloaded().0;
    }
    let settings = options.config.clone().unwrap_or(path);
    let files = [(settings, is_new), (bench.set_path(), bench.write_starter()?)];
    if options.json {
        let files = files.map(|(path, is_new)| json!({"path": path.to_string_lossy(), "created": is_new}));
        console.print_json(&json!({"files": files, "models": models}));
        return Ok(0);
    }
    for (path, is_new) in files {
        console.print(&format!("{} {}", if is_new { "Wrote" } else { "Kept" }, path.display()));
    }
    console.print(&match &models[..] {
        [] => "Next: `prill bench run --models A,B`, or `prill bench` for the dashboard.".to_owned(),
        _ => format!("Next: `prill bench run` scores {}.", models.join(", ")),
    });
    Ok(0)
}

pub async fn author(
    bench: &Bench,
    wanted: AuthorOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    if wanted.save && bench.set_path().exists() {
        bench.set()?;
    }
    let model = (options.model.is_some() || options.provider.is_some()).then(|| ModelChoice {
        provider: options.provider.clone(),
        ..ModelChoice::named(options.model.clone().unwrap_or_default())
    });
    let AuthorOptions { description, category, difficulty, save } = wanted;
    let draft = bench
        .draft(&DraftRequest { description: description.join(" "), category, difficulty, model })
        .await?;
    let saved = save.then(|| bench.save_prompt(draft.clone()));
    // A draft that was paid for is shown even if it cannot be saved.
    let shown = saved.as_ref().and_then(|saved| saved.as_ref().ok()).unwrap_or(&draft);
    if options.json {
        console.print_json(shown);
    } else {
        console.print(&format!("{:#}", json!(shown)));
    }
    let note = match saved.transpose()? {
        Some(prompt) => format!(
            "Saved as prompt {} in {}. Check its rubric.",
            prompt.number(),
            bench.set_path().display()
        ),
        None => "Nothing was saved: paste it into your set, or pass --save.".to_owned(),
    };
    console.notice(Level::Info, &note);
    Ok(0)
}
