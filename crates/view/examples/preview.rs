//! Prints a Markdown file or a diff in a theme: `preview THEME_FILE_OR_NAME FILE`.

use std::path::Path;
use std::process::ExitCode;

use prill_view::{Depth, Theme, diff, markdown};

const WIDTH: usize = 80;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [theme, file] = arguments.as_slice() else {
        eprintln!("Give a theme's name or file, and a Markdown file or a diff.");
        return ExitCode::from(2);
    };
    let Some(text) = std::fs::read(file).ok().and_then(|bytes| prill_text::decode(&bytes)) else {
        eprintln!("{file} cannot be read as text.");
        return ExitCode::FAILURE;
    };
    let (theme, problems) = Theme::load(theme, Path::new("."), Depth::True);
    let draw = if text.starts_with("--- ") { diff } else { markdown };
    for mut row in draw(&text, WIDTH, &theme) {
        row.line.style = theme.base().patch(row.line.style);
        println!("{}", row.ansi());
    }
    problems.iter().for_each(|problem| eprintln!("{problem}"));
    ExitCode::from(u8::from(!problems.is_empty()))
}
