use prill_config::ModelSettings;
use serde_json::{Value, json};

use crate::Machine;

const FILE: &str = "app:
  provider: openai
  model: big
  base_url: http://one/v1
  api_key: first
  max_tokens: 1
models:
  profiles:
    same: {provider: OpenAI, base_url: 'http://one/v1/', max_tokens: 2}
    elsewhere: {base_url: 'http://two'}
    other: {provider: anthropic}
    own_key: {api_key_env: KEY}
    own_all: {provider: xai, model: x, api_key: second}
";

#[track_caller]
fn has(machine: &Machine, profile: Option<&str>, expected: Value) {
    assert_eq!(
        machine.config().model_settings(profile),
        serde_json::from_value::<ModelSettings>(expected).unwrap()
    );
}

#[test]
fn a_profile_inherits_a_key_only_for_the_same_provider_and_url() {
    let machine = Machine::with_settings(FILE);
    let app = json!({"provider": "openai", "model": "big", "base_url": "http://one/v1", "api_key": "first", "max_tokens": 1});
    has(&machine, None, app);
    let same = json!({"provider": "OpenAI", "model": "big", "base_url": "http://one/v1/", "api_key": "first", "max_tokens": 2});
    has(&machine, Some("same"), same);
    let elsewhere = json!({"provider": "openai", "model": "big", "base_url": "http://two", "max_tokens": 1});
    has(&machine, Some("elsewhere"), elsewhere);
    has(&machine, Some("other"), json!({"provider": "anthropic", "max_tokens": 1}));
    let own = json!({"provider": "openai", "model": "big", "base_url": "http://one/v1", "api_key_env": "KEY", "max_tokens": 1});
    has(&machine, Some("own_key"), own);
}

#[test]
fn no_provider_means_a_compatible_one() {
    let text =
        "app: {api_key: k}\nmodels: {profiles: {a: {provider: openai-compatible}, b: {provider: anthropic}}}";
    let machine = Machine::with_settings(text);
    has(&machine, Some("a"), json!({"provider": "openai-compatible", "api_key": "k"}));
    has(&machine, Some("b"), json!({"provider": "anthropic"}));
}

#[test]
fn the_environment_and_flags_win_over_a_profiles_file() {
    let machine = Machine::with_settings(FILE).env(&[("MAX_TOKENS", "3")]).set(&["app.api_key_env=MINE"]);
    has(
        &machine,
        Some("own_all"),
        json!({"provider": "xai", "model": "x", "api_key_env": "MINE", "max_tokens": 3}),
    );
    let machine = machine.set(&["models.profiles.other.max_tokens=4"]);
    has(&machine, Some("other"), json!({"provider": "anthropic", "max_tokens": 4}));
}

#[test]
fn a_stronger_layer_that_changes_the_provider_leaves_keys_and_urls_behind() {
    let machine = Machine::with_settings(FILE).env(&[("DEFAULT_PROVIDER", "groq")]);
    for profile in [None, Some("same"), Some("elsewhere"), Some("other"), Some("own_key"), Some("own_all")] {
        let model = machine.config().model_settings(profile);
        let connection = (model.provider.as_deref(), model.base_url, model.api_key, model.api_key_env);
        assert_eq!(connection, (Some("groq"), None, None, None), "{profile:?}");
    }
    let machine = Machine::with_settings(FILE).set(&["app.api_key=new", "app.provider=groq"]);
    has(&machine, None, json!({"provider": "groq", "model": "big", "api_key": "new", "max_tokens": 1}));
    let machine = Machine::with_settings(FILE).env(&[("DEFAULT_PROVIDER", "xai")]);
    has(
        &machine,
        Some("own_all"),
        json!({"provider": "xai", "model": "x", "api_key": "second", "max_tokens": 1}),
    );
}

#[test]
fn request_bodies_merge() {
    let text = "app: {extra_body: {a: {b: 1, c: 1}}}\nmodels: {profiles: {p: {extra_body: {a: {c: 2}}}}}";
    has(&Machine::with_settings(text), Some("p"), json!({"extra_body": {"a": {"b": 1, "c": 2}}}));
}

#[test]
fn each_key_of_a_profile_has_its_source() {
    let machine = Machine::with_settings(FILE).env(&[("MAX_TOKENS", "3")]);
    let source = |(profile, key)| machine.short(machine.config().model_source(Some(profile), key));
    assert_eq!(
        [("same", "model"), ("same", "provider"), ("same", "max_tokens"), ("other", "api_key")].map(source),
        [
            "user user/.prill/config.yaml:3",
            "user user/.prill/config.yaml:9",
            "environment MAX_TOKENS",
            "default"
        ]
    );
}
