//! Command lines that are probably not what was meant. A slip must not cost money or grant rights.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use prill_protocol::Command;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::misfits;

const QUOTE_IT: &str = "to send these words as a message, put them in quotes";

/// `--help` and `--version` print and exit here.
pub fn parse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Arguments, Failure> {
    let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
    let matches = Arguments::command().try_get_matches_from(&words).or_else(|error| match is_help(&error) {
        true => misfits::table_for_help().try_get_matches_from(&words),
        false => Err(error),
    });
    let matches = matches.map_err(explain)?;
    let arguments = Arguments::from_arg_matches(&matches).map_err(explain)?;
    if has_option_inside_message(&matches) {
        return Err(Failure::usage(format!("there is an option in the middle of the message; {QUOTE_IT}")));
    }
    match (&arguments.command, arguments.message.as_slice(), &arguments.options.session) {
        (Some(_), [_, ..], _) => {
            Err(Failure::usage(format!("a message cannot come before a command; {QUOTE_IT}")))
        }
        (None, [word], None) if let Some(name) = meant_command(word) => Err(Failure::usage(format!(
            "`{word}` is not a command; did you mean `prill {name}`? To send it as a message, use `prill -p {word}`"
        ))),
        (None, [first, ..], _)
            if let Some((name, _)) = Command::split(first)
                && Command::named(name).is_some() =>
        {
            Err(Failure::usage(format!(
                "`/{name}` works inside prill, or as a line that is piped to it. To send it to the model, use `-p`"
            )))
        }
        _ => Ok(arguments),
    }
}

fn is_help(error: &clap::Error) -> bool {
    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand)
}

fn explain(error: clap::Error) -> Failure {
    if !error.use_stderr() || is_help(&error) {
        error.exit();
    }
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let cause = paragraphs.filter(|part| {
        !part.starts_with("Usage:") && !part.starts_with("For more") && !part.contains("'-- ")
    });
    let cause = prill_text::one_line(&cause.collect::<Vec<_>>().join("; "), 400);
    Failure::usage(match error.kind() {
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand => {
            format!("{cause}; see `prill --help`, or {QUOTE_IT}")
        }
        _ => format!("{cause}; see `prill --help`"),
    })
}

/// In `prill what does apt install -y do`, the `-y` is not meant for prill.
fn has_option_inside_message(matches: &ArgMatches) -> bool {
    let matches = matches.subcommand().map_or(matches, |(_, inner)| inner);
    if !matches.try_contains_id("message").unwrap_or(false) || !matches.ids().any(|id| id == "message") {
        return false;
    }
    let places: Vec<usize> = matches.indices_of("message").into_iter().flatten().collect();
    places.windows(2).any(|pair| pair[1] != pair[0] + 1)
}

/// The test is strict, since `hello` is not `help`.
fn meant_command(word: &str) -> Option<String> {
    if word.len() > 20 || !word.chars().all(|c| c.is_ascii_alphabetic()) {
        return None;
    }
    let word = word.to_lowercase();
    let slips = if word.len() < 8 { 1 } else { 2 };
    let prill = Arguments::command();
    let mut names = prill.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    names
        .find(|name| word.starts_with(&name[..1]) && strsim::osa_distance(name, &word) <= slips)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(line: &str) -> bool {
        parse(["prill"].into_iter().chain(line.split(' '))).is_err()
    }

    #[test]
    fn slips_are_caught_and_ordinary_words_are_not() {
        assert_eq!(["lsit", "List", "resme", "hlep", "completion"].map(is_refused), [true; 5]);
        assert_eq!(["hello", "first", "what", "review", "continue", "語"].map(is_refused), [false; 6]);
        assert_eq!(["/skills", "-r 3 /compact now"].map(is_refused), [true; 2]);
        assert_eq!(["-p /skills", "/code-review", "/tmp is full"].map(is_refused), [false; 3]);
    }

    #[test]
    fn an_option_counts_only_before_or_after_the_message() {
        assert_eq!(["what does install -y do", "chat run ls -c x now"].map(is_refused), [true; 2]);
        assert_eq!(
            ["-y fix it", "fix it -y", "-- what does -y do", "list --all", "config check"].map(is_refused),
            [false; 5]
        );
    }
}
