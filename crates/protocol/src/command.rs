//! The slash commands, defined once for every front end.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Help,
    Connect,
    Model,
    Mode,
    Thinking,
    Approval,
    Shell,
    Attach,
    Diff,
    Revert,
    Redo,
    Fork,
    New,
    Reset,
    Save,
    Session,
    Resume,
    Import,
    Tokens,
    Compact,
    Todos,
    Goal,
    Agents,
    Skills,
    Bench,
    Mcp,
    Theme,
    Copy,
    Config,
    Debug,
    Quit,
}

#[derive(Debug)]
pub struct CommandSpec {
    pub command: Command,
    /// The first is the main spelling.
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub summary: &'static str,
}

const fn spec(
    command: Command,
    names: &'static [&'static str],
    arguments: &'static str,
    summary: &'static str,
) -> CommandSpec {
    CommandSpec { command, names, arguments, summary }
}

#[rustfmt::skip]
pub const COMMANDS: &[CommandSpec] = &[
    spec(Command::Help, &["help"], "", "List the commands and keys"),
    spec(Command::Connect, &["connect"], "[PROVIDER]", "Connect a provider"),
    spec(Command::Model, &["model"], "[NAME | list | set-main PROFILE | set-sub NAME]", "Choose the model, or set the project's default"),
    spec(Command::Mode, &["mode"], "[NAME]", "List the modes, or switch to one"),
    spec(Command::Thinking, &["thinking"], "[inline | show | fold | hide | effort [LEVEL]]", "Show the last reasoning, or set its display or effort"),
    spec(Command::Approval, &["approval"], "[show | set TARGET ACTION]", "Show or change the approval rules"),
    spec(Command::Shell, &["shell"], "[use NAME | auto]", "List the shells, or choose one for new commands"),
    spec(Command::Attach, &["attach"], "PATH", "Add a picture or a file to the draft"),
    spec(Command::Diff, &["diff"], "[TURN | all]", "Show what the last turn changed, or another, or all"),
    spec(Command::Revert, &["revert", "undo"], "[TURN] [files | conversation] [force]", "Take back the last turn, or all from TURN on"),
    spec(Command::Redo, &["redo"], "[force]", "Take the last revert back"),
    spec(Command::Fork, &["fork"], "[TURN]", "Go on in a copy that ends after that turn"),
    spec(Command::New, &["new"], "", "Start a new conversation"),
    spec(Command::Reset, &["reset"], "", "Start an empty branch of this conversation"),
    spec(Command::Save, &["save"], "[NAME]", "Name the conversation, and keep it if it was in memory"),
    spec(Command::Session, &["session"], "[NUMBER | ID | latest | [all] [WORDS]]", "List or search the conversations, or open one"),
    spec(Command::Resume, &["resume"], "[NUMBER | ID | latest | [all] [WORDS]]", "Pick a conversation and go on with it"),
    spec(Command::Import, &["import"], "[AGENT] [--last | PATH | ID]", "Go on with another agent's conversation"),
    spec(Command::Tokens, &["tokens"], "", "Show the cost, and what fills the window"),
    spec(Command::Compact, &["compact"], "[FOCUS | force snip|summarize|collapse]", "Make room in the window"),
    spec(Command::Todos, &["todos"], "", "Show the todo list"),
    spec(Command::Goal, &["goal"], "[[create|edit] OBJECTIVE | status | pause | resume | clear | budget N | check \"COMMAND\"]", "Work until a goal is reached"),
    spec(Command::Agents, &["agents", "jobs"], "[get|wait|cancel|stop|diff|merge|cleanup ID | message|resume ID TEXT]", "List or steer sub-agents"),
    spec(Command::Skills, &["skills"], "[reload | enable NAME | disable NAME]", "List the skills, or turn one on or off"),
    spec(Command::Bench, &["bench"], "save [--setup COMMAND] [CHECK]", "Turn this conversation into a task for trials"),
    spec(Command::Mcp, &["mcp"], "[show | enable | disable | login | logout] [NAME]", "List or manage the MCP servers"),
    spec(Command::Theme, &["theme"], "[NAME]", "Choose the colours"),
    spec(Command::Copy, &["copy"], "", "Copy the last reply"),
    spec(Command::Config, &["config"], "[KEY | all]", "Show the settings and where they come from"),
    spec(Command::Debug, &["debug"], "[on | off]", "Trace requests and responses to a file, without keys"),
    spec(Command::Quit, &["quit", "exit"], "", "Leave prill"),
];

impl Command {
    /// The name and the arguments, if `line` has the form of a command. `/usr/bin/env is slow`
    /// does not: it is a message that starts with a path.
    pub fn split(line: &str) -> Option<(&str, &str)> {
        let rest = line.trim().strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
        is_name.then(|| (name, arguments.trim()))
    }

    /// Only a front end with an editor and a screen can carry it out, so that one does, unsent.
    pub fn belongs_to_front_end(self) -> bool {
        matches!(self, Self::Attach | Self::Theme | Self::Copy)
    }

    pub fn named(name: &str) -> Option<Self> {
        COMMANDS.iter().find(|spec| spec.names.contains(&name)).map(|spec| spec.command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_not_a_command() {
        assert_eq!(Command::split(" /model  fast "), Some(("model", "fast")));
        assert_eq!(Command::split("/usr/bin/env is slow"), None);
        assert_eq!(Command::split("/ is the root"), None);
    }
}
