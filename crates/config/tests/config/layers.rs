use prill_config::{Settings, Source};
use serde_json::json;

use crate::{Machine, PROJECT, settings};

#[test]
fn with_no_files_there_are_defaults_and_nothing_is_written() {
    let machine = Machine::new();
    let config = machine.config();
    assert_eq!(config.settings, Settings::default());
    assert_eq!(config.source("app.model"), Source::Default);
    assert_eq!(config.database(), machine.root.join("user/.prill/prill.db"));
    assert!(!machine.root.join("user").exists());
}

#[test]
fn each_layer_wins_over_the_one_before() {
    let machine =
        Machine::with_settings("app:\n  model: u\n  temperature: 1\n  max_rounds: 9\n  max_tokens: 1\n")
            .file(PROJECT, "app:\n  temperature: 0.5\n  max_rounds: 8\n")
            .file("repo/more.yaml", "app: {max_rounds: 70, max_tokens: 2}")
            .extra("more.yaml")
            .env(&[("MAX_TOKENS", "3"), ("DEFAULT_PROVIDER", "groq")])
            .set(&["app.provider=xai"]);
    let config = machine.config();
    let app = json!({"model": "u", "temperature": 0.5, "max_rounds": 70, "max_tokens": 3, "provider": "xai"});
    assert_eq!(config.settings, settings(json!({"app": app})));
    assert_eq!(
        ["model", "temperature", "max_rounds", "max_tokens", "provider", "max_cost"]
            .map(|key| machine.short(config.source(&format!("app.{key}")))),
        [
            "user user/.prill/config.yaml:2",
            "project repo/.prill/config.yaml:2",
            "--config repo/more.yaml:1",
            "environment MAX_TOKENS",
            "flag",
            "default"
        ]
    );
}

#[test]
fn maps_merge_and_lists_replace_and_null_unsets() {
    let user = "app: {max_cost: 2, price: {input: 1}, extra_body: {a: {b: 1, c: 2}}}
discovery: {ports: [1, 2]}
retry: {max_attempts: 2}
shell: {timeout_seconds: 5}";
    let more =
        "app: {price: {output: 3}, extra_body: {a: {c: null, d: '4'}}}\ndiscovery: {ports: []}\nshell:\n";
    let machine = Machine::with_settings(user)
        .file("user/more.yaml", more)
        .extra("~/more.yaml")
        .set(&["app.max_cost=null", "retry.max_attempts="]);
    let expected = json!({
        "app": {"price": {"input": 1, "output": 3}, "extra_body": {"a": {"b": 1, "c": null, "d": "4"}}},
        "discovery": {"ports": []},
        "shell": {"timeout_seconds": 5},
    });
    assert_eq!(machine.config().settings, settings(expected));
}

#[test]
fn a_flag_takes_yaml_or_plain_text() {
    let machine = Machine::new().set(&[
        "discovery.ports=[1, 2]",
        "prompt.system_append=Note: fix #1, a=b",
        "app.model='quoted'",
        "models.profiles.gpt-4.1.model=1.10",
        "session = {auto_save: no}",
    ]);
    let expected = json!({
        "discovery": {"ports": [1, 2]},
        "prompt": {"system_append": "Note: fix #1, a=b"},
        "app": {"model": "quoted"},
        "models": {"profiles": {"gpt-4.1": {"model": "1.10"}}},
        "session": {"auto_save": false},
    });
    assert_eq!(machine.config().settings, settings(expected));
}

#[test]
fn paths_take_a_tilde_or_start_at_the_working_directory() {
    let machine = Machine::new()
        .file("user/own/config.yaml", "tool_output: {store_dir: ~/out}")
        .env(&[("PRILL_HOME", "~/own"), ("PRILL_DB", "./my.db")]);
    let config = machine.config();
    let paths =
        [config.home.path().into(), config.database(), config.settings.tool_output.store_dir.unwrap()];
    assert_eq!(paths, ["user/own", "repo/my.db", "user/out"].map(|path| machine.root.join(path)));
}

#[test]
fn the_project_is_the_nearest_repository_or_the_working_directory() {
    let project = |cwd| {
        let machine = Machine::new().file("repo/tree/.git", "gitdir: elsewhere").cwd(cwd);
        machine.short(machine.config().project.display())
    };
    assert_eq!(["repo/a/b", "repo/tree/c", "repo/../plain"].map(project), ["repo", "repo/tree", "plain"]);
}

#[test]
fn every_key_of_other_tools_files_loads() {
    let (config, problems) = Machine::with_settings(include_str!("files/reuleauxcoder.yaml")).load();
    assert_eq!(problems, [""; 0]);
    assert_eq!(config.settings.models.active_main.as_deref(), Some("main"));

    let provider =
        json!({"name": "near", "api_url": "http://localhost:1/v1/chat/completions", "models": ["m"]});
    let config = Machine::with_settings(include_str!("files/cupel.yml")).config();
    assert_eq!(config.settings.providers, settings(json!({"providers": [provider]})).providers);
    assert_eq!(config.settings.bench.models, ["one", "two"]);
}

#[test]
fn settings_saved_as_yml_are_pointed_out() {
    let machine = Machine::new().file("user/.prill/config.yml", "").file("repo/.prill/config.yml", "");
    let warning =
        |folder| format!("Warning {folder}/.prill/config.yml: it is not read; rename it to config.yaml.");
    assert_eq!(machine.load().1, ["user", "repo"].map(warning));
    assert_eq!(machine.file(crate::USER, "").extra(".prill/config.yml").load().1, [""; 0]);
}

#[test]
fn the_history_file_may_be_in_the_users_folder() {
    let machine = Machine::with_settings("cli: {history_file: ~/history}");
    assert_eq!(machine.load().0.settings.cli.history_file, Some(machine.root.join("user/history")));
}
