use clap::{Arg, Command};

use super::{full_name, heading, prill, subcommands, table, usage};

pub fn page() -> String {
    let prill = prill();
    let mut page = heading("Command line", "the table behind `prill --help`");
    page += "\n[Running prill](../usage.md) explains turns, scripts, exit codes and the environment.\n";
    let names = subcommands(&prill).into_iter().map(|command| {
        let name = full_name(&command);
        [format!("[`{name}`](#{})", name.replace(' ', "-")), command.get_about().unwrap().to_string()]
    });
    page += &table(["Command", "Does"], names);
    page += &section(&prill);
    page += "\nThe options in the last four tables may come before or after a command.\n";
    page + &subcommands(&prill).iter().map(section).collect::<String>()
}

fn section(command: &Command) -> String {
    let (name, about) = (full_name(command), command.get_about().unwrap());
    let mut text = format!("\n## {name}\n\n{about}.\n\n```text\n{}\n```\n", usage(command).join("\n"));
    let shown: Vec<_> = command.get_arguments().filter(|argument| !argument.is_hide_set()).collect();
    let mut titles = vec![None];
    for title in shown.iter().map(|argument| argument.get_help_heading()) {
        if !titles.contains(&title) {
            titles.push(title);
        }
    }
    for title in titles {
        let under = shown.iter().filter(|argument| argument.get_help_heading() == title);
        let rows: Vec<_> = under.map(|argument| [spellings(argument), meaning(argument)]).collect();
        if !rows.is_empty() {
            text += &table([title.unwrap_or("Argument"), "Meaning"], rows);
        }
    }
    match command.get_after_help().map(ToString::to_string) {
        Some(lines) if lines.contains('\n') => text + &format!("\n```text\n{lines}\n```\n"),
        Some(sentence) => text + &format!("\n{sentence}\n"),
        None => text,
    }
}

fn spellings(argument: &Arg) -> String {
    let value = argument.get_value_names().filter(|_| argument.get_action().takes_values());
    let value = value.map(|names| names[0].to_string());
    if argument.is_positional() {
        return format!("`{}`", value.unwrap());
    }
    let shorts = argument.get_short_and_visible_aliases().into_iter().flatten().map(|it| format!("-{it}"));
    let longs = argument.get_long_and_visible_aliases().into_iter().flatten().map(|it| format!("--{it}"));
    let names = shorts.chain(longs).collect::<Vec<_>>().join("`, `");
    format!("`{names}{}`", value.map(|value| format!(" {value}")).unwrap_or_default())
}

fn meaning(argument: &Arg) -> String {
    let mut sentences = Vec::from_iter(argument.get_help().map(ToString::to_string));
    if argument.get_id() == "help" {
        sentences = vec!["Print the help".to_owned()];
    }
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        sentences.extend((!choices.is_empty()).then(|| format!("One of {}", choices.join(", "))));
        sentences
            .extend(argument.get_default_values().iter().map(|it| format!("Default: `{}`", it.display())));
    }
    sentences.iter().map(|sentence| format!("{sentence}.")).collect::<Vec<_>>().join(" ")
}
