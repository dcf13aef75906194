//! All that can be found wrong with a job before anything is spent.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::json;

use super::{Job, Place, Sheet};
use crate::checks::command;
use crate::models::{Sampling, Speaker};
use crate::report::is_same_model;
use crate::run::file::{self, FORMAT};
use crate::set::ready::Ready;
use crate::text;
use crate::{
    Bench, BenchError, Case, ModelChoice, Plan, Prompt, Result, Run, Set, judge, limits, machine, set,
};
use prill_text::counted;

/// What is left out comes from the settings.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RunRequest {
    pub models: Vec<ModelChoice>,
    /// Empty for all.
    pub prompt_ids: Vec<u64>,
    /// Empty for all.
    pub categories: Vec<String>,
    pub thinking: Option<Thinking>,
    /// Each repeat is a run of its own.
    pub repeat: Option<u32>,
    /// With none, only checks score the answers.
    pub judges: Vec<ModelChoice>,
}

/// As JSON: `"default"`, `"off"` or `{"budget": 4096}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Default,
    Off,
    Budget(u64),
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JudgeRequest {
    pub runs: Vec<String>,
    /// The judge in the settings if empty.
    pub judges: Vec<ModelChoice>,
    /// Drop the judgments of all other judges.
    pub replace: bool,
}

impl Bench {
    /// Checks the set and finds the models. Nothing is spent or written until [`Job::run`].
    pub async fn plan_run(&self, request: &RunRequest) -> Result<Job> {
        let (settings, set) = (&self.config().settings.bench, self.set()?);
        let repeats = request.repeat.unwrap_or(1);
        if !(1..=limits::REPEATS).contains(&repeats) {
            return Err(BenchError::Invalid(format!(
                "A run cannot be repeated {repeats} times; choose from 1 to {}.",
                limits::REPEATS
            )));
        }
        let mut warnings = set.warnings.clone();
        let chosen = choose(&set, request)?;
        let prompts = self.prepare(&set, &chosen, &mut warnings).await?;
        let thinking = match request.thinking {
            None => settings.thinking,
            Some(Thinking::Default) => None,
            Some(Thinking::Off) => Some(0),
            Some(Thinking::Budget(tokens)) => Some(tokens),
        };
        let sampling =
            Sampling { temperature: settings.temperature, max_tokens: settings.max_tokens, thinking };
        let models = match (&request.models[..], &settings.models[..]) {
            ([], []) => vec![ModelChoice::default()],
            ([], names) => names.iter().map(ModelChoice::named).collect(),
            (models, _) => models.to_vec(),
        };
        if chosen.len().saturating_mul(models.len()).saturating_mul(repeats as usize) > limits::CASES {
            return Err(BenchError::Invalid(format!(
                "That is over {} cases; ask for fewer prompts, models or repeats.",
                prill_protocol::grouped(limits::CASES as u64)
            )));
        }
        let speakers = self.find_all(&models, sampling, &mut warnings).await?;
        let judges = self.find_all(&request.judges, judge::SAMPLING, &mut warnings).await?;
        let is_unscored =
            |prompt: &&&Prompt| prompt.checks.is_empty() && (judges.is_empty() || prompt.rubric.is_none());
        match chosen.iter().filter(is_unscored).count() {
            0 => {}
            count if judges.is_empty() => warnings.push(format!(
                "With no check and no judge, {} will be answered but not scored.",
                counted(count, "prompt")
            )),
            count => warnings.push(format!(
                "With no check and no rubric, {} will be answered but not scored.",
                counted(count, "prompt")
            )),
        }

        let (hardware, prompts_hash) = (machine::hardware(), prompts_hash(&chosen));
        let path = set.path.as_ref().map(|path| path.to_string_lossy());
        let eval_set =
            json!({"name": set.name, "path": path, "hash": set.hash, "n_prompts": set.prompts.len()});
        let mut sheets = Vec::new();
        for speaker in speakers {
            let endpoint = speaker.endpoint();
            // The agent's model may be another by the time of a resume.
            let own = || ModelChoice {
                provider: Some(endpoint.provider.clone()),
                ..ModelChoice::named(speaker.name())
            };
            let plan = Plan {
                model: if speaker.choice.model.is_empty() { own() } else { speaker.choice.clone() },
                profile: speaker.profile.clone(),
                judges: request.judges.clone(),
                prompt_ids: chosen.iter().map(|prompt| prompt.number()).collect(),
                prompts_hash: prompts_hash.clone(),
                max_tokens: sampling.max_tokens,
                is_local: endpoint.is_local,
                concurrency: speaker.concurrency,
            };
            let run = Run {
                format: Some(FORMAT),
                model: speaker.name().to_owned(),
                api_url: speaker.url(),
                thinking_budget: thinking,
                temperature: sampling.temperature,
                eval_set: eval_set.clone(),
                hardware: hardware.clone(),
                plan: Some(plan),
                ..Run::default()
            };
            sheets.extend((1..=repeats).map(|repeat| Sheet {
                place: Place::New { suffix: if repeats > 1 { format!("_r{repeat}") } else { String::new() } },
                run: run.clone(),
                prompts: Arc::clone(&prompts),
                speaker: Some(speaker.clone()),
                judges: judges.clone(),
            }));
        }
        Ok(self.job(sheets, false, warnings))
    }

    /// The missing and failed cases of these runs. With no `judges`, each has those that it was started with.
    pub async fn plan_resume(&self, runs: &[String], judges: &[ModelChoice]) -> Result<Job> {
        let (mut sheets, mut warnings) = (Vec::new(), Vec::new());
        for id in IndexSet::<&String>::from_iter(runs) {
            let (place, run) = self.saved(id)?;
            let plan = &run.plan.clone().unwrap_or_else(|| self.plan_of_cupel(&run));
            let fits = |set: &Set| match run.plan {
                Some(_) => prompts_hash(&with_ids(set, &plan.prompt_ids)) == plan.prompts_hash,
                None => answered_in(set, &run).len() == run.results.len(),
            };
            let set = self.set_of(&run, fits)?.ok_or_else(|| {
                BenchError::Invalid(format!(
                    "The prompts of {id} have changed since it started, or its set is elsewhere; restore them, pass --eval-set, or start a new run."
                ))
            })?;
            let prompts = self.prepare(&set, &with_ids(&set, &plan.prompt_ids), &mut warnings).await?;
            let sampling = Sampling {
                temperature: run.temperature,
                max_tokens: plan.max_tokens,
                thinking: run.thinking_budget,
            };
            let speaker = match run.unfinished().is_empty() {
                true => None,
                false => Some(Speaker::find(self.config(), &plan.model, sampling, &mut warnings).await?),
            };
            if let Some(other) = speaker.as_ref().map(Speaker::name).filter(|name| *name != run.model) {
                return Err(BenchError::Invalid(format!(
                    "{id} is a run of {}, but that name now leads to {other}; restore the model, or start a new run.",
                    run.model
                )));
            }
            let judges = self
                .find_all(
                    if judges.is_empty() { &plan.judges } else { judges },
                    judge::SAMPLING,
                    &mut warnings,
                )
                .await?;
            if judges.is_empty() && speaker.is_some() && !run.judge_names().is_empty() {
                warnings.push(format!(
                    "{id} has been judged; run `prill bench judge` on it again for the new answers."
                ));
            }
            sheets.push(Sheet { place, run, prompts, speaker, judges });
        }
        Ok(self.job(sheets, false, warnings))
    }

    /// cupel saves a run only once every prompt has had its turn, so its cases say what was planned.
    fn plan_of_cupel(&self, run: &Run) -> Plan {
        let api_url = Some(run.api_url.clone()).filter(|url| !url.is_empty());
        Plan {
            model: ModelChoice { api_url, ..ModelChoice::named(&run.model) },
            prompt_ids: run.results.iter().map(|case| case.id).collect(),
            max_tokens: self.config().settings.bench.max_tokens,
            ..Plan::default()
        }
    }

    pub async fn plan_judging(&self, request: &JudgeRequest) -> Result<Job> {
        let choices =
            if request.judges.is_empty() { vec![self.required_judge()?] } else { request.judges.clone() };
        let (mut sheets, mut warnings) = (Vec::new(), Vec::new());
        for id in IndexSet::<&String>::from_iter(&request.runs) {
            let (place, run) = self.saved(id)?;
            let fits = |set: &Set| 10 * answered_in(set, &run).len() >= 9 * run.results.len();
            let set = self.set_of(&run, fits)?.ok_or_else(|| {
                BenchError::Invalid(format!("No set at hand has the prompts of {id}, so it has no rubrics; name its set with --eval-set."))
            })?;
            let prompts = answered_in(&set, &run);
            if prompts.len() < run.results.len() {
                let count = counted(run.results.len() - prompts.len(), "prompt");
                warnings
                    .push(format!("{count} of {id} changed or left the set since, and will not be judged."));
            }
            let bare = |prompt: &Prompt| Ready { prompt: prompt.clone(), images: Vec::new(), obstacle: None };
            let prompts = Arc::new(prompts.into_iter().map(bare).collect());
            sheets.push(Sheet { place, run, prompts, speaker: None, judges: Vec::new() });
        }
        let judges = self.find_all(&choices, judge::SAMPLING, &mut warnings).await?;
        sheets.iter_mut().for_each(|sheet| sheet.judges.clone_from(&judges));
        Ok(self.job(sheets, request.replace, warnings))
    }

    /// The judge in the settings. No model judges itself for want of one.
    pub fn required_judge(&self) -> Result<ModelChoice> {
        let unset = || {
            BenchError::Invalid(
                "No judge is set; pass --judge-model, or set `judge.model` in the bench's settings."
                    .to_owned(),
            )
        };
        self.default_judge().ok_or_else(unset)
    }

    fn saved(&self, id: &str) -> Result<(Place, Run)> {
        let path = self.path_of(id)?;
        let run = file::read(&path)?;
        Ok((Place::Saved { id: id.to_owned(), path }, run))
    }

    /// The first set that fits: the run's own file, the one in the settings, or the starter set.
    /// One that a flag names goes first.
    fn set_of(&self, run: &Run, fits: impl Fn(&Set) -> bool) -> Result<Option<Set>> {
        if self.config().source("bench.eval_set") == prill_config::Source::Flag {
            return Ok(Some(self.set()?).filter(fits));
        }
        let own = run.eval_set["path"].as_str().map(Path::new).filter(|path| path.exists());
        let own = own.map(Set::load).transpose()?.filter(&fits);
        Ok(own.or_else(|| self.set().ok().filter(&fits)).or_else(|| Set::starter().ok().filter(&fits)))
    }

    async fn prepare(
        &self,
        set: &Set,
        prompts: &[&Prompt],
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Vec<Ready>>> {
        let mut all =
            prompts.iter().map(|prompt| Ready::of(prompt, set, self)).collect::<Result<Vec<_>>>()?;
        if all.iter().any(Ready::runs_a_command)
            && let Some(obstacle) = command::obstacle(&Arc::new(self.config().clone())).await
        {
            all.iter_mut()
                .filter(|ready| ready.runs_a_command())
                .for_each(|ready| ready.obstacle = Some(obstacle.clone()));
        }
        let mut skipped = IndexMap::<&String, Vec<u64>>::new();
        for (obstacle, ready) in all.iter().filter_map(|ready| Some((ready.obstacle.as_ref()?, ready))) {
            skipped.entry(obstacle).or_default().push(ready.prompt.number());
        }
        warnings.extend(skipped.into_iter().map(|(obstacle, ids)| match ids[..] {
            [id] => format!("Prompt {id} is skipped. {obstacle}"),
            _ => format!("Prompt {} and {} more are skipped. {obstacle}", ids[0], ids.len() - 1),
        }));
        Ok(Arc::new(all))
    }

    /// Each model once, however many names it is given by.
    async fn find_all(
        &self,
        choices: &[ModelChoice],
        sampling: Sampling,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Speaker>> {
        let mut speakers = Vec::<Speaker>::new();
        for choice in choices {
            // A page or a run's file cannot name a key, but the settings' judge keeps its own.
            let is_same = |own: &ModelChoice| ModelChoice { api_key_env: None, ..own.clone() } == *choice;
            let choice = self.default_judge().filter(is_same).unwrap_or_else(|| choice.clone());
            let found = Speaker::find(self.config(), &choice, sampling, warnings).await?;
            if !speakers
                .iter()
                .any(|it| (it.name(), it.url(), &it.profile) == (found.name(), found.url(), &found.profile))
            {
                speakers.push(found);
            }
        }
        Ok(speakers)
    }

    fn job(&self, sheets: Vec<Sheet>, replaces: bool, mut warnings: Vec<String>) -> Job {
        for Sheet { run, judges, speaker, .. } in &sheets {
            if judges.iter().any(|judge| is_same_model(judge.name(), &run.model)) {
                warnings.push(format!("{} judges its own answers, and may favour them.", run.model));
            }
            if speaker.as_ref().is_some_and(|it| it.endpoint().is_local && it.concurrency > 1) {
                warnings.push(
                    "A local server gets several requests at once, so its speeds are those under load."
                        .to_owned(),
                );
            }
        }
        let warnings = IndexSet::<String>::from_iter(warnings).into_iter().collect();
        Job { bench: self.clone(), sheets, replaces, warnings }
    }
}

fn choose<'a>(set: &'a Set, request: &RunRequest) -> Result<Vec<&'a Prompt>> {
    let refuse = |cause: String| Err(BenchError::Invalid(format!("The set {} {cause}.", set.name)));
    if let Some(name) =
        request.categories.iter().find(|name| !set.prompts.iter().any(|prompt| prompt.category == **name))
    {
        let known: IndexSet<&str> = set.prompts.iter().map(|prompt| prompt.category.as_str()).collect();
        return refuse(format!("has no category `{name}`; choose from {}", Vec::from_iter(known).join(", ")));
    }
    let mut chosen = if request.prompt_ids.is_empty() {
        set.prompts.iter().collect()
    } else {
        with_ids(set, &request.prompt_ids)
    };
    chosen.retain(|prompt| request.categories.is_empty() || request.categories.contains(&prompt.category));
    let ids = || set.prompts.iter().map(Prompt::number);
    match ids().min().zip(ids().max()) {
        None => refuse("has no prompts; add one, or run `prill bench author`".to_owned()),
        Some((first, last)) if chosen.is_empty() => {
            refuse(format!("has none of the chosen prompts; its ids run from {first} to {last}"))
        }
        _ => Ok(chosen),
    }
}

fn with_ids<'a>(set: &'a Set, ids: &[u64]) -> Vec<&'a Prompt> {
    let ids: IndexSet<&u64> = ids.iter().collect();
    set.prompts.iter().filter(|prompt| ids.contains(&prompt.number())).collect()
}

/// The set's prompts that the run has a case for, in the same words.
fn answered_in<'a>(set: &'a Set, run: &Run) -> Vec<&'a Prompt> {
    let cases: HashMap<u64, &Case> = run.results.iter().map(|case| (case.id, case)).collect();
    let is_same = |prompt: &Prompt, case: &Case| match (&case.prompt, &case.turns[..]) {
        (_, [_, ..]) => case.turns == prompt.turns,
        (Some(text), []) => prompt.prompt.as_ref() == Some(text),
        (None, []) => case.title == prompt.title,
    };
    set.prompts
        .iter()
        .filter(|prompt| cases.get(&prompt.number()).is_some_and(|case| is_same(prompt, case)))
        .collect()
}

/// Of what is asked and checked, so that a new title or rubric does not part runs.
fn prompts_hash(prompts: &[&Prompt]) -> String {
    let mut prompts = prompts.to_vec();
    prompts.sort_by_key(|prompt| prompt.id);
    let asked = prompts.iter().map(|it| json!([it.id, it.script(), it.images, it.tools, it.checks]));
    text::hash(&set::canonical(asked), 16)
}
