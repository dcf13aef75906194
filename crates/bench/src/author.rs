//! A model drafts a prompt and its rubric.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::models::{Sampling, Speaker};
use crate::{Bench, BenchError, ModelChoice, Prompt, Result, judge, set, text};

const TEMPLATE: &str = include_str!("../prompts/author.md");
const SAMPLING: Sampling = Sampling { temperature: Some(0.7), max_tokens: 8192, thinking: None };

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DraftRequest {
    pub description: String,
    pub category: Option<String>,
    pub difficulty: Option<String>,
    pub model: Option<ModelChoice>,
}

impl Bench {
    /// Asks a model for a new prompt. Nothing is saved.
    pub async fn draft(&self, request: &DraftRequest) -> Result<Prompt> {
        if request.description.trim().is_empty() {
            return Err(BenchError::Invalid(
                "There is no description; say what the prompt should test.".to_owned(),
            ));
        }
        let in_settings = || self.config().settings.bench.generation_model.clone().map(ModelChoice::named);
        let choice =
            request.model.clone().or_else(in_settings).or_else(|| self.default_judge()).unwrap_or_default();
        let author = Speaker::find(self.config(), &choice, SAMPLING, &mut Vec::new()).await?;
        let category = request.category.as_deref().filter(|name| !name.trim().is_empty());
        let difficulty = request.difficulty.as_deref().unwrap_or("medium");
        let question = prill_text::fill(
            TEMPLATE,
            &[
                ("description", &request.description),
                ("category", category.unwrap_or("your choice")),
                ("difficulty", difficulty),
            ],
        );
        let read = |reply: &str| {
            let mut drafts = text::json_objects(reply).into_iter().map(Value::Object);
            let draft = drafts
                .rfind(|draft| !draft["rubric"].is_null())
                .ok_or("it has no JSON with `prompt` and `rubric`")?;
            // Only these are taken, so that a model cannot slip a command into the set.
            let draft = json!({
                "title": draft["title"],
                "category": category.or(draft["category"].as_str()),
                "difficulty": difficulty,
                "prompt": draft.get("prompt").or(draft.get("question")),
                "rubric": draft["rubric"],
            });
            set::read_prompt(&draft).map_err(|fault| fault.to_string())
        };
        judge::ask_until_usable(&author, "", question, read).await.0.map_err(BenchError::Failed)
    }
}
