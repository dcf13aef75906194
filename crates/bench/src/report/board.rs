//! Runs into ranked rows, in groups that can be compared.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Mark, by_prompt};
use crate::run::folder::Listed;
use crate::stats::{self, Interval};
use crate::{About, Bench, Figures, PromptHeading, Result, text};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub local_only: bool,
    pub hide_examples: bool,
    pub tag: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Leaderboard {
    /// Rows of different groups cannot be compared. The latest group is first and the examples are last.
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
}

/// Runs on the same prompts, scored in the same way.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    pub key: String,
    /// Such as `starter, 30 prompts, judged by gpt-5`.
    pub title: String,
    pub is_example: bool,
    pub prompts: Vec<PromptHeading>,
    pub categories: Vec<String>,
    /// The best first.
    pub rows: Vec<Row>,
}

/// All of a group's runs of one model with the same settings.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// Rows that cannot be told from the best of them share its rank. `None` if under half is scored.
    pub rank: Option<usize>,
    pub is_tied: bool,
    /// The latest first.
    pub runs: Vec<String>,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub figures: Figures,
    /// In percent. A category with no score is left out.
    pub categories: IndexMap<String, Interval>,
    /// The mean score from 0 to 3 of each of the group's prompts, in their order.
    pub prompt_scores: Vec<Option<f64>>,
}

impl Bench {
    pub fn leaderboard(&self, filter: &Filter) -> Result<Leaderboard> {
        let (listed, warnings) = self.list()?;
        let is_own_and_scored =
            |run: &&Digest| !run.about.is_example && run.marks.iter().any(|mark| mark.score.is_some());
        let own: HashSet<&str> = listed
            .iter()
            .map(|it| &*it.digest)
            .filter(is_own_and_scored)
            .map(|run| run.about.model.as_str())
            .collect();
        let is_shown = |Listed { digest, tags, is_muted }: &&Listed| {
            let about = &digest.about;
            !is_muted
                && (about.is_local || !filter.local_only)
                && filter.tag.as_ref().is_none_or(|tag| tags.contains(tag))
                && !(about.is_example && (filter.hide_examples || own.contains(about.model.as_str())))
        };
        Ok(Leaderboard { groups: groups(listed.iter().filter(is_shown).map(|it| &*it.digest)), warnings })
    }

    /// Of these runs alone, muted or not.
    pub fn leaderboard_of(&self, runs: &[String]) -> Result<Leaderboard> {
        Ok(Leaderboard { groups: groups(self.digests(runs)?.iter().map(|run| &**run)), warnings: Vec::new() })
    }
}

fn groups<'a>(runs: impl IntoIterator<Item = &'a Digest>) -> Vec<Group> {
    let mut groups = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
    for run in runs {
        let group = groups.entry((&run.prompts_key, &run.scoring_key, run.about.is_example)).or_default();
        group.entry(&run.contender_key).or_default().push(run);
    }
    let group = |(key, rows): (_, IndexMap<_, _>)| {
        group(text::hash(&format!("{key:?}"), 8), rows.into_values().collect())
    };
    let mut groups: Vec<Group> = groups.into_iter().map(group).collect();
    for index in repeated(groups.iter().map(|group| &group.title)) {
        let version = format!(" (version {})", groups[index].key);
        groups[index].title += &version;
    }
    groups
}

/// The places of the names that occur more than once.
fn repeated<'a>(names: impl Iterator<Item = &'a String>) -> Vec<usize> {
    let mut places = BTreeMap::<_, Vec<usize>>::new();
    names.enumerate().for_each(|(place, name)| places.entry(name).or_default().push(place));
    places.into_values().filter(|places| places.len() > 1).flatten().collect()
}

/// Each contender has at least one run, and there is at least one contender.
fn group(key: String, contenders: Vec<Vec<&Digest>>) -> Group {
    let marks = contenders.iter().flatten().flat_map(|run| &run.marks);
    let headings: BTreeMap<u64, &PromptHeading> =
        marks.map(|mark| (mark.heading.id, &mark.heading)).collect();
    let prompts: Vec<PromptHeading> = headings.into_values().cloned().collect();
    let categories: IndexSet<String> = prompts.iter().map(|prompt| prompt.category.clone()).collect();
    let mut rows: Vec<Row> = contenders.iter().map(|runs| row(runs, &prompts, &categories)).collect();
    tell_apart(&mut rows);
    rank(&mut rows);

    let Digest { about, planned, .. } = contenders[0][0];
    let scorer = match &about.judges[..] {
        [] => "no judge".to_owned(),
        judges => format!("judged by {}", judges.join(" and ")),
    };
    let parts = about.set_name.iter().cloned().chain([prill_text::counted(*planned, "prompt"), scorer]);
    let mut title = parts.collect::<Vec<_>>().join(", ");
    if about.is_example {
        title =
            format!("Examples: {title}, run on {}", about.machine.as_deref().unwrap_or("another machine"));
    }
    Group {
        key,
        title,
        is_example: about.is_example,
        prompts,
        categories: categories.into_iter().collect(),
        rows,
    }
}

fn row(runs: &[&Digest], prompts: &[PromptHeading], categories: &IndexSet<String>) -> Row {
    let shares = by_prompt(runs, Mark::share);
    let mut by_category = HashMap::<&String, Vec<f64>>::new();
    for prompt in prompts {
        by_category.entry(&prompt.category).or_default().extend(shares.get(&prompt.id));
    }
    let category = |name: &String| Some((name.clone(), stats::interval(by_category.get(name)?)?));
    Row {
        rank: None,
        is_tied: false,
        runs: runs.iter().map(|run| run.id.clone()).collect(),
        about: runs[0].about.clone(),
        figures: Figures::of(runs),
        categories: categories.iter().filter_map(category).collect(),
        prompt_scores: prompts.iter().map(|prompt| Some(3.0 * shares.get(&prompt.id)?)).collect(),
    }
}

/// One model may have several rows: for each server, temperature or length limit.
fn tell_apart(rows: &mut [Row]) {
    let details: [fn(&Row) -> String; 3] = [
        |row| row.about.api_url.split('/').nth(2).unwrap_or_default().to_owned(),
        |row| row.about.temperature.map_or("own temperature".to_owned(), |it| format!("temperature {it}")),
        |row| row.runs[0].clone(),
    ];
    for detail in details {
        let mut seen = BTreeMap::<String, HashSet<String>>::new();
        rows.iter().for_each(|row| _ = seen.entry(row.about.label.clone()).or_default().insert(detail(row)));
        for row in rows.iter_mut().filter(|row| seen[&row.about.label].len() > 1) {
            row.about.label = format!("{} [{}]", row.about.label, detail(row));
        }
    }
}

/// Going down the rows, a new rank starts at the first that is clearly worse than the last rank's best.
/// A row with under half of its cases scored has no rank: its mean is of the few that it managed.
fn rank(rows: &mut [Row]) {
    let is_ranked = |row: &Row| row.figures.scored > 0 && 2 * row.figures.scored >= row.figures.cases;
    let mean = |row: &Row| row.figures.score.map_or(-1.0, |score| score.mean);
    rows.sort_by(|one, other| is_ranked(other).cmp(&is_ranked(one)).then(mean(other).total_cmp(&mean(one))));
    let mut leader = 0;
    for index in 0..rows.iter().filter(|row| is_ranked(row)).count() {
        let pairs = rows[leader].prompt_scores.iter().zip(&rows[index].prompt_scores);
        let differences: Vec<f64> =
            pairs.filter_map(|(one, other)| Some(((*one)? - (*other)?) / 3.0)).collect();
        if stats::paired(&differences).is_some_and(|paired| !paired.is_tie && paired.difference.mean > 0.0) {
            leader = index;
        }
        rows[index].rank = Some(leader + 1);
        if index > leader {
            (rows[leader].is_tied, rows[index].is_tied) = (true, true);
        }
    }
}
