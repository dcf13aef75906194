//! `prill revert`, `redo`, `fork` and `delete`.

use prill_protocol::{Level, SessionInfo};
use prill_runtime::{Rewinder, Step};
use prill_terminal::Console;
use prill_undo::UndoError;

use crate::arguments::{Options, RewindOptions};
use crate::conversations::Shelf;
use crate::failure::Failure;
use crate::{remote, settings};

pub fn rewind(
    step: Step,
    wanted: &RewindOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    with_rewinder(&wanted.selector, options, console, |rewinder, console| {
        rewinder.take(step, wanted.force, |preview| {
            match (options.json, wanted.dry_run) {
                (true, _) => console.print_json(preview),
                (false, true) => console.print(&format!("{}{preview}", preview.diff())),
                (false, false) => console.print(&preview.to_string()),
            }
            !wanted.dry_run
        })
    })?;
    let remote = remote::as_argument(options);
    let last_word = match (wanted.dry_run, step) {
        (true, _) => "That was a dry run; nothing was changed.".to_owned(),
        (false, Step::Revert { .. }) => {
            format!("Done. `prill {remote}redo {}` takes it back.", wanted.selector)
        }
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
    let (copy, source) = with_rewinder(selector, options, console, |rewinder, _| rewinder.fork(at))?;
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
    let ((), session) = with_rewinder(selector, options, console, |rewinder, _| rewinder.delete())?;
    if options.json {
        console.print_json(&session);
    } else {
        console.print(&format!("Deleted conversation {}: {}", session.number, session.preview));
    }
    Ok(0)
}

/// Broken settings must not stand in the way of taking back the turn that broke them.
fn with_rewinder<T>(
    selector: &str,
    options: &Options,
    console: &mut Console,
    work: impl FnOnce(&Rewinder, &mut Console) -> Result<T, UndoError>,
) -> Result<(T, SessionInfo), Failure> {
    let (config, _) = remote::load_settings(options)?;
    let reached = remote::reach(options, &config, console)?;
    let shelf = Shelf::open(options, &config)?.of(reached.as_ref());
    let session = shelf.find(selector)?;
    let database = settings::database(options, &config);
    let rewinder = Rewinder::new(&config, &database, shelf.into_store()?, session.clone());
    remote::block_on(reached, async |remote| {
        let rewinder = remote.into_iter().fold(rewinder, Rewinder::on);
        Ok((work(&rewinder, console)?, session))
    })
}
