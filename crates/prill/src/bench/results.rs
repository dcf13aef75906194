//! `prill bench results` and `prill bench compare`.

use std::collections::HashSet;
use std::path::Path;

use clap::ValueEnum;
use globset::Glob;
use prill_bench::{Bench, CriteriaMode, ExportFormat, Filter, Group, Leaderboard, Metric, Row, RunSummary};
use prill_protocol::Level;
use prill_terminal::{Console, table};
use serde_json::json;

use super::arguments::{CompareOptions, Criteria, Format, Gate, ResultsOptions};
use super::{deliver, trial_results};
use crate::arguments::Options;
use crate::failure::Failure;

pub fn results(
    bench: &Bench,
    wanted: &ResultsOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    if trial_results::are_meant(bench, wanted, console)? {
        return trial_results::results(bench, wanted, options, console);
    }
    if wanted.list {
        return list(bench, wanted, options, console);
    }
    let format = format(wanted)?;
    let board = if wanted.last.is_some() || wanted.numbers.is_some() {
        bench.leaderboard_of(&Vec::from_iter(
            numbered(bench, wanted, console)?.into_iter().map(|(_, run)| run.id),
        ))?
    } else if wanted.runs.is_empty() {
        let board = bench.leaderboard(&Filter { hide_examples: true, ..Filter::default() })?;
        let shows_examples = board.groups.is_empty() && format.is_none() && !options.json;
        if shows_examples { bench.leaderboard(&Filter::default())? } else { board }
    } else {
        bench.leaderboard_of(&expand(bench, &wanted.runs)?)?
    };
    let Some(format) = format else { return show(&board, &wanted.gate, options, console) };
    board.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    if board.groups.is_empty() {
        return Err(Failure::usage(format!(
            "there is no run to export in {}; `prill bench run` makes one",
            bench.results_dir().display()
        )));
    }
    let criteria = match wanted.criteria_mode {
        Criteria::Compact => CriteriaMode::Compact,
        Criteria::Full => CriteriaMode::Full,
        Criteria::Json => CriteriaMode::Json,
    };
    let document = bench.export_board(&board, format, criteria)?;
    let document = if format == ExportFormat::Json { prill_text::printable_json(document) } else { document };
    deliver(bench, &document, wanted.output.as_deref(), console)?;
    Ok(gate(&board, &wanted.gate, console))
}

fn format(wanted: &ResultsOptions) -> Result<Option<ExportFormat>, Failure> {
    let by_ending = |file: &Path| {
        Format::from_str(&file.extension().unwrap_or_default().to_string_lossy(), true).map_err(|_| {
            Failure::usage(format!(
                "the name {} gives no format; end it in .md, .csv, .html or .json, or pass --format",
                file.display()
            ))
        })
    };
    let format = wanted.format.map(Ok).or(wanted.output.as_deref().map(by_ending)).transpose()?;
    Ok(format.map(|format| match format {
        Format::Markdown => ExportFormat::Markdown,
        Format::Csv => ExportFormat::Csv,
        Format::Html => ExportFormat::Html,
        Format::Json => ExportFormat::Json,
    }))
}

/// The user's runs that the flags choose, each with its number in the whole list.
fn numbered(
    bench: &Bench,
    wanted: &ResultsOptions,
    console: &mut Console,
) -> Result<Vec<(u64, RunSummary)>, Failure> {
    let list = bench.runs()?;
    list.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    let mut runs: Vec<_> = (1..).zip(list.runs.into_iter().filter(|run| !run.about.is_example)).collect();
    if let Some(numbers) = &wanted.numbers {
        if let Some(number) = numbers.0.iter().find(|number| !(1..=runs.len() as u64).contains(number)) {
            return Err(Failure::usage(format!(
                "there is no run {number}; `prill bench results --list` numbers them"
            )));
        }
        let chosen = HashSet::<&u64>::from_iter(&numbers.0);
        runs.retain(|(number, _)| chosen.contains(number));
    }
    runs.truncate(wanted.last.map_or(usize::MAX, usize::from));
    Ok(runs)
}

fn list(
    bench: &Bench,
    wanted: &ResultsOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let runs = numbered(bench, wanted, console)?;
    if options.json || matches!(wanted.format, Some(Format::Json)) {
        console.print_json(&Vec::from_iter(runs.iter().map(|(_, run)| run)));
        return Ok(0);
    }
    let row = |(number, run): &(u64, RunSummary)| {
        let states = [(run.is_running, "running"), (run.is_resumable, "unfinished"), (run.is_muted, "muted")];
        let states = states.into_iter().filter(|(holds, _)| *holds).map(|(_, state)| state);
        [
            number.to_string(),
            run.id.clone(),
            run.figures.score.map_or("-".to_owned(), |score| format!("{:.1}%", score.mean)),
            format!("{}/{}", run.figures.scored, run.figures.cases),
            run.about.judges.join(", "),
            states.chain(run.tags.iter().map(String::as_str)).collect::<Vec<_>>().join(", "),
        ]
    };
    let headings = ["#", "Run", "Score", "Scored", "Judge", "Notes"].map(String::from);
    console.print(&table([headings].into_iter().chain(runs.iter().map(row))));
    Ok(0)
}

/// The runs in these files. A pattern that the shell left alone is expanded here, as cupel does.
pub fn expand(bench: &Bench, names: &[String]) -> Result<Vec<String>, Failure> {
    let mut runs = Vec::new();
    for name in names {
        let mut files = matching(&bench.config().cwd, name);
        files.extend(files.is_empty().then(|| name.clone()));
        for file in files {
            runs.extend(bench.runs_in(&file)?);
        }
    }
    Ok(runs)
}

fn matching(cwd: &Path, name: &str) -> Vec<String> {
    let (folder, pattern) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let is_pattern = pattern.contains(['*', '?']) && !cwd.join(name).exists();
    let Some(glob) = Glob::new(pattern).ok().filter(|_| is_pattern).map(|glob| glob.compile_matcher()) else {
        return Vec::new();
    };
    let entries = std::fs::read_dir(cwd.join(folder)).into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut files: Vec<_> = files
        .filter(|file| !file.starts_with('.') && glob.is_match(file))
        .map(|file| format!("{folder}{file}"))
        .collect();
    files.sort();
    files
}

pub fn show(
    board: &Leaderboard,
    wanted: &Gate,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    board.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    if options.json {
        console.print_json(board)
    } else {
        console.print(&tables(board))
    }
    Ok(gate(board, wanted, console))
}

pub fn tables(board: &Leaderboard) -> String {
    let one = |group: &Group| {
        let rows = [Row::HEADINGS.map(String::from)].into_iter().chain(group.rows.iter().map(Row::cells));
        format!("{}\n{}", prill_text::printable(&prill_text::one_line(&group.title, 300)), table(rows))
    };
    let tables = board.groups.iter().map(one).collect::<Vec<_>>().join("\n");
    match board.groups.len() {
        0 => "There are no runs yet; `prill bench run` makes one.".to_owned(),
        1 => tables,
        _ => tables + "\nThe tables differ in their prompts or judges, so their scores cannot be compared.",
    }
}

/// The exit code. What is unscored earns no points here, so that an outage cannot pass.
pub fn gate(board: &Leaderboard, wanted: &Gate, console: &mut Console) -> u8 {
    let Some(least) = wanted.fail_under else { return 0 };
    let rows: Vec<&Row> =
        board.groups.iter().filter(|group| !group.is_example).flat_map(|group| &group.rows).collect();
    let mut faults: Vec<String> =
        rows.is_empty().then(|| "there is no run to hold to --fail-under".to_owned()).into_iter().collect();
    for Row { about, figures, .. } in rows {
        let earned = 100.0 * figures.points as f64 / figures.max_points.max(1) as f64;
        if earned + 1e-9 < least {
            let (label, scored, cases) = (&about.label, figures.scored, figures.cases);
            faults.push(format!("{label} earned {earned:.1}% of the points, under {least:.1}%, with {scored} of {cases} cases scored"));
        }
    }
    faults.iter().for_each(|fault| console.notice(Level::Error, fault));
    u8::from(!faults.is_empty())
}

pub fn compare(
    bench: &Bench,
    wanted: &CompareOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let board = bench.leaderboard(&Filter::default())?;
    let names = [&wanted.first, &wanted.second];
    let row_of = |group: &'_ Group, name: &str| {
        let by_label = group.rows.iter().find(|row| row.about.label == name);
        by_label.or_else(|| group.rows.iter().find(|row| row.about.model == name)).map(|row| row.runs.clone())
    };
    let shared = board.groups.iter().find(|group| names.iter().all(|name| row_of(group, name).is_some()));
    let [first, second] = names.map(|name| {
        let runs = shared.into_iter().chain(&board.groups).find_map(|group| row_of(group, name));
        runs.map_or_else(|| expand(bench, std::slice::from_ref(name)), Ok)
    });
    let metric = match wanted.metric.as_str() {
        "score" => Metric::Score,
        "check_score" => Metric::CheckScore,
        _ => Metric::Auto,
    };
    let comparison = bench.compare(&first?, &second?, metric)?;
    comparison.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    let text = match options.json || wanted.format == "json" {
        true => prill_text::printable_json(json!(comparison).to_string()),
        false => prill_text::printable(&comparison.verdict).into_owned(),
    };
    deliver(bench, &(text + "\n"), wanted.output.as_deref(), console).map(|()| 0)
}
