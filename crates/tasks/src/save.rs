//! Turns a conversation into a task.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prill_config::Config;
use tokio_util::sync::CancellationToken;

use crate::blocking;
use crate::error::{Result, TaskError};
use crate::files::{self, Entry, Files};
use crate::format::changes::Ignores;
use crate::format::task::{About, Task, default_folder, name_of};
use crate::git::{self, Repository};
use crate::making::draft::Draft;
use crate::making::toolchain::{Given, TABLE};
use crate::making::workshop::{Attempt, USUAL_TIMEOUT, Workshop};
use crate::making::writing::{self, Finished};
use crate::making::{Reason, Stop, needs};
use crate::mining::author::masker;

#[derive(Debug, Clone, Default)]
pub struct SaveRequest {
    /// What the user asked for.
    pub request: String,
    /// How each file that the conversation changed was before, by its path from the project's root.
    pub originals: BTreeMap<PathBuf, Option<Entry>>,
    /// Detected if not given.
    pub check: Option<String>,
    pub setup: Option<String>,
}

/// The project as it is now is the reference, so the check must pass now and fail on the starting files.
pub async fn save(
    config: Arc<Config>,
    request: SaveRequest,
    on_step: &(dyn Fn(&str) + Send + Sync),
    cancel: &CancellationToken,
) -> Result<Task> {
    let (own, needs_success) = (config.clone(), request.check.is_some());
    let text = masker(&config).mask(&request.request).into_owned();
    let draft = blocking(move || {
        let (start, end) = versions(&own, request.originals)?;
        let given = Given { setup: request.setup, test: request.check };
        Draft::new(start, &end, &given, false).map(Arc::new).map_err(refusal)
    });
    let (draft, folder) = (draft.await?, default_folder(&config));
    let parts = [files::hash(&draft.start), files::hash(&draft.tests_folder(&[])), text.clone()];
    let title = prill_text::one_line(&text, 100);
    let name = writing::name(&blake3::hash(parts.concat().as_bytes()).to_string(), &title);
    if folder.join(&name).exists() {
        return Task::load(&folder.join(name));
    }
    let (mut workshop, _) = Workshop::open(&config, &folder, USUAL_TIMEOUT).await?;
    let proof =
        workshop.prove(&Attempt { draft: &draft, needs_success, on_step, cancel }).await.map_err(refusal)?;
    let about = About {
        title,
        origin: "conversation".to_owned(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        repository: name_of(&config.project),
        instruction_by: "user".to_owned(),
        ..About::default()
    };
    blocking(move || {
        let (instruction, timeout) = (text + &needs::section(&draft), workshop.timeout);
        drop(workshop);
        writing::write(
            &folder,
            &name,
            &Finished { draft: &draft, proof, instruction, about, timeout }.files()?,
        )
    })
    .await
}

/// The project before and after, without what is ignored, hidden or likely to hold secrets.
fn versions(config: &Config, originals: BTreeMap<PathBuf, Option<Entry>>) -> Result<(Files, Files)> {
    let root = config.project.canonicalize().unwrap_or_else(|_| config.project.clone());
    let tracked = Repository(root.clone()).tracked().unwrap_or_default();
    let tracked = Files::from_iter(tracked.into_iter().map(|path| (path, Entry::plain(""))));
    let mut walk = ignore::WalkBuilder::new(&root);
    let walk =
        walk.hidden(false).ignore(false).require_git(false).filter_entry(|it| it.file_name() != ".git");
    let unignored = walk.build().flatten().take(4 * files::MAX_TREE_FILES);
    let unignored =
        unignored.filter_map(|it| Some((it.path().strip_prefix(&root).ok()?.into(), Entry::plain(""))));
    let (unignored, built) =
        (Files::from_iter(unignored), Ignores::new(TABLE.never_changes(), &Files::new()));

    let hidden = config.settings.sandbox.hide.iter().map(|path| match path.strip_prefix(&root) {
        Ok(inside) => format!("/{}", inside.display()),
        Err(_) => path.to_string_lossy().trim_start_matches("./").to_owned(),
    });
    let hidden =
        Ignores::new(Vec::from_iter(hidden).iter().map(String::as_str).chain([".prill"]), &Files::new());
    let is_own =
        |path: &Path| [config.home.path(), &config.database()].iter().any(|it| root.join(path) == **it);
    let is_shareable = |path: &Path, is_folder| {
        let is_private = prill_host::has_secret_name(path) || built.cover(path, is_folder) || is_own(path);
        git::is_safe(path) && !hidden.cover(path, is_folder) && (files::holds(&tracked, path) || !is_private)
    };
    let is_listed = |path: &Path| files::holds(&tracked, path) || unignored.contains_key(path);
    let end = files::read(&root, |path, is_folder| is_listed(path) && is_shareable(path, is_folder))?;
    let mut start = end.clone();
    for (path, original) in originals.into_iter().filter(|(path, _)| is_shareable(path, false)) {
        let is_ignored = !end.contains_key(&path) && root.join(&path).is_file();
        match original.filter(|_| !is_ignored) {
            Some(entry) => start.insert(path, entry),
            None => start.remove(&path),
        };
    }
    Ok((start, end))
}

fn refusal(stop: Stop) -> TaskError {
    let (reason, detail) = match stop {
        Stop::Dropped(reason, detail) => (reason, detail),
        Stop::Broken(error) => return error,
    };
    let (cause, advice) = match reason {
        Reason::NoCode => {
            ("the conversation has changed no code".to_owned(), "save it once the work is done")
        }
        Reason::NoRunner => (reason.to_string(), "give one, as in `/bench save ./check.sh`"),
        Reason::SetupFailed => {
            (reason.to_string(), "give another, as in `/bench save --setup \"make deps\"`")
        }
        Reason::ReferenceFails => {
            ("the check fails on the files as they are".to_owned(), "finish the work first")
        }
        Reason::NothingFails => {
            ("the check passes on the starting files too".to_owned(), "give one that does not")
        }
        _ => (reason.to_string(), "mend that, or give another check"),
    };
    let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
    TaskError::Invalid(format!("No task was saved, because {cause}{detail}; {advice}."))
}
