use serde_json::json;

use crate::{Machine, PROJECT, USER, settings};

#[track_caller]
fn is_error(text: impl AsRef<[u8]>, expected: &str) {
    assert_eq!(Machine::with_settings(text).load().1, [format!("Error {USER}:{expected}.")]);
}

#[test]
fn broken_yaml_names_its_line_and_cause() {
    let tab = "this line is indented with a tab, which YAML forbids; use spaces";
    is_error("app:\n\tmodel: m\n", &format!("2: {tab}"));
    is_error("app:\n  model: m\n\tprovider: p\n", &format!("3: {tab}"));
    is_error("app: {}\nui:\napp:\n", "3: `app` is already set on line 1; join the two or remove one");
    is_error("app:\n---\nui:\n", "3: a second YAML document starts here; remove the `---` above it");
    is_error("```yaml\napp:\n```", "1: this is a Markdown fence, not YAML; remove it");
    is_error(
        "app: {model: \"C:\\my\"}",
        "1: a backslash in double quotes starts an escape; use single quotes",
    );
    is_error(
        "app: {api_key: !env KEY}",
        "1: YAML tags are not read; put a value that starts with `!` in quotes",
    );
    is_error("app: {<<: 1}", "1: `<<` merges only maps; give it an alias of one");
    is_error("- app", "1: the file must be a map of `key: value` lines; change it or remove it");
    is_error(
        "app:\n  model:m",
        "1: `app` must be a map of `key: value` lines; check for a space after each colon",
    );
    is_error(
        "app:\n  model: m\n    provider: p",
        "3: this is not valid YAML (mapping values are not allowed in this context); \
         check the indentation, colons and quotes here and just above",
    );
}

#[test]
fn a_value_of_the_wrong_type_or_size_is_an_error() {
    let wrong = |section: &str, key: &str, values: &[&str], kind: &str| {
        for value in values {
            let expected = format!("2: `{section}.{key}` must be {kind}; change it or remove it");
            is_error(format!("{section}:\n  {key}: {value}"), &expected);
        }
    };
    let counts = ["0", "-1", "1.5", "many", "8,192", "128.000", "99999999999999999999", "[1]"];
    wrong("app", "max_tokens", &counts, "a whole number from 1 to 2000000000");
    let seconds = ["0", "-1", ".nan", "NaN", ".inf", "inf", "1e300", "30s"];
    wrong("retry", "idle_timeout_seconds", &seconds, "a number from 0.001 to 2592000");
    wrong("shell", "timeout_seconds", &seconds, "a number from 0.001 to 2592000");
    wrong("app", "temperature", &["2.1", "0,7"], "a number from 0 to 2");
    wrong("app", "tool_calls", &["yes"], "one of auto, native, text");
    wrong("session", "auto_save", &["maybe"], "true or false");
    is_error("app: {model: [m]}", "1: `app.model` must be text; put the value in quotes");
    is_error(
        "discovery:\n  ports:\n  - 1\n  - 65536",
        "4: `discovery.ports.1` must be a whole number from 1 to 65535; change it or remove it",
    );
}

#[test]
fn values_that_do_not_fit_together_are_errors() {
    is_error(
        "models:\n  profiles: {a: , b: }\n  active_main: c",
        "3: `models.active_main` names no profile (`c`); choose one of `a`, `b`",
    );
    is_error(
        "app:\n  price: {input: 1}",
        "2: `app.price` needs both `input` and `output`; add the missing one",
    );
    is_error("providers: [{api_url: u}]", "1: an item of `providers` has no `name`; give it one");
    is_error(
        "app:\n  api_key: ${KEY}",
        "2: `app.api_key` is not expanded; put the variable's name in `api_key_env`",
    );
    is_error(
        "app:\n  api_key_env: gsk_abcdefghijklmnopqrstuvwxyz",
        "2: `app.api_key_env` must be the name of a variable; put the key itself in `api_key`",
    );
}

#[test]
fn all_problems_are_reported_and_the_rest_is_read() {
    let machine =
        Machine::with_settings("app:\n  modle: a\n  provider: p\nmodel: b\nzebra: 1\nweb: {proxi: x}\n")
            .extra("absent.yaml")
            .env(&[("MAX_TOKENS", "lots")])
            .set(&["app.max_rounds", "app.max_rounds=3", "models.profiles.a.modle=m"]);
    let (config, problems) = machine.load();
    let unknown =
        |place: &str, key, advice| format!("Warning {place}: the unknown key `{key}` was ignored; {advice}.");
    assert_eq!(
        problems,
        [
            &unknown(&format!("{USER}:2"), "app.modle", "the nearest known key is `app.model`"),
            &unknown(&format!("{USER}:4"), "model", "the nearest known key is `app.model`"),
            &unknown(&format!("{USER}:5"), "zebra", "`prill config describe` lists the keys"),
            &unknown(&format!("{USER}:6"), "web.proxi", "the nearest known key is `web.proxy`"),
            "Error repo/absent.yaml: there is no such file; check the path given to `--config`.",
            "Error MAX_TOKENS: `app.max_tokens` must be a whole number from 1 to 2000000000; change it or remove it.",
            "Error --set: it takes KEY=VALUE; write it like `--set app.max_tokens=4096`.",
            &unknown(
                "--set",
                "models.profiles.a.modle",
                "the nearest known key is `models.profiles.a.model`"
            ),
        ]
    );
    let expected = json!({"app": {"provider": "p", "max_rounds": 3}, "models": {"profiles": {"a": {}}}});
    assert_eq!(config.settings, settings(expected));
}

#[test]
fn every_input_is_bounded() {
    is_error("#".repeat((1 << 20) + 1), " it is larger than 1 MiB; check that it is the right file");
    is_error(b"\x7fELF\x02\x01\0\0\0\0", " it is not text; save it as UTF-8");
    is_error(
        format!("meta: {}{}", "[".repeat(99), "]".repeat(99)),
        "1: values are nested more than 32 deep; flatten them",
    );
    is_error(format!("{}: 1", "k".repeat(201)), "1: a key here is too long; check for a stray colon");
    is_error("meta: &a [*a]", "1: this alias is inside its own anchor; write the value out");
    let doubling: String = (1..30).map(|n| format!(", &a{n} [*a{0}, *a{0}]", n - 1)).collect();
    is_error(
        format!("meta: [&a0 x{doubling}]"),
        "1: the file holds too much once its aliases are expanded; use fewer values or aliases",
    );
    assert_eq!(
        Machine::new().fifo(PROJECT).load().1,
        [format!("Error {PROJECT}: it is not a regular file; put a text file in its place.")]
    );
    let unknown: String = (0..60).map(|n| format!("key{n}: 1\n")).collect();
    let problems = Machine::with_settings(unknown + "app: 1").load().1;
    assert_eq!(problems[50..], [format!("Error {USER}: 11 more problems are not shown; fix these first.")]);
}

#[test]
fn a_problem_holds_no_secret_and_no_escape_sequence() {
    let texts = [
        "app:\n  api_key: \"hunter2\n",
        "app:\n  api_key:hunter2\n",
        "app: {api_key:hunter2}",
        "app:\n  api_key: hunter2: x\n",
        "app:\n  api_key: *hunter2\n",
        "app:\n  api_key: !hunter2\n",
        "app:\n  api_key: [hunter2]\n",
        "app:\n  max_tokens: hunter2\n",
        "app:\n  sk-hunter2:\n",
        "API_KEY=hunter2",
        "\"\\e[2J\": 1",
    ];
    let files = texts.into_iter().map(Machine::with_settings);
    let flags =
        ["hunter2", "app.api_key='hunter2", "app.api_key:hunter2=="].map(|flag| Machine::new().set(&[flag]));
    for machine in files.chain(flags) {
        let problems = machine.load().1.concat();
        assert!(
            !problems.is_empty() && !problems.contains("hunter2") && !problems.contains('\x1b'),
            "{problems}"
        );
    }
}

#[test]
fn a_damaged_file_never_costs_more_than_named_problems() {
    let whole: Vec<char> = include_str!("files/reuleauxcoder.yaml").chars().collect();
    let pieces =
        [":", "- ", "\n", "\t", "{", "]", "'", "\"", "&a ", "*model", "<<: ", "語", "? ", "~", "''", "|"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut machine = Machine::new();
    for _ in 0..300 {
        let mut text = whole.clone();
        let at = random.usize(..text.len() - 9);
        text.splice(at..at + random.usize(..9), random.choice(pieces).unwrap().chars());
        let text = String::from_iter(text);
        machine = machine.file(USER, &text);
        for problem in machine.load().1 {
            assert!(problem.contains(USER) && !problem.contains("fit together"), "{problem}\n{text}");
        }
    }
}
