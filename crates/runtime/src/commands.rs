//! What the slash commands do, for every front end.

use std::error::Error;
use std::ops::ControlFlow;

use prill_llm::ToolCalls;
use prill_protocol::{COMMANDS, Command, Event, grouped};
use prill_providers::Resolved;
use prill_undo::What;

use crate::rewind::Step;
use crate::session::Session;

type Said = Result<String, Box<dyn Error + Send + Sync>>;

/// `Break` ends the session.
pub(crate) async fn run(session: &mut Session, line: &str) -> ControlFlow<()> {
    let (name, arguments) = Command::split(line).unwrap_or((line, ""));
    let argument = (!arguments.is_empty()).then_some(arguments);
    let command = Command::named(name);
    let said = match command {
        Some(Command::Quit) => return ControlFlow::Break(()),
        Some(Command::Help) => Ok(help()),
        Some(Command::Model) => model(session, argument).await,
        Some(Command::Mode) => mode(session, argument),
        Some(Command::Approval) => approval(session, arguments),
        Some(Command::Shell) => shell(session, argument).await,
        Some(Command::Diff) => diff(session, argument).await,
        Some(Command::Revert) => revert(session, arguments).await,
        Some(Command::Redo) => redo(session, arguments).await,
        Some(Command::Fork) => fork(session, argument).await,
        Some(Command::New) => new(session).await,
        Some(Command::Save) => save(session, argument),
        Some(Command::Tokens) => Ok(session.tokens().await),
        Some(Command::Compact) => session.compact(arguments).await.map_err(Into::into),
        Some(_) | None => Err(unknown(name).into()),
    };
    let only_looks = matches!(command, None | Some(Command::Diff | Command::Save));
    session.guards.events.send(match said {
        Ok(text) => Event::CommandOutput { text },
        Err(error) => Event::CommandFailed { error: error.to_string(), changes_course: !only_looks },
    });
    ControlFlow::Continue(())
}

fn help() -> String {
    let usages: Vec<String> =
        COMMANDS.iter().map(|spec| format!("/{} {}", spec.names[0], spec.arguments)).collect();
    let width = usages.iter().map(String::len).max().unwrap_or(0);
    let lines = usages.iter().zip(COMMANDS).map(|(usage, spec)| format!("{usage:width$}  {}", spec.summary));
    lines.collect::<Vec<_>>().join("\n")
}

fn unknown(name: &str) -> String {
    match prill_text::nearest(name, COMMANDS.iter().flat_map(|spec| spec.names).copied()) {
        Some(near) => format!("there is no command /{name}; did you mean /{near}?"),
        None => format!("there is no command /{name}; /help lists them"),
    }
}

async fn model(session: &mut Session, name: Option<&str>) -> Said {
    if let Some(name) = name {
        return Ok(describe(&*session.model.choose(name.to_owned()).await?));
    }
    let current = describe(&*session.model.get().await?);
    let profiles: Vec<&str> =
        session.guards.config.settings.models.profiles.keys().map(String::as_str).collect();
    Ok(if profiles.is_empty() { current } else { format!("{current}\nProfiles: {}", profiles.join(", ")) })
}

fn describe(resolved: &Resolved) -> String {
    let endpoint = resolved.model.endpoint();
    let traits = [
        resolved.profile.as_ref().map(|profile| format!("profile {profile}")),
        Some(format!("{}-token window", grouped(endpoint.abilities.context_window))),
        (endpoint.abilities.tool_calls == ToolCalls::Text).then(|| "tool calls as text".to_owned()),
        endpoint.is_lean.then(|| "lean prompt".to_owned()),
    ];
    format!("Model: {} ({})", endpoint.origin(), traits.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn mode(session: &Session, argument: Option<&str>) -> Said {
    let policy = &session.guards.policy;
    if let Some(name) = argument {
        let mode = policy.switch_mode(name.strip_prefix("switch ").unwrap_or(name))?;
        return Ok(format!("Mode: {}. {}", mode.name, mode.description));
    }
    let current = policy.mode().name;
    Ok(choices(policy.modes().into_iter().map(|mode| (mode.name == current, mode.name, mode.description))))
}

fn approval(session: &Session, arguments: &str) -> Said {
    match arguments {
        "" | "show" => Ok(session.guards.policy.show()),
        _ => Ok(session.guards.policy.set(arguments.strip_prefix("set ").unwrap_or_default())?),
    }
}

async fn shell(session: &Session, argument: Option<&str>) -> Said {
    let host = &session.guards.host;
    let Some(wanted) = argument else {
        let shells = host.shells().await.into_iter();
        return Ok(choices(
            shells.map(|shell| (shell.is_current, shell.name, shell.path.display().to_string())),
        ));
    };
    let wanted = wanted.strip_prefix("use ").unwrap_or(wanted).trim();
    let shell = host.use_shell(Some(wanted).filter(|wanted| *wanted != "auto")).await?;
    Ok(format!("New commands run in {}.", shell.path.display()))
}

/// One to a line, with a star on the one in use.
fn choices(rows: impl Iterator<Item = (bool, String, String)>) -> String {
    let line =
        |(is_current, name, detail)| format!("{} {name:10} {detail}", if is_current { '*' } else { ' ' });
    rows.map(line).collect::<Vec<_>>().join("\n")
}

async fn diff(session: &Session, argument: Option<&str>) -> Said {
    let turn = argument.filter(|word| *word != "all").map(turn_number).transpose()?;
    Ok(session.diff(|last| if argument.is_none() { Some(last) } else { turn }).await?)
}

async fn revert(session: &mut Session, arguments: &str) -> Said {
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

async fn redo(session: &mut Session, arguments: &str) -> Said {
    match arguments.trim_start_matches("--") {
        word @ ("" | "force") => Ok(session.rewind(Step::Redo, !word.is_empty()).await?),
        _ => Err("/redo takes nothing but `force`".into()),
    }
}

async fn fork(session: &mut Session, argument: Option<&str>) -> Said {
    Ok(session.fork(argument.map(turn_number).transpose()?).await?)
}

fn turn_number(word: &str) -> Result<u32, String> {
    word.parse().map_err(|_| format!("`{word}` is not the number of a turn; /help shows the form"))
}

async fn new(session: &mut Session) -> Said {
    session.leave("clear").await;
    session.start_draft();
    Ok("Started a new conversation.".to_owned())
}

fn save(session: &mut Session, name: Option<&str>) -> Said {
    session.save(name.map(str::to_owned))?;
    Ok(format!("Saved as conversation {}.", session.conversation.recorder.info().number))
}
