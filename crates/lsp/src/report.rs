//! What the model is told of its edits.

use std::path::Path;
use std::sync::Arc;

use prill_config::LspSettings;
use prill_host::Location;
use prill_text::{counted, one_line};

use crate::Caller;
use crate::check::{Before, Progress};
use crate::diagnostic::Diagnostic;
use crate::files::{File, Stamp};
use crate::ledger::Ledger;
use crate::server::Server;

#[derive(Default)]
pub struct Report {
    problems: Vec<Problem>,
    /// A sentence for each edited file that has no problems to show.
    verdicts: Vec<String>,
    may_be_old: bool,
}

struct Problem {
    /// The edited files come first.
    is_elsewhere: bool,
    name: String,
    place: String,
    diagnostic: Diagnostic,
}

impl Report {
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.diagnostic.is_error)
    }

    pub fn is_empty(&self) -> bool {
        self.problems.is_empty() && self.verdicts.is_empty()
    }

    pub fn text(mut self, server: &str, settings: &LspSettings, caller: &Caller) -> String {
        let clean = |text: &str, most| one_line(&caller.masker.mask(text), most);
        let mut lines: Vec<String> = self.verdicts.iter().map(|verdict| clean(verdict, 400)).collect();
        if self.problems.is_empty() {
            return lines.join("\n");
        }
        let total = self.problems.len();
        lines.push(match self.may_be_old {
            true => {
                format!("{server} finds {}, which may be older than the edit:", counted(total, "problem"))
            }
            false => format!("{server} finds {}:", counted(total, "new problem")),
        });
        self.problems.sort_by_cached_key(|it| {
            (!it.diagnostic.is_error, it.is_elsewhere, it.name.clone(), it.diagnostic.at)
        });
        let rest = |left: usize| format!("… and {left} more.");
        let used = lines.iter().map(|line| line.len() + 1).sum::<usize>() + rest(total).len();
        let mut room = settings.max_injection_chars.min(caller.room).saturating_sub(used);
        let mut shown = 0;
        for Problem { name, place, diagnostic, .. } in self.problems.iter().take(settings.max_diagnostics) {
            let kind = if diagnostic.is_error { "error" } else { "warning" };
            let code = Some(clean(&diagnostic.code, 60)).filter(|code| !code.is_empty());
            let code = code.map(|code| format!(" [{code}]")).unwrap_or_default();
            let line = format!(
                "{name}:{place} {kind}: {}{code}",
                clean(&diagnostic.message, settings.max_message_chars)
            );
            let Some(left) = room.checked_sub(line.len() + 1) else { break };
            (room, shown) = (left, shown + 1);
            lines.push(line);
        }
        lines.extend((shown < total).then(|| rest(total - shown)));
        lines.join("\n")
    }
}

impl Server {
    /// What `conversation` has not heard. It counts as told if `is_worth_telling`.
    /// `edited` is the file whose result this goes in.
    pub fn report(
        self: &Arc<Self>,
        conversation: &str,
        edited: Option<&Path>,
        is_worth_telling: impl Fn(&Report) -> bool,
    ) -> Option<Report> {
        let (mut report, mut told, mut outdated) = (Report::default(), Vec::new(), Vec::new());
        let (mut state, mut clean) = (self.state(), Vec::new());
        // While another file shows an old text, what is wrong with these may be an illusion.
        let hears_of_others = state.last_editor == conversation && !state.files.values().any(File::is_owed);
        for (path, file) in &state.files {
            let is_current = || file.open.as_ref().is_none_or(|open| open.stamp == Stamp::of(path));
            let is_edited = edited == Some(path);
            let not_checked = |cause: &str| match is_edited {
                true => format!("Not checked for errors: {cause}"),
                false => format!("{} was not checked for errors: {cause}", file.name),
            };
            match file.debt.as_ref().map(|debt| (debt.conversation == conversation, &debt.progress)) {
                Some((true, Progress::Waiting)) if is_edited => {
                    let delay = format!("{} {}", self.name(), state.delay());
                    report
                        .verdicts
                        .push(format!("Not checked yet: {delay}. Its findings will come as a note."));
                    continue;
                }
                Some((true, Progress::Failed(cause))) => report.verdicts.push(not_checked(cause)),
                Some((true, Progress::Answered)) if is_current() => {
                    if self.add_news(file, false, &mut report) == 0 {
                        clean.push((file, is_edited));
                    }
                }
                Some((true, Progress::Answered)) if state.ending().is_some() => {
                    report
                        .verdicts
                        .push(not_checked(&format!("{} ended before its last change.", self.name())));
                }
                Some((true, Progress::Answered)) => {
                    outdated.push(Location { path: path.clone(), name: file.name.clone() });
                    if is_edited {
                        report.verdicts.push("Not checked yet: the file has changed again.".to_owned());
                    }
                    continue;
                }
                None if hears_of_others && has_findings(file) && is_current() => {
                    self.add_news(file, true, &mut report);
                }
                _ => continue,
            }
            told.push(path.clone());
        }
        for (file, is_edited) in clean {
            let is_sole_subject = is_edited && report.problems.is_empty();
            let subject = if is_sole_subject { String::new() } else { format!(" in {}", file.name) };
            report.verdicts.push(self.all_clear(file, &subject, state.quirks.later_check.as_deref()));
        }
        for location in outdated {
            self.check(&mut state, location, Before::Unknown, conversation);
        }
        if !is_worth_telling(&report) {
            return None;
        }
        for path in told {
            let Some(file) = state.files.get_mut(&path) else { continue };
            let progress = file.debt.take().map(|debt| debt.progress);
            if matches!(progress, Some(Progress::Failed(_))) {
                state.unchecked += 1;
                continue;
            }
            let text = file.open.as_ref().map(|open| open.text.clone());
            for ledger in [&mut file.pulled, &mut file.pushed] {
                if is_about(ledger, text.as_ref()) {
                    ledger.absorb();
                }
            }
            state.checks += usize::from(progress.is_some());
        }
        report.verdicts.sort();
        Some(report).filter(|report| !report.is_empty())
    }

    /// Returns how many it added. Of a file that is not open, only errors count.
    fn add_news(&self, file: &File, is_elsewhere: bool, report: &mut Report) -> usize {
        let text = file.open.as_ref().map(|open| &open.text);
        let wants_warnings = self.config.settings.lsp.include_warnings && text.is_some();
        let lines: Vec<&str> = text.iter().flat_map(|text| text.lines()).collect();
        let (before, mut pulled) = (report.problems.len(), &[][..]);
        for ledger in [&file.pulled, &file.pushed].into_iter().filter(|ledger| is_about(ledger, text)) {
            let is_repeat = |item: &Diagnostic| {
                pulled
                    .iter()
                    .any(|other: &Diagnostic| other.at.line == item.at.line && other.code == item.code)
            };
            for item in
                ledger.news().into_iter().filter(|it| (it.is_error || wants_warnings) && !is_repeat(it))
            {
                let place = item.at.shown(lines.get(item.at.line).copied());
                report.may_be_old |= ledger.is_guess;
                report.problems.push(Problem {
                    is_elsewhere,
                    name: file.name.clone(),
                    place,
                    diagnostic: item.clone(),
                });
            }
            pulled = ledger.latest.as_ref().map_or(pulled, |latest| &latest.items);
        }
        report.problems.len() - before
    }

    fn all_clear(&self, file: &File, subject: &str, later_check: Option<&str>) -> String {
        let errors = |ledger: &Ledger| {
            ledger.latest.as_ref().unwrap_or(&ledger.known).items.iter().filter(|item| item.is_error).count()
        };
        let old = if later_check.is_some() {
            errors(&file.pulled)
        } else {
            errors(&file.pulled).max(errors(&file.pushed))
        };
        let mut text = format!("{} finds no new problems{subject}", self.name());
        if old > 0 {
            text += &format!(", and {} from before", counted(old, "error"));
        }
        match later_check {
            Some(check) => format!("{text}, so far. What {check} finds will come as a note."),
            None => text + ".",
        }
    }
}

fn has_findings(file: &File) -> bool {
    file.pulled.latest.is_some() || file.pushed.latest.is_some()
}

fn is_about(ledger: &Ledger, text: Option<&Arc<str>>) -> bool {
    ledger.latest.as_ref().is_some_and(|latest| latest.text.as_ref() == text)
}
