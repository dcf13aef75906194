use prill_config::{Connection, Credentials, known_secrets};
use prill_protocol::Secret;

use crate::Machine;

const RANDOM: &str = "9fQ2xLm7Rb4Vz8Kc1Ws6Yd3H";

fn secrets(machine: &Machine) -> Vec<String> {
    let deeper = ["repo/service/.env", "repo/service/.env.sample"].map(|name| machine.root.join(name));
    known_secrets(&machine.config(), &|name| name == "VENDOR", &deeper)
}

fn of_line(line: &str) -> Vec<String> {
    secrets(&Machine::new().file("repo/.env", line))
}

#[test]
fn every_place_is_searched() {
    let machine = Machine::with_settings(
        "app: {api_key: one-k7x1, api_key_env: CHOSEN, extra_body: {auth: {token: two-k7x1}, stop: end-k7x1}}
models: {profiles: {p: {base_url: 'http://u:three-k7x1@host/v1'}, local: {api_key: lm-studio}}}
providers: [{name: p, api_key: four-k7x1, headers: {Authorization: Bearer five-k7x1, X-Title: prill-v2.0}}]",
    )
    .env(&[("CHOSEN", "six-k7x1"), ("VENDOR", "seven-k7x1"), ("GH_TOKEN", "eight-k7x1"), ("BUILD", RANDOM)])
    .file("user/.prill/.env", "VENDOR=nine-k7x1")
    .file("repo/.env.local", "SECRET=ten-k7x1")
    .file("repo/app/.env", "SECRET=eleven-k7x1\nA_SECRET=copied-k7x1")
    .file("repo/service/.env", "SECRET=twelve-k7x1")
    .file("repo/.env.example", "SECRET=example-k7x1\nA_SECRET=copied-k7x1")
    .file("repo/service/.env.sample", "SECRET=sample-k7x1")
    .fifo("repo/.env.pipe")
    .cwd("repo/app");
    let connection = Connection { api_key: Some(Secret::new("saved-k7x1")), ..Connection::default() };
    Credentials::save(&machine.config().home, "p", connection).unwrap();
    let expected = "three one six two four five saved eight seven nine ten eleven twelve";
    assert_eq!(secrets(&machine), expected.split(' ').map(|word| format!("{word}-k7x1")).collect::<Vec<_>>());
}

#[test]
fn a_secret_is_known_by_its_name_or_its_form() {
    for (name, value) in [
        ("DB_PASSWORD", "hunter2"),
        ("DB_PASS", "correct-horse-battery-staple"),
        ("JWT_SECRET", "kjhgfdsaqwertzuiop"),
        ("SMTP_PASSWORD", "abcd efgh ijkl mnop"),
        ("API_KEY", "4820193857261049"),
        ("AWS_SECRET_ACCESS_KEY", "/Jx7Qm+K2bVd/Rt9LwZp4Hc8NfY1gS6uE3aT0oXi"),
        ("SIGNING_KEY", "a81f03c2-77de"),
        ("STRIPE", RANDOM),
        ("NEXT_PUBLIC_VENDOR", "sk-9fQ2xLm7Rb4Vz8Kc1Ws6"),
    ] {
        assert_eq!(of_line(&format!("export {name}='{value}'")), [value]);
    }
    assert_eq!(of_line(r#"PASSWORD="k7\"x1z""#), [r#"k7"x1z"#, r#"k7\"x1z"#]);
}

#[test]
fn only_the_secret_part_of_a_larger_value_is_taken() {
    assert_eq!(of_line("DATABASE_URL=postgres://app:k7%40x1z@db:5432/app"), ["k7%40x1z", "k7@x1z"]);
    assert_eq!(of_line("CACHE=redis://:k7@x/1z@cache,redis://:other-k7@b"), ["k7@x/1z", "other-k7"]);
    assert_eq!(of_line("DB=Server=db;User Id=app;Password=k7x1z-q;"), ["k7x1z-q"]);
    for url in
        ["https://@@errors.test/42", "https://chat.test/hooks/T01/@", "https://a.test/?v=2&access_token=@"]
    {
        assert_eq!(of_line(&format!("SOME_URL={}", url.replacen('@', RANDOM, 1))), [RANDOM]);
    }
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{RANDOM}\n-----END PRIVATE KEY-----");
    let escaped = pem.replace('\n', r"\n");
    for value in
        [format!("\"{pem}\""), escaped.clone(), format!(r#"{{"type": "account", "k": "{escaped}"}}"#)]
    {
        assert_eq!(of_line(&format!("SIGNER={value}")), [pem.as_str()]);
    }
}

#[test]
fn ordinary_values_are_never_secrets() {
    let lines = format!(
        "DB=dev\nUSE_AUTH=true\nHOST=localhost\nPORT=5432\nNODE_ENV=development\nDB_PASSWORD=postgres
A_PASSWORD=Elephant\nB_PASSWORD=password123\nSECRET_KEY=dev-secret-key\nAPI_KEY=your_api_key_here
VENDOR=sk-no-key-required\nA_TOKEN=sk-xxxxxxxxxxxxxxxxxxxxxxxx\nB_TOKEN=<paste it>\nC_TOKEN=${{A_TOKEN}}
D_TOKEN=$GH_TOKEN_2\nSORT_KEY=created_at\nTLS_KEY=/etc/ssl/site2.crt\nGOOGLE_CREDENTIALS=keys/gcp1.json
PWD=/home/Ann/Work2\nSECRET_TTL=86400000\nPASSWORD_RESET=30days\nSECRET_NAME=billing-v2-prod
AUTH=https://login.test/oauth2\nDATABASE_URL=postgres://postgres:postgres@localhost:5432/app_dev
REGISTRY=http://localhost:4873/@scope/tool1\nGIT_SHA={RANDOM}\nCLIENT_ID={RANDOM}\nSTRIPE_PUBLIC_KEY=pk_{RANDOM}
MODEL=claude-sonnet-4-5-20250929\nCA=\"-----BEGIN CERTIFICATE-----\n{RANDOM}\""
    );
    assert_eq!(of_line(&lines), [""; 0]);
}

#[test]
fn the_shells_folder_is_no_password() {
    assert_eq!(secrets(&Machine::new().env(&[("PWD", "/Users/JB/ML2")])), [""; 0]);
}

#[test]
fn a_huge_file_cannot_crowd_out_the_users_keys() {
    let lines: String = (0..9000).map(|number| format!("S{number}_SECRET={RANDOM}{number:08}\n")).collect();
    let found = secrets(&Machine::new().env(&[("VENDOR", "own-k7x1")]).file("repo/.env", lines));
    assert_eq!((found[0].as_str(), found.len()), ("own-k7x1", 2048));
}
