//! `/goal` and `/agents`.

use std::sync::Arc;

use super::{Said, first_word};
use crate::gate::Passage;
use crate::work::{GoalWish, Starter, Work};

const GOAL_FORM: &str =
    "/goal takes an objective, or create, status, pause, resume, clear, budget, check or edit";
const AGENTS_FORM: &str = "/agents takes get, diff, merge, wait, cancel, stop or cleanup and an id, or message or resume, an id and a text";

/// The wish, if `arguments` set a goal. A keyword that is followed by a sentence is part of an objective.
/// A slip in a keyword must not start work, so one word alone is none, and replacing a goal takes `create`.
pub(super) fn wish(arguments: &str, has_goal: bool) -> Option<Result<GoalWish, String>> {
    Some(match first_word(arguments) {
        ("" | "status" | "pause" | "resume" | "clear" | "check", "") | ("edit", _) => return None,
        ("budget", amount) if !amount.contains(char::is_whitespace) => return None,
        ("check", command) if command == "none" || command.starts_with(['"', '\'', '`']) => return None,
        ("create", objective) => with_options(objective),
        (_, "") => Err(GOAL_FORM.to_owned()),
        _ if has_goal => {
            Err(format!("there is a goal already, which `/goal create OBJECTIVE` replaces; {GOAL_FORM}"))
        }
        _ => with_options(arguments),
    })
}

fn with_options(mut rest: &str) -> Result<GoalWish, String> {
    let mut wish = GoalWish::default();
    while let Some((option, after)) = rest.strip_prefix("--").and_then(|rest| rest.split_once(['=', ' '])) {
        let value;
        (value, rest) = quoted(after.trim());
        match option {
            "check" => wish.check = Some(value.to_owned()),
            "budget" | "token-budget" => wish.token_budget = token_budget(value)?,
            _ => return Err(format!("/goal has no option --{option}; it has --check and --budget")),
        }
    }
    let late = ["--budget", "--token-budget", "--check=", "--check \"", "--check '"];
    if late.iter().any(|option| rest.contains(option)) {
        return Err("put --check and --budget before the objective".to_owned());
    }
    Ok(GoalWish { objective: Some(rest.to_owned()), ..wish })
}

/// The first word, or what is between quotes, and the rest.
fn quoted(text: &str) -> (&str, &str) {
    let within = |mark: char| text.strip_prefix(mark)?.split_once(mark);
    let (inside, rest) = ['"', '\'', '`'].into_iter().find_map(within).unwrap_or_else(|| first_word(text));
    (inside, rest.trim())
}

/// Such as `50000`, `50,000`, `50k` or `2m`; `None` for `none`.
pub fn token_budget(text: &str) -> Result<Option<u64>, String> {
    let digits = text.to_lowercase().replace([',', '_'], "");
    let (number, unit) = match digits.as_str() {
        "none" | "unlimited" => return Ok(None),
        _ if digits.ends_with('k') => (&digits[..digits.len() - 1], 1e3),
        _ if digits.ends_with('m') => (&digits[..digits.len() - 1], 1e6),
        _ => (digits.as_str(), 1.0),
    };
    let count =
        number.parse::<f64>().ok().map(|number| number * unit).filter(|count| (1.0..1e15).contains(count));
    count
        .map(|count| Some(count as u64))
        .ok_or_else(|| "give a number of tokens, such as 500k, or `none`".to_owned())
}

pub(super) fn goal(passage: &Passage, arguments: &str) -> Said {
    let goal = &passage.work.goal;
    match first_word(arguments) {
        ("" | "status", _) => {}
        ("pause", _) => goal.pause("the user paused it")?,
        ("resume", _) => {
            goal.grant(GoalWish::default())?;
            passage.guards.purse.start_afresh();
        }
        ("clear", _) => return Ok(goal.clear().map(|()| "The goal is cleared.".to_owned())?),
        ("budget", amount) => {
            token_budget(amount).and_then(|budget| goal.amend(|goal| goal.token_budget = budget))?
        }
        ("check", "") => {
            return Err("put the command in quotes, as in `/goal check \"cargo test\"`, or say `none`".into());
        }
        ("check", "none") => goal.amend(|goal| goal.check = None)?,
        ("check", command) => goal.amend(|goal| goal.check = Some(quoted(command).0.to_owned()))?,
        ("edit", objective) => goal.amend(|goal| goal.objective = objective.to_owned())?,
        _ => return Err(GOAL_FORM.into()),
    }
    Ok(goal.describe())
}

/// `None` for what has to wait: for a sub-agent, for the disk, or for the model to be found.
pub(super) fn agents_at_once(passage: &Passage, arguments: &str) -> Option<Said> {
    let (crew, (verb, rest)) = (&passage.work.crew, first_word(arguments));
    let (id, text) = first_word(rest);
    let said = match (verb, id, text) {
        ("" | "list", "", _) => Ok(crew.list()),
        (_, "", _) => Err(AGENTS_FORM.to_owned()),
        ("get", _, "") => crew.inspect(id),
        ("cancel" | "stop", "all", "") => {
            let ids = crew.cancel_all("the user cancelled it");
            ids.iter().for_each(|id| stop_soon(&passage.work, id));
            Ok(if ids.is_empty() {
                "None is running.".to_owned()
            } else {
                format!("Cancelled {}.", ids.join(", "))
            })
        }
        ("cancel", _, "") => crew.cancel(id, "the user cancelled it"),
        ("stop", _, "") => {
            stop_soon(&passage.work, id);
            crew.cancel(id, "the user stopped it")
        }
        ("message", _, "") => Err(AGENTS_FORM.to_owned()),
        ("message" | "resume", _, _) => {
            let starter = Starter { passage: passage.clone(), model: crew.model()? };
            if crew.get(id).is_ok_and(|child| !child.state.is_live()) {
                passage.guards.purse.start_afresh();
                passage.work.goal.stop_charging();
            }
            starter.deliver(id, if text.is_empty() { "Go on with your job." } else { text }.to_owned())
        }
        ("wait" | "cleanup" | "diff" | "merge", _, "") => return None,
        _ => Err(AGENTS_FORM.to_owned()),
    };
    Some(said.map_err(Into::into))
}

fn stop_soon(work: &Arc<Work>, id: &str) {
    let (work, id) = (work.clone(), id.to_owned());
    tokio::spawn(async move { work.crew.stop(&id).await });
}

pub(super) async fn agents(
    session: &mut crate::session::Session,
    passage: &Passage,
    arguments: &str,
) -> Said {
    let crew = &passage.work.crew;
    Ok(match first_word(arguments) {
        ("wait", id) => {
            passage.guards.events.send(prill_protocol::Event::Busy { doing: format!("waiting for {id}") });
            crew.wait(Some(id)).await.and_then(|()| crew.inspect(id))?
        }
        ("cleanup", id) => crew.clean_up(id, &passage.guards).await?,
        ("merge", id) => crew.merge(id, passage).await?,
        ("diff", id) => crew.diff(id, &passage.guards).await?,
        _ => {
            crew.set_model(session.model.get().await?);
            agents_at_once(passage, arguments).ok_or(AGENTS_FORM)??
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_that_starts_a_sentence_is_an_objective() {
        let objective = |arguments| wish(arguments, false).map(|wish| wish.unwrap().objective.unwrap());
        assert_eq!(objective("pause"), None);
        assert_eq!(objective("budget 5k"), None);
        assert_eq!(objective("clear the backlog of warnings").unwrap(), "clear the backlog of warnings");
        assert_eq!(objective("check that each page loads").unwrap(), "check that each page loads");

        for (slip, has_goal) in [("stop", false), ("check cargo test", true), ("fix it --budget 5k", false)] {
            assert!(wish(slip, has_goal).unwrap().is_err(), "{slip}");
        }
        let wish = wish("create --check 'cargo test -q' --budget=1.5m make it pass", true).unwrap().unwrap();
        assert_eq!(
            (wish.objective.unwrap(), wish.check.unwrap(), wish.token_budget),
            ("make it pass".into(), "cargo test -q".into(), Some(1_500_000))
        );
    }
}
