//! The list that the model chooses from, and the search for what it leaves out.

use std::cmp::Reverse;

use prill_config::skills::{Scope, Skill};
use prill_text::one_line;

use crate::wording::{filled, phrase};

const OPEN: &str = "<skills>\n";
const CLOSE: &str = "\n</skills>";
const MAX_BYTES: usize = 8000;
/// Descriptions are cut to the first of these that lets every skill be listed.
const DESCRIPTION_CHARS: [usize; 4] = [1024, 400, 200, 120];
const MOST_MATCHES: usize = 20;

/// For the system prompt. Empty if there are no skills.
pub fn catalogue(skills: &[&Skill]) -> String {
    if skills.is_empty() {
        return String::new();
    }
    // Hundreds of the user's must not push out the project's, nor the few that are bundled.
    let mut skills = skills.to_vec();
    skills.sort_by_key(|skill| (skill.scope != Scope::Bundled, Reverse(skill.scope)));
    let mut lines = Vec::new();
    for chars in DESCRIPTION_CHARS {
        let mut room = MAX_BYTES;
        let fits = |line: &String| room.checked_sub(line.len() + 1).inspect(|left| room = *left).is_some();
        lines = skills.iter().map(|skill| line(skill, chars)).take_while(fits).collect();
        if lines.len() == skills.len() {
            break;
        }
    }
    if lines.len() < skills.len() {
        lines.push(filled("more", skills.len() - lines.len()));
    }
    format!("{OPEN}{}\n{}{CLOSE}", phrase("catalogue"), lines.join("\n"))
}

/// Empty if `text` does not start with one. No description can end it early, since each is within a line.
pub fn catalogue_at_start_of(text: &str) -> &str {
    let end = text.starts_with(OPEN).then(|| text.find(CLOSE)).flatten();
    end.map_or("", |end| &text[..end + CLOSE.len()])
}

/// The note for a conversation that was given another catalogue.
pub fn catalogue_update(catalogue: &str) -> String {
    format!("{}\n{}", phrase("update"), if catalogue.is_empty() { phrase("none") } else { catalogue })
}

/// Those with the most words of `query` first. A word in a name counts for more.
pub fn search(skills: &[&Skill], query: &str) -> String {
    let query = prill_text::head(query, 1000).to_lowercase();
    let words = Vec::from_iter(query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    let score = |skill: &Skill| {
        let count = |text: String| words.iter().filter(|word| text.contains(**word)).count();
        2 * count(skill.name.to_lowercase()) + count(skill.description.to_lowercase())
    };
    let mut found =
        Vec::from_iter(skills.iter().map(|skill| (score(skill), skill)).filter(|(score, _)| *score > 0));
    found.sort_by_key(|(score, _)| Reverse(*score));
    let mut lines =
        Vec::from_iter(found.iter().take(MOST_MATCHES).map(|(_, skill)| line(skill, DESCRIPTION_CHARS[1])));
    match found.len() - lines.len() {
        _ if found.is_empty() => lines.push(phrase("no_match").to_owned()),
        0 => {}
        more => lines.push(filled("more_matches", more)),
    }
    lines.join("\n")
}

fn line(skill: &Skill, chars: usize) -> String {
    let description = one_line(&skill.description, chars).replace("</", "<\\/");
    format!("- {}: {description}", skill.name)
}
