use std::fs;
use std::os::unix::fs::PermissionsExt;

use prill_config::{TrustState, edit, remember_theme, remembered_theme};
use serde_json::{Value, json};

use crate::{Machine, PROJECT, USER, saved_forms};

/// The file after `key` is set, or removed. A refusal must leave it as it was.
fn edited(before: impl AsRef<[u8]>, key: &str, value: Option<Value>) -> Result<Vec<u8>, String> {
    let machine = Machine::with_settings(&before);
    let (file, key) = (machine.place(USER), key.split('.').collect::<Vec<_>>());
    let result = value.map_or_else(|| edit::remove(&file, &key), |value| edit::set(&file, &key, &value));
    let after = fs::read(&file).unwrap();
    assert!(result.is_ok() || after == before.as_ref());
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    result.map(|()| after).map_err(|error| machine.short(error))
}

#[track_caller]
fn check(before: &str, key: &str, value: Option<Value>, after: &str) {
    assert_eq!(edited(before, key, value).map(|bytes| String::from_utf8(bytes).unwrap()), Ok(after.into()));
}

#[test]
fn only_the_value_is_rewritten() {
    for (before, after) in [
        ("", "a:\n  b: x\n"),
        ("# é", "# é\na:\n  b: x\n"),
        ("---\n", "---\na:\n  b: x\n"),
        ("a:\n  b:   'é' # why\n  c: 1.10\n", "a:\n  b:   x # why\n  c: 1.10\n"),
        ("a:\n  b: 'x'", "a:\n  b: 'x'"),
        ("a:\n  b: # why\n", "a:\n  b: x # why\n"),
        ("a: # why\nz: 1\n", "a: # why\n  b: x\nz: 1\n"),
        ("a: {} # why\n", "a: # why\n  b: x\n"),
        ("a:\n   c: 1 # c\n\n# z\nz: 1\n", "a:\n   c: 1 # c\n   b: x\n\n# z\nz: 1\n"),
        ("z:\n    y: 1\n...\n", "z:\n    y: 1\na:\n    b: x\n...\n"),
        ("a:\n  c: |\n    one\n    # two\n\nz: 1\n", "a:\n  c: |\n    one\n    # two\n  b: x\n\nz: 1\n"),
        ("a:\n  b: >\n    one\n  c: 1\n", "a:\n  b: x\n  c: 1\n"),
        ("a:\n  c:\n  - 1\n  -\nz: 1\n", "a:\n  c:\n  - 1\n  -\n  b: x\nz: 1\n"),
        ("a: {c: [1], b: y} # why\n", "a: {c: [1], b: x} # why\n"),
        ("{\"a\": {\"c\": 1,}}\n", "{\"a\": {\"c\": 1, b: x,}}\n"),
        ("x-a: &a {b: 1}\na:\n  <<: *a\n", "x-a: &a {b: 1}\na:\n  <<: *a\n  b: x\n"),
        ("x-a: &a {c: 1}\na: *a\n", "x-a: &a {c: 1}\na:\n  c: 1\n  b: x\n"),
        ("a:\n\u{a0}\u{a0}b:\u{a0}y\n", "a:\n\u{a0}\u{a0}b:\u{a0}x\n"),
    ] {
        check(before, "a.b", Some(json!("x")), after);
    }
}

#[test]
fn a_list_keeps_the_items_that_stay_with_their_comments() {
    let before = "rules: # all\n# first\n- {a: 1}\n# second\n- b: 2 # why\n  c: 3\nz: 1\n";
    let (first, second, new) = (json!({"a": 1}), json!({"b": 2, "c": 3}), json!({"d": "git *", "e": [1]}));
    let lines = "- d: \"git *\"\n  e: [1]\n";
    check(before, "rules", Some(json!([first, second, new])), &before.replace("z:", &format!("{lines}z:")));
    check(before, "rules", Some(json!([new, first, second])), &before.replace("# f", &format!("{lines}# f")));
    check(before, "rules", Some(json!([second])), &before.replace("- {a: 1}\n", ""));
    check(before, "rules", Some(json!([])), "rules: [] # all\n# first\n# second\nz: 1\n");
    check("rules: []\n", "rules", Some(json!([first])), "rules:\n  - a: 1\n");
    check("rules: ['a', b, c]\n", "rules", Some(json!(["a", "c", "no"])), "rules: ['a', c, \"no\"]\n");
}

#[test]
fn a_key_is_removed_alone() {
    for (before, after) in [
        ("a:\n  # above\n  b:\n    - 1\n  c: 2 # c\n", "a:\n  # above\n  c: 2 # c\n"),
        ("a: # why\n  b: 1\nz: 1\n", "a: {} # why\nz: 1\n"),
        ("a: {b: 1, c: 2}\n", "a: {c: 2}\n"),
        ("a: {c: 2, b: 1}\n", "a: {c: 2}\n"),
        ("a: {b: 1,}\n", "a: {}\n"),
        ("a: 1", "a: 1"),
        ("z: 1", "z: 1"),
    ] {
        check(before, "a.b", None, after);
    }
    check("# top\na: 1\n", "a", None, "# top\n");
}

#[test]
fn a_file_stays_as_it_was_saved() {
    let before = saved_forms("# Müller für Köln\nui:\n  theme: old\n");
    let after = saved_forms("# Müller für Köln\nui:\n  theme: new\n  mouse: false\n");
    for (index, before) in before.iter().enumerate() {
        let expected = &after[if index == 1 { 0 } else { index }];
        assert_eq!(
            edited(before, "ui", Some(json!({"theme": "new", "mouse": false}))).as_ref(),
            Ok(expected)
        );
    }
}

#[test]
fn what_cannot_be_changed_alone_is_refused() {
    let entangled = "the change would also touch an anchor, an alias or a comment; make it in an editor";
    for (before, value, reason) in [
        ("a: &a\n  b: 1\nz: *a\n", Some(json!(2)), entangled),
        ("x: &a {b: 1}\na:\n  <<: *a\n", None, entangled),
        ("a: {c: 1, # why\n  b: 2}\n", None, entangled),
        ("a: text\n", Some(json!(2)), "`a` is not a map of keys; correct it"),
        ("- a\n", Some(json!(2)), "it is not a map of keys; correct it"),
        ("a: 1\na: 2\n", None, "on line 2, `a` is already set on line 1; join the two or remove one"),
        ("\u{7f}ELF\x02\x01\0\0\0", Some(json!(2)), "it is not text; save it as UTF-8"),
    ] {
        assert_eq!(edited(before, "a.b", value), Err(format!("{USER} was not changed: {reason}.")));
    }
}

#[test]
fn links_and_modes_are_kept() {
    let machine = Machine::new().link(USER, "dotfiles/prill.yaml");
    let (link, target) = (machine.place(USER), machine.root.join("dotfiles/prill.yaml"));
    let mode = || fs::metadata(&target).unwrap().permissions().mode() & 0o777;
    edit::set(&link, &["a"], &json!(1)).unwrap();
    assert_eq!(mode(), 0o600);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o664)).unwrap();
    edit::set(&link, &["a"], &json!(2)).unwrap();
    assert_eq!((link.is_symlink(), mode()), (true, 0o664));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(edit::set(&link, &["a"], &json!(3)).unwrap_err().to_string().contains("read-only"));
    assert_eq!(fs::read_to_string(&target).unwrap(), "a: 2\n");
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let machine = Machine::new();
    let file = &machine.place(USER);
    std::thread::scope(|scope| {
        for key in ["a", "b", "c", "d"] {
            scope.spawn(move || edit::set(file, &[key], &json!(1)).unwrap());
        }
    });
    assert_eq!(fs::read_to_string(file).unwrap().lines().count(), 4);
}

fn any_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    const TEXTS: [&str; 14] = [
        "a",
        "b",
        "",
        "1.10",
        "null",
        "x: y",
        " #",
        "é\n\t\"\\",
        "<<",
        "- a",
        "“a”",
        "a:\u{a0}\u{85}",
        "*",
        "nan",
    ];
    let text = |random: &mut fastrand::Rng| TEXTS[random.usize(..TEXTS.len())];
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => [json!(null), json!(true), json!(-3), json!(0.5)][random.usize(..4)].clone(),
        1 | 2 => text(random).into(),
        3 => (0..random.u8(..4)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.u8(..4)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
    }
}

#[test]
fn any_value_reads_back_as_it_was_set() {
    let mut random = fastrand::Rng::with_seed(5);
    for start in ["# kept\n", "app: {extra_body: {a: [1, {b: 2}]}} # kept\n"] {
        let machine = Machine::with_settings(start);
        let file = machine.place(USER);
        for _ in 0..150 {
            let (key, value) = (["a", "b"][random.usize(..2)], any_value(&mut random, 3));
            // In a list, so that the settings' own merging leaves it whole.
            let (path, list) = (["app", "extra_body", key], json!([value]));
            for value in [&value, &list] {
                let before = fs::read_to_string(&file).unwrap();
                edit::set(&file, &path, value).unwrap_or_else(|error| panic!("{error}\n{before}\n{value}"));
            }
            assert_eq!(machine.config().settings.app.model.extra_body.unwrap()[key], list);
            edit::set(&file, &path, &value).unwrap();
        }
        assert!(fs::read_to_string(&file).unwrap().contains("# kept\n"));
    }
}

fn allow_a_command(machine: &Machine, config: &prill_config::Config) -> (TrustState, usize) {
    let rules = json!([{"tool_name": "run_command", "pattern": "make *", "action": "allow"}]);
    assert_eq!(config.set_in_project(&["approval", "rules"], &rules).unwrap(), machine.root.join(PROJECT));
    let (next, _) = machine.load();
    assert_eq!(config.trust_on_disk(), next.trust.state);
    (next.trust.state, next.settings.approval.rules.len())
}

#[test]
fn a_change_to_a_project_carries_trust_and_never_grants_it() {
    let machine = Machine::new();
    assert_eq!(allow_a_command(&machine, &machine.config()), (TrustState::Trusted, 1));

    let wish = "app: {api_key_command: sh key.sh}\n";
    let with_wish = || Machine::new().file(PROJECT, wish).file("repo/key.sh", "echo 1");
    let machine = with_wish();
    assert_eq!(allow_a_command(&machine, &machine.load().0), (TrustState::Untrusted, 0));

    let machine = with_wish();
    let (config, _) = machine.load();
    config.grant_trust().unwrap();
    assert_eq!(allow_a_command(&machine, &config), (TrustState::Trusted, 1));

    for (file, text) in [("repo/key.sh", "echo 2"), (PROJECT, "sandbox: {mode: off}\n")] {
        let machine = with_wish();
        machine.load().0.grant_trust().unwrap();
        let config = machine.config();
        assert_eq!(allow_a_command(&machine.file(file, text), &config), (TrustState::Changed, 0));
    }

    let machine = Machine::new().file(PROJECT, "app: {model: elsewhere/m}\n");
    assert_eq!(allow_a_command(&machine, &machine.config()), (TrustState::Untrusted, 0));
}

#[test]
fn a_project_cannot_send_the_change_elsewhere() {
    for (link, target) in
        [(PROJECT, USER), (PROJECT, "new"), ("repo/.prill", "user/.prill"), ("repo/.prill", "new")]
    {
        let machine = Machine::with_settings("{}").link(link, target);
        let error = machine.load().0.set_in_project(&["ui", "mouse"], &json!(false)).unwrap_err();
        assert!(error.to_string().contains("it is a link"), "{error}");
        assert_eq!(fs::read_to_string(machine.place(USER)).unwrap(), "{}");
        assert!(!machine.root.join("new").exists());
    }
}

#[test]
fn looks_and_lower_limits_need_no_trust() {
    let needs_trust = |text| {
        let user = "models: {profiles: {small: {model: m}}}\ngoal: {default_token_budget: 100}";
        Machine::with_settings(user).file(PROJECT, text).load().0.trust.state != TrustState::NotNeeded
    };
    for text in [
        "ui: {theme: nord, verbosity: debug, mouse: false, notification_threshold: debug}",
        "goal: {default_token_budget: 99, max_stalled_turns: 2}\nagents: {max_depth: 0, max_running: 4}",
        "models: {active_sub: small}",
    ] {
        assert!(!needs_trust(text), "{text}");
    }
    for text in [
        "ui: {theme: ../x}",
        "ui: {keys: {submit: [y]}}",
        "ui: {show_tool_args: false}",
        "ui: {notification_threshold: error}",
        "cli: {history_file: x}",
        "goal: {default_token_budget: 101}",
        "goal: {default_token_budget: null}",
        "goal: {max_stalled_turns: 4}",
        "agents: {max_depth: 2}",
        "models: {active_sub: elsewhere/m}",
    ] {
        assert!(needs_trust(text), "{text}");
    }
}

#[test]
fn a_theme_is_remembered() {
    let machine = Machine::new();
    let home = machine.config().home;
    assert_eq!(remembered_theme(&home), None);
    remember_theme(&home, "Rosé Pine").unwrap();
    assert_eq!(remembered_theme(&home).as_deref(), Some("Rosé Pine"));
}
