//! What comes into the draft from outside: pastes, files, the user's editor, and returned input.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use prill_protocol::Draft;

use super::chips::{INLINE_BYTES, Kind};
use super::{Composer, Handled, external, normalise, paths};
use crate::clipboard::{self, Content};
use crate::input::{InputError, MAX_INPUT_BYTES};

/// A paste with more lines or bytes than these becomes a chip.
const PLAIN_LINES: usize = 4;
const PLAIN_BYTES: usize = 800;

impl Composer {
    /// Text from the terminal's own paste. It is never sent.
    pub fn on_paste(&mut self, text: &str) {
        match &mut self.search {
            Some(search) => {
                search.field.on_paste(text);
                self.search_afresh();
            }
            None => self.paste(text),
        }
        self.settle(false);
    }

    /// Runs the user's editor, after [`Handled::WantsEditor`]. The terminal must be in its usual modes.
    pub fn edit_outside(&mut self) {
        self.edit_with(&external::editor());
    }

    pub(super) fn edit_with(&mut self, editor: &str) {
        let whole =
            || (0..self.buffer.text().len(), self.buffer.chips.expand(self.buffer.text(), INLINE_BYTES));
        let (range, text) = self.opening.take().unwrap_or_else(whole);
        match external::edit(editor, &text) {
            Ok(edited) if edited == text => {}
            Ok(edited) => {
                let folded = self.fold_if_huge(edited);
                self.buffer.replace(range, &folded);
            }
            Err(error) => self.notice = Some(error.to_string()),
        }
        self.settle(false);
    }

    pub(super) fn paste_clipboard(&mut self) {
        match clipboard::read() {
            Ok(Content::Text(text)) => self.paste(&text),
            Ok(Content::Png(png)) => match keep(&png, &self.options.scratch) {
                Ok(path) => self.insert_files(&[path]),
                Err(error) => {
                    let folder = self.options.scratch.display();
                    self.notice = Some(format!(
                        "cannot save the picture ({error}); check that {folder} can be written"
                    ));
                }
            },
            Err(error) => self.notice = Some(error.to_string()),
        }
    }

    fn paste(&mut self, text: &str) {
        if text.len() > MAX_INPUT_BYTES {
            self.notice = Some(InputError::TooLarge.to_string());
            return;
        }
        let text = normalise(text);
        // A command wants the path itself.
        let is_command = self.buffer.text().starts_with(['!', '/']);
        let pictures = self
            .files_in(&text)
            .filter(|files| !is_command && files.iter().all(|file| paths::is_picture(file)));
        if let Some(pictures) = pictures {
            self.insert_files(&pictures);
        } else if text.len() > PLAIN_BYTES || text.lines().count() > PLAIN_LINES {
            let marker = self.buffer.chips.add(Kind::Paste, text);
            self.buffer.insert(&marker);
        } else {
            self.buffer.insert(&text);
        }
    }

    /// Opens the last paste that starts before the caret, or else the first.
    pub(super) fn open_paste(&mut self) -> Handled {
        let pastes =
            self.buffer.chips.markers(self.buffer.text()).filter(|marker| marker.kind == Kind::Paste);
        let nearest =
            pastes.reduce(|best, next| if next.range.start <= self.buffer.caret() { next } else { best });
        let Some((range, text)) = nearest.map(|marker| (marker.range, marker.content.to_owned())) else {
            return Handled::Ignored;
        };
        if self.buffer.text().len() + text.len() > INLINE_BYTES {
            self.opening = Some((range, text));
            return Handled::WantsEditor;
        }
        self.buffer.replace(range, &text);
        Handled::Used
    }

    /// `/attach`, which is at `command` in the draft. If it fails, the draft stays to be put right.
    pub(super) fn attach(&mut self, command: Range<usize>, argument: &str) {
        match self.files_in(argument) {
            Some(files) if self.options.is_remote && !files.iter().all(|file| paths::is_picture(file)) => {
                self.notice = Some(
                    "only pictures go from here to a remote workspace; @PATH names a file there".to_owned(),
                )
            }
            Some(files) => {
                self.buffer.replace(command, "");
                self.insert_files(&files);
            }
            None if argument.is_empty() => {
                self.notice = Some("name what to attach, as in /attach shot.png".to_owned())
            }
            None => {
                let name = prill_text::one_line(argument, 200);
                self.notice = Some(format!("cannot attach {name}: there is no such file; check the path"));
            }
        }
    }

    fn files_in(&self, text: &str) -> Option<Vec<PathBuf>> {
        paths::files_in(text, &self.options.cwd, self.options.home.as_deref())
    }

    pub(super) fn insert_files(&mut self, files: &[PathBuf]) {
        let mut words = String::new();
        if self.buffer.before_caret().ends_with(|c: char| !c.is_whitespace()) {
            words.push(' ');
        }
        for file in files {
            let short = file.strip_prefix(&self.options.cwd).unwrap_or(file).to_string_lossy();
            words += &match paths::is_picture(file) {
                true => self.buffer.chips.add(Kind::Image, file.to_string_lossy().into_owned()) + " ",
                false if short.contains(char::is_whitespace) => format!("@\"{short}\" "),
                false => format!("@{short} "),
            };
        }
        self.buffer.insert(&words);
    }

    /// Input that was not delivered goes before the draft, and after any that has just come back.
    pub(super) fn take_back(&mut self, text: &str, images: &[String]) {
        // Joined to a command, a message would become a part of it. The command stays in the history.
        let is_command = |text: &str| text.starts_with('!') || prill_protocol::Command::split(text).is_some();
        if is_command(text) && !self.buffer.text().is_empty() {
            return;
        }
        if self.returned == self.buffer.text().len() && is_command(self.buffer.text()) {
            self.buffer.replace(0..self.returned, "");
            self.returned = 0;
        }
        let sent = self.history.find(text, images).cloned();
        let text = match sent {
            Some(draft) => self.buffer.chips.adopt(&draft),
            None => {
                let draft = Draft { text: normalise(text), pastes: Vec::new(), images: images.to_vec() };
                let text = self.buffer.chips.adopt(&draft);
                let mut text = self.fold_if_huge(text);
                for marker in images.iter().map(|image| self.buffer.chips.add(Kind::Image, image.clone())) {
                    if !text.contains(&marker) {
                        text = format!("{text} {marker}");
                    }
                }
                text
            }
        };
        let (at, length) = (self.returned, self.buffer.text().len());
        let text = match length {
            0 => text,
            _ if at == length => format!("\n{text}"),
            _ => text + "\n",
        };
        let from_end = length - self.buffer.caret().max(at);
        self.buffer.replace(at..at, &text);
        self.buffer.move_to(self.buffer.text().len() - from_end);
        self.settle(false);
        self.returned = at + text.len();
    }

    /// The markers that were in it stay in view, since one inside a paste is only text.
    fn fold_if_huge(&mut self, text: String) -> String {
        if text.len() <= INLINE_BYTES {
            return text;
        }
        let images = self.buffer.chips.markers(&text).filter(|marker| marker.kind == Kind::Image);
        let images: String = images.map(|marker| format!(" {}", &text[marker.range])).collect();
        let text = self.buffer.chips.expand(&text, usize::MAX);
        self.buffer.chips.add(Kind::Paste, text) + &images
    }
}

fn keep(png: &[u8], folder: &Path) -> io::Result<PathBuf> {
    prill_disk::create_private_folder(folder)?;
    let (_, path) =
        tempfile::Builder::new().prefix("clipboard-").suffix(".png").tempfile_in(folder)?.keep()?;
    fs::write(&path, png)?;
    Ok(path)
}
