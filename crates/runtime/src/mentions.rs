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
    let mut words = mentions(own_words(text));
    'words: for word in words.by_ref().take(MOST_TRIED) {
        let bare = word.trim_end_matches(SENTENCE_MARKS);
        let mut spellings = vec![word.as_str(), bare];
        spellings.dedup();
        let mut cause = is_like_a_path(bare).then(|| "there is no such file; check the path".to_owned());
        for path in spellings.into_iter().filter(|path| !path.is_empty()) {
            let file = match locate(path, guards).await {
                Ok(file) if attached.contains(&file.path) => continue 'words,
                Ok(file) => file,
                Err(refusal) => {
                    cause = refusal.or(cause);
                    continue;
                }
            };
            match read(&file, room, guards).await? {
                Ok(part) => {
                    if let Part::Text { text } = &part {
                        room = room.saturating_sub(text.len());
                    }
                    attached.insert(file.path);
                    parts.push(part);
                    continue 'words;
                }
                Err(error) => cause = cause.map(|_| error.to_string()),
            }
        }
        if let Some(cause) = cause {
            guards.events.notice(Level::Warning, format!("@{bare} is not attached: {cause}"));
        }
    }
    if words.any(|word| is_like_a_path(&word)) {
        let text = format!("only the first {MOST_TRIED} `@` words are looked at; mention a folder instead");
        guards.events.notice(Level::Warning, text);
    }
    Ok(parts)
}

/// Whether a miss is worth a warning, as it is not for `@alice`, `@types/node` or `@pytest.fixture`.
fn is_like_a_path(word: &str) -> bool {
    let is_extension = |end: &str| {
        end.len() <= 4
            && end.starts_with(char::is_alphabetic)
            && end.chars().all(|c| c.is_ascii_alphanumeric())
    };
    ["./", "../", "~/", "/"].iter().any(|start| word.starts_with(start))
        || word.ends_with('/')
        || word.rsplit_once('.').is_some_and(|(_, end)| is_extension(end))
}

/// A guest's pictures are on the guest's machine.
pub(crate) async fn picture(path: &str, guards: &Guards) -> Result<Part, String> {
    let file = guards.host.locate(path).await.map_err(|error| error.to_string())?;
    match read(&file, 0, guards).await? {
        Ok(image @ Part::Image(_)) => Ok(image),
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
/// The error has a cause if the user should hear of it.
async fn locate(path: &str, guards: &Guards) -> Result<Location, Option<String>> {
    match guards.host.locate(path).await {
        Ok(file) if guards.consent.can_ask || Path::new(&file.name).is_relative() => Ok(file),
        Ok(_) => {
            Err(Some("a script's message reaches only into the working folder; pipe the file in".into()))
        }
        Err(error) => {
            let is_meant = match guards.site.is_remote() {
                true => !matches!(error, HostError::BadPath(_) | HostError::Io { .. }),
                false => guards.config.cwd.join(path).exists(),
            };
            Err(is_meant.then(|| error.to_string()))
        }
    }
}

/// The outer error refuses the whole message, and the inner one leaves only this file out.
async fn read(file: &Location, room: usize, guards: &Guards) -> Result<Result<Part, HostError>, String> {
    let (name, images) = (file.name.clone(), image_limits(&guards.config));
    let limits = Limits { bytes: room.clamp(200, MOST_FILE_BYTES), lines: MOST_LINES };
    let request =
        ViewRequest { file: file.clone(), first_line: 1, limits, max_image_bytes: images.import_max_bytes };
    let (tag, content) = match guards.host.view(request).await.map(|viewed| viewed.view) {
        Ok(View::Text(page)) => ("file", page_text(page)),
        Ok(View::Image(bytes)) => {
            let image = blocking(move || prepare_image(&name, &bytes, &images)).await;
            return image.map(|image| Ok(Part::Image(image))).map_err(|error| error.to_string());
        }
        Ok(View::ImageTooLarge { .. }) => return Err(format!("{name} is too large to attach; shrink it")),
        Ok(View::Binary { kind, size }) => ("file", format!("[{kind} of {}]", prill_text::byte_size(size))),
        Err(HostError::IsFolder(_)) => {
            let request = ListRequest { root: file.clone(), glob: None, limit: MOST_NAMES };
            let found = guards.host.list(request).await.map_err(|error| error.to_string())?;
            ("folder", found.items.join("\n") + if found.has_more { "\n[and more]" } else { "" })
        }
        Err(error @ HostError::Link(_)) => return Err(error.to_string()),
        Err(error) => return Ok(Err(error)),
    };
    let content = guards.full_masker().await?.mask(&content).into_owned();
    Ok(Ok(Part::Text { text: format!("<{tag} path={name:?}>\n{content}\n</{tag}>") }))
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
