//! Options that the command would ignore. They are refused, since the user expects something of them.

use clap::CommandFactory;

use crate::arguments::{Arguments, CONVERSATION, Command, Options};
use crate::failure::Failure;
use crate::relay::RelayCommand;

pub fn refuse(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { command, message, options, rpc_stdio, server, .. } = arguments;
    let has_job = command.is_some() || !message.is_empty();
    if *server && (has_job || *rpc_stdio || options.remote.is_some() || opener(options).is_some()) {
        return Err(Failure::usage(
            "--server only runs the relay; start a conversation or a command in another terminal",
        ));
    }
    if *rpc_stdio && has_job {
        return Err(Failure::usage("--rpc-stdio only serves a client; leave the command or the message out"));
    }
    let rpc = rpc_stdio.then_some(Command::Rpc { schema: false });
    let cause = command.as_ref().or(rpc.as_ref()).and_then(|command| misfit(command, options));
    let both = (options.remote.is_some() && options.cwd.is_some())
        .then(|| "--remote names the folder to work in; leave --cwd out".to_owned());
    cause.or(both).map_or(Ok(()), |cause| Err(Failure::usage(cause)))
}

fn misfit(command: &Command, options: &Options) -> Option<String> {
    use Command::{
        Acp, Bench, Chat, Delete, Export, Fork, List, New, Peer, Redo, Relay, Resume, Revert, Rpc, Show,
    };
    let is_remote = options.remote.is_some();
    let cause = match command {
        Chat { .. } | New { .. } | Resume { .. } => return None,
        // The bench has a `--resume` of its own.
        _ if let Some(flag) = opener(options)
            && !(flag == "--session" && matches!(command, Bench(_))) =>
        {
            return Some(format!(
                "{flag} is for a conversation that the command line opens; leave it out here"
            ));
        }
        Peer { .. } | Relay(RelayCommand::Join(_)) if options.sandbox.is_some() => {
            "the other machine chooses a peer's sandbox; give --sandbox to prill there"
        }
        List { .. } | Show { .. } | Export { .. } | Revert { .. } | Redo(_) | Fork { .. } | Delete { .. } => {
            return None;
        }
        Rpc { .. } | Acp { .. } if is_remote => {
            "an editor and prill must see the same files; leave --remote out, and have the editor start prill on that machine"
        }
        _ if is_remote => "this command works only on this machine; leave --remote out",
        _ => return None,
    };
    Some(cause.to_owned())
}

/// The first option that only makes sense where prill itself opens a conversation.
fn opener(options: &Options) -> Option<&'static str> {
    let given = [
        ("--prompt", options.prompt.is_some()),
        ("--image", !options.images.is_empty()),
        ("--goal", options.goal),
        ("--check", options.check.is_some()),
        ("--token-budget", options.token_budget.is_some()),
        ("--session", options.session.is_some()),
    ];
    given.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

/// The table of flags in which only a command that opens a conversation shows the options for one.
pub fn table_for_help() -> clap::Command {
    fn trim(command: clap::Command) -> clap::Command {
        if ["chat", "new", "resume", "join"].contains(&command.get_name()) {
            return command;
        }
        let hide =
            |it: clap::Arg| if it.get_help_heading() == Some(CONVERSATION) { it.hide(true) } else { it };
        command.mut_args(hide).mut_subcommands(trim)
    }
    let mut prill = Arguments::command();
    prill.build();
    prill.mut_subcommands(trim)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn refusal(line: &str) -> Option<String> {
        let arguments = Arguments::try_parse_from(["prill"].into_iter().chain(line.split(' '))).unwrap();
        refuse(&arguments).err().map(|failure| failure.to_string())
    }

    #[test]
    fn an_option_that_would_be_ignored_is_refused() {
        for (line, words) in [
            ("--rpc-stdio list", "--rpc-stdio only serves"),
            ("--rpc-stdio hello", "--rpc-stdio only serves"),
            ("--rpc-stdio -p hello", "--prompt is for a conversation"),
            ("--server --rpc-stdio", "only runs the relay"),
            ("--server --goal", "only runs the relay"),
            ("bench run -p 1,2", "--prompt is for a conversation"),
            ("revert latest --check true", "--check is for a conversation"),
            ("list -r 3", "--session is for a conversation"),
            ("relay join https://relay.example.com --sandbox read-only", "chooses a peer's sandbox"),
            ("doctor --remote ssh://box/app", "only on this machine"),
            ("list --remote ssh://box/app --cwd app", "leave --cwd out"),
        ] {
            assert!(refusal(line).is_some_and(|cause| cause.contains(words)), "{line}: {:?}", refusal(line));
        }
    }

    #[test]
    fn help_offers_a_conversations_options_only_where_they_fit() {
        let offers = |line: &str| {
            let words = ["prill"].into_iter().chain(line.split(' '));
            let help = table_for_help().try_get_matches_from(words).unwrap_err().to_string();
            ["--goal", "--json"].map(|flag| help.contains(flag))
        };
        assert_eq!(["-h", "resume --help"].map(offers), [[true, true]; 2]);
        assert_eq!(["list -h", "help bench run", "config"].map(offers), [[false, true]; 3]);
    }

    #[test]
    fn an_option_that_fits_is_not() {
        for line in [
            "-r 3 --goal",
            "resume -p hello --remote ssh://box/app",
            "revert latest --remote ssh://box/app",
            "bench run --resume run.json",
            "--server --yes --max-cost 5",
            "--rpc-stdio --sandbox off",
        ] {
            assert_eq!(refusal(line), None, "{line}");
        }
    }
}
