//! Which proxy a request goes through, if any.

use std::net::IpAddr;

use ipnet::IpNet;
use prill_config::Environment;
use url::Url;

use crate::address;

const SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];

/// A proxy that cannot be understood is an error, and never a direct connection.
pub fn choose(setting: &str, env: &Environment, url: &Url) -> Result<Option<Url>, String> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| Some((env.get(&name)?, name)))
    };
    let (text, source) = match setting.to_lowercase().as_str() {
        "direct" => return Ok(None),
        "env" if variable("no_proxy").is_some_and(|(list, _)| is_exempt(list, url)) => return Ok(None),
        "env" => match variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy")) {
            Some(found) => found,
            None => return Ok(None),
        },
        _ => (setting, "web.proxy".to_owned()),
    };
    let proxy = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    let proxy = proxy.ok().filter(|it| SCHEMES.contains(&it.scheme()) && it.has_host());
    proxy.map(Some).ok_or_else(|| {
        format!("`{source}` is not an http, https, socks5 or socks5h URL; the user must correct it")
    })
}

/// Only a `socks5` proxy is given an address.
pub fn looks_up_names(proxy: &Url) -> bool {
    proxy.scheme() != "socks5"
}

/// Without its user and password.
pub fn shown(proxy: &Url) -> String {
    format!("{}://{}", proxy.scheme(), address::host(proxy))
}

fn is_exempt(list: &str, url: &Url) -> bool {
    let name = address::name(url).trim_matches(['[', ']']);
    let address = name.parse::<IpAddr>().ok();
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    list.to_lowercase().split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let bare = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']', '*', '.']);
        match (address, entry.parse::<IpNet>()) {
            _ if entry == "*" => true,
            (Some(address), Ok(network)) => network.contains(&address),
            (Some(address), Err(_)) => bare.parse() == Ok(address),
            (None, _) => name.strip_suffix(bare).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(setting: &str, variables: &[(&str, &str)], url: &str) -> String {
        match choose(setting, &variables.iter().copied().collect(), &Url::parse(url).unwrap()) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| shown(&proxy)),
            Err(cause) => cause,
        }
    }

    #[test]
    fn the_setting_comes_before_the_variables() {
        let env =
            [("HTTPS_PROXY", "me:pw@secure:1"), ("all_proxy", "socks5h://any:2"), ("NO_PROXY", "b.example")];
        assert_eq!(route("env", &env, "https://a.example"), "http://secure:1");
        assert_eq!(route("env", &env, "http://a.example"), "socks5h://any:2");
        assert_eq!(route("env", &env, "http://b.example"), "direct");
        assert_eq!(route("env", &[], "http://a.example"), "direct");
        assert_eq!(route("direct", &env, "https://a.example"), "direct");
        assert_eq!(route("socks5://fixed:3", &env, "http://b.example"), "socks5://fixed:3");
        let wrong = route("env", &[("ALL_PROXY", "socks4://me:pw@old:4")], "http://a.example");
        assert!(wrong.starts_with("`ALL_PROXY` is not an http") && !wrong.contains("pw"), "{wrong}");
    }

    #[test]
    fn no_proxy_takes_domains_ports_addresses_and_networks() {
        let list = ".A.example, b.example:8080,10.0.0.0/8 ::1,127.0.0.1,*.c.example";
        let is_direct = |host: &str| is_exempt(list, &Url::parse(&format!("http://{host}")).unwrap());
        for host in [
            "a.example",
            "x.a.example",
            "b.example:8080",
            "10.9.8.7",
            "[::1]:3",
            "127.0.0.1:9",
            "x.c.example",
        ] {
            assert!(is_direct(host), "{host}");
        }
        for host in ["xa.example", "b.example", "11.0.0.1", "127.0.0.11", "example"] {
            assert!(!is_direct(host), "{host}");
        }
    }
}
