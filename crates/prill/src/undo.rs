//! `prill revert`, `redo`, `fork` and `delete`.

use prill_protocol::{Level, SessionInfo};
use prill_runtime::{Rewinder, Step};
use prill_terminal::Console;

use crate::arguments::{Options, RewindOptions};
use crate::conversations::Shelf;
use crate::failure::Failure;
use crate::settings;

pub fn rewind(
    step: Step,
    wanted: &RewindOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let (rewinder, _) = open(&wanted.selector, options)?;
    rewinder.take(step, wanted.force, |preview| {
        match (options.json, wanted.dry_run) {
            (true, _) => console.print_json(preview),
            (false, true) => console.print(&format!("{}{preview}", preview.diff())),
            (false, false) => console.print(&preview.to_string()),
        }
        !wanted.dry_run
    })?;
    let last_word = match (wanted.dry_run, step) {
        (true, _) => "That was a dry run; nothing was changed.".to_owned(),
        (false, Step::Revert { .. }) => format!("Done. `prill redo {}` takes it back.", wanted.selector),
        (false, Step::Redo) => "Done.".to_owned(),
    };
    console.notice(Level::Info, &last_word);
    Ok(0)
}

pub fn fork(
    selector: &str,
    at: Option<u32>,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let (rewinder, source) = open(selector, options)?;
    let copy = rewinder.fork(at)?;
    if options.json {
        console.print_json(&copy);
    } else {
        console.print(&format!(
            "Conversation {} ({}) is a fork of {}. No file was changed.",
            copy.number, copy.uuid, source.number
        ));
    }
    Ok(0)
}

pub fn delete(selector: &str, options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (rewinder, session) = open(selector, options)?;
    rewinder.delete()?;
    if options.json {
        console.print_json(&session);
    } else {
        console.print(&format!("Deleted conversation {}: {}", session.number, session.preview));
    }
    Ok(0)
}

/// Broken settings must not stand in the way of taking back the turn that broke them.
fn open(selector: &str, options: &Options) -> Result<(Rewinder, SessionInfo), Failure> {
    let (config, _) = settings::load(options, Vec::new())?;
    let shelf = Shelf::open(options, &config)?;
    let session = shelf.find(selector)?;
    Ok((
        Rewinder::new(&config, &settings::database(options, &config), shelf.into_store()?, session.clone()),
        session,
    ))
}
