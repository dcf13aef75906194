//! `prill import`.

use std::sync::Arc;

use clap::Args;
use prill_import::{Harness, ImportError, Source, candidates};
use prill_protocol::Level;
use prill_terminal::{Console, table};
use prill_text::one_line;
use serde_json::json;

use crate::arguments::Options;
use crate::conversations::local_time;
use crate::failure::Failure;
use crate::settings;

const PICKER_ROWS: usize = 1000;

#[derive(Debug, Args)]
pub struct ImportOptions {
    /// claude-code, codex, opencode, pi or grokbuild; if not given, all of them
    #[arg(value_name = "HARNESS")]
    harness: Option<String>,
    /// The conversation's file or folder, or its id; if not given, a list to choose from
    #[arg(value_name = "PATH")]
    name: Option<String>,
    /// The latest one of this project, or else of any
    #[arg(long)]
    last: bool,
}

pub async fn import(wanted: ImportOptions, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (config, _) = settings::load(options, Vec::new())?;
    let harness: Option<Harness> = wanted.harness.as_deref().map(str::parse).transpose()?;
    let mut sources = candidates(harness, wanted.name.as_deref(), options.all, &config)?;
    let (is_named, can_ask) = (wanted.name.is_some(), prill_terminal::can_ask() && !options.json);
    let index = if wanted.last || is_named && sources.len() == 1 {
        0
    } else if can_ask {
        let rows = table(sources.iter().take(PICKER_ROWS).map(|source| row(source, "")));
        match prill_terminal::pick("Import", rows.lines().map(str::to_owned).collect())? {
            Some(index) => index,
            None => return Ok(0),
        }
    } else if is_named {
        console.notice(
            Level::Info,
            &format!("That is the latest of the {} conversations there.", sources.len()),
        );
        0
    } else {
        list(&sources, options, console);
        return Ok(0);
    };

    let store = prill_runtime::open_store(&settings::database(options, &config))?;
    let here = config.project.to_string_lossy().into_owned();
    let imported = prill_runtime::import(sources.swap_remove(index), store, Arc::new(config))
        .await
        .map_err(Failure::new)?;
    imported.skipped.iter().for_each(|skipped| console.notice(Level::Warning, skipped));
    if options.json {
        console.print_json(&imported);
        return Ok(0);
    }
    console.print(&imported.to_string());
    let session = &imported.session;
    let place = if session.project == here { String::new() } else { format!(", in {}", session.cwd) };
    console.notice(Level::Info, &format!("`prill resume {}` goes on with it{place}.", session.number));
    Ok(0)
}

fn list(sources: &[Source], options: &Options, console: &mut Console) {
    if options.json {
        let describe = |source: &Source| {
            json!({
                "harness": source.harness.name(),
                "id": source.id,
                "path": source.path.to_string_lossy(),
                "cwd": source.cwd.as_ref().map(|cwd| cwd.to_string_lossy()),
                "preview": source.preview,
                "updated_ms": source.updated_ms,
            })
        };
        return console.print_json(&Vec::from_iter(sources.iter().map(describe)));
    }
    let header = ["HARNESS", "ID", "UPDATED", "ABOUT", "FOLDER"].map(String::from);
    console.print(&table([header].into_iter().chain(sources.iter().map(|source| row(source, &source.id)))));
    console.notice(Level::Info, "Nothing was imported. Give a harness and an id, or --last.");
}

fn row(source: &Source, id: &str) -> [String; 5] {
    [
        source.harness.name().to_owned(),
        one_line(id, 200),
        local_time(source.updated_ms),
        one_line(&source.preview, 50),
        source.cwd.as_ref().map(|cwd| one_line(&cwd.to_string_lossy(), 200)).unwrap_or_default(),
    ]
}

impl From<ImportError> for Failure {
    fn from(error: ImportError) -> Self {
        if error.is_bad_usage() { Self::usage(error) } else { Self::new(error) }
    }
}
