//! Reads any provider's list of models. They differ in where they put the same few facts.

use prill_llm::Price;
use serde_json::Value;

use crate::ModelInfo;
use crate::provider::BUILT_IN;

const ID: [&str; 4] = ["/id", "/name", "/inferenceProfileId", "/modelId"];
const WINDOW: [&str; 7] = [
    "/meta/n_ctx",
    "/max_model_len",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/inputTokenLimit",
];
const OUTPUT: [&str; 5] = [
    "/top_provider/max_completion_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/max_tokens",
    "/outputTokenLimit",
];
/// For each ability: flags that state it, then lists and the word that they have for it.
type Signs = (&'static [&'static str], &'static [(&'static str, &'static str)]);
const TOOLS: Signs = (
    &["/capabilities/function_calling"],
    &[("/supported_parameters", "tools"), ("/supported_features", "tools")],
);
const VISION: Signs = (
    &["/capabilities/vision", "/capabilities/image_input/supported"],
    &[
        ("/architecture/input_modalities", "image"),
        ("/input_modalities", "image"),
        ("/inputModalities", "image"),
    ],
);
const REASONING: Signs = (
    &["/thinking", "/capabilities/thinking/supported", "/capabilities/reasoning"],
    &[("/supported_parameters", "reasoning"), ("/supported_features", "reasoning")],
);
const CHAT: Signs = (
    &["/capabilities/completion_chat"],
    &[
        ("/supportedGenerationMethods", "generateContent"),
        ("/architecture/output_modalities", "text"),
        ("/output_modalities", "text"),
        ("/outputModalities", "text"),
    ],
);
const LISTS: [&str; 5] = ["", "/data", "/models", "/inferenceProfileSummaries", "/modelSummaries"];
const MAX_ID_BYTES: usize = 1024;
/// Anything dearer is in another unit than dollars a token.
const MAX_PRICE: f64 = 2_000.0;

/// The models on one page that can chat, or `None` if it is no list of models.
pub(crate) fn read(page: &Value) -> Option<Vec<ModelInfo>> {
    let entries = LISTS.iter().find_map(|list| page.pointer(list)?.as_array())?;
    Some(entries.iter().filter_map(read_model).collect())
}

/// Whether a server's name for a model is fit to show, and not that of an embedding model or the like.
pub(crate) fn may_chat(id: &str) -> bool {
    let name = id.rsplit('/').next().unwrap_or(id).to_lowercase();
    (1..=MAX_ID_BYTES).contains(&id.len())
        && !id.contains(char::is_control)
        && !BUILT_IN.words_of_other_models.iter().any(|word| name.contains(word))
}

pub(crate) fn tokens(value: &Value) -> Option<u64> {
    value.as_u64().filter(|count| *count > 0)
}

fn read_model(entry: &Value) -> Option<ModelInfo> {
    let mut id = ID.iter().find_map(|place| entry.pointer(place)?.as_str())?;
    if entry.get("supportedGenerationMethods").is_some() {
        id = id.strip_prefix("models/").unwrap_or(id);
    }
    let first = |places: &[&str]| places.iter().find_map(|place| tokens(entry.pointer(place)?));
    (may_chat(id) && stated(entry, CHAT) != Some(false)).then(|| ModelInfo {
        id: id.to_owned(),
        context_window: first(&WINDOW),
        max_output_tokens: first(&OUTPUT).filter(|limit| first(&WINDOW).is_none_or(|window| *limit < window)),
        tools: stated(entry, TOOLS),
        vision: stated(entry, VISION),
        reasoning: stated(entry, REASONING),
        price: price(&entry["pricing"]),
        loaded: entry["status"]["value"] == "loaded",
    })
}

fn stated(entry: &Value, (flags, lists): Signs) -> Option<bool> {
    flags.iter().find_map(|flag| entry.pointer(flag)?.as_bool()).or_else(|| {
        lists.iter().find_map(|(list, word)| {
            let mut words = entry.pointer(list)?.as_array()?.iter().filter_map(Value::as_str);
            Some(words.any(|listed| listed.eq_ignore_ascii_case(word)))
        })
    })
}

fn price(pricing: &Value) -> Option<Price> {
    let per_million = |name: &str| {
        let dollars = (pricing[name].as_str()?.parse::<f64>().ok()? * 1e12).round() / 1e6;
        (0.0..=MAX_PRICE).contains(&dollars).then_some(dollars)
    };
    Some(Price {
        input: per_million("prompt")?,
        output: per_million("completion")?,
        cache_read: per_million("input_cache_read"),
        cache_write: per_million("input_cache_write"),
    })
}
