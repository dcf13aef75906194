use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use prill_remote::ssh::Address;

#[test]
fn each_part_of_an_address_goes_to_its_own_argument() {
    for (origin, rest, arguments, path) in [
        ("ssh://box", "/srv/app", "-- box", "/srv/app"),
        ("ssh://me@10.0.0.1:2222", "/~/app", "-l me -p 2222 -- 10.0.0.1", "~/app"),
        ("ssh://me@corp.example@my_alias", "/~", "-l me@corp.example -- my_alias", "~"),
        ("ssh://[::1]", "/", "-- ::1", "/"),
        ("ssh://me@[fe80::1%eth0]:22", "/~me", "-l me -p 22 -- fe80::1%eth0", "/~me"),
        ("ssh://box", "/a b/$(x);'@:%20?#", "-- box", "/a b/$(x);'@:%20?#"),
    ] {
        let address = Address::parse(format!("{origin}{rest}").as_ref()).unwrap();
        assert_eq!((&*address.origin(), &*address.arguments().join(" ")), (origin, arguments));
        assert_eq!(address.path.to_str(), Some(path));
    }
    let latin = Address::parse(OsStr::from_bytes(b"ssh://box/caf\xe9")).unwrap();
    assert_eq!(latin.path.as_os_str().as_bytes(), b"/caf\xe9");
}

#[test]
fn no_option_shell_syntax_or_password_passes_for_a_name() {
    let long = format!("box/{}", "a".repeat(4096));
    for (cause, addresses) in [
        ("a host", &["-oProxyCommand=x/a", "-v/a", "/a", "a b/c", "a;b/c", "`a`/b", "$(a)/b", "a\nb/c"][..]),
        ("a host", &["[::1/a", "[box]/a", "[::1]x/a", "[::1%$a]/b", "::1/a", "é/a"]),
        ("a user", &["-oX=y@box/a", "@box/a", "a'b@box/c"]),
        ("a password", &["me:hunter2@box/a"]),
        ("a port", &["box:/a", "box:0/a", "box:65536/a", "box:+1/a", "box:-1/a", "box:ssh/a"]),
        ("no folder", &["box", ""]),
        ("4096 bytes", &[&long]),
    ] {
        for address in addresses {
            let error = Address::parse(format!("ssh://{address}").as_ref()).unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{address}: {error}");
        }
    }
}
