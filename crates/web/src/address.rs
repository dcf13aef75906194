//! Which addresses are on the user's own machine or network. Nothing here does I/O.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

const LOCAL_ENDINGS: [&str; 6] = [".local", ".localdomain", ".internal", ".lan", ".home", ".home.arpa"];

static NETWORKS: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    let rows = include_str!("../data/networks.txt").lines().filter(|line| !line.starts_with('#'));
    let rows = rows.filter_map(|line| line.split_once(' '));
    rows.map(|(network, kind)| (network.parse().expect("networks.txt is valid"), kind)).collect()
});

/// Such as `loopback`. `None` for an address on the public internet.
fn private_kind(address: IpAddr) -> Option<&'static str> {
    let address = match address {
        IpAddr::V6(outer) => carried(outer).map_or(address, IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    NETWORKS.iter().find(|(network, _)| network.contains(&address)).map(|(_, kind)| *kind)
}

/// The IPv4 address that packets end up at, with a mapped, NAT64 or 6to4 address.
fn carried(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}

/// The addresses that a URL gives with no look-up. The parser has read every spelling of a number.
pub fn given(url: &Url) -> Option<Vec<IpAddr>> {
    match url.host()? {
        Host::Ipv4(address) => Some(vec![address.into()]),
        Host::Ipv6(address) => Some(vec![address.into()]),
        Host::Domain(_) => {
            let is_localhost = name(url).rsplit('.').next() == Some("localhost");
            is_localhost.then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
        }
    }
}

/// One private address among public ones is enough, since any of them may be connected to.
pub fn why_private(url: &Url, addresses: &[IpAddr]) -> Option<String> {
    let (address, kind) = addresses.iter().find_map(|it| Some((it, private_kind(*it)?)))?;
    Some(match url.domain() {
        Some(_) => format!("{} is at {address}, a {kind} address", name(url)),
        None => format!("{address} is a {kind} address"),
    })
}

/// For a name that someone else will look up.
pub fn why_local_name(url: &Url) -> Option<String> {
    let name = url.domain().map(|_| name(url))?;
    let is_local = !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    is_local.then(|| format!("{name} is a name on a private network"))
}

pub fn name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// With the port, unless that is the scheme's own.
pub fn host(url: &Url) -> String {
    url.port().map_or_else(|| name(url).to_owned(), |port| format!("{}:{port}", name(url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(host: &str) -> Url {
        Url::parse(&format!("http://{host}/")).unwrap()
    }

    fn kind(host: &str) -> Option<&'static str> {
        private_kind(given(&url(host)).unwrap_or_else(|| panic!("{host} is no address"))[0])
    }

    #[test]
    fn a_private_address_is_known_in_every_spelling() {
        for (expected, hosts) in [
            (
                "loopback",
                "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.01 0x7f.1 127.255.0.9. １２７。0。0。1",
            ),
            (
                "loopback",
                "[::1] [::ffff:127.0.0.1] [::ffff:7f00:1] [64:ff9b::7f00:1] [2002:7f00:1::] %31%32%37.0.0.1",
            ),
            ("loopback", "localhost LOCALHOST. app.localhost public.example@127.0.0.1"),
            ("local", "0 0.0.0.0 [::] [::ffff:0.0.0.0]"),
            (
                "private",
                "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 3232235777 [fd00:ec2::254] [fec0::1]",
            ),
            ("private", "[64:ff9b::10.1.2.3] [64:ff9b:1::808:808]"),
            ("link-local", "169.254.169.254 0251.0376.0251.0376 2852039166 [fe80::1] [64:ff9b::a9fe:a9fe]"),
            ("carrier-grade NAT", "100.64.0.0 100.100.100.200 100.127.255.255"),
            ("multicast", "224.0.0.1 [ff02::1]"),
            (
                "reserved",
                "255.255.255.255 198.18.0.1 192.0.0.192 [::127.0.0.1] [::ffff:0:7f00:1] [2001::7f00:1]",
            ),
        ] {
            for host in hosts.split(' ') {
                assert_eq!(kind(host), Some(expected), "{host}");
            }
        }
    }

    #[test]
    fn the_neighbours_of_private_ranges_are_public() {
        let hosts = "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 169.255.0.0 \
                     128.0.0.0 223.255.255.255 [2606:4700::1] [2001:200::1] [::ffff:11.0.0.0] [64:ff9b::11.0.0.0]";
        for host in hosts.split(' ') {
            assert_eq!(kind(host), None, "{host}");
        }
        assert_eq!(given(&url("localhost.example")).or(given(&url("127.0.0.1.example"))), None);
    }

    #[test]
    fn one_private_address_makes_a_name_private() {
        let addresses = ["11.0.0.1", "10.0.0.1"].map(|it| it.parse().unwrap());
        assert_eq!(why_private(&url("a.example"), &addresses[..1]), None);
        assert_eq!(
            why_private(&url("a.example."), &addresses).unwrap(),
            "a.example is at 10.0.0.1, a private address"
        );
    }

    #[test]
    fn some_names_are_private_by_their_form() {
        let hosts = ["wiki", "printer.local.", "a.b.internal", "internal.example", "[2606:4700::1]"];
        assert_eq!(hosts.map(|it| why_local_name(&url(it)).is_some()), [true, true, true, false, false]);
    }
}
