//! A prompt that the user sends by its name.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::{Definition, File, checked_name, first_line, summary};
use crate::front_matter;

const MAX_LINE_CHARS: usize = 200;
/// Of the arguments, counted at each place that takes them.
const MAX_PLACED_MIB: usize = 16;
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

/// The last choice takes in prices, such as `$1.50` and `$100`, so that they stay as they are.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\$(ARGUMENTS|\d)|\$ARGUMENTS(?:\[(\d{1,3})\]|\b)|\$(\d+(?:[.,]\d+)?)")
        .expect("the pattern is valid")
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserCommand {
    /// Without the slash.
    pub name: String,
    /// One line, safe to print, as is the hint.
    pub description: String,
    pub arguments_hint: Option<String>,
    pub path: PathBuf,
    pub template: String,
}

impl UserCommand {
    /// The prompt to send. Nothing in it is run, and nothing in `arguments` is taken for a placeholder.
    pub fn expand(&self, arguments: &str) -> Result<String, String> {
        let arguments = arguments.trim();
        if PLACEHOLDER.find_iter(&self.template).count().saturating_mul(arguments.len())
            > MAX_PLACED_MIB << 20
        {
            return Err(format!(
                "/{} would be over {MAX_PLACED_MIB} MiB with these arguments; put them in a file, and name that",
                self.name
            ));
        }
        let words = words(arguments);
        // How many of the words have a place.
        let mut placed = 0;
        let text = PLACEHOLDER.replace_all(&self.template, |found: &Captures| {
            let number = |group| found.get(group).and_then(|digits| digits.as_str().parse::<usize>().ok());
            let index = match (number(2), number(3)) {
                _ if found.get(1).is_some() => return found[0][1..].to_owned(),
                (Some(index), _) => index,
                (_, Some(position)) if found[3].len() == 1 && position > 0 => position - 1,
                _ if found.get(3).is_some() => return found[0].to_owned(),
                _ => {
                    placed = usize::MAX;
                    return arguments.to_owned();
                }
            };
            placed = placed.max(index + 1);
            words.get(index).map_or("", |(_, word)| word).to_owned()
        });
        Ok(match words.get(placed) {
            Some((start, _)) => format!("{text}\n\n{}", &arguments[*start..]),
            None => text.into_owned(),
        })
    }
}

/// Each with where it starts. Quotes count only around whole words, so an apostrophe is none.
fn words(arguments: &str) -> Vec<(usize, &str)> {
    fn quoted(text: &str) -> Option<(&str, &str)> {
        let (inside, close) =
            QUOTES.iter().find_map(|(open, close)| Some((text.strip_prefix(*open)?, *close)))?;
        let mut ends =
            inside.match_indices(close).map(|(at, quote)| (&inside[..at], &inside[at + quote.len()..]));
        ends.find(|(_, rest)| rest.chars().next().is_none_or(char::is_whitespace))
    }
    let (mut words, mut rest) = (Vec::new(), arguments);
    // No placeholder reaches further, and a paste can be long.
    while !rest.is_empty() && words.len() <= 1000 {
        let (word, after) =
            quoted(rest).or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push((arguments.len() - rest.len(), word));
        rest = after.trim_start();
    }
    words
}

impl Definition for UserCommand {
    const FOLDER: &str = "commands";
    const NOUN: &str = "command";

    fn read(file: &File) -> Result<Option<Self>, String> {
        let name = checked_name(&file.name)?;
        let (header, template) = front_matter::split(&file.text)?;
        if template.is_empty() {
            return Err("it has no prompt; write one below any front matter".to_owned());
        }
        let description = header.prose("description");
        let hint = header.prose("argument-hint").or_else(|| header.prose("arguments-hint"));
        Ok(Some(Self {
            name,
            description: summary(description.as_deref().unwrap_or(first_line(&template)), MAX_LINE_CHARS),
            arguments_hint: hint.map(|hint| summary(&hint, MAX_LINE_CHARS)),
            path: file.path.clone(),
            template,
        }))
    }

    fn name(&self) -> &str {
        &self.name
    }
}
