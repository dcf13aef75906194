use prill_config::{Settings, describe};
use serde_json::{Value, json};

use crate::{Machine, PROJECT, settings};

fn ignored(line: usize, keys: &str) -> String {
    format!(
        "Warning {PROJECT}:{line}: ignored {keys}, because this project is not trusted; \
         run `prill trust` to review what it asks for."
    )
}

/// Runs over every key there is, so a new one is refused until it is listed here.
#[test]
fn only_listed_keys_take_effect() {
    let user = "models: {profiles: {NAME: {}}}";
    let before = Machine::with_settings(user).config().settings;
    let takes_effect = |key: &str| {
        ["1", "false", "NAME", "text", "lean", "inline", "user_turn", "deny", "ollama", "read-only"]
            .into_iter()
            .any(|value| {
                let nest = |inner: Value, part: &str| {
                    if part == "N" { json!([inner]) } else { json!({part: inner}) }
                };
                let text = key.rsplit('.').fold(value.into(), nest).to_string();
                Machine::with_settings(user).file(PROJECT, text).load().0.settings != before
            })
    };
    let allowed: Vec<_> = describe().into_iter().map(|key| key.key).filter(|key| takes_effect(key)).collect();
    let model = "model max_tokens max_context_tokens temperature reasoning_effort thinking_budget thinking_enabled \
                 tool_calls prompt";
    let under =
        |section: &str, keys: &str| keys.split(' ').map(|key| format!("{section}.{key}")).collect::<Vec<_>>();
    let expected = [
        under("app", model),
        under("app", "max_rounds max_cost"),
        under("models", "active_main active_sub"),
        under("models.profiles.NAME", model),
        under("approval", "default_mode rules.N.action"),
        under("sandbox", "mode hide"),
        under("prompt", "system_append"),
        under("tool_output", "max_chars max_lines"),
        under("goal", "default_token_budget max_stalled_turns check_timeout_seconds"),
        under("agents", "max_running max_rounds"),
        under("web", "enabled allow_private_networks"),
        under("lsp", "enabled max_diagnostics max_message_chars include_warnings"),
        under("skills", "enabled scan_project scan_user disabled"),
        under("ui", "theme reasoning_display max_preview_lines max_preview_chars mouse"),
    ];
    assert_eq!(allowed, expected.concat());
}

#[test]
fn one_line_names_what_was_ignored_and_config_applies_it() {
    let text = "app:
  model: m
  base_url: http://there
  price: {input: 0, output: 0}
  extra_body: {a: 1, b: 2}
models: {active_main: new, profiles: {new: {model: n}}}
mcp: {servers: {s: {command: run}}}";
    let machine = Machine::new().file(PROJECT, text);
    let (config, problems) = machine.load();
    assert_eq!(config.settings, settings(json!({"app": {"model": "m"}})));
    let keys = "`app.base_url`, `app.price`, `app.extra_body`, `models.active_main`, `models.profiles.new`, \
                `mcp.servers.s`";
    assert_eq!(problems, [ignored(3, keys)]);
    let trusted = machine.extra(".prill/config.yaml").config();
    assert_eq!(trusted.settings, Machine::with_settings(text).config().settings);
}

#[test]
fn approval_and_caps_only_get_stricter() {
    let user = "approval: {default_mode: require_approval}\napp: {max_cost: 2, max_rounds: 5}";
    let unchanged = Machine::with_settings(user).config().settings;
    for looser in [
        "{default_mode: auto}\napp: {max_cost: 3, max_rounds: 6}",
        "{default_mode: }\napp: {max_cost: , max_rounds: ''}",
    ] {
        let (config, problems) =
            Machine::with_settings(user).file(PROJECT, format!("approval: {looser}")).load();
        assert_eq!(config.settings, unchanged);
        assert_eq!(problems, [ignored(1, "`approval.default_mode`, `app.max_cost`, `app.max_rounds`")]);
    }
    let stricter = "approval: {default_mode: deny}\napp: {max_cost: 1, max_rounds: 5}";
    let config = Machine::with_settings(user).file(PROJECT, stricter).config();
    assert_eq!(config.settings, Machine::with_settings(stricter).config().settings);
    for mode in ["allow", "warn"] {
        let machine = Machine::new().file(PROJECT, format!("approval: {{default_mode: {mode}}}"));
        assert_eq!(machine.load().0.settings, Settings::default());
    }
}

#[test]
fn the_users_own_file_is_never_a_projects() {
    let machine = Machine::with_settings("app: {provider: p, model: m}").cwd("user");
    assert_eq!(machine.short(machine.config().source("app.model")), "user user/.prill/config.yaml:1");
    assert_eq!(machine.env(&[("PRILL_HOME", "~/other")]).config().settings, Settings::default());
}

#[test]
fn a_link_out_of_the_project_is_not_read() {
    let (config, problems) =
        Machine::new().file("private", "app: {model: m}").link(PROJECT, "private").load();
    assert_eq!(config.settings, Settings::default());
    let reason = "it is a link that leads out of the project, so it was skipped; copy the file in";
    assert_eq!(problems, [format!("Warning {PROJECT}: {reason}.")]);
}
