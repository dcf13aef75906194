//! Redirects, private addresses, secrets and proxies.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const IS_LOOPBACK: &str = "127.0.0.1 (127.0.0.1 is a loopback address)";

fn by_name(name: &str, server: &Server) -> String {
    format!("http://{name}:{}/", server.port())
}

#[test]
fn each_hop_is_allowed_by_name_and_then_by_address_before_it_is_reached() {
    let last = serving(plain("end"));
    let second = serving(redirect(&format!("http://0x7f.1:{}/", last.port())));
    let first = serving(redirect(&by_name("b.test", &second)));
    let steps = [
        "a.test",
        "a.test (a.test is at 127.0.0.1, a loopback address)",
        "b.test",
        "b.test (b.test is at 127.0.0.1, a loopback address)",
        IS_LOOPBACK,
    ];
    let reached = || [&first, &second, &last].map(|server| server.requests().len());
    for (refused, asked, requests) in [
        ("a.test is", 2, [0, 0, 0]),
        ("b.test", 3, [1, 0, 0]),
        ("b.test is", 4, [2, 0, 0]),
        ("1 is a", 5, [3, 1, 0]),
    ] {
        let rig = Rig::new(json!({})).refusing(refused);
        assert_says(&rig.fetch(&by_name("a.test", &first)), true, "No.");
        assert_eq!(rig.asked(), steps[..asked]);
        assert_eq!(reached(), requests);
    }
    let output = Rig::new(json!({})).fetch(&by_name("a.test", &first));
    assert!(content(&output) == "end" && output.text.starts_with(&last.url()), "{output:?}");
}

#[test]
fn a_name_is_looked_up_once_and_only_after_it_is_allowed() {
    static LOOKUPS: AtomicUsize = AtomicUsize::new(0);
    let counting: Lookup = |name| {
        LOOKUPS.fetch_add(1, Ordering::SeqCst);
        LOOPBACK(name)
    };
    let server = serving(plain("here"));
    Rig::with(json!({}), &[], counting).refusing("a.test").fetch(&by_name("a.test", &server));
    assert_eq!(LOOKUPS.load(Ordering::SeqCst), 0);
    // No other resolver knows this name.
    assert_eq!(content(&Rig::with(json!({}), &[], counting).fetch(&by_name("a.test.", &server))), "here");
    assert_eq!(LOOKUPS.load(Ordering::SeqCst), 1);
    assert_says(
        &Rig::with(json!({}), &[], |_| Ok(Vec::new())).fetch(&by_name("a.test", &server)),
        true,
        "a.test was not found",
    );
}

#[test]
fn the_setting_allows_or_refuses_private_addresses_unasked() {
    let server = serving(plain("here"));
    let urls = [server.url(), by_name("a.test", &server)];
    for url in &urls {
        assert_says(
            &Rig::new(json!({"allow_private_networks": false})).fetch(url),
            true,
            "`web.allow_private_networks` is false",
        );
    }
    assert_eq!(server.requests().len(), 0);
    let rig = Rig::new(json!({"allow_private_networks": true}));
    assert!(urls.iter().all(|url| content(&rig.fetch(url)) == "here"));
    assert_eq!(rig.asked(), ["127.0.0.1", "a.test"]);
}

#[test]
fn redirects_end_and_lead_only_to_the_web() {
    let circle = serving(redirect("/again"));
    assert_says(&Rig::new(json!({"max_redirects": 3})).fetch(&circle.url()), true, "over 3 redirects");
    assert_eq!(circle.requests().len(), 4);
    assert_says(&fetched(redirect("file:///a")), true, "`file:///a`, which is no http or https URL");
    assert_says(&fetched(Response::new(302, "text/plain", "")), true, "302 Found");
}

#[test]
fn a_password_in_a_url_stays_with_its_host() {
    let other = serving(plain("end"));
    let first = serving(redirect(&other.url()));
    Rig::new(json!({})).fetch(&first.url().replace("//", "//me:pw@"));
    assert_eq!(
        [first, other].map(|it| it.requests()[0].headers.contains_key("authorization")),
        [true, false]
    );
}

#[test]
fn a_secret_is_not_sent() {
    let server = serving(plain("got it"));
    let rig = Rig::new(json!({"searxng": {"base_url": server.url()}}));
    for secret in [SECRET, &SECRET.replace('/', "%2F").replace('+', "%2b"), prill_text::MASK] {
        let url = format!("{}/?key={secret}", server.url());
        assert_says(&rig.fetch(&url), true, "secrets, so it was not sent");
        assert_says(&rig.fetch(&serving(redirect(&url)).url()), true, "secrets, so it was not sent");
        assert_says(
            &rig.call(1, json!({"query": format!("what is {secret}")})),
            true,
            "secrets, so it was not sent",
        );
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn through_a_proxy_a_name_is_judged_by_what_can_be_known_here() {
    let proxy = serving(plain("proxied"));
    let unknown: Lookup = |_| Ok(Vec::new());
    for (lookup, name, last_asked) in [
        (unknown, "a.test", "a.test"),
        (unknown, "wiki", "wiki (wiki is a name on a private network)"),
        (LOOPBACK, "a.test", "a.test (a.test is at 127.0.0.1, a loopback address)"),
    ] {
        let rig = Rig::with(json!({"proxy": proxy.url()}), &[("NO_PROXY", "*")], lookup);
        assert_eq!(content(&rig.fetch(&format!("http://{name}/a"))), "proxied");
        assert_eq!(rig.asked().last().unwrap(), last_asked);
        assert_eq!(proxy.requests().last().unwrap().path, format!("http://{name}/a"));
    }
    let strict = Rig::with(json!({"proxy": proxy.url(), "allow_private_networks": false}), &[], unknown);
    assert_says(&strict.fetch("http://a.test/"), true, "cannot be ensured through a proxy");
}

#[test]
fn the_variables_are_read_again_for_each_hop_and_a_failed_proxy_is_not_gone_round() {
    let site = serving(plain("direct"));
    let proxy = serving(redirect(&by_name("b.test", &site)));
    let rig = Rig::with(json!({}), &[("HTTP_PROXY", &proxy.url()), ("no_proxy", "b.test")], LOOPBACK);
    assert_eq!(content(&rig.fetch("http://a.test/")), "direct");
    assert_eq!(proxy.requests().len(), 1);

    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    std::thread::spawn(move || drop(mute.accept()));
    let output = Rig::new(json!({"proxy": format!("socks5://me:hunter2@{address}")})).fetch(&site.url());
    assert_says(&output, true, &format!("through the proxy socks5://{address}."));
    assert_eq!(site.requests().len(), 1);
}
