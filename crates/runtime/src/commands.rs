//! What the slash commands do, for every front end.

use std::ops::ControlFlow;

use prill_llm::ToolCalls;
use prill_protocol::{COMMANDS, Command, Event, Level, Message, grouped};
use prill_providers::Resolved;

use crate::session::Session;

/// `Break` ends the session.
pub(crate) async fn run(session: &mut Session, line: &str) -> ControlFlow<()> {
    let (name, arguments) = Command::split(line).unwrap_or((line, ""));
    let argument = (!arguments.is_empty()).then(|| arguments.to_owned());
    let said = match Command::named(name) {
        Some(Command::Quit) => return ControlFlow::Break(()),
        Some(Command::Help) => Ok(help()),
        Some(Command::Model) => model(session, argument).await,
        Some(Command::New) => {
            session.start_draft();
            Ok("Started a new conversation.".to_owned())
        }
        Some(Command::Save) => save(session, argument),
        Some(Command::Tokens) => Ok(tokens(session)),
        None => Err(unknown(name)),
    };
    match said {
        Ok(text) => session.events.send(Event::CommandOutput { text }),
        Err(cause) => session.events.notice(Level::Error, cause),
    }
    ControlFlow::Continue(())
}

fn help() -> String {
    let lines = COMMANDS.iter().map(|spec| {
        let usage = format!("/{} {}", spec.names.join(", /"), spec.arguments);
        format!("{usage:16}{}", spec.summary)
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn unknown(name: &str) -> String {
    match prill_text::nearest(name, COMMANDS.iter().flat_map(|spec| spec.names).copied()) {
        Some(near) => format!("there is no command /{name}; did you mean /{near}?"),
        None => format!("there is no command /{name}; /help lists them"),
    }
}

async fn model(session: &mut Session, name: Option<String>) -> Result<String, String> {
    let profiles: Vec<&str> = session.config.settings.models.profiles.keys().map(String::as_str).collect();
    let others = if name.is_none() && !profiles.is_empty() {
        format!("\nProfiles: {}", profiles.join(", "))
    } else {
        String::new()
    };
    let resolved = match name {
        Some(name) => session.model.choose(name).await,
        None => session.model.get().await,
    };
    resolved.map(|resolved| describe(&resolved) + &others).map_err(|error| error.to_string())
}

fn describe(resolved: &Resolved) -> String {
    let endpoint = resolved.model.endpoint();
    let traits = [
        resolved.profile.as_ref().map(|profile| format!("profile {profile}")),
        Some(format!("{}-token window", grouped(endpoint.abilities.context_window))),
        (endpoint.abilities.tool_calls == ToolCalls::Text).then(|| "tool calls as text".to_owned()),
        resolved.lean.then(|| "lean prompt".to_owned()),
    ];
    format!("Model: {} ({})", endpoint.origin(), traits.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn save(session: &mut Session, name: Option<String>) -> Result<String, String> {
    session.save(name).map_err(|error| error.to_string())?;
    Ok(format!("Saved as conversation {}.", session.conversation.recorder.info().number))
}

fn tokens(session: &Session) -> String {
    let latest = session.conversation.context.messages().iter().rev().find_map(|message| match message {
        Message::Assistant(reply) if reply.usage.input_tokens > 0 => Some(reply.usage),
        _ => None,
    });
    let in_context = latest.map_or(0, |usage| usage.input_tokens.saturating_add(usage.output_tokens));
    format!(
        "Conversation: {}\nIn the context: {} tokens",
        session.conversation.recorder.info().spend,
        grouped(in_context)
    )
}
