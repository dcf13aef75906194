//! The slash commands, defined once for every front end.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Help,
    Model,
    Mode,
    Approval,
    Shell,
    Diff,
    Revert,
    Redo,
    Fork,
    New,
    Save,
    Tokens,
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

pub const COMMANDS: &[CommandSpec] = &[
    spec(Command::Help, &["help"], "", "List the commands"),
    spec(Command::Model, &["model"], "[NAME]", "Show the model, or go on with another"),
    spec(Command::Mode, &["mode"], "[NAME]", "List the modes, or switch to one"),
    spec(Command::Approval, &["approval"], "[show | set TARGET ACTION]", "Show or change the approval rules"),
    spec(Command::Shell, &["shell"], "[use NAME | auto]", "List the shells, or choose one"),
    spec(Command::Diff, &["diff"], "[TURN | all]", "Show what the last turn changed, or another, or all"),
    spec(Command::Revert, &["revert", "undo"], "[TURN] [files | conversation] [force]", "Take turns back"),
    spec(Command::Redo, &["redo"], "[force]", "Take the last revert back"),
    spec(Command::Fork, &["fork"], "[TURN]", "Go on in a copy that ends after that turn"),
    spec(Command::New, &["new"], "", "Start a new conversation"),
    spec(Command::Save, &["save"], "[NAME]", "Name the conversation, and keep it if it was in memory"),
    spec(Command::Tokens, &["tokens"], "", "Show the tokens, cache hit rate and cost so far"),
    spec(Command::Quit, &["quit", "exit"], "", "Leave"),
];

impl Command {
    /// The name and the arguments, if `line` has the form of a command. `/usr/bin/env is slow`
    /// does not: it is a message that starts with a path.
    pub fn split(line: &str) -> Option<(&str, &str)> {
        let rest = line.trim().strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_name.then(|| (name, arguments.trim()))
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
