use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use prill_config::{Connection, Credentials};
use prill_protocol::Secret;

use crate::Machine;

const FILE: &str = "user/.prill/credentials";

fn connection(key: &str) -> Connection {
    Connection { api_key: Some(Secret::new(key)), base_url: Some("http://host".into()), model: None }
}

#[test]
fn a_saved_connection_comes_back_and_is_private() {
    let machine = Machine::new();
    let home = machine.config().home;
    assert_eq!(Credentials::load(&home).unwrap(), Credentials::default());
    for (provider, key) in [("a", "old"), ("b", "other"), ("a", "new")] {
        Credentials::save(&home, provider, connection(key)).unwrap();
    }
    let saved = Credentials::load(&home).unwrap();
    assert_eq!(
        ["a", "b", "c"].map(|name| saved.get(name).cloned()),
        [Some(connection("new")), Some(connection("other")), None]
    );
    assert_eq!(saved.last_connected(), Some("a"));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(home.path()), mode(&home.credentials_file())), (0o700, 0o600));
}

#[test]
fn saves_at_the_same_time_all_survive() {
    let machine = Machine::new();
    let home = &machine.config().home;
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    std::thread::scope(|scope| {
        for name in names {
            scope.spawn(move || Credentials::save(home, name, connection(name)).unwrap());
        }
    });
    let saved = Credentials::load(home).unwrap();
    assert_eq!(names.map(|name| saved.get(name).cloned()), names.map(|name| Some(connection(name))));
}

#[test]
fn a_file_that_cannot_be_understood_is_kept_and_not_quoted() {
    let damaged = ":1: the file is damaged; mend it, or move it away and connect again.";
    for (text, expected) in [
        (r#"{"version": 1, "providers": {"a": {"api_key": "hunt"#, damaged),
        (r#"{"version": 1, "providers": {"a": "hunter2"}}"#, damaged),
        (r#"{"version": 2}"#, ": a newer prill wrote it (format 2); update prill."),
    ] {
        let machine = Machine::new().file(FILE, text);
        let home = machine.config().home;
        let error = Credentials::save(&home, "b", connection("k")).unwrap_err();
        assert_eq!(machine.short(error), format!("{FILE}{expected}"));
        assert_eq!(fs::read_to_string(home.credentials_file()).unwrap(), text);
    }
}

#[test]
fn a_linked_file_stays_a_link() {
    let machine = Machine::new().file("vault/keys", "").link(FILE, "vault/keys");
    let home = machine.config().home;
    Credentials::save(&home, "a", connection("k")).unwrap();
    assert!(home.credentials_file().is_symlink());
    assert_eq!(Credentials::load(&home).unwrap().get("a"), Some(&connection("k")));
}
