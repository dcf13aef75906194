//! The cheapest, or the quickest, contender that is not detectably worse than the best.

use std::cmp::Ordering;

use prill_text::counted;
use serde::{Deserialize, Serialize};

use super::doubt::Doubt;
use super::standings::{FEWEST_TASKS, Kind, Report, Standing, ranked};
use super::tally::{Mean, Tally};
use super::words::{dollars, duration, listed};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    #[default]
    Cheapest,
    Quickest,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Criterion {
    pub aim: Aim,
    /// How many points of solve rate may be in doubt for a pick to count as settled.
    pub margin: f64,
    /// Other agents are left out.
    pub prill_only: bool,
}

impl Default for Criterion {
    fn default() -> Self {
        Self { aim: Aim::default(), margin: 10.0, prill_only: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// There is a pick, and it is within the margin of the best.
    Settled,
    /// There is a pick, and it may be further behind.
    Unsettled,
    TooFewContenders,
    TooFewTasks,
    NothingSolved,
}

#[derive(Debug, Clone, Serialize)]
pub struct Pick {
    pub verdict: Verdict,
    pub criterion: Criterion,
    pub chosen: Option<Standing>,
    /// The label of the one that solved most.
    pub best: Option<String>,
    #[serde(flatten)]
    pub doubt: Option<Doubt>,
    /// The outcome in one sentence.
    pub headline: String,
    /// Why, and how sure that is.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

impl Aim {
    fn spent(self, mean: &Mean) -> Option<f64> {
        if self == Self::Cheapest { mean.usd } else { Some(mean.seconds) }
    }

    fn shown(self, spent: f64) -> String {
        if self == Self::Cheapest { dollars(spent) } else { duration(spent) }
    }

    fn word(self) -> &'static str {
        if self == Self::Cheapest { "cheapest" } else { "quickest" }
    }
}

impl Report {
    pub fn pick(&self, criterion: Criterion) -> Pick {
        let is_let_in =
            |it: &&Standing| it.kind == Kind::Prill || it.kind == Kind::Rival && !criterion.prill_only;
        let entered = ranked(self.contenders.iter().filter(is_let_in).cloned().collect());
        let mut pick = Pick {
            verdict: Verdict::TooFewContenders,
            criterion,
            chosen: None,
            best: None,
            doubt: None,
            headline: String::new(),
            reasons: Vec::new(),
            warnings: self.warnings.clone(),
        };
        match field(&entered, criterion.prill_only && self.contenders.iter().any(|it| it.kind == Kind::Rival))
        {
            Ok(field) => {
                let left_out = entered.iter().filter(|it| field.iter().all(|own| own.key != it.key));
                if let Some(names) = listed(left_out) {
                    pick.warnings.push(format!("Left out, with too few scores to compare: {names}."));
                }
                pick.choose(&field);
                self.speak_of_rivals(&mut pick);
            }
            Err((verdict, headline)) => (pick.verdict, pick.headline) = (verdict, headline),
        }
        pick
    }

    fn speak_of_rivals(&self, pick: &mut Pick) {
        let Some(chosen) = &pick.chosen else { return };
        let label = &chosen.label;
        if chosen.kind == Kind::Rival {
            let own = self.pick(Criterion { prill_only: true, ..pick.criterion }).chosen;
            let other = own.map_or("prill itself has no pick".to_owned(), |own| {
                let standing = if own.is_worse_than(chosen) { "detectably" } else { "not detectably" };
                format!("With prill the pick is {}, which is {standing} worse than it", own.label)
            });
            pick.reasons.push(format!("{label} is another agent, which prill cannot adopt. {other}."));
        } else if pick.criterion.prill_only {
            let is_ahead = |it: &&Standing| it.kind == Kind::Rival && chosen.is_worse_than(it);
            if let Some(names) = listed(self.contenders.iter().filter(is_ahead)) {
                pick.warnings.push(format!("Another agent did detectably better than {label}: {names}."));
            }
        }
    }
}

/// Those that can be compared with the best, which is first; or why there is nothing to pick from.
/// One alone is enough if it is all that is left of a contest with other agents.
fn field(entered: &[Standing], has_met_rivals: bool) -> Result<Vec<&Standing>, (Verdict, String)> {
    let scored = Vec::from_iter(entered.iter().filter(|it| it.scored > 0));
    let fewest = if has_met_rivals { 1 } else { 2 };
    if scored.len() > 1 && scored.iter().all(|it| it.passes == 0)
        || matches!(scored[..], [it] if it.passes == 0)
    {
        let advice = "try stronger models, or read a trial to see what stopped it";
        return Err((Verdict::NothingSolved, format!("No pick: no contender solved a task; {advice}.")));
    }
    if scored.len() < fewest {
        let state = listed(scored).map_or("no contender has".to_owned(), |name| format!("only {name} has"));
        let advice = "run `prill bench trial` with two or more";
        return Err((Verdict::TooFewContenders, format!("No pick: {state} a score; {advice}.")));
    }
    let ranks = Vec::from_iter(entered.iter().filter(|it| it.rank.is_some()));
    let shared = |it: &Standing| ranks.first().map_or(0, |best| it.tally.leads_over(&best.tally).len());
    let field = Vec::from_iter(ranks.iter().copied().filter(|it| shared(it) >= FEWEST_TASKS));
    if field.len() >= fewest && field.iter().any(|it| it.passes > 0) {
        return Ok(field);
    }
    let most = scored.iter().skip(fewest - 1).map(|it| shared(it)).max().unwrap_or(0);
    let cause = if most >= FEWEST_TASKS || ranks.is_empty() {
        "too many trials ended in an error; mend their cause and run them again".to_owned()
    } else {
        format!(
            "on {} in common, no difference could show; it takes at least {} more",
            counted(most, "scored task"),
            FEWEST_TASKS - most
        )
    };
    Err((Verdict::TooFewTasks, format!("No pick: {cause}.")))
}

impl Pick {
    fn choose(&mut self, field: &[&Standing]) {
        let (best, aim) = (field[0], self.criterion.aim);
        let tied =
            Vec::from_iter(field.iter().copied().filter(|it| it.passes > 0 && !it.is_worse_than(best)));
        // Some tasks cost more than others, so prices too are compared on the same ones.
        let tallies: Vec<&Tally> = tied.iter().map(|it| &it.tally).collect();
        let price = |it: &Standing| it.tally.shared_with(&tallies).per_solve(|mean| aim.spent(mean));
        let tiebreak = |it: &Standing| {
            let shared = it.tally.shared_with(&tallies);
            (-shared.solved(), shared.per_solve(|mean| Some(mean.seconds)))
        };
        let priced = tied.iter().filter_map(|it| Some((*it, price(it)?)));
        let lowest = priced.min_by(|one, other| {
            (one.1, tiebreak(one.0)).partial_cmp(&(other.1, tiebreak(other.0))).unwrap_or(Ordering::Equal)
        });
        let chosen = lowest.map_or(tied.first().copied().unwrap_or(best), |(chosen, _)| chosen);

        let (label, word) = (&chosen.label, aim.word());
        let why = match (tied.len(), lowest, chosen.key == best.key) {
            _ if field.len() == 1 => "it is prill's only contender".to_owned(),
            (1, ..) if field.iter().skip(1).all(|it| it.is_worse_than(best)) => {
                "every other is detectably worse".to_owned()
            }
            (1, ..) => "every other solved nothing, or is detectably worse".to_owned(),
            (_, None, _) => format!("it solved the most, and which is {word} is not known"),
            (_, _, true) => format!("it solved the most, and is the {word} of those that tie with it"),
            _ => format!("it is the {word} that is not detectably worse than the best, {}", best.label),
        };
        self.headline = format!("Pick {label}: {why}.");
        let other = if chosen.key == best.key { field.get(1).copied() } else { Some(best) };
        self.reasons.extend(other.and_then(|other| compare(chosen, other)));
        if let Some((_, own)) = lowest {
            let theirs = other.and_then(|it| Some(format!(", against {}", aim.shown(price(it)?))));
            self.reasons.push(format!("Each solved task: {}{}.", aim.shown(own), theirs.unwrap_or_default()));
        }
        self.weigh(chosen, field);

        let is_unpriced = |it: &&Standing| aim == Aim::Cheapest && tied.len() > 1 && !it.is_price_known;
        if let Some(names) = listed(tied.iter().copied().filter(is_unpriced)) {
            self.warnings
                .push(format!("No price is known for {names}, which may be cheaper; set its `price`."));
        }
        if let Some(names) = listed(field.iter().copied().filter(|it| it.unsealed > 0)) {
            self.warnings.push(format!("Some trials of {names} were not sealed, so answers could be read."));
        }
        (self.chosen, self.best) = (Some(chosen.clone()), Some(best.label.clone()));
    }

    fn weigh(&mut self, chosen: &Standing, field: &[&Standing]) {
        let margin = self.criterion.margin;
        let doubt = Doubt::of(chosen, field, margin);
        let trail = format!(
            "With 95% confidence it is at most {:.0} points behind the best",
            doubt.could_trail_by.ceil()
        );
        self.reasons.extend((field.len() > 1).then(|| match doubt.more_tasks {
            0 if doubt.could_trail_by == 0.0 => "With 95% confidence no other is ahead of it.".to_owned(),
            0 => format!("{trail}, which is within the margin of {margin}."),
            more => format!(
                "This is not settled. {trail}. About {} like these would bring that within {margin}, or show that it is worse.",
                counted(more, "more task")
            ),
        }));
        self.verdict = if doubt.more_tasks == 0 { Verdict::Settled } else { Verdict::Unsettled };
        self.doubt = Some(doubt);
    }
}

fn compare(chosen: &Standing, other: &Standing) -> Option<String> {
    let versus = chosen.versus(other)?;
    let rate = |own: &Standing, with: &Standing| {
        100.0 * own.tally.shared_with(&[&with.tally]).solved() / versus.difference.n as f64
    };
    Some(format!(
        "On the {} that they share, it solved {:.0}% and {} solved {:.0}%; it did better on {} and worse on {}.",
        counted(versus.difference.n, "task"),
        rate(chosen, other),
        other.label,
        rate(other, chosen),
        versus.wins,
        versus.losses
    ))
}
