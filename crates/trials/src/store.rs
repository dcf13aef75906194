//! Results on disk: a folder for each trial, which appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use prill_bench::{BenchError, Result};
use serde::Deserialize;

use crate::record::FORMAT;
use crate::spec::is_id;
use crate::{Artifact, TrialResult};

const RESULT: &str = "result.json";
const LOCK: &str = ".lock";
const MAX_RESULT_BYTES: u64 = 4 << 20;
const MAX_ARTIFACT_BYTES: u64 = 128 << 20;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    /// The oldest first.
    pub results: Vec<TrialResult>,
    /// One for each result that cannot be read.
    pub warnings: Vec<String>,
}

impl Store {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folder(&self, id: &str) -> PathBuf {
        self.root.join(id)
    }

    pub fn result(&self, id: &str) -> Option<TrialResult> {
        is_id(id).then(|| read_result(&self.folder(id)).ok()).flatten().filter(|result| result.id == id)
    }

    /// A newer prill's result is refused, since running its trial again would replace it.
    pub(crate) fn check_format(&self, id: &str) -> Result<()> {
        let path = self.folder(id).join(RESULT);
        read_text(&path).map_or(Ok(()), |text| check_format(&path, &text))
    }

    pub fn results(&self) -> Results {
        let mut found = Results::default();
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_id) {
                match read_result(&entry.path()) {
                    Ok(result) => found.results.push(result),
                    Err(error) => found.warnings.push(error.to_string()),
                }
            }
        }
        found.results.sort_by(|a, b| (a.finished, &a.id).cmp(&(b.finished, &b.id)));
        found.warnings.sort();
        found
    }

    /// `None` if the trial has no such file.
    pub fn artifact(&self, id: &str, artifact: Artifact) -> Result<Option<Vec<u8>>> {
        if !is_id(id) || !self.folder(id).is_dir() {
            let id = prill_text::one_line(id, 40);
            return Err(BenchError::NotFound(format!("There is no trial {id}; check its id.")));
        }
        read_artifact(&self.folder(id), artifact)
    }

    /// The first final result stands, and is returned. An error gives way to any later result.
    pub fn save(&self, result: &TrialResult, artifacts: &[(Artifact, Vec<u8>)]) -> Result<TrialResult> {
        if !is_id(&result.id) {
            return Err(BenchError::Invalid(
                "A result's id is not 32 hex digits; run the trial again.".into(),
            ));
        }
        self.check_format(&result.id)?;
        self.write(result, artifacts).map_err(|error| unwritable(&self.root, &error))
    }

    /// Takes in a copy of a trial's folder from elsewhere.
    pub fn adopt(&self, folder: &Path) -> Result<TrialResult> {
        let read = |artifact| read_artifact(folder, artifact).map(|it| Some((artifact, it?))).transpose();
        let artifacts = Artifact::ALL.into_iter().filter_map(read).collect::<Result<Vec<_>>>()?;
        self.save(&read_result(folder)?, &artifacts)
    }

    fn write(&self, result: &TrialResult, artifacts: &[(Artifact, Vec<u8>)]) -> io::Result<TrialResult> {
        if !self.root.is_dir() {
            fs::create_dir_all(&self.root)?;
            // Diffs are solutions, which neither a commit nor a saved task should pick up.
            fs::write(self.root.join(".gitignore"), "*\n")?;
        }
        let draft = tempfile::Builder::new().prefix(".draft-").tempdir_in(&self.root)?;
        let (new, folder) = (draft.path().join("new"), self.folder(&result.id));
        fs::create_dir(&new)?;
        for (artifact, bytes) in artifacts {
            fs::write(new.join(artifact.file_name()), bytes)?;
        }
        let mut file = File::create(new.join(RESULT))?;
        file.write_all((serde_json::to_string_pretty(result)? + "\n").as_bytes())?;
        file.sync_all()?;

        let lock = File::create(self.root.join(LOCK))?;
        // Some network file systems have no locks. There the rename alone keeps a result single.
        let _ = lock.lock();
        let standing = || self.result(&result.id).filter(TrialResult::is_final);
        if let Some(first) = standing() {
            return Ok(first);
        }
        let _ = fs::rename(&folder, draft.path().join("old"));
        fs::rename(&new, &folder).map(|()| result.clone()).or_else(|error| standing().ok_or(error))
    }
}

fn read_text(path: &Path) -> Option<String> {
    prill_text::decode(&read(path, MAX_RESULT_BYTES).ok()?)
}

fn check_format(path: &Path, text: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    match serde_json::from_str(text) {
        Ok(Header { format }) if format > FORMAT => Err(BenchError::Invalid(format!(
            "{} is in format {format}, and this prill reads up to {FORMAT}; update prill.",
            path.display()
        ))),
        _ => Ok(()),
    }
}

fn read_result(folder: &Path) -> Result<TrialResult> {
    let path = folder.join(RESULT);
    let damaged = || BenchError::Invalid(format!("{} is damaged; run the trial again.", path.display()));
    let text = read_text(&path).ok_or_else(damaged)?;
    check_format(&path, &text)?;
    serde_json::from_str(&text).map_err(|_| damaged())
}

fn read_artifact(folder: &Path, artifact: Artifact) -> Result<Option<Vec<u8>>> {
    let path = folder.join(artifact.file_name());
    match read(&path, MAX_ARTIFACT_BYTES) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => {
            Err(BenchError::Failed(format!("{} cannot be read ({error}); check it.", path.display())))
        }
    }
}

/// Results may have come with a repository, so a link to some other file is not followed.
pub(crate) fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if !path.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it has over {}", prill_text::byte_size(limit))));
    }
    Ok(bytes)
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> BenchError {
    let (path, cause) = (path.display(), error.kind());
    BenchError::Failed(format!("{path} cannot be written ({cause}); check its permissions and free space."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outcome, TrialSpec};

    fn result(outcome: Outcome, seconds: f64) -> TrialResult {
        TrialResult { outcome, seconds, ..TrialResult::error(&TrialSpec::default(), "why") }
    }

    #[test]
    fn an_error_gives_way_and_the_first_final_result_stands() {
        let folder = tempfile::tempdir().unwrap();
        let (store, id) = (Store::at(folder.path().join("trials")), TrialSpec::default().id());
        store.save(&result(Outcome::Error, 0.0), &[(Artifact::AgentOutput, b"down".into())]).unwrap();
        assert!(!store.result(&id).unwrap().is_final());
        let saved: Vec<_> = std::thread::scope(|scope| {
            let save = |racer: u8| {
                store.save(&result(Outcome::Fail, racer.into()), &[(Artifact::Diff, vec![racer])])
            };
            let racers = Vec::from_iter((0..8).map(|racer| scope.spawn(move || save(racer).unwrap())));
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        assert!(saved.iter().all(|result| *result == saved[0]));
        assert_eq!(store.results(), Results { results: vec![saved[0].clone()], warnings: Vec::new() });
        assert_eq!(store.artifact(&id, Artifact::AgentOutput), Ok(None));

        let other = Store::at(folder.path().join("other"));
        assert_eq!(other.adopt(&store.folder(&id)).unwrap(), saved[0]);
        assert_eq!(other.artifact(&id, Artifact::Diff), Ok(Some(vec![saved[0].seconds as u8])));
        assert!(other.artifact(&format!("../trials/{id}"), Artifact::Diff).is_err());
    }

    #[test]
    fn a_damaged_or_newer_result_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path());
        let id = store.save(&result(Outcome::Pass, 1.0), &[]).unwrap().id;
        for (text, words) in [("{\"format\": 1, \"id", "is damaged"), ("{\"format\": 2}", "update prill")] {
            fs::write(store.folder(&id).join(RESULT), text).unwrap();
            assert!(store.result(&id).is_none() && store.results().warnings[0].contains(words));
        }
        assert!(store.save(&result(Outcome::Pass, 1.0), &[]).is_err());
        assert_eq!(fs::read_to_string(store.folder(&id).join(RESULT)).unwrap(), "{\"format\": 2}");
    }
}
