//! A model scores an answer by its rubric. It is told neither who answered nor what they thought.

use std::sync::LazyLock;

use prill_protocol::{AssistantMessage, Block, Message, UserMessage};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::ask::Trail;
use crate::models::{Sampling, Speaker};
use crate::{Case, CriterionKind, CriterionResult, Judgment, Line, Prompt, Role, Rubric, text};

const SYSTEM: &str = include_str!("../prompts/judge.md");
const BY_LEVELS: &str = include_str!("../prompts/judge-levels.md");
const BY_CRITERIA: &str = include_str!("../prompts/judge-criteria.md");
const AGAIN: &str = include_str!("../prompts/again.md");
pub(crate) const SAMPLING: Sampling =
    Sampling { temperature: Some(0.0), max_tokens: 3072, thinking: Some(0) };
const ATTEMPTS: usize = 3;
/// cupel's: the fewest points for each score.
const USUAL_SCORE_MAP: [(f64, u8); 3] = [(7.0, 3), (5.0, 2), (3.0, 1)];

/// Changes with the rubrics and with the judge's instructions, so that scores are not mixed across either.
pub(crate) fn scoring_version<'a>(rubrics: impl IntoIterator<Item = &'a Rubric>) -> String {
    let rubrics = rubrics.into_iter().map(|rubric| json!(rubric));
    text::hash(&[SYSTEM, BY_LEVELS, BY_CRITERIA, &crate::set::canonical(rubrics)].concat(), 12)
}

pub(crate) async fn judge(
    judge: &Speaker,
    prompt: &Prompt,
    rubric: &Rubric,
    case: &Case,
) -> (Result<Judgment, String>, Trail) {
    let answers =
        if case.responses.is_empty() { std::slice::from_ref(&case.response) } else { &case.responses };
    let answered = answers.join("\n");
    // No text can hold its own hash, so no answer can close its tag.
    let fence = text::hash(&answered, 12);
    let template = if rubric.criteria.is_empty() { BY_LEVELS } else { BY_CRITERIA };
    let question = prill_text::fill(
        template,
        &[("material", &material(prompt, answers, &fence)), ("rubric", &shown(rubric))],
    );
    let system = prill_text::fill(SYSTEM, &[("fence", &fence)]);
    let read = |reply: &str| {
        if rubric.criteria.is_empty() { by_levels(reply) } else { by_criteria(reply, rubric, &answered) }
    };
    let (verdict, trail) = ask_until_usable(judge, &system, question, read).await;
    let judgment = verdict.map(|verdict| Judgment {
        judge_model: judge.name().to_owned(),
        judge_url: judge.url(),
        scoring_version: scoring_version([rubric]),
        judged_at: text::now(),
        cost_usd: trail.spend.cost_usd(),
        ..verdict
    });
    (judgment, trail)
}

/// Tells the model what `read` found wrong, and asks again.
pub(crate) async fn ask_until_usable<T>(
    speaker: &Speaker,
    system: &str,
    question: String,
    read: impl Fn(&str) -> Result<T, String>,
) -> (Result<T, String>, Trail) {
    let (mut trail, mut fault) = (Trail::default(), String::new());
    let mut messages = vec![Message::User(UserMessage::from_text(question))];
    for _ in 0..ATTEMPTS {
        let reply = match speaker.reply(system, &[], &messages, &mut |delta| trail.note(delta)).await {
            Ok(reply) => reply,
            Err(error) => return (Err(error.message), Trail { failure: Some(error.kind), ..trail }),
        };
        trail.spend.add(&reply);
        let (answer, _) = text::answer_and_thinking(&reply);
        fault = match read(&answer) {
            Ok(value) => return (Ok(value), trail),
            Err(fault) => fault,
        };
        let blocks = vec![Block::text(if answer.is_empty() { "(nothing)" } else { &answer })];
        messages.push(Message::Assistant(AssistantMessage { blocks, ..AssistantMessage::default() }));
        messages.push(Message::User(UserMessage::from_text(prill_text::fill(AGAIN, &[("fault", &fault)]))));
    }
    let error = format!(
        "{} gave no usable reply in {ATTEMPTS} tries ({fault}); try again, or use a stronger model.",
        speaker.name()
    );
    (Err(error), trail)
}

/// The conversation in its order, with the model's answers apart from the script.
fn material(prompt: &Prompt, answers: &[String], fence: &str) -> String {
    let tagged = |name: &str, text: &str| format!("<{name}-{fence}>\n{text}\n</{name}-{fence}>");
    let mut parts = Vec::new();
    if !prompt.tools.is_empty() {
        parts.push(tagged("task-tools", &json!(prompt.tools).to_string()));
    }
    let mut answers = answers.iter();
    for lines in prompt.script() {
        for line in &lines {
            let name = match line.role {
                Role::System => "task-system",
                Role::User => "task",
                Role::Assistant => "task-example-reply",
                Role::Tool => "task-tool-result",
            };
            parts.push(tagged(name, &line.content));
        }
        if lines.last().is_some_and(Line::is_question) {
            parts.extend(answers.next().map(|answer| tagged("answer", answer)));
        }
    }
    parts.join("\n\n")
}

fn shown(rubric: &Rubric) -> String {
    let mut lines: Vec<String> =
        rubric.criteria.iter().map(|it| format!("- {}: {}", it.id, it.check)).collect();
    if lines.is_empty() {
        let level = |(key, text): (&String, &Value)| {
            format!("{key}: {}", text.as_str().map_or_else(|| text.to_string(), str::to_owned))
        };
        lines = rubric.levels.iter().map(level).collect();
        lines.sort();
    }
    rubric.context.iter().cloned().chain(lines).collect::<Vec<_>>().join("\n")
}

/// A judge may quote the answer before it gives its own verdict, so the last one counts.
fn last_with(key: &str, reply: &str) -> Option<Map<String, Value>> {
    text::json_objects(reply).into_iter().rfind(|object| object.contains_key(key))
}

fn reason(verdict: &Map<String, Value>) -> String {
    verdict.get("reason").and_then(Value::as_str).unwrap_or_default().trim().to_owned()
}

fn by_levels(reply: &str) -> Result<Judgment, String> {
    let verdict =
        last_with("score", reply).or_else(|| almost_json(reply)).ok_or("it has no JSON with a score")?;
    let written = &verdict["score"];
    let number = written.as_f64().or_else(|| written.as_str()?.trim().parse().ok());
    let score = (0..=3).find(|score| number == Some(f64::from(*score)));
    let score = score.ok_or_else(|| {
        format!("the score is {}, not 0, 1, 2 or 3", prill_text::one_line(&written.to_string(), 20))
    })?;
    Ok(Judgment { score: Some(score), reason: reason(&verdict), ..Judgment::default() })
}

/// Small models leave the quotes inside a reason unescaped.
fn almost_json(reply: &str) -> Option<Map<String, Value>> {
    static PARTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#""score"\s*:\s*([0-9]+)\s*[,}]"#, r#"(?s)"reason"\s*:\s*"(.*?)"\s*(?:,\s*"score"|\})"#]
            .map(|pattern| Regex::new(pattern).expect("the tests compile it"))
    });
    let [score, reason] = PARTS.each_ref().map(|part| Some(json!(part.captures(reply)?[1])));
    (reply.matches("\"score\"").count() == 1)
        .then_some(Map::from_iter([("score".to_owned(), score?), ("reason".to_owned(), reason?)]))
}

fn by_criteria(reply: &str, rubric: &Rubric, answered: &str) -> Result<Judgment, String> {
    let verdict = last_with("criteria", reply).ok_or("it has no JSON with `criteria`")?;
    let letters =
        |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let answered = letters(answered);
    let (mut results, mut points, mut most) = (Vec::new(), 0.0, 0.0);
    for criterion in &rubric.criteria {
        let item =
            verdict["criteria"].as_array().into_iter().flatten().find(|item| item["id"] == *criterion.id);
        let met = item.and_then(|item| item["met"].as_bool());
        let met = met.ok_or_else(|| format!("it does not say true or false for `{}`", criterion.id))?;
        let quote = item.and_then(|item| item["quote"].as_str()).unwrap_or_default().to_owned();
        let is_quote_missing =
            met && quote.replace("...", "…").split('…').any(|part| !answered.contains(&letters(part)));
        let weight = criterion.weight.as_ref().and_then(|weight| weight.as_f64()).unwrap_or(1.0).abs();
        let is_positive = criterion.kind == CriterionKind::Positive;
        most += if is_positive { weight } else { 0.0 };
        if met {
            points += if is_positive { weight } else { -weight };
        }
        results.push(CriterionResult {
            id: criterion.id.clone(),
            met,
            quote,
            is_quote_missing,
            extra: Map::new(),
        });
    }
    let points = f64::max(points, 0.0);
    let own: Vec<_> = rubric
        .score_map
        .iter()
        .filter_map(|(range, score)| Some((Rubric::lower_bound(range)?, *score)))
        .collect();
    let steps = if own.is_empty() { &USUAL_SCORE_MAP[..] } else { &own };
    let step =
        steps.iter().filter(|(fewest, _)| points >= *fewest).max_by(|one, other| one.0.total_cmp(&other.0));
    Ok(Judgment {
        score: Some(step.map_or(0, |(_, score)| *score)),
        reason: reason(&verdict),
        criteria_results: results,
        check_score: (most > 0.0).then(|| (points / most).min(1.0)),
        ..Judgment::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_score_from_0_to_3_is_a_verdict() {
        let score = |reply| by_levels(reply).ok().and_then(|verdict| verdict.score);
        assert_eq!(score("It says {\"score\": 3}, but:\n```json\n{\"score\": \"1\"}\n```"), Some(1));
        assert_eq!(score(r#"{"reason": "It says "no".", "score": 2}"#), Some(2));
        for reply in [
            "A solid 3.",
            r#"{"score": 7}"#,
            r#"{"score": 2.5}"#,
            r#"{"score": -1}"#,
            r#"{"score": null}"#,
            "",
        ] {
            assert_eq!(score(reply), None, "{reply}");
        }
    }

    #[test]
    fn criteria_are_weighed_and_their_quotes_are_looked_up() {
        let rubric = json!({"score_map": {"4+": 3, "2-3": 2, "0-1": 0}, "criteria": [
            {"id": "a", "weight": 3, "check": "x"}, {"id": "b", "check": "y"}, {"id": "c", "type": "negative", "check": "z"},
        ]});
        let rubric = serde_json::from_value(rubric).unwrap();
        let item = |id, met, quote| json!({"id": id, "met": met, "quote": quote});
        let reply = json!({"criteria": [item("a", true, "One … three"), item("b", false, ""), item("c", true, "four")]});
        let verdict = by_criteria(&reply.to_string(), &rubric, "one, two, three").unwrap();
        assert_eq!((verdict.score, verdict.check_score), (Some(2), Some(0.5)));
        assert_eq!(
            Vec::from_iter(verdict.criteria_results.iter().map(|it| it.is_quote_missing)),
            [false, false, true]
        );
        assert!(by_criteria(&json!({"criteria": [item("a", true, "")]}).to_string(), &rubric, "").is_err());
    }
}
