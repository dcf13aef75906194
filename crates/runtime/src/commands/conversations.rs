//! The commands that move between conversations, or within one.

use jiff::Timestamp;
use prill_protocol::{Item, SessionInfo};
use prill_text::one_line;
use prill_undo::What;

use super::{Said, columns};
use crate::rewind::Step;
use crate::session::Session;

const MOST_LISTED: u32 = 30;
const MOST_TO_PICK: u32 = 1000;

pub(super) async fn diff(session: &Session, argument: Option<&str>) -> Said {
    let turn = argument.filter(|word| *word != "all").map(turn_number).transpose()?;
    Ok(session.diff(|last| if argument.is_none() { Some(last) } else { turn }).await?)
}

pub(super) async fn revert(session: &mut Session, arguments: &str) -> Said {
    let (mut to, mut what, mut force) = (None, What::Both, false);
    for word in arguments.split_whitespace() {
        match word.trim_start_matches("--") {
            "files" => what = What::Files,
            "conversation" => what = What::Conversation,
            "force" => force = true,
            "to" => {}
            number => to = Some(turn_number(number)?),
        }
    }
    Ok(session.rewind(Step::Revert { to, what }, force).await?)
}

pub(super) async fn redo(session: &mut Session, arguments: &str) -> Said {
    match arguments.trim_start_matches("--") {
        word @ ("" | "force") => Ok(session.rewind(Step::Redo, !word.is_empty()).await?),
        _ => Err("/redo takes nothing but `force`".into()),
    }
}

pub(super) async fn fork(session: &mut Session, argument: Option<&str>) -> Said {
    match argument.map(turn_number).transpose()? {
        Some(0) => new(session).await,
        at => Ok(session.fork(at).await?),
    }
}

fn turn_number(word: &str) -> Result<u32, String> {
    word.parse().map_err(|_| format!("`{word}` is not the number of a turn; /help shows the form"))
}

pub(super) async fn new(session: &mut Session) -> Said {
    session.leave("clear").await;
    session.start_draft();
    Ok("Started a new conversation.".to_owned())
}

pub(super) async fn reset(session: &mut Session) -> Said {
    Ok(session.reset().await?)
}

pub(super) fn save(session: &mut Session, name: Option<&str>) -> Said {
    session.save(name.map(str::to_owned))?;
    Ok(format!("Saved as conversation {}.", session.conversation.recorder.info().number))
}

pub(super) async fn session(session: &mut Session, selector: &str) -> Said {
    if !matches!(selector, "" | "all") {
        return open(session, selector).await;
    }
    let row = |item: Item| {
        [format!("{} {}", if item.is_current { '*' } else { ' ' }, item.value), item.label, item.detail]
    };
    let rows = saved(session, selector == "all", MOST_LISTED)?.into_iter().map(row);
    Ok(format!("{}\n`/session NUMBER` opens one, and /resume searches them.", columns(rows)))
}

pub(super) async fn resume(session: &mut Session, selector: &str) -> Said {
    if !matches!(selector, "" | "all") || !session.guards.consent.can_ask {
        return self::session(session, selector).await;
    }
    let mut items = saved(session, selector == "all", MOST_TO_PICK)?;
    items.retain(|item| !item.is_current);
    items.iter_mut().for_each(|item| item.detail = format!("#{} · {}", item.value, item.detail));
    if items.is_empty() {
        return Ok("This is the only conversation here; `/resume all` looks in every project.".to_owned());
    }
    match session.guards.questions.choose("Resume", items, false).await {
        Some(number) => open(session, &number).await,
        None => Ok(String::new()),
    }
}

fn saved(session: &mut Session, is_everywhere: bool, limit: u32) -> Result<Vec<Item>, String> {
    let SessionInfo { number: current, .. } = session.conversation.recorder.info();
    let site = session.guards.site.clone();
    let project = (!is_everywhere).then(|| site.project_and_folder(&session.guards.config).0);
    let listed = session.store().and_then(|store| store.list(project.as_deref(), Some(limit)));
    let is_shown = |info: &SessionInfo| !site.has_guest() || site.holds(info);
    let listed = listed.map(|all| Vec::from_iter(all.into_iter().filter(is_shown)));
    let item = |info: SessionInfo| {
        let name = info.name.map(|name| format!("[{}] ", one_line(&name, 40))).unwrap_or_default();
        let details = [Some(ago(info.updated_ms)), info.model, is_everywhere.then_some(info.project)];
        Item {
            value: info.number.to_string(),
            label: name + &one_line(&info.preview, 50),
            detail: details.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            is_current: info.number == current,
        }
    };
    match listed.map_err(|error| error.to_string())? {
        none if none.is_empty() && is_everywhere => Err("there are no saved conversations yet".to_owned()),
        none if none.is_empty() => {
            Err("this project has no saved conversations; add `all` to look in every project".to_owned())
        }
        sessions => Ok(sessions.into_iter().map(item).collect()),
    }
}

pub(super) async fn open(session: &mut Session, selector: &str) -> Said {
    let number = session.find(selector.trim_start_matches('#'))?.number;
    if number == session.conversation.recorder.info().number {
        return Ok(format!("Conversation {number} is open already."));
    }
    session.move_to(number).await?;
    session.take_up_model_and_mode();
    // A model that cannot be had is reported by the next turn, which needs it.
    let _ = session.model.get().await;
    Ok(format!("Going on in conversation {number}."))
}

pub(super) fn ago(then_ms: i64) -> String {
    match (Timestamp::now().as_millisecond() - then_ms) / 60_000 {
        ..1 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
