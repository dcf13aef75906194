use prill_config::{SearchProvider, WebSettings, known_secrets};

use crate::{Machine, PROJECT};

#[test]
fn an_untrusted_project_can_only_restrict_the_web() {
    let loosening = "web: {proxy: 'http://there', allow_private_networks: true, search_provider: brave,
      brave: {base_url: 'http://there'}, max_bytes: 99999999}";
    let machine = Machine::new().file(PROJECT, loosening);
    assert_eq!(machine.load().0.settings.web, WebSettings::default());
    assert_eq!(machine.trusted().config().settings.web.proxy, "http://there");

    let machine = Machine::new().file(PROJECT, "web: {enabled: false, allow_private_networks: false}");
    let web = machine.config().settings.web;
    assert_eq!((web.enabled, web.allow_private_networks), (false, Some(false)));
}

#[test]
fn search_keys_and_the_password_of_a_proxy_are_secrets() {
    let text = "web: {proxy: 'socks5://me:Pw83-kq7Vt@box:1080', exa: {api_key: Ex41-mm2Xw-u8Rd5}}";
    let variables = [("EXA_API_KEY", "Un90-used7-Zz1"), ("BRAVE_SEARCH_API_KEY", "Br72-r4Lm2-pW9")];
    let config = Machine::with_settings(text).env(&variables).config();
    let key = |provider| config.settings.web.search_with(provider, &config.env).api_key.unwrap();
    assert_eq!(key(SearchProvider::Exa).expose(), "Ex41-mm2Xw-u8Rd5");
    assert_eq!(key(SearchProvider::Brave).expose(), "Br72-r4Lm2-pW9");
    let known = known_secrets(&config, &|_| false, &[]);
    for secret in ["Pw83-kq7Vt", "Ex41-mm2Xw-u8Rd5", "Br72-r4Lm2-pW9"] {
        assert!(known.iter().any(|it| it == secret), "{secret}");
    }
}

#[test]
fn a_proxy_that_is_no_url_is_an_error() {
    let problems = Machine::with_settings("web: {proxy: 'box:8080'}").load().1;
    assert!(
        problems[0].starts_with("Error") && problems[0].contains("`web.proxy` must be env, direct, or a URL")
    );
}
