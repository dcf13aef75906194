//! One page for all the commands. clap_mangen would make one for each, and repeat the shared options.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, line_break, roman};

use super::{REWRITE, full_name, prill, subcommands, usage};

pub fn page() -> String {
    let prill = prill();
    let mut page =
        format!(".\\\" Generated from the table behind `prill --help`. `{REWRITE}` rewrites it.\n");
    // Each piece comes with these lines, which define the apostrophe.
    let preamble = Roff::new().render();
    page += &preamble;
    page += ".TH PRILL 1\n";
    page += &part(&prill, Man::render_name_section);
    page += &format!(".SH SYNOPSIS\n{}", synopsis(&prill));
    page += &part(&prill, Man::render_description_section);
    page += &part(&prill, Man::render_options_section);
    page += ".SH COMMANDS\n";
    for command in subcommands(&prill) {
        page += &format!(".SS \"{}\"\n{}", full_name(&command), synopsis(&command));
        page += &paragraph(&command.get_about().unwrap().to_string());
        let options = part(&command, Man::render_options_section);
        page.extend(options.split_inclusive('\n').filter(|line| !line.starts_with(".SH")));
        page.extend(command.get_after_help().map(|text| paragraph(&text.to_string())));
    }
    page += &format!(".SH \"EXIT STATUS\"\n{}", paragraph(&prill.get_after_help().unwrap().to_string()));
    page += ".SH FILES\n";
    page += &paragraph("Settings, keys and conversations are in $PRILL_HOME, or else in ~/.prill.");
    page += &paragraph("`prill config describe` lists the settings.");
    let (first, rest) = page.split_once(&preamble).unwrap();
    format!("{first}{preamble}{}", rest.replace(&preamble, ""))
}

fn part(command: &Command, render: fn(&Man, &mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    render(&Man::new(command.clone()), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn synopsis(command: &Command) -> String {
    let mut forms: Vec<_> = usage(command).into_iter().flat_map(|form| [bold(form), line_break()]).collect();
    forms.pop();
    Roff::new().text(forms).render()
}

/// Text of several lines keeps its layout.
fn paragraph(text: &str) -> String {
    let body = Roff::new().text([roman(text)]).render();
    if text.contains('\n') { format!(".PP\n.nf\n{body}.fi\n") } else { format!(".PP\n{body}") }
}
