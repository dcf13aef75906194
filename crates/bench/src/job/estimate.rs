//! What a job may cost.

use std::collections::HashMap;

use indexmap::IndexMap;
use prill_protocol::{Usage, dollars};
use serde::Serialize;

use super::{Job, owed_rubric};
use crate::models::Speaker;
use prill_text::counted;

const BYTES_PER_TOKEN: u64 = 4;
const TOKENS_PER_PICTURE: u64 = 1500;
const USUAL_ANSWER: u64 = 500;
const USUAL_THINKING: u64 = 1500;
const JUDGE_INSTRUCTIONS: u64 = 300;
const USUAL_VERDICT: u64 = 150;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// One for each model, then one for each judge.
    pub lines: Vec<EstimateLine>,
    /// For answers of a usual length, over the lines that have a price.
    pub usd: f64,
    /// If every answer ran to the limit.
    pub max_usd: f64,
    pub has_unpriced: bool,
    /// All that in one sentence.
    pub summary: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EstimateLine {
    pub model: String,
    pub is_judge: bool,
    pub requests: usize,
    pub usd: Option<f64>,
    pub max_usd: Option<f64>,
}

impl Job {
    pub fn estimate(&self) -> Estimate {
        let mut lines = IndexMap::<_, EstimateLine>::new();
        let mut add = |speaker: &Speaker, is_judge: bool, input_tokens: u64, usual: u64| {
            let endpoint = speaker.endpoint();
            let most = endpoint.tuning.max_tokens.unwrap_or(usual);
            let thinking = match endpoint.tuning.thinking_budget {
                None if endpoint.abilities.reasoning == Some(true) => USUAL_THINKING,
                budget => budget.unwrap_or(0).min(USUAL_THINKING),
            };
            let cost = |output_tokens| {
                Some(endpoint.price?.of(Usage { input_tokens, output_tokens, ..Usage::default() }))
            };
            let model = speaker.name().to_owned();
            let empty = EstimateLine {
                model: model.clone(),
                is_judge,
                requests: 0,
                usd: Some(0.0),
                max_usd: Some(0.0),
            };
            let line = lines.entry((model, speaker.url(), is_judge)).or_insert(empty);
            line.requests += 1;
            line.usd = line.usd.zip(cost(most.min(usual + thinking))).map(|(sum, more)| sum + more);
            line.max_usd = line.max_usd.zip(cost(most)).map(|(sum, more)| sum + more);
        };
        let tokens = |text: &str| text.len() as u64 / BYTES_PER_TOKEN + 1;
        for sheet in &self.sheets {
            let to_ask: HashMap<u64, _> =
                sheet.to_ask(&sheet.run).into_iter().map(|it| (it.prompt.number(), it)).collect();
            let cases: HashMap<u64, _> = sheet.run.results.iter().map(|case| (case.id, case)).collect();
            for ready in sheet.prompts.iter().filter(|ready| ready.obstacle.is_none()) {
                let prompt = &ready.prompt;
                let speaker = sheet.speaker.as_ref().filter(|_| to_ask.contains_key(&prompt.number()));
                let mut history = ready.images.len() as u64 * TOKENS_PER_PICTURE;
                history += prompt.tools.iter().map(|tool| tokens(&tool.to_string())).sum::<u64>();
                for lines in prompt.script() {
                    history += lines.iter().map(|line| tokens(&line.content)).sum::<u64>();
                    if lines.last().is_some_and(crate::Line::is_question) {
                        speaker.into_iter().for_each(|speaker| add(speaker, false, history, USUAL_ANSWER));
                        history += USUAL_ANSWER;
                    }
                }
                for judge in &sheet.judges {
                    let rubric = match cases.get(&prompt.number()) {
                        Some(case) if speaker.is_none() => owed_rubric(prompt, case, judge, self.replaces),
                        _ => prompt.rubric.as_ref(),
                    };
                    if let Some(rubric) = rubric {
                        let rubric = tokens(&serde_json::json!(rubric).to_string());
                        add(judge, true, history + rubric + JUDGE_INSTRUCTIONS, USUAL_VERDICT);
                    }
                }
            }
        }
        let mut lines: Vec<EstimateLine> = lines.into_values().collect();
        lines.sort_by_key(|line| line.is_judge);
        let total = |part: fn(&EstimateLine) -> Option<f64>| {
            lines.iter().filter_map(part).fold(0.0, |sum, usd| sum + usd)
        };
        let (usd, max_usd) = (total(|line| line.usd), total(|line| line.max_usd));
        let unpriced: indexmap::IndexSet<&str> =
            lines.iter().filter(|it| it.usd.is_none()).map(|it| it.model.as_str()).collect();
        let unpriced = Vec::from_iter(unpriced).join(", ");
        let mut parts = Vec::new();
        if max_usd > 0.0 {
            parts.push(format!(
                "about {}, or {} if every reply ran to its limit",
                dollars(usd),
                dollars(max_usd)
            ));
        }
        if !unpriced.is_empty() {
            parts.push(format!("no price is known for {unpriced}"));
        }
        let cost = if parts.is_empty() { "no cost".to_owned() } else { parts.join("; ") };
        let summary =
            format!("{}: {cost}.", counted(lines.iter().map(|line| line.requests).sum(), "request"));
        Estimate { has_unpriced: !unpriced.is_empty(), lines, usd, max_usd, summary }
    }
}
