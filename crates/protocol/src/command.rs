//! The slash commands, defined once for every front end.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Help,
    Model,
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

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec { command: Command::Help, names: &["help"], arguments: "", summary: "List the commands" },
    CommandSpec {
        command: Command::Model,
        names: &["model"],
        arguments: "[NAME]",
        summary: "Show the model and the profiles, or go on with another model",
    },
    CommandSpec {
        command: Command::New,
        names: &["new"],
        arguments: "",
        summary: "Start a new conversation",
    },
    CommandSpec {
        command: Command::Save,
        names: &["save"],
        arguments: "[NAME]",
        summary: "Name the conversation, and keep it if it was only in memory",
    },
    CommandSpec {
        command: Command::Tokens,
        names: &["tokens"],
        arguments: "",
        summary: "Show the tokens, cache hit rate and cost so far",
    },
    CommandSpec { command: Command::Quit, names: &["quit", "exit"], arguments: "", summary: "Leave" },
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
