//! The results folder: its runs, and cupel's two files of tags and muted runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::{fs, io, thread};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache::{Overview, Overviews};
use super::file::{self, Bundle, Writer};
use crate::files::{self, Flush};
use crate::report::Digest;
use crate::{About, Bench, BenchError, Figures, Result, Run, limits};

const TAGS: &str = ".tags.json";
const MUTED: &str = ".hidden.json";
const EXAMPLE: &str = "example:";

type Tags = IndexMap<String, Vec<String>>;
type Muted = IndexSet<String>;

static EXAMPLES: LazyLock<Vec<Run>> = LazyLock::new(|| {
    serde_json::from_str::<Bundle>(include_str!("../../data/examples.json"))
        .expect("the tests read it")
        .models
});

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    /// One sentence for each file that could not be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RunSummary {
    /// Its file's name, or `example:N`.
    pub id: String,
    pub timestamp: String,
    pub tags: Vec<String>,
    pub is_muted: bool,
    /// A job is writing it.
    pub is_running: bool,
    /// Some cases are missing or failed, and [`Bench::plan_resume`] can run them.
    pub is_resumable: bool,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub figures: Figures,
}

pub(crate) struct Listed {
    pub digest: Arc<Digest>,
    pub tags: Vec<String>,
    pub is_muted: bool,
}

pub(crate) fn is_example(id: &str) -> bool {
    id.starts_with(EXAMPLE)
}

fn is_run_name(name: &str) -> bool {
    name.starts_with("eval_") && name.ends_with(".json") && !name.contains(['/', '\0'])
}

fn examples() -> impl Iterator<Item = Digest> {
    (1..).zip(&*EXAMPLES).map(|(number, run)| Digest::of(&format!("{EXAMPLE}{number}"), run))
}

impl Bench {
    /// The saved runs, the latest first, and then the examples.
    pub fn runs(&self) -> Result<RunList> {
        let (folder, mut warnings) = (self.results_dir(), Vec::new());
        let known = Overviews::open(&self.config().home, &folder);
        let mut overviews = self.read_each(|path, id| known.get(path, id, &self.digests), &mut warnings)?;
        known.keep(&overviews);
        overviews.sort_by(|one, other| (&other.timestamp, &other.id).cmp(&(&one.timestamp, &one.id)));
        overviews.extend(examples().map(|digest| Overview::of(&digest)));

        let (tags, muted) = self.tags_and_muted(&mut warnings);
        let summary = |Overview { id, timestamp, is_resumable, about, figures, .. }| {
            let is_running = file::is_being_written(&folder.join(&id));
            RunSummary {
                tags: tags.get(&id).cloned().unwrap_or_default(),
                is_muted: muted.contains(&id),
                is_running,
                is_resumable: is_resumable && !is_running,
                id,
                timestamp,
                about,
                figures,
            }
        };
        Ok(RunList { runs: overviews.into_iter().map(summary).collect(), warnings })
    }

    /// The same with every case's figures, and a sentence for each file that could not be read.
    pub(crate) fn list(&self) -> Result<(Vec<Listed>, Vec<String>)> {
        let mut warnings = Vec::new();
        let mut digests = self.read_each(|path, id| self.digests.get(path, id), &mut warnings)?;
        digests.sort_by(|one, other| (&other.timestamp, &other.id).cmp(&(&one.timestamp, &one.id)));
        digests.extend(examples().map(Arc::new));

        let (tags, muted) = self.tags_and_muted(&mut warnings);
        let listed = digests.into_iter().map(|digest| Listed {
            tags: tags.get(&digest.id).cloned().unwrap_or_default(),
            is_muted: muted.contains(&digest.id),
            digest,
        });
        Ok((listed.collect(), warnings))
    }

    /// `read` is given each run's path and name.
    fn read_each<T: Send>(
        &self,
        read: impl Fn(&Path, &str) -> Result<T> + Sync,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<T>> {
        let folder = self.results_dir();
        let names: Vec<String> = match fs::read_dir(&folder) {
            Ok(entries) => entries
                .filter_map(|it| it.ok()?.file_name().into_string().ok())
                .filter(|it| is_run_name(it))
                .collect(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => {
                let (folder, cause) = (folder.display(), error.kind());
                return Err(BenchError::Invalid(format!(
                    "{folder} cannot be read ({cause}); correct `output_dir`."
                )));
            }
        };
        let share = names.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(50);
        let read = |names: &[String]| Vec::from_iter(names.iter().map(|name| read(&folder.join(name), name)));
        Ok(thread::scope(|scope| {
            let readers: Vec<_> = names.chunks(share).map(|names| scope.spawn(|| read(names))).collect();
            readers
                .into_iter()
                .flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .filter_map(|outcome| outcome.map_err(|error| warnings.push(error.to_string())).ok())
                .collect()
        }))
    }

    fn tags_and_muted(&self, warnings: &mut Vec<String>) -> (Tags, Muted) {
        let mut note = |error: BenchError| warnings.push(error.to_string());
        let tags = self.notes(TAGS).map_err(&mut note).unwrap_or_default();
        (tags, self.notes(MUTED).map_err(&mut note).unwrap_or_default())
    }

    /// `id` is from a [`RunSummary`]. Nothing outside the results folder can be named.
    pub fn run(&self, id: &str) -> Result<Run> {
        let nth =
            |number: &str, runs: &[Run]| runs.get(number.parse::<usize>().ok()?.checked_sub(1)?).cloned();
        if let Some(number) = id.strip_prefix(EXAMPLE) {
            return nth(number, &EXAMPLES).ok_or_else(|| missing(id));
        }
        match (self.path_of(id), id.rsplit_once('#')) {
            (Err(_), Some((name, number))) => {
                nth(number, &file::read_all(&self.path_of(name)?)?).ok_or_else(|| missing(id))
            }
            (path, _) => file::read(&path?),
        }
    }

    pub(crate) fn digests(&self, runs: &[String]) -> Result<Vec<Arc<Digest>>> {
        let digest = |id: &String| match self.path_of(id) {
            Ok(path) => self.digests.get(&path, id),
            Err(_) => Ok(Arc::new(Digest::of(id, &self.run(id)?))),
        };
        IndexSet::<&String>::from_iter(runs).into_iter().map(digest).collect()
    }

    /// `name` itself, or `name#1`, `name#2` and so on for a file that holds several runs.
    pub fn runs_in(&self, name: &str) -> Result<Vec<String>> {
        let count = match self.path_of(name) {
            Ok(path) => file::read_all(&path)?.len(),
            Err(_) => self.run(name).map(|_| 1)?,
        };
        Ok(if count == 1 {
            vec![name.to_owned()]
        } else {
            (1..=count).map(|number| format!("{name}#{number}")).collect()
        })
    }

    /// The file of a run that can be changed.
    pub(crate) fn path_of(&self, id: &str) -> Result<PathBuf> {
        if is_example(id) {
            return Err(BenchError::Invalid(
                "An example cannot be changed; mute it, or run the model yourself.".to_owned(),
            ));
        }
        let anywhere = self.takes_paths.then(|| self.config().cwd.join(id));
        let inside = is_run_name(id).then(|| self.results_dir().join(id));
        anywhere.into_iter().chain(inside).find(|path| path.exists()).ok_or_else(|| missing(id))
    }

    pub fn set_tags(&self, id: &str, tags: &[String]) -> Result<()> {
        self.run(id)?;
        let tags: IndexSet<_> =
            tags.iter().map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()).collect();
        self.change_notes(TAGS, |all: &mut Tags| match tags.is_empty() {
            true => _ = all.shift_remove(id),
            false => _ = all.insert(id.to_owned(), tags.into_iter().collect()),
        })
    }

    /// A muted run leaves the leaderboard.
    pub fn set_muted(&self, id: &str, is_muted: bool) -> Result<()> {
        self.run(id)?;
        self.change_notes(MUTED, |all: &mut Muted| {
            _ = if is_muted { all.insert(id.to_owned()) } else { all.shift_remove(id) }
        })
    }

    pub fn delete_run(&self, id: &str) -> Result<()> {
        let path = self.path_of(id)?;
        let _lock = file::lock(&path)?;
        let removed = fs::remove_file(&path).and(fs::remove_file(file::journal_of(&path)));
        removed.map_err(|error| BenchError::unwritable(&path, &error))?;
        self.change_notes(TAGS, |all: &mut Tags| _ = all.shift_remove(id))?;
        self.change_notes(MUTED, |all: &mut Muted| _ = all.shift_remove(id))
    }

    /// Takes one judge's scores out of a run.
    pub fn drop_judge(&self, id: &str, judge: &str) -> Result<()> {
        let names = self.run(id)?.judge_names();
        if !names.iter().any(|name| name == judge) {
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(BenchError::NotFound(format!(
                "{judge} has not judged {id}; its judges are: {names}."
            )));
        }
        let mut writer = Writer::open(&self.path_of(id)?)?;
        writer.run.adopt_flat_judgments();
        writer.run.judges.retain(|record| record.model != judge);
        for case in &mut writer.run.results {
            case.judgments.retain(|judgment| judgment.judge_model != judge);
            case.judge_errors.retain(|error| error.judge_model != judge);
        }
        writer.run.settle();
        writer.close()
    }

    fn notes<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let path = self.results_dir().join(name);
        if !path.exists() {
            return Ok(T::default());
        }
        serde_json::from_str(&files::read_text(&path, limits::NOTES_BYTES)?).map_err(|error| {
            BenchError::Invalid(format!("{} cannot be read ({error}); repair or delete it.", path.display()))
        })
    }

    fn change_notes<T: DeserializeOwned + Serialize + Default>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<()> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let mut notes = self.notes(name)?;
        let before = files::pretty(&notes);
        change(&mut notes);
        match files::pretty(&notes) {
            after if after == before => Ok(()),
            after => files::replace(&self.results_dir().join(name), &after, Flush::Now),
        }
    }
}

fn missing(id: &str) -> BenchError {
    BenchError::NotFound(format!("There is no run {id}; `prill bench results --list` shows them."))
}

#[cfg(test)]
mod tests {
    use prill_config::{Config, Home};
    use serde_json::json;

    use super::*;
    use crate::Filter;

    #[test]
    fn runs_are_tagged_muted_and_deleted_and_nothing_outside_is_reached() {
        let folder = tempfile::tempdir().unwrap();
        let bench = Bench::new(Config { cwd: folder.path().to_owned(), ..Config::default() });
        let write = |name: &str, score: u8| {
            let run = json!({"model": "m", "results": [{"id": 1, "score": score}]});
            files::replace(&folder.path().join(name), &files::pretty(&run), Flush::Later).unwrap();
        };
        let points = |tag: Option<&str>| {
            let filter = Filter { hide_examples: true, tag: tag.map(str::to_owned), ..Filter::default() };
            Vec::from_iter(
                bench.leaderboard(&filter).unwrap().groups.iter().map(|it| it.rows[0].figures.points),
            )
        };
        write("eval-results/eval_a.json", 1);
        write("eval-results/eval_b.json", 2);
        bench.set_tags("eval_a.json", &["mine".to_owned()]).unwrap();
        assert_eq!((points(None), points(Some("mine"))), (vec![3], vec![1]));
        bench.set_muted("eval_a.json", true).unwrap();
        write("eval-results/eval_b.json", 3);
        assert_eq!((points(None), points(Some("mine"))), (vec![3], vec![]));

        bench.delete_run("eval_a.json").unwrap();
        assert!(
            bench.notes::<Tags>(TAGS).unwrap().is_empty() && bench.notes::<Muted>(MUTED).unwrap().is_empty()
        );
        write("eval_c.json", 3);
        for id in ["eval_a.json", "eval_c.json", "../eval_c.json", "eval_/../../eval_c.json", TAGS] {
            assert!(matches!(bench.delete_run(id), Err(BenchError::NotFound(_))), "{id}");
        }
    }

    #[test]
    fn a_list_reads_only_the_runs_that_have_changed() {
        let folder = tempfile::tempdir().unwrap();
        let (cwd, home) = (folder.path().to_owned(), Home::at(folder.path().join("home")));
        let path = |name: &str| cwd.join(format!("eval-results/eval_{name}.json"));
        let write = |name: &str, score: u8| {
            let case = json!({"id": 1, "score": score, "elapsed_seconds": 0.3, "completion_tokens": 7});
            let run = json!({"model": "m", "results": [case]});
            files::replace(&path(name), &files::pretty(&run), Flush::Later).unwrap();
        };
        let list = || {
            let bench = Bench::new(Config { cwd: cwd.clone(), home: home.clone(), ..Config::default() });
            let mut runs = bench.runs().unwrap().runs;
            runs.retain(|run| !run.about.is_example);
            (runs, bench.digests.count())
        };
        let points = || {
            let (runs, read) = list();
            (Vec::from_iter(runs.iter().map(|run| run.figures.points)), read)
        };
        assert_eq!((points(), home.path().exists()), ((vec![], 0), false));

        write("a", 1);
        write("b", 2);
        let (first, read) = list();
        assert_eq!((read, list()), (2, (first, 0)));
        write("a", 3);
        assert_eq!((points(), points()), ((vec![2, 3], 1), (vec![2, 3], 0)));
        fs::write(file::journal_of(&path("b")), "{\"id\": 2, \"score\": 3}\n").unwrap();
        fs::remove_file(path("a")).unwrap();
        assert_eq!((points(), points()), ((vec![5], 1), (vec![5], 0)));

        let kept = fs::read_dir(home.cache().join("runs")).unwrap().next().unwrap().unwrap().path();
        fs::write(kept, [0xff; 9]).unwrap();
        assert_eq!((points(), points()), ((vec![5], 1), (vec![5], 0)));
    }

    #[test]
    fn the_examples_are_runs_of_the_starter_set_as_it_is() {
        let starter = crate::Set::starter().unwrap();
        assert_eq!((starter.prompts.len(), starter.warnings.len()), (29, 0));
        assert!(starter.prompts.iter().all(|prompt| prompt.rubric.is_some()));
        for run in &*EXAMPLES {
            assert_eq!(run.eval_set["hash"], starter.hash, "run scripts/make-examples");
        }
    }
}
