use serde_json::{Value, json};

use crate::{Machine, saved_forms, settings};

#[track_caller]
fn reads_as(text: impl AsRef<[u8]>, expected: Value) {
    assert_eq!(Machine::with_settings(text).config().settings, settings(expected));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for bytes in saved_forms("prompt:\n  system_append: |\n    Herr Müller\n    schön\napp:\n  model: m\n")
    {
        reads_as(bytes, json!({"prompt": {"system_append": "Herr Müller\nschön"}, "app": {"model": "m"}}));
    }
}

#[test]
fn what_is_empty_sets_nothing() {
    let sections = "app:\nmodels:\n  profiles:\nproviders:\nhooks:\napproval: {rules: []}\n";
    for text in
        ["", "\n", "# later\n", "---\n", "---\n...\n---\n", "{}", sections, "app: {model: '', price: }"]
    {
        reads_as(text, json!({}));
    }
    reads_as("models:\n  profiles:\n    bare:\n", json!({"models": {"profiles": {"bare": {}}}}));
}

#[test]
fn the_setting_decides_what_a_scalar_means() {
    for id in ["1.10", "007", "1e3", "no", "2024-01-01", "0x1F", "qwen3:8b"] {
        reads_as(format!("app:\n  model: {id}"), json!({"app": {"model": id}}));
    }
    for number in ["4000", "'4000'", "4_000", "4e3", "4000.0", "+4000"] {
        reads_as(format!("app:\n  max_tokens: {number}"), json!({"app": {"max_tokens": 4000}}));
    }
    for (word, value) in [("yes", true), ("On", true), ("'true'", true), ("NO", false), ("off", false)] {
        reads_as(format!("app:\n  thinking_enabled: {word}"), json!({"app": {"thinking_enabled": value}}));
    }
    reads_as(
        "approval: {default_mode: Require-Approval}",
        json!({"approval": {"default_mode": "require_approval"}}),
    );
    reads_as("discovery: {ports: 80}", json!({"discovery": {"ports": [80]}}));
    reads_as("app:\n  api_key_env: ${hf_token}", json!({"app": {"api_key_env": "hf_token"}}));
    reads_as("providers: [{name: 1, base_url: u}]", json!({"providers": [{"name": "1", "api_url": "u"}]}));
}

#[test]
fn text_pasted_from_a_page_reads_as_it_looks() {
    reads_as(
        "app:\n\u{a0}\u{a0}model:\u{a0}“m”\n  provider: ‘p’",
        json!({"app": {"model": "m", "provider": "p"}}),
    );
}

#[test]
fn anchors_merge_under_a_maps_own_keys() {
    let text = "x-a: &a {model: a, max_tokens: &n 1}
x-b: &b {model: b, temperature: 1, provider: b}
app:
  provider: own
  <<: [*a, *b]
  max_rounds: *n";
    let app = json!({"provider": "own", "model": "a", "max_tokens": 1, "temperature": 1, "max_rounds": 1});
    reads_as(text, json!({"app": app}));
}
