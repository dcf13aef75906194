//! Themes as JSON: the built-in ones, and the user's.

use std::path::Path;
use std::{fs, io};

use prill_text::{decode, nearest, one_line};
use ratatui::style::Color;
use serde_json::{Map, Value};

use super::{ANSI, Theme};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../themes/", $name, ".json")))),*] };
}

pub(super) const BUILT_IN: &[(&str, &str)] = files![
    "default" "dracula" "one-dark" "gruvbox-dark" "solarized-dark" "nord" "tokyo-night" "catppuccin-mocha"
    "monokai" "github-dark" "rose-pine" "cursor" "light" "terminal"
];

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn names(themes_dir: &Path) -> Vec<String> {
    let paths = fs::read_dir(themes_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut custom: Vec<String> = paths
        .filter_map(|path| Some(without_extension(path.file_name()?.to_str()?)?.to_owned()))
        .filter(|name| !name.starts_with('.') && !name.is_empty() && !is_built_in(name))
        .collect();
    custom.sort();
    custom.dedup();
    BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(custom).collect()
}

/// A file of the user's goes before a built-in theme of the same name.
pub(super) fn find(name: &str, themes_dir: &Path) -> Result<(Theme, Vec<String>), String> {
    let name = without_extension(name.trim()).unwrap_or(name.trim());
    let [usual, capitals] = ["json", "JSON"].map(|extension| themes_dir.join(format!("{name}.{extension}")));
    let path = if !usual.exists() && capitals.exists() { capitals } else { usual };
    match read(&path) {
        Ok(Some(fields)) => {
            let (theme, problems) = custom(&fields);
            Ok((theme, problems.iter().map(|problem| format!("{}: {problem}", path.display())).collect()))
        }
        Ok(None) if is_built_in(&name.to_lowercase()) => Ok((built_in(&name.to_lowercase()), Vec::new())),
        Ok(None) => Err(match nearest(name, names(themes_dir).iter().map(String::as_str)) {
            Some(near) => format!("there is no theme `{name}`; did you mean `{near}`?"),
            None => format!("there is no theme `{name}`; /theme lists them"),
        }),
        Err(cause) => Err(format!("{} {cause}; correct it", path.display())),
    }
}

fn without_extension(file_name: &str) -> Option<&str> {
    file_name.strip_suffix(".json").or(file_name.strip_suffix(".JSON"))
}

fn read(path: &Path) -> Result<Option<Map<String, Value>>, String> {
    let unreadable = |error: io::Error| format!("cannot be read ({error})");
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(unreadable(error)),
        Ok(file) if !file.is_file() => return Err("is not a regular file".into()),
        Ok(file) if file.len() > MAX_FILE_BYTES => {
            return Err(format!("is over {} MiB", MAX_FILE_BYTES >> 20));
        }
        Ok(_) => {}
    }
    let mut text = decode(&fs::read(path).map_err(unreadable)?).ok_or("is not text")?;
    // Comments and trailing commas become spaces. What this cannot read, the parser reports with its line.
    let _ = json_strip_comments::strip(&mut text);
    match serde_json::from_str(&text) {
        Ok(Value::Object(fields)) => Ok(Some(fields)),
        Ok(_) => Err("is not a JSON object of colours".into()),
        Err(error) => Err(format!("is not valid JSON ({error})")),
    }
}

fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|(known, _)| *known == name)
}

pub(super) fn built_in(name: &str) -> Theme {
    let mut theme = Theme::default();
    if let Some((_, json)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
        paint(&mut theme, &serde_json::from_str(json).unwrap_or_default());
    }
    theme
}

fn custom(fields: &Map<String, Value>) -> (Theme, Vec<String>) {
    let (mut theme, mut problems) = match fields.get("base") {
        None => (built_in("default"), Vec::new()),
        Some(Value::String(base)) if is_built_in(base) => (built_in(base), Vec::new()),
        Some(base) => (
            built_in("default"),
            vec![format!("`base` is {}, not a built-in theme; `default` is used.", brief(base))],
        ),
    };
    problems.extend(paint(&mut theme, fields));
    (theme, problems)
}

pub(super) fn paint(theme: &mut Theme, fields: &Map<String, Value>) -> Vec<String> {
    let known: Vec<&str> = theme.fields().map(|(name, _)| name).collect();
    let mut problems = Vec::new();
    for (key, value) in fields.iter().filter(|(key, _)| !["name", "base", "$schema"].contains(&key.as_str()))
    {
        let field = theme.fields().find(|(name, _)| name == key);
        match (field, value.as_str().and_then(colour)) {
            (Some((_, field)), Some(colour)) => *field = colour,
            (Some(_), None) if value.is_null() => {}
            (Some(_), None) => {
                problems.push(format!(
                    "`{key}` is {}, so its default is used; write it as \"#rrggbb\".",
                    brief(value)
                ));
            }
            (None, _) => {
                let hint = nearest(key, known.iter().copied())
                    .map_or("docs/themes.md lists the fields.".into(), |near| {
                        format!("did you mean `{near}`?")
                    });
                problems.push(format!(
                    "`{}` is not a field of a theme and is ignored; {hint}",
                    one_line(key, 40)
                ));
            }
        }
    }
    problems
}

fn brief(value: &Value) -> String {
    one_line(&value.to_string(), 40)
}

fn colour(text: &str) -> Option<Color> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.trim_start_matches('#').chars().map(|digit| Some(digit.to_digit(16)? as u8));
    match digits.collect::<Option<Vec<u8>>>().as_deref() {
        Some(&[r, g, b]) if text.starts_with('#') => Some(Color::Rgb(17 * r, 17 * g, 17 * b)),
        Some(&[r, r2, g, g2, b, b2]) => Some(Color::Rgb(16 * r + r2, 16 * g + g2, 16 * b + b2)),
        _ if text == "none" => Some(Color::Reset),
        _ => ANSI.iter().find(|(name, _)| *name == text).map(|(_, colour)| *colour),
    }
}
