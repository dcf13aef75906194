//! `/config`, `/debug` and `/thinking`.

use prill_config::Source;
use prill_protocol::{Record, Thinking};

use super::{Said, columns};
use crate::gate::Guards;
use crate::guest;
use crate::session::Session;

/// With no key, only what the user has set; `all` shows the defaults too.
pub(super) fn show(guards: &Guards, key: &str) -> Said {
    let mut values = guards.config.inspect();
    values.retain(|value| match key {
        "" => value.source != Source::Default,
        "all" => true,
        _ => value.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
    });
    if values.is_empty() && !key.is_empty() {
        return Err(format!("there is no setting `{key}`; `/config all` lists them").into());
    }
    let rows = values.into_iter().map(|it| [it.key, it.value.to_string(), it.source.to_string()]);
    let rest =
        if key.is_empty() { "\nEvery other setting has its default; `/config all` shows them." } else { "" };
    Ok((columns(rows) + rest).trim_start().to_owned())
}

pub(super) async fn debug(session: &mut Session, word: &str) -> Said {
    let is_on = match word {
        "on" => true,
        "off" => false,
        "" => !session.model.is_traced(),
        _ => return Err("/debug takes `on` or `off`".into()),
    };
    let resolved = session.model.retune(|settings| settings.app.llm_debug_trace = is_on).await?;
    Ok(match &resolved.model.endpoint().trace {
        Some(file) => format!("Requests and responses go to {}, without keys.", file.display()),
        None => "Tracing is off.".to_owned(),
    })
}

/// `None` unless `word` is about how reasoning is displayed.
pub(super) fn display_thinking(guards: &Guards, word: &str) -> Option<Said> {
    let wanted = match word {
        "inline" => None,
        "show" => Some(Thinking::Shown),
        "fold" => Some(Thinking::Folded),
        "hide" => Some(Thinking::Hidden),
        _ => return None,
    };
    let now = guards.events.update_status(|status| {
        let toggled = if status.thinking == Thinking::Shown { Thinking::Folded } else { Thinking::Shown };
        status.thinking = wanted.unwrap_or(toggled);
        status.thinking
    });
    Some(match now {
        Some(Thinking::Shown) => Ok("Reasoning is shown as it comes.".to_owned()),
        Some(Thinking::Folded) => Ok("Reasoning is folded to one line.".to_owned()),
        Some(Thinking::Hidden) => Ok("Reasoning is hidden.".to_owned()),
        None => Err("off a terminal, set `ui.reasoning_display` instead".into()),
    })
}

pub(super) async fn thinking(session: &mut Session, arguments: &str) -> Said {
    let resolved = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return last_reasoning(session),
        ["effort"] => session.model.get().await?,
        ["effort", _] if session.guards.site.has_guest() => return Err(guest::refusal("the effort").into()),
        ["effort", level] => {
            let retuned = session.model.retune(|settings| {
                let profiles = settings.models.profiles.values_mut();
                for model in profiles.chain([&mut settings.app.model]) {
                    model.reasoning_effort = Some(level.to_owned());
                }
            });
            retuned.await?
        }
        _ => return Err("/thinking takes inline, show, fold, hide, or effort and a level".into()),
    };
    let tuning = &resolved.model.endpoint().tuning;
    Ok(match (&tuning.reasoning_effort, tuning.thinking_budget) {
        (Some(effort), _) => format!("Reasoning effort: {effort}."),
        (None, Some(tokens)) => format!("Reasoning budget: {tokens} tokens."),
        (None, None) => "Reasoning effort is left to the model.".to_owned(),
    })
}

fn last_reasoning(session: &Session) -> Said {
    let mut has_message = false;
    let last_turn = session.conversation.recorder.with_log(|log| {
        log.latest(|entry| {
            has_message |= matches!(entry.record, Record::User(_));
            has_message && matches!(entry.record, Record::TurnEnd { .. })
        })
    })?;
    let thoughts = last_turn.iter().filter_map(|entry| match &entry.record {
        Record::Assistant(reply) => Some(reply.reasoning().trim().to_owned()).filter(|text| !text.is_empty()),
        _ => None,
    });
    let text = thoughts.collect::<Vec<_>>().join("\n\n");
    Ok(if text.is_empty() { "The model showed no reasoning in the last turn.".to_owned() } else { text })
}
