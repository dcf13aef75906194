//! A run's file. It is cupel's, of either version, with more fields.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{Call, ModelChoice, Turn, limits};

/// One model's answers to a set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// cupel's runs have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    pub model: String,
    #[serde(default, deserialize_with = "or_default")]
    pub api_url: String,
    #[serde(default)]
    pub thinking_budget: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Local time, as `20260102_030405`.
    #[serde(default, deserialize_with = "or_default")]
    pub timestamp: String,
    /// A name, or `{name, path, hash, n_prompts}`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub eval_set: Value,
    /// `{name, memory, spec}` of the machine that ran prill.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub hardware: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge_url: Option<String>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<JudgeRecord>,
    /// What was asked for. cupel's runs have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
    #[serde(deserialize_with = "cases")]
    pub results: Vec<Case>,
}

/// What it takes to finish a run, and to tell which others it can be compared with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub model: ModelChoice,
    /// The profile that was asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Who was to judge it, once it was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<ModelChoice>,
    pub prompt_ids: Vec<u64>,
    /// Of those prompts, without their rubrics.
    pub prompts_hash: String,
    pub max_tokens: u64,
    pub is_local: bool,
    /// How many requests its server got at once.
    pub concurrency: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JudgeRecord {
    pub model: String,
    #[serde(deserialize_with = "or_default")]
    pub url: String,
    #[serde(deserialize_with = "or_default")]
    pub judged_at: String,
    /// A hash of the rubrics and of the judge's instructions.
    #[serde(deserialize_with = "or_default")]
    pub scoring_version: String,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// One prompt's outcome in one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub category: String,
    /// Filled in on reading where the file lacks it.
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// The last answer, without its thinking.
    #[serde(deserialize_with = "or_default")]
    pub response: String,
    /// Every answer, if the prompt has turns.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub responses: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub thinking: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// Why it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_seconds: Option<f64>,
    /// From the first token to the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    /// From 0 to 3. `None` is unscored, which is never counted as 0.
    pub score: Option<u8>,
    /// Why it has that score, from a judge or from the checks.
    #[serde(deserialize_with = "or_default")]
    pub judge_reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_model: Option<String>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub judgments: Vec<Judgment>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub judge_errors: Vec<JudgeError>,
    /// The highest judgment minus the lowest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_agreement: Option<u8>,
    /// The share of a criteria rubric's points that was earned, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_score: Option<f64>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub criteria_results: Vec<CriterionResult>,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Answered,
    /// The length limit ended it, or it thought and never answered.
    Truncated,
    /// The request failed, or a check could not be run. Resuming tries it again.
    Error,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// Such as `exact` or `tool_call`.
    pub kind: String,
    pub passed: bool,
    /// What was wanted, and what was found if that differs.
    pub detail: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgment {
    #[serde(deserialize_with = "or_default")]
    pub judge_model: String,
    #[serde(deserialize_with = "or_default")]
    pub judge_url: String,
    pub score: Option<u8>,
    #[serde(deserialize_with = "or_default")]
    pub reason: String,
    #[serde(deserialize_with = "or_default")]
    pub scoring_version: String,
    #[serde(deserialize_with = "or_default")]
    pub judged_at: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub criteria_results: Vec<CriterionResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionResult {
    pub id: String,
    pub met: bool,
    #[serde(deserialize_with = "or_default")]
    pub quote: String,
    /// The judge's quote is not in the answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_quote_missing: bool,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JudgeError {
    pub judge_model: String,
    pub error: String,
    pub at: String,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// An empty case takes three bytes in a file, and hundreds in memory.
fn cases<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Case>, D::Error> {
    struct Cases;

    impl<'de> Visitor<'de> for Cases {
        type Value = Vec<Case>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a list of cases")
        }

        fn visit_seq<List: SeqAccess<'de>>(self, mut list: List) -> Result<Vec<Case>, List::Error> {
            let mut cases = Vec::new();
            while let Some(case) = list.next_element()? {
                if cases.len() == limits::PROMPTS {
                    let most = prill_protocol::grouped(limits::PROMPTS as u64);
                    return Err(Error::custom(format!("it has over {most} cases")));
                }
                cases.push(case);
            }
            Ok(cases)
        }
    }

    from.deserialize_seq(Cases)
}
