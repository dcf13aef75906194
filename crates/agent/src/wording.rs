//! What the model is told about a compacted conversation.

use std::collections::HashMap;
use std::sync::LazyLock;

use prill_protocol::Image;

static PHRASES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../prompts/compaction.json")).expect("the built-in phrases are valid")
});

pub(crate) fn phrase(name: &str) -> &'static str {
    &PHRASES[name]
}

pub(crate) fn filled(name: &str, values: &[(&str, &str)]) -> String {
    prill_text::fill(phrase(name), values)
}

pub(crate) fn note(text: &str) -> String {
    format!("<system-note>\n{text}\n</system-note>")
}

pub(crate) fn image_gone(image: &Image) -> String {
    filled("image_gone", &[("image", &image.label())])
}
