//! What the slash commands do, for every front end.

mod bench;
mod connect;
mod conversations;
mod guards;
mod import;
mod model;
mod settings;
mod work;

use std::error::Error;

use prill_config::definitions::{self, UserCommand};
use prill_protocol::{COMMANDS, Command, Event, GoalState, Level};

pub use self::bench::{SaveTask, TaskSeed};
pub(crate) use self::connect::greet;
pub(crate) use self::model::on_offer as models_on_offer;
pub use self::model::{Score, Scores};
pub use self::work::token_budget;
use crate::gate::{Guards, Passage};
use crate::session::Session;
use crate::work::GoalWish;
use crate::{guest, mentions};

const REMOTE_LIMITS: &str = "\nThis workspace is remote, so it has no language servers, worktrees, /import or /bench, and only the hooks that guard.";

type Said = Result<String, Box<dyn Error + Send + Sync>>;

pub(crate) enum Meaning {
    BuiltIn(Command, String),
    /// One of the user's own, expanded.
    Prompt(String),
    /// An MCP server's, which has to be asked for.
    ServersPrompt,
    Goal(GoalWish),
    /// After `!`. The model is not told of one after `!!`.
    Shell {
        command: String,
        is_shared: bool,
    },
}

pub(crate) fn meaning(line: &str, passage: &Passage) -> Result<Meaning, String> {
    if let Some(command) = line.trim().strip_prefix('!') {
        let (command, is_shared) = command.strip_prefix('!').map_or((command, true), |rest| (rest, false));
        return match command.trim() {
            "" => Err("give a command after the `!`, such as `!git status`".to_owned()),
            command => Ok(Meaning::Shell { command: command.to_owned(), is_shared }),
        };
    }
    let (name, arguments) = Command::split(line).unwrap_or((line, ""));
    if let Some(command) = Command::named(name) {
        if !passage.guards.offers(command) {
            return Err(guest::refusal(&format!("/{name}")));
        }
        let takes_none = COMMANDS.iter().any(|spec| spec.command == command && spec.arguments.is_empty());
        if takes_none && !arguments.is_empty() && command != Command::Help {
            return Err(format!("/{name} takes nothing after it; send the rest as a message of its own"));
        }
        let has_goal = passage.work.goal.get().is_some_and(|goal| goal.state != GoalState::Complete);
        if let Some(wish) = work::wish(arguments, has_goal).filter(|_| command == Command::Goal) {
            return wish.map(Meaning::Goal);
        }
        return Ok(Meaning::BuiltIn(command, arguments.to_owned()));
    }
    if passage.guards.site.has_guest() {
        return Err(format!("there is no command /{}; /help lists them", prill_text::one_line(name, 60)));
    }
    let own = own_commands(&passage.guards);
    if let Some(command) = own.iter().find(|command| command.name == name) {
        return command.expand(arguments).map(Meaning::Prompt);
    }
    if passage.guards.extensions.mcp.takes_command(name) {
        return Ok(Meaning::ServersPrompt);
    }
    let skills = passage.guards.extensions.skills.commands();
    if skills.iter().any(|skill| skill.name == name) {
        return Ok(Meaning::Prompt(line.trim().to_owned()));
    }
    passage.guards.extensions.skills.why_no_command(name).map_or(Ok(()), Err)?;
    let names = COMMANDS
        .iter()
        .flat_map(|spec| spec.names)
        .copied()
        .chain(skills.iter().map(|skill| skill.name.as_str()));
    Err(match prill_text::nearest(name, names.chain(own.iter().map(|command| command.name.as_str()))) {
        Some(near) => format!("there is no command /{name}; did you mean /{near}?"),
        None => format!("there is no command /{name}; /help lists them"),
    })
}

/// A script's message, with the prompt in the place of one of the user's own commands.
pub(crate) fn expanded(message: &str, guards: &Guards) -> Result<String, String> {
    let words = mentions::own_words(message);
    let call = Command::split(words).filter(|_| !guards.site.has_guest());
    let Some((name, arguments)) = call else { return Ok(message.to_owned()) };
    match own_commands(guards).iter().find(|command| command.name == name) {
        Some(command) => Ok(command.expand(arguments)? + &message[words.len()..]),
        None => Ok(message.to_owned()),
    }
}

/// Carries out a command that need not wait for the running turn. `None` for any other.
pub(crate) fn at_once(command: Command, arguments: &str, passage: &Passage) -> Option<Said> {
    let guards = &passage.guards;
    Some(match command {
        Command::Help => Ok(help(guards)),
        Command::Approval => guards::approval(guards, arguments),
        Command::Config => settings::show(guards, arguments),
        Command::Mode if arguments.is_empty() => guards::mode(guards, None),
        Command::Todos => Ok(passage.work.todos.read()),
        Command::Goal => work::goal(passage, arguments),
        Command::Mcp => guards.extensions.mcp.at_once(arguments, guards.consent.can_ask)?.map_err(Into::into),
        Command::Agents => return work::agents_at_once(passage, arguments),
        Command::Thinking => return settings::display_thinking(guards, arguments),
        _ if command.belongs_to_front_end() => Err("that command works only in a terminal".into()),
        _ => return None,
    })
}

pub(crate) async fn run(session: &mut Session, command: Command, arguments: &str, passage: &Passage) -> Said {
    let argument = (!arguments.is_empty()).then_some(arguments);
    let moves = matches!(
        command,
        Command::Revert
            | Command::Redo
            | Command::Fork
            | Command::New
            | Command::Reset
            | Command::Resume
            | Command::Import
    ) || command == Command::Session && conversations::names_one(arguments);
    if moves && session.work.crew.is_busy() {
        return Err("sub-agents are running; wait for them, or end them with `/agents stop all`".into());
    }
    match command {
        Command::Connect => connect::connect(session, argument).await,
        Command::Model => model::model(session, arguments).await,
        Command::Mode => guards::mode(&session.guards, argument),
        Command::Shell => guards::shell(&session.guards, argument).await,
        Command::Diff => conversations::diff(session, argument).await,
        Command::Revert => conversations::revert(session, arguments).await,
        Command::Redo => conversations::redo(session, arguments).await,
        Command::Fork => conversations::fork(session, argument).await,
        Command::New => conversations::new(session).await,
        Command::Reset => conversations::reset(session).await,
        Command::Save => conversations::save(session, argument),
        Command::Session => conversations::session(session, arguments).await,
        Command::Resume => conversations::resume(session, arguments).await,
        Command::Import => import::import(session, arguments).await,
        Command::Bench => bench::bench(session, arguments).await,
        Command::Tokens => Ok(session.tokens().await),
        Command::Compact => Ok(session.compact(arguments).await?),
        Command::Skills => Ok(session.guards.extensions.skills.command(arguments, &session.guards).await?),
        Command::Mcp => Ok(session.guards.extensions.mcp.command(arguments, &session.guards).await?),
        Command::Debug => settings::debug(session, arguments).await,
        Command::Agents => work::agents(session, passage, arguments).await,
        _ => match at_once(command, arguments, passage) {
            Some(said) => said,
            None => settings::thinking(session, arguments).await,
        },
    }
}

/// An empty answer, as from a picker that was left, shows nothing.
pub(crate) fn tell(command: Option<Command>, said: Said, guards: &Guards) {
    let only_looks =
        matches!(command, None | Some(Command::Diff | Command::Save | Command::Config | Command::Bench));
    match said {
        Ok(text) if text.is_empty() => {}
        Ok(text) => guards.events.send(Event::CommandOutput { text }),
        Err(error) => {
            guards
                .events
                .send(Event::CommandFailed { error: error.to_string(), changes_course: !only_looks });
        }
    }
}

fn own_commands(guards: &Guards) -> Vec<UserCommand> {
    let (commands, problems) = definitions::commands(&guards.config);
    problems.iter().for_each(|problem| guards.events.notice_once(Level::Warning, problem));
    let (hidden, own): (Vec<_>, _) = commands.into_iter().partition(|it| Command::named(&it.name).is_some());
    for command in hidden {
        let text =
            format!("{} is not used, since /{} is built in; rename it", command.path.display(), command.name);
        guards.events.notice_once(Level::Warning, text);
    }
    own
}

fn help(guards: &Guards) -> String {
    let row = |name: &str, arguments: &str, summary: &str| match arguments {
        "" => [format!("/{name}"), summary.to_owned()],
        _ if arguments.len() < 20 => [format!("/{name} {arguments}"), summary.to_owned()],
        _ => [format!("/{name} …"), format!("{summary}: {arguments}")],
    };
    let offered = COMMANDS.iter().filter(|spec| guards.offers(spec.command));
    let built_in = offered.map(|spec| row(&spec.names.join(", /"), spec.arguments, spec.summary));
    let has_guest = guards.site.has_guest();
    let own = if has_guest { Vec::new() } else { own_commands(guards) };
    let own = own.iter().map(|command| {
        row(&command.name, command.arguments_hint.as_deref().unwrap_or_default(), &command.description)
    });
    let others = [
        ["/SKILL [TASK]", "Use a skill; /skills lists them"],
        ["/mcp__SERVER__PROMPT", "Send an MCP server's prompt; /mcp show SERVER lists them"],
        ["@PATH", "Attach a file to a message"],
        ["!COMMAND", "Run it yourself; after `!!` the model is not told"],
    ];
    let others = others.into_iter().filter(|[form, _]| !has_guest || !form.starts_with('/'));
    let limits = if guards.site.is_remote() && !has_guest { REMOTE_LIMITS } else { "" };
    columns(built_in.chain(own).chain(others.map(|row| row.map(String::from)))) + limits
}

/// The first word, and the rest.
pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    prill_text::table(rows).trim_end().to_owned()
}

/// One to a line, with a star on the one in use.
fn choices(rows: impl Iterator<Item = (bool, String, String)>) -> String {
    columns(
        rows.map(|(is_current, name, detail)| {
            [format!("{} {name}", if is_current { '*' } else { ' ' }), detail]
        }),
    )
}
