use prill_llm::Price;
use serde::{Deserialize, Serialize};

/// What a server or the registry says about a model. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    pub id: String,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub reasoning: Option<bool>,
    pub price: Option<Price>,
    /// A local server says that it has the model in memory.
    pub loaded: bool,
}

impl ModelInfo {
    /// Such as `$3 / $15`, for a million tokens in and out.
    pub fn price_label(&self) -> Option<String> {
        let amount = |usd: f64| format!("${}", (usd * 1000.0).round() / 1000.0);
        self.price.map(|price| format!("{} / {}", amount(price.input), amount(price.output)))
    }

    /// Such as `200,000 tokens · $3 / $15 · images`.
    pub fn traits(&self) -> String {
        let traits = [
            self.context_window.map(|window| format!("{} tokens", prill_protocol::grouped(window))),
            self.price_label(),
            (self.vision == Some(true)).then(|| "images".to_owned()),
        ];
        traits.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    pub(crate) fn named(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// With its gaps filled from `other`.
    pub(crate) fn or(self, other: Option<Self>) -> Self {
        let Some(other) = other else { return self };
        Self {
            context_window: self.context_window.or(other.context_window),
            max_output_tokens: self.max_output_tokens.or(other.max_output_tokens),
            tools: self.tools.or(other.tools),
            vision: self.vision.or(other.vision),
            reasoning: self.reasoning.or(other.reasoning),
            price: self.price.or(other.price),
            ..self
        }
    }
}
