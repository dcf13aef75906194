//! Editing in the user's own editor.

use std::io::{self, Write};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use crate::input::MAX_INPUT_BYTES;

#[derive(Debug, thiserror::Error)]
pub(super) enum EditError {
    #[error("`{0}` ended with {1}, so the draft is as it was; set VISUAL or EDITOR to choose the editor")]
    Failed(String, ExitStatus),
    #[error("the editor saved something that is not text, so the draft is as it was")]
    NotText,
    #[error("the editor saved over 8 MiB, so the draft is as it was; name a file in the message instead")]
    TooLarge,
    #[error("cannot hand the draft to an editor ({0}); check that TMPDIR can be written")]
    Io(#[from] io::Error),
}

pub(super) fn editor() -> String {
    let mut named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok());
    named.find(|command| !command.trim().is_empty()).unwrap_or_else(|| "vi".to_owned())
}

/// `editor` is a line for the shell, as it is for git.
pub(super) fn edit(editor: &str, text: &str) -> Result<String, EditError> {
    let mut file = tempfile::Builder::new().prefix("prill-draft-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    let status =
        Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status()?;
    if !status.success() {
        return Err(EditError::Failed(editor.to_owned(), status));
    }
    if fs::metadata(file.path())?.len() > MAX_INPUT_BYTES as u64 {
        return Err(EditError::TooLarge);
    }
    let edited = prill_text::decode(&fs::read(file.path())?).ok_or(EditError::NotText)?;
    let edited = super::normalise(&edited);
    // Editors end the last line, whether or not the user did.
    Ok(edited.strip_suffix('\n').filter(|_| !text.ends_with('\n')).unwrap_or(&edited).to_owned())
}
