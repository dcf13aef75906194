//! `prill bench results` for trials: the standings, the grid, the list, and one trial in full.

use clap::{Args, ValueEnum};
use prill_bench::Bench;
use prill_protocol::Level;
use prill_terminal::{Console, table};
use prill_trials::report::{Attempt, Detail, Kind, Report, Standing, Step, dollars, duration};
use prill_trials::{Outcome, Seals, TrialResult, Trials};
use serde_json::json;

use super::arguments::ResultsOptions;
use crate::arguments::Options;
use crate::failure::Failure;

/// The flags of `results` that choose among runs of prompts, or make a document of them.
const FOR_RUNS: [&str; 6] = ["runs", "last", "numbers", "format", "output", "fail_under"];
/// With more repeats, a cell of the grid counts them.
const MOST_MARKS: usize = 5;

#[derive(Debug, Args)]
pub struct TrialResultsOptions {
    /// Show the trials on this project's tasks, in place of the runs on prompts
    #[arg(long, conflicts_with_all = FOR_RUNS)]
    pub trials: bool,
    /// Show one trial, by the start of its id: its transcript, diff and test output
    #[arg(long, value_name = "ID", conflicts_with_all = FOR_RUNS, conflicts_with = "list")]
    pub trial: Option<String>,
    /// Only this part of that trial; the transcript then has the system prompt too
    #[arg(long, value_name = "PART", requires = "trial")]
    pub show: Option<Part>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Transcript,
    Diff,
    Tests,
    /// What the contender's process printed
    Output,
}

/// When no flag chooses between runs and trials, the trials are shown if there is nothing else.
pub fn are_meant(bench: &Bench, wanted: &ResultsOptions, console: &mut Console) -> Result<bool, Failure> {
    if wanted.of_trials.trials || wanted.of_trials.trial.is_some() {
        return Ok(true);
    }
    let ResultsOptions { runs, last, numbers, format, output, gate, .. } = wanted;
    let chooses_runs = !runs.is_empty() || last.is_some() || numbers.is_some();
    if chooses_runs || format.is_some() || output.is_some() || gate.fail_under.is_some() || !has_any(bench) {
        return Ok(false);
    }
    let has_runs = bench.runs()?.runs.iter().any(|run| !run.about.is_example);
    if has_runs {
        console.notice(Level::Info, "These are the runs on prompts; --trials shows the trials on tasks.");
    }
    Ok(!has_runs)
}

fn has_any(bench: &Bench) -> bool {
    std::fs::read_dir(Trials::new(bench).store().root()).is_ok_and(|mut entries| entries.next().is_some())
}

pub fn results(
    bench: &Bench,
    wanted: &ResultsOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let trials = Trials::new(bench);
    match &wanted.of_trials.trial {
        Some(id) => one(&Detail::read(trials.store(), id)?, wanted.of_trials.show, options, console),
        None if wanted.list => list(&Report::read(trials.store()), options, console),
        None => show(&Report::read(trials.store()), options, console),
    }
    Ok(0)
}

pub fn show(report: &Report, options: &Options, console: &mut Console) {
    report.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    if options.json {
        return console.print_json(report);
    }
    if report.contenders.is_empty() {
        return console.print(
            "There are no trials yet; `prill bench mine` makes tasks, and `prill bench trial` runs them.",
        );
    }
    console.print(&format!("{}\n{}", standings(report), grid(report)));
    let next = "`prill bench results --trials --list` names each trial, and `prill bench pick` recommends a contender.";
    console.notice(Level::Info, next);
}

/// After `prill bench trial`: the standings on that run's own tasks.
pub fn sum_up(results: &[TrialResult], console: &mut Console) {
    let report = Report::of(results);
    report.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    if !report.contenders.is_empty() {
        console.print(&standings(&report));
        let next =
            "`prill bench results --trials` shows each task, and `prill bench pick` recommends a contender.";
        console.notice(Level::Info, next);
    }
}

/// A, B, … Z, A2, B2, …
fn letter(column: usize) -> String {
    let letter = ('A'..='Z').nth(column % 26).unwrap_or('A');
    if column < 26 { letter.to_string() } else { format!("{letter}{}", column / 26 + 1) }
}

pub fn standings(report: &Report) -> String {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
    let row = |(column, it): (usize, &Standing)| {
        let versus = it.versus_best.map(|versus| {
            let (gap, tie) = (versus.difference, if versus.is_tie { "tie, " } else { "" });
            format!("{tie}{:+.0} ({:+.0} to {:+.0})", gap.mean, gap.low, gap.high)
        });
        let is_unpriced = !it.is_price_known && it.kind != Kind::Control;
        [
            letter(column),
            or_dash(it.rank.map(|rank| if it.is_tied { format!("{rank} (tie)") } else { rank.to_string() })),
            prill_text::one_line(&it.label, 60),
            or_dash(it.solved.map(|it| format!("{:.0}% ({:.0}–{:.0})", it.mean, it.low, it.high))),
            format!("{}/{}", it.scored, it.trials),
            or_dash(it.usd_per_solve.map(dollars).or(is_unpriced.then(|| "unknown".to_owned()))),
            or_dash(it.seconds_per_solve.map(duration)),
            or_dash(versus),
            notes(it, report.tasks.len()),
        ]
    };
    let headings =
        ["", "Rank", "Contender", "Solved (95%)", "Scored", "Cost/solve", "Time/solve", "Against A", "Notes"];
    table([headings.map(String::from)].into_iter().chain(report.contenders.iter().enumerate().map(row)))
}

fn notes(it: &Standing, tasks: usize) -> String {
    let count = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
    let notes = [
        (it.kind == Kind::Control).then(|| "control".to_owned()),
        (it.tasks() < tasks).then(|| format!("on {} of {tasks} tasks", it.tasks())),
        count(it.errors, if it.errors == 1 { "error" } else { "errors" }),
        count(it.timeouts, "timed out"),
        count(it.unsealed, "unsealed"),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn grid(report: &Report) -> String {
    let cell = |attempts: &Vec<Attempt>| {
        let count = |outcome| attempts.iter().filter(|it| it.outcome == outcome).count();
        let marks = match attempts.len() {
            0 => "·".to_owned(),
            1..=MOST_MARKS => attempts.iter().map(|it| mark(it.outcome)).collect(),
            all => format!("{}/{}", count(Outcome::Pass), all - count(Outcome::Error)),
        };
        let is_unsealed = attempts.iter().any(|it| !it.is_sealed && it.outcome != Outcome::Error);
        marks + if is_unsealed { "*" } else { "" }
    };
    let letters = ("Task".to_owned(), Vec::from_iter((0..report.contenders.len()).map(letter)));
    let tasks = report
        .tasks
        .iter()
        .map(|task| (prill_text::one_line(&task.name, 60), task.cells.iter().map(cell).collect()));
    let rows = Vec::from_iter([letters].into_iter().chain(tasks));
    let width = rows.iter().flat_map(|(_, cells)| cells).map(|cell| cell.chars().count()).max().unwrap_or(0);
    let line = |(name, cells): (String, Vec<String>)| {
        [name, cells.iter().map(|cell| format!("{cell:width$}  ")).collect()]
    };
    table(rows.into_iter().map(line))
        + "✓ pass  ✗ fail  T timeout  ! error, not scored  · not run  * unsealed\n"
}

fn mark(outcome: Outcome) -> char {
    match outcome {
        Outcome::Pass => '✓',
        Outcome::Fail => '✗',
        Outcome::Timeout => 'T',
        Outcome::Error => '!',
    }
}

fn cost(usd: Option<f64>) -> String {
    usd.map_or("unknown".to_owned(), dollars)
}

fn list(report: &Report, options: &Options, console: &mut Console) {
    report.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    let cells = report.tasks.iter().flat_map(|task| {
        task.cells
            .iter()
            .zip(&report.contenders)
            .map(move |(cell, standing)| (&task.name, &standing.label, cell))
    });
    let trials = cells.flat_map(|(task, label, cell)| cell.iter().map(move |trial| (task, label, trial)));
    if options.json {
        let one = |(task, label, trial)| {
            let mut all = json!(trial);
            (all["task"], all["contender"]) = (json!(task), json!(label));
            all
        };
        return console.print_json(&Vec::from_iter(trials.map(one)));
    }
    let row = |(task, label, trial): (&String, &String, &Attempt)| {
        let is_unsealed = !trial.is_sealed && trial.outcome != Outcome::Error;
        [
            prill_text::head(&trial.id, 10).to_owned(),
            task.clone(),
            label.clone(),
            trial.attempt.to_string(),
            trial.outcome.name().to_owned() + if is_unsealed { ", unsealed" } else { "" },
            duration(trial.seconds),
            cost(trial.cost_usd),
        ]
    };
    let headings = ["Trial", "Task", "Contender", "#", "Outcome", "Time", "Cost"].map(String::from);
    console.print(&table([headings].into_iter().chain(trials.map(row))));
    console.notice(Level::Info, "`prill bench results --trial ID` shows one in full.");
}

fn one(detail: &Detail, only: Option<Part>, options: &Options, console: &mut Console) {
    detail.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    let is_shown = |step: &&Step| only.is_some() || step.source != "system";
    let transcript = detail.transcript.iter().filter(is_shown).map(step).collect::<Vec<_>>().join("\n");
    let parts = [
        (Part::Transcript, "Transcript", "transcript", Some(&transcript)),
        (Part::Diff, "Diff", "diff", detail.diff.as_ref()),
        (Part::Tests, "Test output", "test_output", detail.test_output.as_ref()),
        (Part::Output, "The contender's output", "agent_output", detail.agent_output.as_ref()),
    ];
    if let Some((_, _, field, text)) = parts.iter().find(|(part, ..)| only == Some(*part)) {
        return match options.json {
            true => console.print_json(&json!(detail)[field]),
            false => console.print(&prill_text::printable(text.map_or("", String::as_str))),
        };
    }
    if options.json {
        return console.print_json(detail);
    }
    console.print(&facts(&detail.result));
    // A transcript says all that the process did, unless it went wrong.
    let shows_output = transcript.is_empty() || detail.result.outcome == Outcome::Error;
    for (_, title, _, text) in parts.iter().filter(|(part, ..)| *part != Part::Output || shows_output) {
        let text = text.filter(|text| !text.trim().is_empty()).map_or("(none)", String::as_str);
        console.print(&format!("\n== {title}\n{}", prill_text::printable(text)));
    }
}

fn facts(result: &TrialResult) -> String {
    let Seals { files, network, processes } = result.seals;
    let seals = [(files, "files"), (network, "network"), (processes, "processes")];
    let seals = seals.map(|(held, name)| format!("{name} {}", if held { "held" } else { "NOT held" }));
    let (spec, reason) = (&result.spec, result.reason.iter().map(|it| format!(": {it}")).collect::<String>());
    let model = spec.contender.model.as_ref().map(ToString::to_string);
    let facts = [
        ("Trial", Some(result.id.clone())),
        ("Task", Some(format!("{}, attempt {}", spec.task.name, spec.attempt))),
        ("Contender", Some(spec.contender.name.clone())),
        ("Model", model.filter(|model| *model != spec.contender.name)),
        ("Outcome", Some(result.outcome.name().to_owned() + &reason)),
        ("Time", Some(duration(result.seconds))),
        ("Cost", Some(cost(result.cost_usd))),
        ("Seals", Some(seals.join(", ")).filter(|_| result.outcome != Outcome::Error)),
    ];
    table(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}

/// What a contender wrote is indented, so that it cannot pass for a heading.
fn step(step: &Step) -> String {
    let block = |title: &str, text: &str| match text.trim() {
        "" => String::new(),
        _ => format!("[{title}]\n{}", text.lines().map(|line| format!("  {line}\n")).collect::<String>()),
    };
    let name = |text: &str| prill_text::one_line(text, 80);
    let calls = step.calls.iter().map(|call| {
        block(&name(&call.name), &call.arguments_text)
            + &block("result", call.result.as_deref().unwrap_or(""))
    });
    block("thinking", &step.thinking)
        + &block(&name(&step.source), &step.message)
        + &calls.collect::<String>()
}
