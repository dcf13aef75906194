//! `prill bench pick`, and the scores in the `/model` picker.

use clap::Args;
use prill_bench::Bench;
use prill_config::Config;
use prill_protocol::Level;
use prill_runtime::Score;
use prill_terminal::Console;
use prill_trials::Trials;
use prill_trials::report::{Aim, Criterion, Kind, Report, Standing, adopt, dollars};
use serde_json::json;

use super::trial_results::standings;
use crate::arguments::Options;
use crate::failure::Failure;

#[derive(Debug, Args)]
pub struct PickOptions {
    /// The quickest, in place of the cheapest
    #[arg(long, alias = "fastest")]
    quickest: bool,
    /// How many points of solve rate may be in doubt for the pick to count as settled
    #[arg(long, value_name = "POINTS", default_value_t = Criterion::default().margin, value_parser = margin)]
    margin: f64,
    /// Leave other agents out
    #[arg(long)]
    prill_only: bool,
    /// Write the pick's model and settings to the project's .prill/config.yaml
    #[arg(long)]
    apply: bool,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let points = text.trim_end_matches('%').parse().ok();
    points.filter(|points| (1.0..=100.0).contains(points)).ok_or("give a number of points from 1 to 100")
}

pub fn pick(
    bench: &Bench,
    wanted: &PickOptions,
    options: &Options,
    console: &mut Console,
) -> Result<u8, Failure> {
    let report = Report::read(Trials::new(bench).store());
    let aim = if wanted.quickest { Aim::Quickest } else { Aim::Cheapest };
    let pick = report.pick(Criterion { aim, margin: wanted.margin, prill_only: wanted.prill_only });
    pick.warnings.iter().for_each(|warning| console.notice(Level::Warning, warning));
    if !options.json {
        let table = (!report.contenders.is_empty()).then(|| standings(&report));
        let sentences = table.iter().chain([&pick.headline]).chain(&pick.reasons).cloned();
        console.print(&prill_text::printable(&sentences.collect::<Vec<_>>().join("\n")));
    }
    let adopted = (wanted.apply && pick.chosen.is_some()).then(|| adopt(bench, &pick)).transpose()?;
    if options.json {
        let mut all = json!(pick);
        all["applied"] = json!(adopted);
        console.print_json(&all);
    } else if let Some(adopted) = &adopted {
        let changes: String = adopted.changes.iter().map(|change| format!("\n  {change}")).collect();
        console.print(&prill_text::printable(&format!("\nWrote to {}:{changes}", adopted.file.display())));
    } else if let Some(chosen) = &pick.chosen {
        let flags = if chosen.kind == Kind::Rival {
            "--prill-only --apply adopts prill's own pick"
        } else {
            "--apply makes it this project's default"
        };
        console.notice(Level::Info, &format!("Adding {flags}."));
    }
    adopted.iter().flat_map(|it| &it.warnings).for_each(|warning| console.notice(Level::Warning, warning));
    Ok(u8::from(pick.chosen.is_none()))
}

/// The picker shows a model's first score, so those of prill as it comes go before those with other settings.
pub fn scores(config: &Config) -> Vec<Score> {
    let report = Report::read(Trials::new(&Bench::new(config.clone())).store());
    let is_changed = |it: &Standing| {
        !it.contender.settings.is_empty()
            || it.contender.instructions != prill_trials::Instructions::Repository
    };
    let mut own = Vec::from_iter(report.contenders.iter().filter(|it| it.kind == Kind::Prill));
    own.sort_by_key(|it| is_changed(it));
    let score = |it: &Standing| {
        let (model, solved) = (it.contender.model.as_ref()?, it.solved?);
        let tasks = if solved.n == 1 { "task" } else { "tasks" };
        let parts = [
            Some(format!(
                "solves {:.0}% ({:.0}–{:.0}) of {} {tasks}",
                solved.mean, solved.low, solved.high, solved.n
            )),
            it.usd_per_solve.filter(|usd| *usd > 0.0).map(|usd| format!("{} each", dollars(usd))),
            is_changed(it).then(|| "with other settings".to_owned()),
            (it.unsealed > 0).then(|| "unsealed".to_owned()),
        ];
        Some(Score {
            model: model.to_string(),
            profile: Some(model.name.clone())
                .filter(|name| config.settings.models.profiles.contains_key(name)),
            summary: parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
        })
    };
    own.into_iter().filter_map(score).collect()
}
