//! `.env` files hold secrets, unless git tracks them or they are named as examples.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::git;
use super::policy::{Policy, Subject, real};
use super::rules::Access;
use crate::local::{find_program, lock};

const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "dist", "defaults", "schema"];

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    if !name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b".env")) {
        return false;
    }
    let rest = String::from_utf8_lossy(&name[4..]).to_lowercase();
    let mut words = rest.split(['.', '-', '_']);
    matches!(words.next(), Some("" | "rc")) && !words.any(|word| EXAMPLE_WORDS.contains(&word))
}

/// `files` and their neighbours that are named as examples, the shallowest first.
pub fn with_examples(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let folders: BTreeSet<PathBuf> = files.iter().filter_map(|file| Some(file.parent()?.into())).collect();
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let alike = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".env"));
    files.extend(alike.map(|entry| entry.path()).filter(|path| !has_secret_name(path)));
    files.retain(|file| file.is_file());
    files.sort_by_cached_key(|file| (file.components().count(), file.clone()));
    files
}

/// The first answer for a file stands, because a command can put any name in git's index.
#[derive(Default)]
pub struct EnvFiles {
    is_tracked: Mutex<HashMap<PathBuf, bool>>,
}

impl EnvFiles {
    /// Those of `files` that must be hidden.
    pub fn secret<'a>(&self, policy: &Policy, files: impl IntoIterator<Item = &'a Path>) -> Vec<&'a Path> {
        let is_candidate = |file: &&Path| {
            has_secret_name(file) && file.is_file() && {
                let target = real(file);
                let is_exposed = |path| file.starts_with(path) || target.starts_with(path);
                let name = target.file_name().unwrap_or_default().to_string_lossy();
                let leads_to_example = name.starts_with(".env") && !has_secret_name(&target);
                !leads_to_example && !policy.exposed.iter().any(is_exposed)
            }
        };
        let mut files: Vec<&Path> = files.into_iter().filter(is_candidate).collect();
        if files.is_empty() {
            return files;
        }
        let mut is_tracked = lock(&self.is_tracked);
        let mut unknown: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for file in &files {
            if is_tracked.contains_key(*file) {
                continue;
            }
            is_tracked.insert(file.to_path_buf(), false);
            if let Some(checkout) = file.ancestors().find(|folder| folder.join(".git").exists()) {
                unknown.entry(checkout).or_default().push(file);
            }
        }
        for (checkout, files) in unknown {
            let Some(git) = trusted_git(policy) else { break };
            let tracked = git::tracked(&git, checkout, &files);
            is_tracked.extend(files.iter().map(|file| (file.to_path_buf(), tracked.contains(*file))));
        }
        files.retain(|file| is_tracked.get(*file) != Some(&true));
        files
    }
}

/// Not one that a command could have put in, say, the project's virtual environment.
pub fn trusted_git(policy: &Policy) -> Option<PathBuf> {
    let rules = policy.rules(Subject::FILE_TOOLS);
    find_program("git", |git| [git, &real(git)].iter().all(|path| rules.access(path) != Access::Writable))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        let names = ".env .env.local .envrc .ENV .env-prod .env.example .env.local.sample .environment a.env";
        let secret: Vec<&str> = names.split(' ').filter(|name| has_secret_name(Path::new(name))).collect();
        assert_eq!(secret, [".env", ".env.local", ".envrc", ".ENV", ".env-prod"]);
    }
}
