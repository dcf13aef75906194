//! `@path` in a message attaches that file, as the agent's own tools would see it.

use std::collections::HashSet;
use std::path::Path;

use prill_host::{HostError, Limits, ListRequest, Location, Page, View, ViewRequest};
use prill_protocol::{Input, Level, Part};
use prill_tools::prepare_image;

use crate::gate::Guards;
use crate::workspace::{blocking, image_limits};

const MOST_TRIED: usize = 50;
const MOST_FILE_BYTES: usize = 48 << 10;
const MOST_BYTES: usize = 192 << 10;
const MOST_LINES: usize = 2000;
const MOST_NAMES: usize = 200;
/// What was piped in is not the user's own word.
const PIPED_INPUT: &str = "\n\n<stdin>\n";
const SENTENCE_MARKS: [char; 10] = ['.', ',', ':', ';', '!', '?', ')', ']', '\'', '`'];

/// A part for each mention that names a file or a folder. Any other `@word` is only a word.
pub(crate) async fn attach(text: &str, guards: &Guards) -> Result<Vec<Part>, String> {
    let (mut parts, mut attached, mut room) = (Vec::new(), HashSet::new(), MOST_BYTES);
    for word in mentions(own_words(text)).take(MOST_TRIED) {
        let mut spellings = vec![word.as_str(), word.trim_end_matches(SENTENCE_MARKS)];
        spellings.dedup();
        for path in spellings.into_iter().filter(|path| !path.is_empty()) {
            let Some(file) = locate(path, guards).await else { continue };
            if attached.contains(&file.path) {
                break;
            }
            let Some(part) = read(&file, room, guards).await? else { continue };
            if let Part::Text { text } = &part {
                room = room.saturating_sub(text.len());
            }
            attached.insert(file.path);
            parts.push(part);
            break;
        }
    }
    Ok(parts)
}

/// A guest's pictures are on the guest's machine.
pub(crate) async fn picture(path: &str, guards: &Guards) -> Result<Part, String> {
    let file = guards.host.locate(path).await.map_err(|error| error.to_string())?;
    match read(&file, 0, guards).await? {
        Some(image @ Part::Image(_)) => Ok(image),
        _ => Err(format!("cannot attach {}: there is no picture there; check the path", file.name)),
    }
}

pub(crate) fn own_words(text: &str) -> &str {
    let end = [PIPED_INPUT, Input::CONTEXT].iter().filter_map(|mark| text.find(mark)).min();
    &text[..end.unwrap_or(text.len())]
}

/// How `path` is written after an `@`.
pub(crate) fn spelled(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("\"{path}\"") } else { path.to_owned() }
}

fn mentions(text: &str) -> impl Iterator<Item = String> {
    let starts_word =
        |at: &usize| text[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    text.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        let rest = prill_text::head(&text[at + 1..], 1024);
        if let Some(quoted) = rest.strip_prefix('"') {
            return Some(quoted.split_once('"')?.0.to_owned());
        }
        let rest = rest.replace("\\ ", "\0");
        let word = rest.split(char::is_whitespace).next()?.replace('\0', " ");
        word.contains(char::is_alphanumeric).then_some(word)
    })
}

/// A script's message may hold other people's text, so it reaches only into the working folder.
async fn locate(path: &str, guards: &Guards) -> Option<Location> {
    match guards.host.locate(path).await {
        Ok(file) => (guards.consent.can_ask || Path::new(&file.name).is_relative()).then_some(file),
        Err(error) => {
            let is_meant = match guards.site.is_remote() {
                true => !matches!(error, HostError::BadPath(_) | HostError::Io { .. }),
                false => guards.config.cwd.join(path).exists(),
            };
            if is_meant {
                guards.events.notice(Level::Warning, format!("@{path} is not attached: {error}"));
            }
            None
        }
    }
}

async fn read(file: &Location, room: usize, guards: &Guards) -> Result<Option<Part>, String> {
    let (name, images) = (file.name.clone(), image_limits(&guards.config));
    let limits = Limits { bytes: room.clamp(200, MOST_FILE_BYTES), lines: MOST_LINES };
    let request =
        ViewRequest { file: file.clone(), first_line: 1, limits, max_image_bytes: images.import_max_bytes };
    let (tag, content) = match guards.host.view(request).await.map(|viewed| viewed.view) {
        Ok(View::Text(page)) => ("file", page_text(page)),
        Ok(View::Image(bytes)) => {
            let image = blocking(move || prepare_image(&name, &bytes, &images)).await;
            return image.map(|image| Some(Part::Image(image))).map_err(|error| error.to_string());
        }
        Ok(View::ImageTooLarge { .. }) => return Err(format!("{name} is too large to attach; shrink it")),
        Ok(View::Binary { kind, size }) => ("file", format!("[{kind} of {}]", prill_text::byte_size(size))),
        Err(HostError::IsFolder(_)) => {
            let request = ListRequest { root: file.clone(), glob: None, limit: MOST_NAMES };
            let found = guards.host.list(request).await.map_err(|error| error.to_string())?;
            ("folder", found.items.join("\n") + if found.has_more { "\n[and more]" } else { "" })
        }
        Err(error @ HostError::Link(_)) => return Err(error.to_string()),
        Err(_) => return Ok(None),
    };
    let content = guards.full_masker().await?.mask(&content).into_owned();
    Ok(Some(Part::Text { text: format!("<{tag} path={name:?}>\n{content}\n</{tag}>") }))
}

fn page_text(page: Page) -> String {
    let shown = page.lines.len() as u64;
    let is_whole = !page.is_cut && page.total_lines.is_some_and(|total| total <= shown);
    let note = if is_whole {
        String::new()
    } else {
        format!("\n[Cut in or after line {shown}. Read on from there.]")
    };
    page.lines.join("\n") + &note
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_that_starts_a_word_is_a_mention() {
        let text = "@a.rs, me@x.org (@b) @\"c d\" @e\\ f\n@@ -1 +1 @@ @";
        assert_eq!(mentions(text).collect::<Vec<_>>(), ["a.rs,", "b)", "c d", "e f"]);
    }
}
