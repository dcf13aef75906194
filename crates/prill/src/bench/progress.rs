//! A job's events as bars on a terminal, and as a few lines elsewhere.

use std::collections::{HashMap, HashSet};

use indicatif::{MultiProgress, ProgressBar};
use prill_bench::{Estimate, Event};
use prill_protocol::Level;
use prill_terminal::Console;
use prill_text::{one_line, printable};

use super::jobs;

const JUDGING: &str = "judging";
/// How many lines stand in for one bar.
const STEPS: u64 = 5;

pub struct Progress {
    screen: MultiProgress,
    /// By label, so that a model's repeats share one.
    bars: HashMap<String, ProgressBar>,
    labels: HashMap<String, String>,
    titles: HashMap<u64, String>,
    /// At most: an answer that fails its checks is not judged.
    judgments: u64,
    said: HashSet<String>,
}

impl Progress {
    pub fn new(estimate: &Estimate) -> Self {
        let judgments =
            estimate.lines.iter().filter(|line| line.is_judge).map(|line| line.requests as u64).sum();
        let (screen, bars, labels, titles, said) = Default::default();
        Self { screen, bars, labels, titles, judgments, said }
    }

    pub fn show(&mut self, event: Event, console: &mut Console) {
        match event {
            Event::Started { runs, prompts } => {
                self.titles = prompts.into_iter().map(|prompt| (prompt.id, shown(&prompt.title))).collect();
                for run in runs {
                    if !run.to_ask.is_empty() {
                        self.bar(&run.label, 0).inc_length(run.to_ask.len() as u64);
                    }
                    self.labels.insert(run.id, run.label);
                }
            }
            Event::WarmingUp { model } => {
                self.bars
                    .iter()
                    .filter(|(label, _)| label.starts_with(&model))
                    .for_each(|(_, bar)| bar.set_message("warming up"));
            }
            Event::Asking { run, prompt_id } => self.begin(&self.label(&run), prompt_id),
            Event::Judging { prompt_id, .. } => self.begin(JUDGING, prompt_id),
            Event::Answered { run, prompt_id, error, .. } => {
                self.end(&self.label(&run), prompt_id, error, console)
            }
            Event::Judged { prompt_id, error, .. } => self.end(JUDGING, prompt_id, error, console),
            Event::Notice { message } => self.screen.suspend(|| console.notice(Level::Warning, &message)),
        }
    }

    fn label(&self, run: &str) -> String {
        self.labels.get(run).cloned().unwrap_or_default()
    }

    fn bar(&mut self, label: &str, length: u64) -> ProgressBar {
        let new = || self.screen.add(jobs::bar("{prefix:30!} ", length).with_prefix(shown(label)));
        self.bars.entry(label.to_owned()).or_insert_with(new).clone()
    }

    fn begin(&mut self, label: &str, prompt_id: u64) {
        let bar = self.bar(label, self.judgments);
        if bar.position() == 0 && !self.screen.is_hidden() {
            bar.reset_elapsed();
            bar.enable_steady_tick(jobs::TICK);
        }
        bar.set_message(self.titles.get(&prompt_id).cloned().unwrap_or_default());
    }

    /// Each error is told once, however many prompts meet it.
    fn end(&mut self, label: &str, prompt_id: u64, error: Option<String>, console: &mut Console) {
        if let Some(error) = error.filter(|error| self.said.insert(format!("{label} {error}"))) {
            self.screen
                .suspend(|| console.notice(Level::Warning, &format!("{label}, prompt {prompt_id}: {error}")));
        }
        let bar = self.bar(label, self.judgments);
        bar.inc(1);
        let (done, all) = (bar.position(), bar.length().unwrap_or(1).max(1));
        if done == all {
            bar.finish_with_message("");
        }
        if self.screen.is_hidden() && done * STEPS / all > (done - 1) * STEPS / all {
            console.notice(Level::Info, &format!("{label}: {done}/{all}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bars.values().for_each(ProgressBar::finish_and_clear);
        let _ = self.screen.clear();
    }
}

fn shown(text: &str) -> String {
    printable(&one_line(text, 80)).into_owned()
}
