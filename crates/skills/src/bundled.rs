//! The skills inside the binary. One is written out when it is loaded, so that its scripts can run.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use prill_config::Home;
use prill_config::skills::{Scope, Skill};

const MAIN_FILE: &str = "SKILL.md";

pub(crate) struct Bundled {
    name: &'static str,
    description: &'static str,
    /// A hash of the files, so that two builds of prill never share a folder that differs.
    version: u32,
    files: &'static [(&'static str, &'static str)],
}

static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

pub(crate) fn all(home: &Home) -> impl Iterator<Item = Skill> {
    BUNDLED.iter().map(|bundled| Skill {
        name: bundled.name.to_owned(),
        description: bundled.description.to_owned(),
        arguments_hint: None,
        scope: Scope::Bundled,
        file: bundled.folder(home).join(MAIN_FILE),
        is_linked: false,
        is_for_model: true,
        is_for_user: true,
    })
}

pub(crate) fn of(skill: &Skill) -> Option<&'static Bundled> {
    BUNDLED.iter().find(|bundled| skill.scope == Scope::Bundled && bundled.name == skill.name)
}

impl Bundled {
    pub(crate) fn text(&self) -> &'static str {
        self.files.iter().find(|(name, _)| *name == MAIN_FILE).map_or("", |(_, text)| text)
    }

    pub(crate) fn has_other_files(&self) -> bool {
        self.files.len() > 1
    }

    /// `skills/` is the part of prill's home that commands can read, and a hidden folder there is not searched.
    fn folder(&self, home: &Home) -> PathBuf {
        home.path().join(format!("skills/.bundled/{}-{:08x}", self.name, self.version))
    }

    /// Each file is replaced whole, so another prill can be doing the same, and a damaged one is mended.
    pub(crate) fn unpack(&self, home: &Home) -> io::Result<()> {
        let folder = self.folder(home);
        home.create()?;
        for (name, text) in self.files {
            let path = folder.join(name);
            if !fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
                replace(&path, text)?;
            }
        }
        Ok(())
    }
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
    prill_disk::replace(path, text.as_bytes(), prill_disk::Mode::New(mode), prill_disk::Flush::Later)
}
