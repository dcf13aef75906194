use prill_config::{Described, Source, describe};
use serde_json::{Value, json};

use crate::Machine;

#[test]
fn inspect_shows_what_is_set_without_its_secrets() {
    let text = r#"
app:
  model: claude-sonnet-4-5-20250929
  max_tokens: 5
  api_key: hunter2
  api_key_env: MY_KEY
  api_key_command: vault --token hunter2 read; echo sk-hunter2
  base_url: https://me:hunt/er@2@host/v1?api-version=1&api_key=hunter2&sig=hunter2
  extra_body: {top_k: 4, max_new_tokens: 9, user: {accessToken: hunter2}, list: [{password: 1234}]}
models: {profiles: {p: {base_url: "https://hunter2@host/a1b2c3d4e5f6a7b8c9d0e1f2/v1"}}}
providers: [{name: n, headers: {X-Thing: hunter2}}]
mcp:
  servers:
    s:
      command: serve
      args: ["@scope/tool@1", --api-key, hunter2, --token=hunter2, "Authorization: Bearer hunter2", "db://u:hunter2@h"]
      env: {ANY: hunter2}
remote_exec: {bootstrap_access_secret: hunter2}
"#;
    let config = Machine::with_settings(text).config();
    let set = config.inspect().into_iter().filter(|value| value.source != Source::Default);
    let expected = json!({
        "app.model": "claude-sonnet-4-5-20250929",
        "app.max_tokens": 5,
        "app.api_key": "[redacted]",
        "app.api_key_env": "MY_KEY",
        "app.api_key_command": "vault --token [redacted] read; echo [redacted]",
        "app.base_url": "https://me:[redacted]@host/v1?api-version=1&api_key=[redacted]&sig=[redacted]",
        "app.extra_body.top_k": 4,
        "app.extra_body.max_new_tokens": 9,
        "app.extra_body.user.accessToken": "[redacted]",
        "app.extra_body.list": [{"password": "[redacted]"}],
        "models.profiles.p.base_url": "https://[redacted]@host/[redacted]/v1",
        "providers.0.name": "n",
        "providers.0.headers.X-Thing": "[redacted]",
        "providers.0.models": [],
        "mcp.servers.s.command": "serve",
        "mcp.servers.s.args": [
            "@scope/tool@1", "--api-key", "[redacted]", "--token=[redacted]",
            "Authorization: Bearer [redacted]", "db://u:[redacted]@h",
        ],
        "mcp.servers.s.env.ANY": "[redacted]",
        "remote_exec.bootstrap_access_secret": "[redacted]",
    });
    assert_eq!(set.map(|value| (value.key, value.value)).collect::<Value>(), expected);
}

#[test]
fn all_below_a_secrets_name_is_secret() {
    let config = Machine::with_settings("app: {extra_body: {credentials: {id: hunter2}}}").config();
    let value = config.inspect().into_iter().find(|value| value.key == "app.extra_body.credentials.id");
    assert_eq!(value.unwrap().value, "[redacted]");
}

#[test]
fn an_inspected_value_serialises_with_its_source() {
    let machine = Machine::with_settings("\nsession: {auto_save: no}");
    let value = machine.config().inspect().into_iter().find(|value| value.key == "session.auto_save");
    let source = json!({"layer": "user", "path": machine.root.join(crate::USER), "line": 2});
    assert_eq!(json!(value), json!({"key": "session.auto_save", "value": false, "source": source}));
}

#[test]
fn every_key_is_described_with_its_default() {
    let described = describe();
    assert_eq!(described.iter().find(|key| key.description.is_empty()), None);
    for value in Machine::new().config().inspect() {
        let default = described.iter().find(|key| key.key == value.key).map(|key| &key.default);
        assert_eq!(default, Some(&value.value), "{}", value.key);
    }
    let expected = Described {
        key: "shell.timeout_seconds".into(),
        kind: "a number from 0.001 to 2592000".into(),
        default: json!(120.0),
        description: "How long a command may run when the model names no limit.".into(),
        before_trust: "no",
    };
    assert!(described.contains(&expected));
}
