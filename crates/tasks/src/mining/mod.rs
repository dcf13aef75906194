//! Turns a repository's commits into tasks.

pub(crate) mod author;
pub(crate) mod funnel;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_config::Config;
use prill_protocol::Ending;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::blocking;
use crate::error::{At, Result, TaskError};
use crate::files::{Entry, Files};
use crate::format::task::{About, FORMAT, default_folder, name_of};
use crate::git::{Commit, Repository};
use crate::making::draft::{Draft, is_rust};
use crate::making::toolchain::{Commands, Given, Kind, kind};
use crate::making::workshop::{Attempt, USUAL_TIMEOUT, Workshop};
use crate::making::writing::{self, Finished};
use crate::making::{Reason, Stop, needs};
use author::Author;
use funnel::{Decision, Funnel, Ledger, MineEvent};

const USUAL_COMMITS: usize = 100;
/// Of code. A larger change is seldom one request.
const MAX_FILES: usize = 15;
const MOST_MERGED_MESSAGES: usize = 10;
const LONGEST_SECONDS: u64 = 86_400;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MineRequest {
    pub last: Option<usize>,
    pub setup: Option<String>,
    pub test: Option<String>,
    pub out: Option<PathBuf>,
    /// For one run of the tests.
    pub timeout_seconds: Option<u64>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub no_model: bool,
    pub max_cost: Option<f64>,
}

fn commands_for(files: &Files, given: &Given) -> Result<Commands> {
    Commands::detect(files, files, &[], given).ok_or_else(|| {
        TaskError::Invalid(
            "The repository's root has no Rust, Python, JavaScript or Go project; give the command that runs its tests with --test."
                .to_owned(),
        )
    })
}

/// What was settled before a cancel or a failure is kept, and is not done again.
pub async fn mine(
    config: Arc<Config>,
    request: &MineRequest,
    on_event: &(dyn Fn(MineEvent) + Send + Sync),
    cancel: &CancellationToken,
) -> Result<Funnel> {
    if request.test.as_ref().is_some_and(|test| test.trim().is_empty()) {
        return Err(TaskError::Invalid("The test command is empty; give one, or leave it out.".to_owned()));
    }
    let given = Given { setup: request.setup.clone(), test: request.test.clone() };
    let timeout =
        request.timeout_seconds.map_or(USUAL_TIMEOUT, |it| Duration::from_secs(it.clamp(1, LONGEST_SECONDS)));
    let folder = request.out.as_ref().map_or_else(|| default_folder(&config), |out| config.cwd.join(out));
    let survey = {
        let (config, given, folder, last) = (config.clone(), given.clone(), folder.clone(), request.last);
        blocking(move || Survey::take(&config, &given, &folder, last.unwrap_or(USUAL_COMMITS))).await?
    };
    let Survey { repository, commits, commands, is_shallow, mut notices } = survey;
    let author = match request.no_model {
        true => None,
        false => {
            let author = Author::find(&config, request).await?;
            notices.push(match &author {
                Ok(author) => {
                    format!("{} is sent each admitted commit, and writes its instruction.", author.name())
                }
                Err(_) => "No model is connected, so commit messages serve as instructions.".to_owned(),
            });
            author.ok()
        }
    };
    let (workshop, gaps) = Workshop::open(&config, &folder, timeout).await?;
    notices.extend(gaps);
    let recipe =
        blake3::hash(format!("{FORMAT} {} {given:?} {timeout:?}", env!("CARGO_PKG_VERSION")).as_bytes());
    let mut ledger = Ledger::open(&folder, recipe.to_string()[..16].to_owned())?;

    on_event(MineEvent::Started { commits: commits.len(), folder: folder.clone() });
    on_event(MineEvent::Commands { setup: commands.setup, test: commands.test });
    notices.iter().for_each(|message| on_event(MineEvent::Notice { message: message.clone() }));
    let mut funnel = Funnel { folder: folder.clone(), notices, ..Funnel::default() };
    let mut miner = Miner { repository, is_shallow, given, folder, workshop, author, on_event, cancel };
    for commit in commits {
        if request.max_cost.is_some_and(|cap| funnel.cost_usd > 0.0 && funnel.cost_usd >= cap) {
            funnel.ending = Ending::Capped;
            break;
        }
        if cancel.is_cancelled() {
            break;
        }
        let remembered = ledger.recall(&commit.hash);
        let is_remembered = remembered.is_some();
        let outcome = match remembered {
            Some(outcome) => outcome.map(|task| (task, String::new())),
            None => match miner.try_commit(&commit).await {
                Ok(made) => Ok(made),
                Err(Stop::Dropped(reason, detail)) => {
                    ledger.remember(&commit.hash, reason, &detail)?;
                    Err((reason, detail))
                }
                Err(Stop::Broken(TaskError::Cancelled)) => break,
                Err(Stop::Broken(error)) => return Err(error),
            },
        };
        let (task, reason, detail) = match outcome {
            Ok((task, detail)) => (Some(task), None, detail),
            Err((reason, detail)) => (None, Some(reason), detail),
        };
        let decision =
            Decision { subject: commit.subject(), commit: commit.hash, task, reason, detail, is_remembered };
        on_event(MineEvent::Decided(decision.clone()));
        funnel.decisions.push(decision);
        funnel.cost_usd = miner.author.as_ref().map_or(0.0, |author| author.cost_usd);
    }
    if cancel.is_cancelled() {
        funnel.ending = Ending::Cancelled;
    }
    funnel.count();
    let Miner { workshop, .. } = miner;
    blocking(move || {
        drop(workshop);
        Ok(funnel)
    })
    .await
}

struct Survey {
    repository: Repository,
    commits: Vec<Commit>,
    commands: Commands,
    is_shallow: bool,
    notices: Vec<String>,
}

impl Survey {
    fn take(config: &Config, given: &Given, folder: &Path, last: usize) -> Result<Self> {
        let repository = Repository::open(&config.project)?;
        let (head, is_shallow) = (repository.tree("HEAD")?, repository.is_shallow()?);
        let commands = commands_for(&head.files, given)?;
        let real = |path: &Path| prill_host::resolve(path, prill_host::Links::Follow).at(path);
        let is_inside = real(folder)?.starts_with(real(&config.project)?);
        if is_inside && !folder.starts_with(config.home.path()) {
            return Err(TaskError::Invalid(format!(
                "{} is in the repository, where agents and commits would pick up the solutions; name a folder outside it.",
                folder.display()
            )));
        }
        let commits = repository.commits("HEAD", last)?;
        let is_cut_short = is_shallow && commits.last().is_some_and(|oldest| oldest.parents.is_empty());
        let has_tests = head.files.keys().any(|path| kind(path) == Kind::Test || is_rust(path));
        let notices = [
            (
                is_cut_short,
                "This clone is shallow, so its history ends early; `git fetch --unshallow` gets the rest.",
            ),
            (
                is_dirty(&config.project, &head.files),
                "Uncommitted changes are left as they are, and are not mined.",
            ),
            (head.has_submodules, "Submodules are left out, so a commit whose tests need one makes no task."),
            (!has_tests, "No file here is named like a test, and a task needs a commit that changes one."),
        ];
        let notices =
            notices.iter().filter(|(holds, _)| *holds).map(|(_, text)| (*text).to_owned()).collect();
        Ok(Self { repository, commits, commands, is_shallow, notices })
    }
}

/// Compared here, because `git status` would run the filters that the repository names.
fn is_dirty(root: &Path, head: &Files) -> bool {
    let letters = |entry: &Entry| Vec::from_iter(entry.bytes().iter().copied().filter(|byte| *byte != b'\r'));
    let is_in_lfs = |entry: &Entry| entry.bytes().starts_with(b"version https://git-lfs");
    head.iter().filter(|(_, entry)| !is_in_lfs(entry)).any(|(path, entry)| {
        let path = root.join(path);
        let about =
            path.symlink_metadata().ok().filter(|about| about.len() <= 2 * entry.bytes().len() as u64);
        let own = about.and_then(|about| Entry::read(&path, &about).ok()?);
        own.is_none_or(|own| own.bytes() != entry.bytes() && letters(&own) != letters(entry))
    })
}

struct Miner<'a> {
    repository: Repository,
    is_shallow: bool,
    given: Given,
    folder: PathBuf,
    workshop: Workshop,
    author: Option<Author>,
    on_event: &'a (dyn Fn(MineEvent) + Send + Sync),
    cancel: &'a CancellationToken,
}

impl Miner<'_> {
    /// The task's name, and anything to be said of it.
    async fn try_commit(&mut self, commit: &Commit) -> Result<(String, String), Stop> {
        if commit.parents.is_empty() {
            return Err(if self.is_shallow { Reason::Shallow } else { Reason::NoParent }.into());
        }
        let (repository, own, given) = (self.repository.clone(), commit.clone(), self.given.clone());
        let Candidate { draft, message, has_submodules } =
            blocking(move || Ok(Candidate::read(&repository, &own, &given))).await??;
        let (on_event, cancel) = (self.on_event, self.cancel);
        let on_step = |step: &str| {
            on_event(MineEvent::Working {
                commit: commit.hash.clone(),
                subject: commit.subject(),
                step: step.into(),
            });
        };
        let attempt = Attempt { draft: &draft, needs_success: false, on_step: &on_step, cancel };
        let proof = self.workshop.prove(&attempt).await.map_err(|stop| match stop {
            Stop::Dropped(Reason::SetupFailed | Reason::ReferenceFails, detail) if has_submodules => {
                Reason::Submodule.because(detail)
            }
            stop => stop,
        })?;

        let (mut written, mut remark) = (None, String::new());
        if let Some(author) = &mut self.author {
            on_step("writing the instruction");
            match author.write(&draft, &message, cancel).await? {
                Ok(text) => written = Some((text, author.name())),
                Err(fault) => {
                    remark = format!("the commit message serves, since the model's text failed: {fault}")
                }
            }
        }
        let (text, instruction_by) =
            written.unwrap_or_else(|| (author::from_message(&draft, &message), "commit message".to_owned()));
        let title = prill_text::one_line(needs::scrub(&message).lines().next().unwrap_or_default(), 100);
        let name = writing::name(&commit.hash, &title);
        let about = About {
            title,
            origin: "commit".to_owned(),
            commit: Some(commit.hash.clone()),
            date: commit.date.clone(),
            repository: name_of(&self.repository.0),
            instruction_by,
            ..About::default()
        };
        let (folder, timeout) = (self.folder.clone(), self.workshop.timeout);
        let task = blocking(move || {
            let instruction = text + &needs::section(&draft);
            writing::write(
                &folder,
                &name,
                &Finished { draft: &draft, proof, instruction, about, timeout }.files()?,
            )
        });
        Ok((task.await?.name, remark))
    }
}

struct Candidate {
    draft: Arc<Draft>,
    /// A merge's is followed by those of the commits that it brought.
    message: String,
    has_submodules: bool,
}

impl Candidate {
    fn read(repository: &Repository, commit: &Commit, given: &Given) -> Result<Self, Stop> {
        if commit.message.starts_with("Revert ") || commit.message.to_lowercase().starts_with("revert:") {
            return Err(Reason::Revert.into());
        }
        let unreadable = |error: TaskError| Reason::Unreadable.because(error.to_string());
        let parent = &commit.parents[0];
        let changed = repository.changed(parent, &commit.hash).map_err(unreadable)?;
        let count = |wanted| changed.iter().filter(|it| kind(&it.path) == wanted).count();
        if count(Kind::Code) == 0 {
            return Err(Reason::NoCode.into());
        } else if count(Kind::Test) == 0 && !changed.iter().any(|it| is_rust(&it.path)) {
            return Err(Reason::NoTests.into());
        } else if let Some(submodule) = changed.iter().find(|it| it.is_submodule) {
            return Err(Reason::Submodule.because(format!("it changes {}", submodule.path.display())));
        }
        let start = repository.tree(parent).map_err(unreadable)?;
        let end = repository.tree(&commit.hash).map_err(unreadable)?;
        let draft = Draft::new(start.files, &end.files, given, true)?;
        if draft.code.0.len() > MAX_FILES {
            return Err(Reason::TooManyFiles
                .because(format!("{} of code, and the most is {MAX_FILES}", draft.code.0.len())));
        }
        let mut message = commit.message.clone();
        for other in &commit.parents[1..] {
            let merged =
                repository.commits(&format!("{parent}..{other}"), MOST_MERGED_MESSAGES).unwrap_or_default();
            for merged in merged.iter().rev() {
                if !message.contains(merged.message.trim()) {
                    message += &format!("\n\n{}", merged.message);
                }
            }
        }
        Ok(Self { draft: Arc::new(draft), message, has_submodules: end.has_submodules })
    }
}
