//! Command lines in the manual use only flags and settings that exist.

use clap::{Arg, Command};
use pulldown_cmark::{Event, Tag, TagEnd};

use super::{pages, parse, prill, read};

#[test]
fn every_example_uses_flags_and_settings_that_exist() {
    let (prill, mut faults) = (prill(), Vec::new());
    for page in pages() {
        for line in code_lines(&read(&page)) {
            let unknown = unknown_words(&prill, &line);
            faults.extend(unknown.iter().map(|word| format!("{}: {word} in `{line}`", page.display())));
        }
    }
    assert!(faults.is_empty(), "prill has no such flag or setting:\n{}", faults.join("\n"));
}

#[test]
fn a_flag_counts_only_for_its_own_command() {
    let unknown = |line| unknown_words(&prill(), line);
    assert_eq!(unknown("git diff --stat | KEY=1 prill -m list revert 3 --to 2 # --no"), [""; 0]);
    assert_eq!(unknown("prill --set 'mcp.servers.db.args=[a]' 'why -x?' && ls -l"), [""; 0]);
    assert_eq!(unknown("prill list --to 2 -z --set app.modle=x"), ["--to", "-z", "app.modle"]);
}

fn code_lines(page: &str) -> Vec<String> {
    let (mut code, mut is_in_block) = (String::new(), false);
    for event in parse(page) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if is_in_block => code += &text,
            Event::Code(text) => code += &format!("{text}\n"),
            _ => {}
        }
    }
    code.replace("\\\n", " ").lines().map(str::to_owned).collect()
}

fn unknown_words(prill: &Command, line: &str) -> Vec<String> {
    let words = shlex::split(line).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", "||", ";"].contains(&word.as_str()));
    let arguments = commands.filter_map(|words| {
        let program = words.iter().position(|word| !word.contains('=') && word != "$")?;
        (words[program] == "prill").then(|| &words[program + 1..])
    });
    arguments.flat_map(|words| unknown_arguments(prill, words)).collect()
}

fn unknown_arguments(mut command: &Command, words: &[String]) -> Vec<String> {
    let mut unknown = Vec::new();
    let mut words = words.iter().map(|word| word.trim_matches(['[', ']'])).take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        if !flag.starts_with('-') || flag == "-" {
            command = command.find_subcommand(word).unwrap_or(command);
        } else if let Some(argument) = command.get_arguments().find(|argument| is_spelled(argument, flag)) {
            let needs_value = argument.get_num_args().is_some_and(|count| count.min_values() > 0);
            let value = attached.or_else(|| needs_value.then(|| words.next()).flatten());
            let key = value.filter(|_| flag == "--set").and_then(|value| value.split('=').next());
            unknown.extend(key.filter(|key| *key != "KEY" && !is_setting(key)).map(str::to_owned));
        } else {
            unknown.push(flag.to_owned());
        }
    }
    unknown
}

fn is_spelled(argument: &Arg, flag: &str) -> bool {
    let shorts = argument.get_short().into_iter().chain(argument.get_all_short_aliases().unwrap_or_default());
    let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
    shorts.map(|it| format!("-{it}")).chain(longs.map(|it| format!("--{it}"))).any(|it| it == flag)
}

/// A section counts, and so does a key inside a value.
fn is_setting(key: &str) -> bool {
    prill_config::describe().iter().any(|known| {
        known.key.split('.').zip(key.split('.')).all(|(known, given)| known == given || known == "NAME")
    })
}
