//! `/import`.

use prill_import::{Harness, Source, candidates};
use prill_protocol::{Item, Level};
use prill_text::one_line;

use super::conversations::{ago, open};
use super::{Said, columns, first_word};
use crate::session::Session;
use crate::workspace::blocking;

const MOST_TO_PICK: usize = 1000;
const MOST_LISTED: usize = 30;

pub(super) async fn import(session: &mut Session, arguments: &str) -> Said {
    if session.guards.site.is_remote() {
        return Err("other agents' conversations work on this machine; import them without --remote".into());
    }
    let is_last = arguments.split_whitespace().any(|word| word == "--last");
    let rest = arguments.trim_start_matches("--last").trim_end_matches("--last").trim();
    let (harness, name) = first_word(rest);
    let harness: Option<Harness> = (!harness.is_empty()).then(|| harness.parse()).transpose()?;
    let name = Some(name.trim_matches(['"', '\'']).to_owned()).filter(|name| !name.is_empty());

    let (config, is_named) = (session.guards.config.clone(), name.is_some());
    let mut sources = blocking(move || candidates(harness, name.as_deref(), false, &config)).await?;
    let can_ask = session.guards.consent.can_ask;
    let index = if is_last || is_named && (sources.len() == 1 || !can_ask) {
        0
    } else if can_ask {
        let items = sources.iter().take(MOST_TO_PICK).enumerate().map(item).collect();
        let picked = session.guards.questions.choose("Import", items, false).await;
        match picked.and_then(|index| index.parse().ok()).filter(|index| *index < sources.len()) {
            Some(index) => index,
            None => return Ok(String::new()),
        }
    } else {
        let row = |source: &Source| {
            [source.harness.name().into(), source.id.clone(), one_line(&source.preview, 50)]
        };
        return Ok(format!(
            "{}\n`/import AGENT ID` imports one.",
            columns(sources.iter().take(MOST_LISTED).map(row))
        ));
    };

    let imported =
        crate::import(sources.swap_remove(index), session.store()?, session.guards.config.clone()).await?;
    open(session, &imported.session.number.to_string()).await?;
    imported.skipped.iter().for_each(|skipped| session.guards.events.notice(Level::Warning, skipped));
    Ok(imported.to_string())
}

fn item((index, source): (usize, &Source)) -> Item {
    let folder =
        source.cwd.as_ref().and_then(|cwd| cwd.file_name()).map(|name| name.to_string_lossy().into_owned());
    let details = [Some(source.harness.to_string()), Some(ago(source.updated_ms)), folder];
    Item {
        value: index.to_string(),
        label: one_line(&source.preview, 50),
        detail: details.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        is_current: false,
    }
}
