//! Finds the project's `.env` files, hidden patterns' matches and inner repositories.
//! The tree is read once. After that a
//! folder is read again only if its time has changed.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::env_files::has_secret_name;
use super::patterns::Patterns;

const MAX_FOLDERS: usize = 10_000;
const MAX_FOLDER_ENTRIES: usize = 100_000;
const MAX_ENV_FILES: usize = 500;
const MAX_MATCHES: usize = 2_000;
const MAX_CHECKOUTS: usize = 32;
/// So many of the shallowest folders are looked at before every command, and the rest now and then.
const NEAR_FOLDERS: usize = 200;
const FAR_INTERVAL: Duration = Duration::from_secs(2);
/// A change within one tick of the file system's clock leaves a folder's time as it was.
const CLOCK_TICK: Duration = Duration::from_millis(20);
const SKIPPED: [&str; 3] = ["node_modules", "__pycache__", ".cache"];
/// These mark a build folder or a virtual environment.
const SKIP_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub struct Survey {
    /// Each with its time when it was read, if that can be trusted.
    folders: Vec<(PathBuf, Option<SystemTime>)>,
    known: HashSet<PathBuf>,
    last_full: Option<Instant>,
    patterns: Patterns,
    pub matches: BTreeSet<PathBuf>,
    pub env_files: BTreeSet<PathBuf>,
    /// The project, and the repositories that were in it at first. Later ones are a command's own,
    /// which it must be able to remove.
    pub checkouts: Vec<PathBuf>,
}

impl Survey {
    pub fn new(project: &Path) -> Self {
        Self {
            folders: vec![(project.to_owned(), None)],
            known: HashSet::new(),
            last_full: None,
            patterns: Patterns::default(),
            matches: BTreeSet::new(),
            env_files: BTreeSet::new(),
            checkouts: vec![project.to_owned()],
        }
    }

    pub fn also_finding(self, patterns: Patterns) -> Self {
        Self { patterns, ..self }
    }

    pub fn refresh(&mut self) {
        let is_full = self.last_full.is_none_or(|last| last.elapsed() > FAR_INTERVAL);
        let old_count = self.folders.len();
        self.env_files.retain(|file| file.symlink_metadata().is_ok());
        self.matches.retain(|path| path.symlink_metadata().is_ok());
        let (mut index, mut gone) = (0, HashSet::new());
        while let Some((folder, time)) = self.folders.get_mut(index) {
            match folder.symlink_metadata().ok().filter(fs::Metadata::is_dir) {
                None => drop(gone.insert(folder.clone())),
                Some(metadata) if time.is_some() && *time == metadata.modified().ok() => {}
                Some(metadata) => {
                    let is_settled = |time: &SystemTime| time.elapsed().map_or(true, |age| age > CLOCK_TICK);
                    *time = metadata.modified().ok().filter(is_settled);
                    self.read(index);
                }
            }
            index = if index + 1 == NEAR_FOLDERS && !is_full { old_count.max(index + 1) } else { index + 1 };
        }
        if !gone.is_empty() {
            self.folders.retain(|(folder, _)| *folder == self.checkouts[0] || !gone.contains(folder));
            self.known.retain(|folder| !gone.contains(folder));
        }
        if is_full {
            self.last_full = Some(Instant::now());
        }
    }

    fn read(&mut self, index: usize) {
        let folder = self.folders[index].0.clone();
        let (mut inner, mut is_skipped) = (Vec::new(), false);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(MAX_FOLDER_ENTRIES) {
            let name = entry.file_name();
            if name == ".git" {
                if index > 0 && self.last_full.is_none() && self.checkouts.len() <= MAX_CHECKOUTS {
                    self.checkouts.push(folder.clone());
                }
            } else if !self.patterns.is_empty()
                && self.matches.len() < MAX_MATCHES
                && self.patterns.cover(&entry.path())
            {
                self.matches.insert(entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                inner.extend((!SKIPPED.iter().any(|skipped| name == *skipped)).then(|| entry.path()));
            } else if has_secret_name(Path::new(&name)) && self.env_files.len() < MAX_ENV_FILES {
                self.env_files.insert(entry.path());
            } else {
                is_skipped |= index > 0 && SKIP_MARKS.iter().any(|mark| name == *mark);
            }
        }
        for folder in inner.into_iter().filter(|_| !is_skipped) {
            if self.folders.len() < MAX_FOLDERS && self.known.insert(folder.clone()) {
                self.folders.push((folder, None));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_folders_are_watched_always_far_ones_in_time_and_built_ones_never() {
        let project = tempfile::tempdir().unwrap();
        let put = |name: &str| {
            let path = project.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        };
        let found = |survey: &mut Survey| -> Vec<String> {
            survey.refresh();
            let names = survey.env_files.iter().map(|file| file.strip_prefix(&project).unwrap());
            names.map(|name| name.to_string_lossy().into()).collect()
        };
        (0..NEAR_FOLDERS).for_each(|number| put(&format!("{number}/f")));
        ["0/far/.env", "node_modules/a/.env", "target/CACHEDIR.TAG", "target/a/.env"]
            .into_iter()
            .for_each(put);
        let mut survey = Survey::new(project.path());
        assert_eq!(found(&mut survey), ["0/far/.env"]);

        [".envrc", "new/deep/.env", "0/far/.env.local"].into_iter().for_each(put);
        survey.last_full = Some(Instant::now() + Duration::from_secs(3600));
        assert_eq!(found(&mut survey), [".envrc", "0/far/.env", "new/deep/.env"]);

        fs::remove_dir_all(project.path().join("new")).unwrap();
        survey.last_full = None;
        assert_eq!(found(&mut survey), [".envrc", "0/far/.env", "0/far/.env.local"]);
    }
}
