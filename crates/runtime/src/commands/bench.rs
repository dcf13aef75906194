//! `/bench save`. The binary makes the task, since the runtime does not know the bench.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use prill_config::Config;
use prill_protocol::{Entry, Event, Part, Record};
use prill_undo::Original;

use super::{Said, first_word};
use crate::session::Session;
use crate::site::Site;
use crate::workspace::blocking;

const FORM: &str = "the form is `/bench save [--setup \"COMMAND\"] [CHECK]`, as in `/bench save make test`";

/// Returns what to tell the user.
pub type SaveTask = fn(TaskSeed) -> BoxFuture<'static, Result<String, String>>;

pub struct TaskSeed {
    pub config: Arc<Config>,
    pub request: String,
    pub originals: BTreeMap<PathBuf, Original>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub on_step: Box<dyn Fn(&str) + Send + Sync>,
}

pub(super) async fn bench(session: &mut Session, arguments: &str) -> Said {
    let Site::Here(tracker) = session.guards.site.clone() else {
        return Err("a task cannot be made from a remote workspace; run prill on that machine".into());
    };
    let (setup, check) = commands(arguments).ok_or(FORM)?;
    let save =
        session.save_task.ok_or("tasks cannot be saved from here; open the conversation in a terminal")?;
    if session.work.crew.is_busy() {
        return Err("sub-agents are running; wait for them, or end them with `/agents stop all`".into());
    }
    let entries = session.conversation.recorder.with_log(|log| log.entries())?;
    let (request, guards) = (request(&entries), session.guards.clone());
    if request.is_empty() {
        return Err("the conversation has no request to save; ask for a change first".into());
    }
    let config = guards.config.clone();
    let originals = blocking(move || prill_undo::originals(&tracker, &entries)).await?;
    let originals = originals.ok_or(
        "the starting files are not known, since some calls have no snapshot; a conversation with `undo.enabled` can be saved",
    )?;
    let on_step = Box::new(move |step: &str| guards.events.send(Event::Busy { doing: step.to_owned() }));
    Ok(save(TaskSeed { config, request, originals, setup, check, on_step }).await?)
}

/// The set-up and the check. The check is the rest of the line, so it needs no quotes.
fn commands(arguments: &str) -> Option<(Option<String>, Option<String>)> {
    let ("save", rest) = first_word(arguments) else { return None };
    let (setup, check) = match rest.strip_prefix("--setup").and_then(|it| it.strip_prefix([' ', '='])) {
        Some(rest) => {
            let rest = rest.trim_start();
            let (setup, check) = match rest.chars().next()? {
                quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
                _ => first_word(rest),
            };
            (Some(setup.to_owned()), check.trim())
        }
        None => (None, rest),
    };
    (!check.starts_with('-')).then(|| (setup, (!check.is_empty()).then(|| check.to_owned())))
}

/// All that the user said, without attached files: a later one may hold part of the solution.
fn request(entries: &[Entry]) -> String {
    let said = entries.iter().filter_map(|entry| match &entry.record {
        Record::User(message) if !message.is_automatic => match message.parts.first()? {
            Part::Text { text } => Some(text.trim()),
            Part::Image(_) => None,
        },
        _ => None,
    });
    Vec::from_iter(said).join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_is_the_rest_of_the_line() {
        let both =
            |setup: Option<&str>, check: Option<&str>| Some((setup.map(Into::into), check.map(Into::into)));
        assert_eq!(commands("save"), both(None, None));
        assert_eq!(commands("save  grep -q 'a  b' c"), both(None, Some("grep -q 'a  b' c")));
        assert_eq!(commands("save --setup \"make 'a'\" make b"), both(Some("make 'a'"), Some("make b")));
        assert_eq!(commands("save --setup=./deps"), both(Some("./deps"), None));
        for wrong in ["", "mine", "saved", "save --setup", "save --setup 'open", "save --check x"] {
            assert_eq!(commands(wrong), None, "{wrong}");
        }
    }
}
