//! The commands that move between conversations, or within one.

use jiff::Timestamp;
use prill_protocol::{Item, SessionInfo};
use prill_text::one_line;
use prill_undo::What;

use super::{Said, columns, first_word};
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

/// Anything else after `/session` or `/resume` is words to search for, even `add` or `face`.
pub(super) fn names_one(arguments: &str) -> bool {
    let id = arguments.trim_start_matches('#');
    let is_id = id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        && (id.contains(|c: char| c.is_ascii_digit()) || id.len() >= 8);
    is_id || arguments.eq_ignore_ascii_case("latest")
}

pub(super) async fn session(session: &mut Session, arguments: &str) -> Said {
    if names_one(arguments) {
        return open(session, arguments).await;
    }
    let row = |item: Item| {
        [format!("{} {}", if item.is_current { '*' } else { ' ' }, item.value), item.label, item.detail]
    };
    let rows = saved(session, arguments, MOST_LISTED)?.into_iter().map(row);
    Ok(format!("{}\n`/session NUMBER` opens one, and `/session WORDS` searches them all.", columns(rows)))
}

pub(super) async fn resume(session: &mut Session, arguments: &str) -> Said {
    if names_one(arguments) || !session.guards.consent.can_ask {
        return self::session(session, arguments).await;
    }
    let mut items = saved(session, arguments, MOST_TO_PICK)?;
    let title = match items.len() < MOST_TO_PICK as usize {
        true => "Resume",
        false => "Resume one of the latest (`/resume WORDS` finds older ones)",
    };
    items.retain(|item| !item.is_current);
    items.iter_mut().for_each(|item| item.detail = format!("#{} · {}", item.value, item.detail));
    if items.is_empty() {
        return Ok("This is the only conversation here; `/resume all` looks in every project.".to_owned());
    }
    match session.guards.questions.choose(title, items, false).await {
        Some(number) => open(session, &number).await,
        None => Ok(String::new()),
    }
}

/// `arguments` are `all` for every project, and words to search for.
fn saved(session: &mut Session, arguments: &str, limit: u32) -> Result<Vec<Item>, String> {
    let (is_everywhere, words) = match first_word(arguments) {
        ("all", words) => (true, words),
        _ => (false, arguments),
    };
    let SessionInfo { number: current, .. } = session.conversation.recorder.info();
    let site = session.guards.site.clone();
    let project = (!is_everywhere).then(|| site.project_and_folder(&session.guards.config).0);
    let listed = session.store().and_then(|store| store.search(project.as_deref(), words, Some(limit)));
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
        none if none.is_empty() && !words.is_empty() => Err(format!(
            "no conversation has `{}` in its name or latest message; try fewer words{}",
            one_line(words, 60),
            if is_everywhere { "" } else { ", or put `all` before them" }
        )),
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
