//! The theme that the user last picked. It is state, so picking one rewrites no settings.

use std::io;
use std::path::PathBuf;

use crate::{Home, files};

fn file(home: &Home) -> PathBuf {
    home.path().join("theme")
}

pub fn remembered_theme(home: &Home) -> Option<String> {
    let text = files::read(&file(home)).ok()??;
    text.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
}

pub fn remember_theme(home: &Home, name: &str) -> io::Result<()> {
    home.create()?;
    files::replace(&file(home), &format!("{name}\n"))
}
