//! Finding out what an edit broke. A check goes on after its call has stopped waiting.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prill_host::Location;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::diagnostic;
use crate::files::{File, LONGEST_PUSH_WAIT, Text};
use crate::ledger::Findings;
use crate::position::uri_of;
use crate::rpc::Failure;
use crate::server::{Server, Source, State};

const LONGEST_CHECK: Duration = Duration::from_secs(60);
/// A server that pushes with no version may follow an empty list with the real one.
const SETTLING: Duration = Duration::from_millis(100);
/// The open files that are asked about again after an edit to another.
const MOST_NEIGHBOURS: usize = 8;

/// The verdict on a file's last edit, until the model has had it.
pub struct Debt {
    pub conversation: String,
    pub edit: u64,
    /// It also covers an earlier edit.
    pub is_carried: bool,
    pub progress: Progress,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Waiting,
    Answered,
    /// A sentence.
    Failed(String),
}

impl File {
    /// A check will show the server its text.
    pub fn is_owed(&self) -> bool {
        self.debt.as_ref().is_some_and(|debt| debt.progress == Progress::Waiting)
    }

    pub fn has_unreported_edit(&self) -> bool {
        self.debt.as_ref().is_some_and(|debt| debt.is_carried || debt.progress != Progress::Waiting)
    }
}

/// What a file was before an edit.
pub enum Before {
    Absent,
    Text(Arc<str>),
    Unknown,
}

impl Server {
    /// Returns the check's task.
    pub fn check(
        self: &Arc<Self>,
        state: &mut State,
        location: Location,
        before: Before,
        conversation: &str,
    ) -> tokio::task::JoinHandle<()> {
        let edit = state.tick();
        state.last_editor = conversation.to_owned();
        let file =
            state.files.entry(location.path.clone()).or_insert_with(|| File::new(location.name.clone()));
        let (conversation, is_carried) = (conversation.to_owned(), file.debt.is_some());
        file.debt = Some(Debt { conversation, edit, is_carried, progress: Progress::Waiting });

        let this = self.clone();
        tokio::spawn(async move {
            let checked = async {
                this.until_ready().await?;
                Ok(timeout(LONGEST_CHECK, this.run_check(&location, before, edit)).await)
            };
            let cause = match checked.await {
                Ok(Ok(Ok(()))) => return,
                Ok(Err(_)) => format!("gave no answer in {} s", LONGEST_CHECK.as_secs()),
                Err(failure) | Ok(Ok(Err(failure))) => this.explain(&failure),
            };
            this.conclude(&location.path, edit, Progress::Failed(format!("{} {cause}.", this.name())));
        })
    }

    async fn run_check(&self, location: &Location, before: Before, edit: u64) -> Result<(), Failure> {
        let path = &location.path;
        let mut turn = self.turn.lock().await;
        self.catch_up().await;
        self.establish_baseline(location, before).await?;
        if !self.is_latest(path, edit) {
            return Ok(());
        }
        let after = match Text::read(&*self.host, path).await {
            Ok(after) => after,
            Err(cause) => {
                self.conclude(path, edit, Progress::Failed(cause));
                return Ok(());
            }
        };
        self.update(|state| state.blames_edits = state.is_warm);
        self.show(&after).await;
        self.saved(&after);

        if self.source() == Source::Push {
            drop(turn);
            self.until_pushed(path).await?;
            if self.source() == Source::Push {
                let has_versions = self.state().pushes_versions;
                if !has_versions {
                    sleep(SETTLING).await;
                }
                self.conclude(path, edit, Progress::Answered);
                return Ok(());
            }
            turn = self.turn.lock().await;
        }
        self.pull(path).await?;
        self.conclude(path, edit, Progress::Answered);
        for neighbour in self.neighbours(path, |file| file.has_baseline) {
            if self.pull(&neighbour).await.is_err() {
                break;
            }
        }
        drop(turn);
        Ok(())
    }

    /// The disk has the new text by now, so the server is shown the old one first.
    async fn establish_baseline(&self, location: &Location, before: Before) -> Result<(), Failure> {
        let path = &location.path;
        let has_baseline = {
            let state = self.state();
            let is_open_at = |text: &Arc<str>| state.open(path).is_some_and(|open| open.text == *text);
            state.files.get(path).is_some_and(|file| {
                file.has_baseline
                    && (file.has_unreported_edit()
                        || matches!(&before, Before::Text(text) if is_open_at(text)))
            })
        };
        if !has_baseline {
            self.with_file(path, |file| file.has_baseline = false);
            match before {
                Before::Text(text) => {
                    let before = Text { file: location.clone(), text, stamp: None };
                    self.diagnose_baseline(&before).await?;
                }
                Before::Absent | Before::Unknown => self.with_file(path, |file| {
                    for ledger in [&mut file.pulled, &mut file.pushed] {
                        ledger.start_from(Some("".into()), matches!(before, Before::Unknown));
                    }
                }),
            }
            self.with_file(path, |file| file.has_baseline = true);
        }
        if self.source() != Source::Push {
            for neighbour in self.neighbours(path, |file| !file.has_baseline) {
                if self.pull(&neighbour).await.is_ok() {
                    self.with_file(&neighbour, |file| {
                        file.pulled.absorb();
                        file.has_baseline = true;
                    });
                }
            }
        }
        Ok(())
    }

    async fn diagnose_baseline(&self, before: &Text) -> Result<(), Failure> {
        let path = &before.file.path;
        self.show(before).await;
        let is_pushed = timeout(LONGEST_PUSH_WAIT, self.until_pushed(path)).await.ok().transpose()?.is_some();
        if self.source() == Source::Push {
            self.with_file(path, |file| match is_pushed {
                true => file.pushed.absorb(),
                false => file.pushed.start_from(Some(before.text.clone()), true),
            });
            return Ok(());
        }
        self.pull(path).await?;
        let is_warm = self.state().is_warm;
        self.with_file(path, |file| {
            file.pulled.absorb();
            // What such a server pushes comes from the disk, where it never saw the old text.
            if !is_warm {
                file.pushed.start_from(Some(before.text.clone()), true);
            }
        });
        Ok(())
    }

    /// Needs the turn, so that the answer is for the text that was shown last.
    async fn pull(&self, path: &Path) -> Result<(), Failure> {
        let uri = uri_of(path);
        self.until_ready().await?;
        let items = if self.source() == Source::Tsserver {
            let mut items = Vec::new();
            for command in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
                items.extend(diagnostic::from_tsserver(&self.ask_tsserver(command, &uri).await?));
            }
            items
        } else {
            let report =
                self.request("textDocument/diagnostic", json!({"textDocument": {"uri": uri}})).await?;
            if !report["items"].is_array() {
                return Err(Failure::Refused("its answer had no diagnostics".to_owned()));
            }
            diagnostic::from_protocol(&report["items"])
        };
        self.with_file(path, |file| {
            file.pulled.latest =
                Some(Findings { text: file.open.as_ref().map(|open| open.text.clone()), items });
        });
        Ok(())
    }

    fn conclude(&self, path: &Path, edit: u64, progress: Progress) {
        self.update(|state| {
            state.is_warm |= progress == Progress::Answered;
            let debt = state.files.get_mut(path).and_then(|file| file.debt.as_mut());
            if let Some(debt) = debt.filter(|debt| debt.edit == edit) {
                debt.progress = progress;
            }
        });
    }

    fn is_latest(&self, path: &Path, edit: u64) -> bool {
        self.state().files.get(path).and_then(|file| file.debt.as_ref()).is_some_and(|debt| debt.edit == edit)
    }

    fn neighbours(&self, edited: &Path, is_wanted: impl Fn(&File) -> bool) -> Vec<std::path::PathBuf> {
        let state = self.state();
        let others =
            state.open_paths().into_iter().filter(|it| it != edited && it.starts_with(&self.config.project));
        let is_due = |file: &File| !file.is_owed() && is_wanted(file);
        others.take(MOST_NEIGHBOURS).filter(|path| state.files.get(path).is_some_and(is_due)).collect()
    }

    fn source(&self) -> Source {
        self.state().source
    }

    fn with_file(&self, path: &Path, change: impl FnOnce(&mut File)) {
        self.update(|state| state.files.get_mut(path).map(change));
    }
}
