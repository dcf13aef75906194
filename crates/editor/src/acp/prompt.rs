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

#[derive(Default)]
struct Prompt {
    text: String,
    /// `text` without the files that the editor attached by itself, as some do to every prompt.
    typed: String,
    ends_in_words: bool,
    quoted: Vec<String>,
    images: Vec<String>,
}

pub(super) fn read(blocks: Vec<ContentBlock>, is_offered: impl Fn(&str) -> bool) -> Result<Meaning, Error> {
    // Editors send files as text too, and one that starts with `!` must not run.
    if let [ContentBlock::Text(only)] = &blocks[..]
        && only.text.trim_start().starts_with('!')
    {
        return Ok(Meaning::Op(Op::Command { line: only.text.clone() }));
    }
    let may_start_with_file = matches!(blocks[..], [ContentBlock::Text(_), ContentBlock::Text(_), ..]);
    let mut prompt = Prompt::default();
    blocks.into_iter().try_for_each(|block| prompt.add(block))?;
    let Prompt { mut text, typed, quoted, images, .. } = prompt;
    if !quoted.is_empty() {
        text += &format!("{}{}\n</context>", Input::CONTEXT, quoted.join("\n"));
    }
    // Nor is one that starts with `/target` a mistyped command.
    let is_command = |name| !may_start_with_file || Command::named(name).is_some() || is_offered(name);
    let Some((name, _)) = Command::split(&typed).filter(|&(name, _)| is_command(name)) else {
        return Ok(Meaning::Op(Op::Submit { input: Input { text, images }, delivery: Delivery::FollowUp }));
    };
    let built_in = Command::named(name);
    if let Some(advice) = built_in.and_then(instead_of) {
        return Ok(Meaning::NotHere(format!("`/{name}` does not work in an editor; {advice}.")));
    }
    if !images.is_empty() {
        return Err(invalid("a command takes no picture; send that in a message of its own"));
    }
    let takes_files = built_in.is_none() && Command::split(&text).is_some_and(|(first, _)| first == name);
    Ok(Meaning::Op(Op::Command { line: if takes_files { text } else { typed } }))
}

impl Prompt {
    fn add(&mut self, block: ContentBlock) -> Result<(), Error> {
        match block {
            ContentBlock::Text(block) => {
                let gap = if self.ends_in_words { "\n\n" } else { " " };
                append(&mut self.text, gap, &block.text);
                append(&mut self.typed, gap, &block.text);
                self.ends_in_words = true;
            }
            ContentBlock::ResourceLink(link) => {
                let file = path_of(&link.uri).map(|path| format!("@\"{path}\"{}", lines_of(&link.uri)));
                self.mention(&file.unwrap_or(link.uri));
            }
            ContentBlock::Image(image) => self.images.push(data_url(&image.mime_type, &image.data)?),
            ContentBlock::Resource(embedded) => match embedded.resource {
                Resource::TextResourceContents(file) => {
                    let (name, content) = (name_of(&file.uri), file.text.trim_end_matches('\n'));
                    self.quoted.push(format!("<file path={name:?}>\n{content}\n</file>"));
                    self.mention(&name);
                }
                Resource::BlobResourceContents(file) => {
                    self.images.push(data_url(&file.mime_type.unwrap_or_default(), &file.blob)?);
                }
                _ => return Err(unreadable()),
            },
            _ => return Err(unreadable()),
        }
        Ok(())
    }

    /// One that the user typed follows a space.
    fn mention(&mut self, name: &str) {
        if self.typed.ends_with(' ') {
            self.typed += name;
        }
        append(&mut self.text, " ", name);
        self.ends_in_words = false;
    }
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

fn append(text: &mut String, gap: &str, more: &str) {
    let is_apart =
        text.is_empty() || text.ends_with(char::is_whitespace) || more.starts_with(char::is_whitespace);
    text.extend([if is_apart { "" } else { gap }, more]);
}

fn path_of(uri: &str) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some(url.to_file_path().ok()?.to_string_lossy().into_owned())
}

/// A selection's lines are in the fragment, as in `#L3:7`.
fn lines_of(uri: &str) -> &str {
    uri.find('#').map_or("", |at| &uri[at..])
}

fn name_of(uri: &str) -> String {
    path_of(uri).map_or_else(|| uri.to_owned(), |path| path + lines_of(uri))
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
