//! Keeps the manual true of the code. It is built only for tests, which can reach the table of flags.

mod command_line;
mod examples;
mod links;
mod man_page;
mod settings;
mod slash_commands;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory};
use pulldown_cmark::{Options, Parser};

use crate::arguments::Arguments;

const REWRITE: &str = "PRILL_REWRITE=1 cargo test --bin prill manual";

#[test]
fn the_references_are_those_of_the_code() {
    let references = [
        ("command-line.md", command_line::page()),
        ("settings.md", settings::page()),
        ("slash-commands.md", slash_commands::page()),
        ("prill.1", man_page::page()),
    ];
    for (name, text) in references {
        let path = root().join("docs/reference").join(name);
        if fs::read_to_string(&path).is_ok_and(|saved| saved == text) {
            continue;
        }
        assert!(
            std::env::var_os("PRILL_REWRITE").is_some(),
            "docs/reference/{name} is stale; run `{REWRITE}`"
        );
        // The other tests may be reading it.
        let part = path.with_extension("part");
        fs::write(&part, text).and_then(|()| fs::rename(part, path)).unwrap();
    }
}

#[test]
fn the_architecture_lists_the_crates_that_exist() {
    let text = read(Path::new("ARCHITECTURE.md"));
    let table =
        text.lines().skip_while(|line| !line.starts_with("| Crate")).take_while(|line| !line.is_empty());
    let mut listed: Vec<_> = table.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let folders = fs::read_dir(root().join("crates")).unwrap().map(|entry| entry.unwrap().path());
    let crates = folders.filter(|folder| folder.join("Cargo.toml").exists());
    let mut present: Vec<_> =
        crates.map(|it| it.file_name().unwrap().to_string_lossy().into_owned()).collect();
    listed.sort_unstable();
    present.sort_unstable();
    assert_eq!(listed, present);
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

fn read(page: &Path) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

/// From the repository's root.
fn pages() -> Vec<PathBuf> {
    let within = |folder: &'static str| {
        let entries = fs::read_dir(root().join(folder)).unwrap();
        entries.map(move |entry| Path::new(folder).join(entry.unwrap().file_name()))
    };
    let files = ["docs", "docs/reference"].into_iter().flat_map(within);
    let files = files.chain(["README.md", "ARCHITECTURE.md"].map(PathBuf::from));
    files.filter(|file| file.extension().is_some_and(|ending| ending == "md")).collect()
}

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

fn heading(title: &str, source: &str) -> String {
    format!("# {title}\n\nThis page is generated from {source}. `{REWRITE}` rewrites it.\n")
}

fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line =
        |cells: [String; N]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let rows: String = rows.into_iter().map(line).collect();
    format!("\n{}{}|\n{rows}", line(titles.map(str::to_owned)), "|---".repeat(N))
}

fn prill() -> Command {
    let mut prill = Arguments::command().disable_help_subcommand(true);
    prill.build();
    prill
}

/// Every subcommand that the help shows, at any depth. Each hides the options that it inherits.
fn subcommands(parent: &Command) -> Vec<Command> {
    let is_inherited = |argument: &Arg| {
        argument.get_id() == "help"
            || argument.is_global_set() && parent.get_arguments().any(|it| it.get_id() == argument.get_id())
    };
    let with_its_own = |command: &Command| {
        let own = command.clone().mut_args(|it| if is_inherited(&it) { it.hide(true) } else { it });
        std::iter::once(own).chain(subcommands(command))
    };
    parent.get_subcommands().filter(|command| !command.is_hide_set()).flat_map(with_its_own).collect()
}

/// Such as `prill bench run`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap()
}

/// The forms of a command line, one on a line.
fn usage(command: &Command) -> Vec<String> {
    let text = command.clone().render_usage().to_string();
    text.trim_start_matches("Usage:").lines().map(|line| line.trim().to_owned()).collect()
}
