//! Proves that a draft is a task: the reference passes and doing nothing fails, every time.
//! One folder serves every draft, so that downloads and builds are reused.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prill_config::Config;
use prill_host::{Ran, Status};
use tokio_util::sync::CancellationToken;

use super::draft::Draft;
use super::toolchain::TABLE;
use super::{Reason, Stop, copies};
use crate::error::{At, Result};
use crate::files::{self, Files, Scratch};
use crate::format::changes::Ignores;
use crate::format::prepared::{APP, Grade, Script, halves, results, set_up};
use crate::runner::{Sealed, gist};
use crate::{blocking, git, pattern};

/// Of each side, before the one more that grades it.
const RUNS: usize = 3;
pub(crate) const SETUP_TIMEOUT: Duration = Duration::from_secs(1800);
pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
/// What results.awk calls the test command's own verdict.
const EXIT: &str = "(exit code 0)";

pub(crate) struct Workshop {
    room: PathBuf,
    runner: Sealed,
    pub timeout: Duration,
    /// A hash of what the last set-up read, and the files that it left in the tree.
    inputs: Option<String>,
    products: Arc<BTreeSet<PathBuf>>,
    _scratch: Scratch,
    _lock: File,
}

pub(crate) struct Proof {
    pub required: Vec<String>,
    pub fail_to_pass: usize,
    pub pass_to_pass: usize,
    pub by_exit_code: bool,
    pub fails_to_build: bool,
    pub flaky: Vec<String>,
    /// What the set-up left in the tree.
    pub products: Arc<BTreeSet<PathBuf>>,
}

/// What is asked of a draft, and who hears how it is going.
pub(crate) struct Attempt<'a> {
    pub draft: &'a Arc<Draft>,
    /// The command as a whole must succeed, besides its tests.
    pub needs_success: bool,
    pub on_step: &'a (dyn Fn(&str) + Send + Sync),
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Reference,
    Nothing,
    /// The starting files, with their own tests and configuration.
    Parent,
}

type Names = BTreeSet<String>;

impl Workshop {
    /// Also says what the seal cannot hold on this machine.
    pub async fn open(config: &Config, tasks: &Path, timeout: Duration) -> Result<(Self, Option<String>)> {
        config.home.create().at(config.home.path())?;
        let parent = config.home.cache().join("workshops");
        let (scratch, lock) = blocking(move || claim(&parent)).await?;
        let room = scratch.0.join("room");
        files::make_folder(&room)?;
        let (runner, gaps) = Sealed::checked(config, tasks.to_owned(), room.clone()).await?;
        let (inputs, products) = Default::default();
        Ok((Self { room, runner, timeout, inputs, products, _scratch: scratch, _lock: lock }, gaps))
    }

    pub async fn prove(&mut self, attempt: &Attempt<'_>) -> Result<Proof, Stop> {
        self.set_up(attempt).await?;
        let (room, draft) = (self.room.clone(), attempt.draft.clone());
        if let Some(copy) = blocking(move || copies::of_the_fix(&room, &draft)).await? {
            return Err(Reason::FixInstalled.because(prill_text::printable(&copy.to_string_lossy())));
        }
        let (mut with, mut without, mut fails_to_build) = (Vec::new(), Vec::new(), false);
        for round in 1..=RUNS {
            (attempt.on_step)(&format!("running the tests, {round} of {RUNS}"));
            let reference = self.run(attempt, Side::Reference, &[]).await?.output;
            with.push(passes(attempt.draft, &reference));
            let failure = || Reason::ReferenceFails.because(gist(halves(&reference).0));
            if round == 1 && (with[0].is_empty() || attempt.needs_success && !with[0].contains(EXIT)) {
                return Err(failure());
            }
            let nothing = self.run(attempt, Side::Nothing, &[]).await?.output;
            without.push(passes(attempt.draft, &nothing));
            fails_to_build = results(&nothing, "").count() <= 2;
            if round == 1 && with[0].is_subset(&without[0]) {
                return Err(if with[0].contains(EXIT) { Reason::NothingFails.into() } else { failure() });
            }
        }
        let proof = weigh(attempt, &with, &without, fails_to_build)?;
        // A manifest that names a new crate breaks every test, and any stub would mend that.
        if proof.fails_to_build && attempt.draft.changes_configuration {
            let before = passes(attempt.draft, &self.run(attempt, Side::Parent, &[]).await?.output);
            if proof.required.iter().all(|name| before.contains(name)) {
                return Err(
                    Reason::NothingFails.because("none is new, and all passed with the old configuration")
                );
            }
        }
        (attempt.on_step)("grading the reference, and doing nothing");
        for side in [Side::Reference, Side::Nothing] {
            let grade = Grade::of(self.run(attempt, side, &proof.required).await?);
            if grade.is_pass() != (side == Side::Reference) {
                return Err(Reason::Flaky.because(grade.failed.first().cloned().unwrap_or_default()));
            }
        }
        Ok(Proof { products: self.products.clone(), ..proof })
    }

    async fn set_up(&mut self, attempt: &Attempt<'_>) -> Result<(), Stop> {
        let Draft { start, commands, .. } = &**attempt.draft;
        let inputs = commands.inputs.as_deref().map(pattern).map(|inputs| {
            files::hash(start.iter().filter(|(path, _)| inputs.is_match(&path.to_string_lossy())))
                + &commands.setup
        });
        let is_alike = inputs.is_some() && inputs == self.inputs;
        let reusable = pattern(&TABLE.reusable);
        let is_done = is_alike && self.products.iter().all(|path| reusable.is_match(&path.to_string_lossy()));
        if !is_done {
            (self.inputs, self.products) = Default::default();
        }
        let (room, draft, products) = (self.room.clone(), attempt.draft.clone(), self.products.clone());
        blocking(move || {
            let tree = room.join(APP);
            if !is_alike {
                TABLE.downloads.iter().try_for_each(|path| files::put(&room, path, None))?;
            }
            reset(&tree, &draft.start, &products, is_alike)?;
            git::start_repository(&tree, &draft.start)
        })
        .await?;
        if is_done || commands.setup.is_empty() {
            return Ok(());
        }
        (attempt.on_step)("setting up");
        set_up(&self.room, commands.setup_script(), SETUP_TIMEOUT, &self.runner, attempt.cancel)
            .await?
            .map_err(|cause| Reason::SetupFailed.because(cause))?;
        let (tree, draft) = (self.room.join(APP), attempt.draft.clone());
        self.products = Arc::new(blocking(move || strays(&tree, &draft.start, true)).await?);
        self.inputs = inputs;
        Ok(())
    }

    async fn run(&self, attempt: &Attempt<'_>, side: Side, required: &[String]) -> Result<Ran, Stop> {
        let (room, draft, products) = (self.room.clone(), attempt.draft.clone(), self.products.clone());
        let mut tests =
            if side == Side::Parent { draft.bare_tests_folder() } else { draft.tests_folder(required) };
        tests.extend([draft.installed_list(&products)]);
        blocking(move || {
            reset(&room.join(APP), &draft.start, &products, true)?;
            if side == Side::Reference {
                draft.solution.apply(&room.join(APP))?;
            }
            Script::Test.place(&room, &tests)
        })
        .await?;
        let ran = self.runner.run(Script::Test.job(&self.room, self.timeout), attempt.cancel).await?;
        if ran.status == Status::TimedOut {
            let side = if side == Side::Reference { "with" } else { "without" };
            return Err(Reason::Hangs.because(format!("over {} s {side} the change", self.timeout.as_secs())));
        }
        Ok(ran)
    }
}

fn passes(draft: &Draft, output: &str) -> Names {
    // A name that does not survive being printed could never be required.
    let counts = |name: &&str| !draft.is_in_code(name) && !name.contains(char::REPLACEMENT_CHARACTER);
    results(output, "pass ").filter(counts).map(str::to_owned).collect()
}

fn weigh(
    attempt: &Attempt<'_>,
    with: &[Names],
    without: &[Names],
    fails_to_build: bool,
) -> Result<Proof, Stop> {
    let Attempt { draft, needs_success, .. } = *attempt;
    let count = |runs: &[Names], name: &str| runs.iter().filter(|run| run.contains(name)).count();
    let is_steady = |name: &&String| [with, without].iter().all(|runs| count(runs, name) % RUNS == 0);
    let seen: BTreeSet<&String> = with.iter().chain(without).flatten().collect();
    let by_exit_code = seen.iter().all(|name| *name == EXIT);
    let counted = seen.into_iter().filter(|name| *name != EXIT || by_exit_code || needs_success);
    let (steady, flaky): (Vec<&String>, Vec<&String>) = counted.partition(is_steady);
    let required = Vec::from_iter(steady.into_iter().filter(|name| count(with, name) > 0).cloned());
    let (kept, fixed): (Vec<&String>, Vec<&String>) =
        required.iter().partition(|name| count(without, name) > 0);
    // That may be a linter or a bar on coverage, so the user decides.
    if fixed.is_empty() && flaky.is_empty() && count(with, EXIT) > count(without, EXIT) {
        let advice = "only the exit code does; to go by that, send the output of --test to /dev/null";
        return Err(Reason::NothingFails.because(advice));
    }
    if fixed.is_empty() || needs_success && flaky.iter().any(|name| *name == EXIT) {
        return Err(flaky.first().map_or(Reason::NothingFails.into(), |name| Reason::Flaky.because(*name)));
    }
    // A test that the change only adds or renames says nothing, if nothing fails without the change.
    let always_succeeds = count(without, EXIT) == RUNS && count(with, EXIT) == RUNS;
    if always_succeeds && !fixed.iter().any(|name| draft.is_in_new_module(name)) {
        return Err(Reason::NothingFails.because("the tests succeed without the change"));
    }
    let tests = |names: Vec<&String>| names.iter().filter(|name| **name != EXIT).count();
    Ok(Proof {
        fail_to_pass: tests(fixed),
        pass_to_pass: tests(kept),
        by_exit_code,
        fails_to_build: fails_to_build && !by_exit_code && without.iter().all(Names::is_empty),
        flaky: flaky.into_iter().cloned().collect(),
        products: Arc::default(),
        required,
    })
}

/// What is in the tree besides `start`, git's folder and the builds.
fn strays(tree: &Path, start: &Files, keeps_installed: bool) -> Result<BTreeSet<PathBuf>> {
    let kept = TABLE.built.iter().chain(TABLE.installed.iter().filter(|_| keeps_installed));
    let (kept, mut strays) = (Ignores::new(kept.map(String::as_str), &Files::new()), BTreeSet::new());
    files::walk(tree, |path, about| {
        let is_known = files::holds(start, path);
        if !is_known && !kept.cover(path, about.is_dir()) {
            strays.insert(path.to_owned());
        }
        Ok(is_known)
    })?;
    Ok(strays)
}

fn reset(tree: &Path, start: &Files, products: &BTreeSet<PathBuf>, keeps_installed: bool) -> Result<()> {
    strays(tree, start, keeps_installed)?
        .difference(products)
        .try_for_each(|path| files::put(tree, path, None))?;
    files::write(tree, start)
}

/// A new folder and the lock that says it is in use. Those that a killed process left are removed.
fn claim(parent: &Path) -> Result<(Scratch, File)> {
    std::fs::create_dir_all(parent).at(parent)?;
    let turn = File::open(parent).at(parent)?;
    turn.lock().at(parent)?;
    for folder in parent.read_dir().at(parent)?.flatten().map(|item| item.path()) {
        if File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = files::remove(&folder);
        }
    }
    let scratch = Scratch::within(parent, "w")?;
    let lock = File::open(&scratch.0).at(&scratch.0)?;
    lock.lock().at(&scratch.0)?;
    Ok((scratch, lock))
}
