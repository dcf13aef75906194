//! A prompt's blocks, as an op.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use prill_protocol::{Command, Delivery, Input, Op};
use url::Url;

use super::invalid;

pub(super) enum Meaning {
    Op(Op),
    /// A command that ACP has no place for, and what to do instead.
    NotHere(String),
}

pub(super) fn read(blocks: Vec<ContentBlock>) -> Result<Meaning, Error> {
    let (mut typed, mut text, mut quoted, mut images) =
        (String::new(), String::new(), Vec::new(), Vec::new());
    for block in blocks {
        match block {
            ContentBlock::Text(block) => {
                add(&mut typed, &block.text);
                add(&mut text, &block.text);
            }
            ContentBlock::ResourceLink(link) => match path_of(&link.uri) {
                Some(path) => add(&mut text, &format!("@\"{path}\"")),
                None => add(&mut text, &link.uri),
            },
            ContentBlock::Image(image) => images.push(data_url(&image.mime_type, &image.data)?),
            ContentBlock::Resource(embedded) => match embedded.resource {
                Resource::TextResourceContents(file) => {
                    let name = name_of(&file.uri);
                    quoted
                        .push(format!("<file path={name:?}>\n{}\n</file>", file.text.trim_end_matches('\n')));
                    add(&mut text, &name);
                }
                Resource::BlobResourceContents(file) => {
                    images.push(data_url(&file.mime_type.unwrap_or_default(), &file.blob)?);
                }
                _ => return Err(unreadable()),
            },
            _ => return Err(unreadable()),
        }
    }
    if !quoted.is_empty() {
        text += &format!("{}{}\n</context>", Input::CONTEXT, quoted.join("\n"));
    }
    let name = Command::split(&typed).map(|(name, _)| name);
    let built_in = name.and_then(Command::named);
    if let Some(advice) = built_in.and_then(instead_of) {
        return Ok(Meaning::NotHere(format!(
            "`/{}` does not work in an editor; {advice}.",
            name.unwrap_or_default()
        )));
    }
    let is_shell = typed.trim_start().starts_with('!');
    if name.is_none() && !is_shell {
        return Ok(Meaning::Op(Op::Submit { input: Input { text, images }, delivery: Delivery::FollowUp }));
    }
    if !images.is_empty() {
        return Err(invalid("a command takes no picture; send that in a message of its own"));
    }
    // Some editors attach the open file to every prompt. That is no part of a shell line, or of `/undo`.
    let keeps_context = !is_shell && built_in.is_none();
    let line = if keeps_context && Command::split(&text).is_some() { text } else { typed };
    Ok(Meaning::Op(Op::Command { line }))
}

/// A session of ACP's is one conversation for good, and no form of its may ask for a key.
pub(super) fn instead_of(command: Command) -> Option<&'static str> {
    Some(match command {
        Command::New | Command::Session | Command::Resume | Command::Quit => {
            "start, open and close conversations with the editor's own controls"
        }
        Command::Fork => "run `prill fork` in a terminal, and open the copy from the editor's history",
        Command::Import => "run `prill import` in a terminal, and open the result from the editor's history",
        Command::Connect => "run `prill connect` in a terminal, and start a new conversation",
        _ if command.belongs_to_front_end() => "the editor has its own way to do that",
        _ => return None,
    })
}

fn add(text: &mut String, more: &str) {
    let is_apart =
        text.is_empty() || text.ends_with(char::is_whitespace) || more.starts_with(char::is_whitespace);
    text.extend([if is_apart { "" } else { " " }, more]);
}

fn path_of(uri: &str) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some(url.to_file_path().ok()?.to_string_lossy().into_owned())
}

/// A selection's lines are in the fragment, as in `#L3:7`.
fn name_of(uri: &str) -> String {
    let lines = uri.find('#').map_or("", |at| &uri[at..]);
    path_of(uri).map_or_else(|| uri.to_owned(), |path| path + lines)
}

fn data_url(media_type: &str, base64: &str) -> Result<String, Error> {
    if media_type.starts_with("image/") {
        Ok(format!("data:{media_type};base64,{base64}"))
    } else {
        Err(unreadable())
    }
}

fn unreadable() -> Error {
    invalid("prill takes text and pictures; save anything else as a file, and mention its path")
}
