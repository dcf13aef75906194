//! Reading and writing one run.
//!
//! Rewriting the file after every case would be quadratic. So each case is appended to a journal
//! beside it, which readers apply, and the file is rewritten once it lags by a fixed share. The
//! journal is also the lock, and goes when the writer closes.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::files::{self, Flush};
use crate::{BenchError, Case, Result, Run, limits};

/// Goes up when an older prill would misread a run, or lose something by rewriting it.
pub(crate) const FORMAT: u32 = 1;
/// A journal is emptied into its file once it is this long.
const LONG_JOURNAL_BYTES: usize = 64 << 20;
/// The file may lag by one case in this many.
const LAG: usize = 16;
/// A reader holds the lock for a moment, to see whether anyone else does.
const LOCK_TRIES: usize = 20;

pub(crate) fn journal_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.journal", path.file_name().unwrap_or_default().to_string_lossy()))
}

pub(crate) fn is_being_written(path: &Path) -> bool {
    let journal = journal_of(path);
    journal.is_file()
        && File::open(journal)
            .is_ok_and(|journal| matches!(journal.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Several runs in one file, as cupel ships its examples.
#[derive(Deserialize)]
pub(crate) struct Bundle {
    pub models: Vec<Run>,
}

/// All that can be read of a run in any format.
#[derive(Deserialize)]
struct Header {
    format: Option<u32>,
    #[serde(default)]
    models: Vec<Header>,
}

fn check_formats(path: &Path, formats: impl Iterator<Item = Option<u32>>) -> Result<()> {
    match formats.flatten().find(|format| *format > FORMAT) {
        None => Ok(()),
        Some(format) => Err(BenchError::Invalid(format!(
            "{} is in format {format}, and this prill reads up to {FORMAT}; update prill.",
            path.display()
        ))),
    }
}

fn parse(path: &Path) -> Result<Vec<Run>> {
    let text = files::read_text(path, limits::RUN_BYTES)?;
    let one = serde_json::from_str(&text).map(|run| vec![run]);
    match one.or_else(|error| serde_json::from_str(&text).map(|Bundle { models }| models).map_err(|_| error))
    {
        Ok(runs) => check_formats(path, runs.iter().map(|run| run.format)).map(|()| runs),
        Err(error) => {
            if let Ok(Header { format, models }) = serde_json::from_str(&text) {
                check_formats(path, models.iter().map(|run| run.format).chain([format]))?;
            }
            let (name, cause) = (path.display(), prill_text::one_line(&error.to_string(), 160));
            Err(BenchError::Invalid(format!("{name} is not a run ({cause}); repair it or move it away.")))
        }
    }
}

/// The file's run, or the runs of a bundle.
pub(crate) fn read_all(path: &Path) -> Result<Vec<Run>> {
    // The journal first: a writer that closes in between has put all of it in the file.
    let journal = match files::read_bytes(&journal_of(path), limits::RUN_BYTES) {
        Err(BenchError::NotFound(_)) => Vec::new(),
        journal => journal?,
    };
    let mut runs = parse(path)?;
    if let [run] = &mut runs[..]
        && !journal.is_empty()
    {
        let mut places = places(run);
        // A crash may leave half a line.
        for case in journal.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
        {
            put(run, &mut places, case);
        }
    }
    for case in runs.iter_mut().flat_map(|run| &mut run.results) {
        if let Some(score) = case.score.filter(|score| *score > 3) {
            let (name, id) = (path.display(), case.id);
            return Err(BenchError::Invalid(format!(
                "{name} gives prompt {id} a score of {score}; correct it to 0 to 3, or null."
            )));
        }
        case.infer_status();
    }
    Ok(runs)
}

pub(crate) fn read(path: &Path) -> Result<Run> {
    let several = |_| {
        BenchError::Invalid(format!(
            "{} does not hold exactly one run; save each in a file of its own.",
            path.display()
        ))
    };
    <[Run; 1]>::try_from(read_all(path)?).map(|[run]| run).map_err(several)
}

fn places(run: &Run) -> HashMap<u64, usize> {
    run.results.iter().enumerate().map(|(place, case)| (case.id, place)).collect()
}

fn put(run: &mut Run, places: &mut HashMap<u64, usize>, case: Case) {
    let place = *places.entry(case.id).or_insert(run.results.len());
    match run.results.get_mut(place) {
        Some(old) => *old = case,
        None => run.results.push(case),
    }
}

pub(crate) struct Writer {
    pub path: PathBuf,
    pub run: Run,
    places: HashMap<u64, usize>,
    journal: File,
    journal_bytes: usize,
    unwritten: usize,
}

impl Writer {
    /// `stem` gets a number if it is taken.
    pub fn create(folder: &Path, stem: &str, run: Run) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| BenchError::unwritable(folder, &error))?;
        let mut number = 1;
        loop {
            let path = folder.join(if number == 1 {
                format!("{stem}.json")
            } else {
                format!("{stem}-{number}.json")
            });
            number += 1;
            if path.exists() {
                continue;
            }
            match File::options().append(true).create_new(true).open(journal_of(&path)) {
                Ok(journal) => {
                    // A file system without locks still gets the run.
                    let _ = journal.lock();
                    return Self::start(path, run, journal);
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(BenchError::unwritable(&path, &error)),
            }
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let journal = lock(path)?;
        Self::start(path.to_owned(), read(path)?, journal)
    }

    fn start(path: PathBuf, run: Run, journal: File) -> Result<Self> {
        let mut writer = Self { path, places: places(&run), run, journal, journal_bytes: 0, unwritten: 0 };
        writer.empty_journal()?;
        Ok(writer)
    }

    fn empty_journal(&mut self) -> Result<()> {
        self.write(Flush::Now)?;
        self.journal_bytes = 0;
        self.journal.set_len(0).map_err(|error| BenchError::unwritable(&self.path, &error))
    }

    pub fn case(&self, id: u64) -> Option<&Case> {
        self.run.results.get(*self.places.get(&id)?)
    }

    pub fn save(&mut self, case: Case) -> Result<()> {
        let line = serde_json::to_string(&case).unwrap_or_default() + "\n";
        put(&mut self.run, &mut self.places, case);
        self.journal
            .write_all(line.as_bytes())
            .map_err(|error| BenchError::unwritable(&self.path, &error))?;
        (self.unwritten, self.journal_bytes) = (self.unwritten + 1, self.journal_bytes + line.len());
        if self.journal_bytes > LONG_JOURNAL_BYTES {
            self.empty_journal()
        } else if self.unwritten * LAG >= self.run.results.len() {
            self.write(Flush::Later)
        } else {
            Ok(())
        }
    }

    /// Nothing is written that could not be read back.
    pub fn write(&mut self, flush: Flush) -> Result<()> {
        self.unwritten = 0;
        let text = files::pretty(&self.run);
        if text.len() as u64 > limits::RUN_BYTES {
            let (name, limit) = (self.path.display(), prill_text::byte_size(limits::RUN_BYTES));
            return Err(BenchError::Failed(format!(
                "{name} has reached {limit}; run the other prompts apart, with --prompts."
            )));
        }
        files::replace(&self.path, &text, flush)
    }

    pub fn close(mut self) -> Result<()> {
        if let Some(plan) = &self.run.plan {
            let order: HashMap<u64, usize> = plan.prompt_ids.iter().copied().zip(0..).collect();
            self.run.results.sort_by_key(|case| order.get(&case.id).copied());
        }
        self.write(Flush::Now)?;
        fs::remove_file(journal_of(&self.path)).map_err(|error| BenchError::unwritable(&self.path, &error))
    }
}

/// The run's journal, held against every other writer.
pub(crate) fn lock(path: &Path) -> Result<File> {
    let name = journal_of(path);
    for _ in 0..LOCK_TRIES {
        if name.symlink_metadata().is_ok_and(|about| !about.is_file()) {
            return Err(BenchError::Invalid(format!("{} is not a plain file; remove it.", name.display())));
        }
        let journal = File::options().append(true).create(true).open(&name);
        let journal = journal.map_err(|error| BenchError::unwritable(path, &error))?;
        let is_free = !matches!(journal.try_lock(), Err(TryLockError::WouldBlock));
        // A writer that has just closed has removed the file that was opened here.
        if is_free && journal.metadata().is_ok_and(|file| file.nlink() > 0) {
            return Ok(journal);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(BenchError::Busy(format!(
        "{} is being written by another job; stop that or wait for it.",
        path.display()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_can_be_read_at_once_and_rewriting_stays_linear() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(folder.path(), "eval_m", Run::default()).unwrap();
        let mut rewritten = 0;
        for id in 0..1000 {
            writer.save(Case { id, ..Case::default() }).unwrap();
            rewritten += if writer.unwritten == 0 { id } else { 0 };
        }
        assert!(rewritten < 20 * 1000, "{rewritten}");
        let path = writer.path.clone();
        assert!(matches!(Writer::open(&path), Err(BenchError::Busy(_))));

        writer.journal.write_all(b"{\"id\": 1000, \"resp").unwrap();
        assert!(writer.unwritten > 0);
        drop(writer);
        assert_eq!(read(&path).unwrap().results.len(), 1000);
        Writer::open(&path).unwrap().close().unwrap();
        assert_eq!(
            (read(&path).unwrap().results.len(), fs::read_dir(folder.path()).unwrap().count()),
            (1000, 1)
        );
    }
}
