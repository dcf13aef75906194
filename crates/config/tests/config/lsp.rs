use prill_config::{LspSettings, ServerTrust};
use serde_json::json;

use crate::{Machine, PROJECT};

#[test]
fn an_untrusted_project_cannot_name_a_server_or_have_one_installed() {
    let wishes = "lsp: {install: always, servers: {go: {cmd: ./serve, init_opts: {a: {b: 1}}}}}";
    let machine = Machine::new().file(PROJECT, wishes);
    let config = machine.load().0;
    assert_eq!(config.settings.lsp, LspSettings::default());
    config.remember_server_trust(ServerTrust::Given).unwrap();
    assert_eq!(config.server_trust(), ServerTrust::Withheld);

    let config = machine.trusted().config();
    assert_eq!(json!(config.settings.lsp.servers["go"].init_opts), json!({"a": {"b": 1}}));
    assert!(!Machine::new().file(PROJECT, "lsp: {enabled: false}").config().settings.lsp.enabled);
}

#[test]
fn answers_about_servers_are_remembered() {
    let machine = Machine::new();
    let config = machine.config();
    assert_eq!(config.server_trust(), ServerTrust::Open { is_told: false });
    for trust in [ServerTrust::Open { is_told: true }, ServerTrust::Withheld, ServerTrust::Given] {
        config.remember_server_trust(trust).unwrap();
        assert_eq!(machine.config().server_trust(), trust);
    }
    assert_eq!(config.may_install_servers(), None);
    config.remember_install_answer(false).unwrap();
    assert_eq!(machine.config().may_install_servers(), Some(false));
}
