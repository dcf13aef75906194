use prill_config::Config;

use crate::{Machine, saved_forms};

const FILE: &str = "user/.prill/.env";

fn variables(config: &Config) -> Vec<(&str, &str)> {
    let names = config.env.names().filter(|name| *name != "HOME");
    names.map(|name| (name, config.env.get(name).unwrap_or_default())).collect()
}

#[test]
fn every_usual_form_is_read_however_it_was_saved() {
    let text = r#"export A=Herr Müller
# comment

  B = two words  # comment
C="quoted # \"in\"\nC:\dir" # comment
D='$A \n'
E=$A${B}#x==
F= # nothing
G="one
two"
H=old
H=new
"#;
    let expected = [
        ("A", "Herr Müller"),
        ("B", "two words"),
        ("C", "quoted # \"in\"\nC:\\dir"),
        ("D", "$A \\n"),
        ("E", "$A${B}#x=="),
        ("F", ""),
        ("G", "one\ntwo"),
        ("H", "new"),
    ];
    for bytes in saved_forms(text) {
        assert_eq!(variables(&Machine::new().file(FILE, bytes).config()), expected);
    }
}

#[test]
fn a_bad_line_costs_only_itself_and_is_not_quoted() {
    let (config, problems) =
        Machine::new().file(FILE, "A='1\n2'\nhunter2\nB=\"hunter2\nC=\"3\"\nD E=4\nF=“5”").load();
    assert_eq!(variables(&config), [("A", "1\n2"), ("C", "3"), ("F", "5")]);
    let malformed = |line| format!("Warning {FILE}:{line}: this line was skipped; write it as NAME=value.");
    let misquoted = format!(
        "Warning {FILE}:4: this line was skipped because its quotes do not pair up; put the whole value in one pair."
    );
    assert_eq!(problems, [malformed(3), misquoted, malformed(6)]);
}

#[test]
fn the_process_wins_and_a_projects_file_is_not_read() {
    let machine = Machine::new()
        .file(FILE, "A=file\nB=file\nMAX_TOKENS=7")
        .file("repo/.env", "DB=dev")
        .file("repo/.prill/.env", "DB=dev")
        .env(&[("A", "process"), ("B", "")]);
    let config = machine.config();
    assert_eq!(variables(&config), [("A", "process"), ("B", "file"), ("MAX_TOKENS", "7")]);
    assert_eq!(config.settings.app.model.max_tokens, Some(7));
}
