use prill_protocol::COMMANDS;

use super::{heading, table};

pub fn page() -> String {
    let rows = COMMANDS.iter().map(|spec| {
        let names = spec.names.iter().map(|name| format!("`/{name}`")).collect::<Vec<_>>().join(", ");
        let arguments =
            if spec.arguments.is_empty() { String::new() } else { format!("`{}`", spec.arguments) };
        [names, arguments, spec.summary.to_owned()]
    });
    heading("Slash commands", "the table behind `/help`")
        + "\nType one [in a conversation](../usage.md#in-a-conversation). You can add [your own](../commands.md).\n"
        + &table(["Command", "Arguments", "Does"], rows)
}
