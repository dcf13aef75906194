use std::fs;
use std::os::unix::fs::PermissionsExt;

use prill_policy::Policy;
use prill_protocol::Command;
use prill_skills::{Scope, body_of};

use crate::Machine;

fn body(name: &str) -> String {
    let machine = Machine::default();
    body_of(machine.scan().0.named(name).unwrap(), &machine.config()).unwrap()
}

fn blocks<'a>(body: &'a str, fence: &'a str) -> Vec<&'a str> {
    body.split(fence).skip(1).map(|rest| rest.split_once("\n```").unwrap().0).collect()
}

/// What is between single backticks, outside the blocks.
fn spans(body: &str) -> impl Iterator<Item = &str> {
    body.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2))
}

#[test]
fn each_is_a_valid_skill_whose_files_are_there_once_it_is_loaded() {
    let machine = Machine::default();
    let (library, config) = (machine.scan().0, machine.config());
    assert!(library.skills().len() == 17 && !machine.0.home().join("skills").exists());
    for skill in library.skills() {
        let body = body_of(skill, &config).unwrap();
        assert!((1500..8000).contains(&body.len()), "{} has {} bytes", skill.name, body.len());
        assert!(skill.description.len() <= 120 && !skill.description.contains(": "), "{}", skill.name);
        for rest in body.replace("\\${", "").split("${SKILL_DIR}/").skip(1) {
            let script = skill.folder().join(rest.split_once('"').unwrap().0);
            let is_program = fs::metadata(&script).unwrap().permissions().mode() & 0o100 != 0;
            assert!(is_program || script.extension().is_some(), "{script:?}");
        }
        machine.skill("project/.agents/skills/copy", fs::read(&skill.file).unwrap());
        let copy = machine.scan().0.named(&skill.name).unwrap().clone();
        assert_eq!((copy.scope, &copy.description), (Scope::Workspace, &skill.description));
    }
    assert_eq!(machine.scan().0.candidates().len(), 18, "an unpacked skill is not the user's");
}

#[test]
fn a_damaged_script_is_mended_and_a_home_that_cannot_be_written_stops_only_skills_with_scripts() {
    let machine = Machine::default();
    let (library, config) = (machine.scan().0, machine.config());
    let (pdf, review) = (library.named("pdf").unwrap(), library.named("code-review").unwrap());
    let script = pdf.folder().join("scripts/py");
    machine.0.write(&script, "damaged");
    body_of(pdf, &config).unwrap();
    assert!(fs::read_to_string(script).unwrap().starts_with("#!/bin/sh"));

    fs::remove_dir_all(machine.0.home().join("skills")).unwrap();
    machine.0.write(machine.0.home().join("skills"), "a file");
    assert!(body_of(pdf, &config).unwrap_err().contains("cannot be written"));
    assert!(body_of(review, &config).is_ok());
}

#[test]
fn the_examples_in_prill_config_load_with_no_warning() {
    let (body, keys) = (body("prill-config"), prill_config::describe());
    let examples = blocks(&body, "```yaml\n");
    assert_eq!(examples.len(), 7);
    for example in examples {
        let machine = Machine::default();
        machine.0.set(example);
        let (config, problems) = machine.load_in(&machine.0.project());
        assert_eq!((problems, Policy::new(&config).1), (vec![], vec![]), "{example}");
        // A key that nothing reads loads too, but is not described.
        for section in
            example.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split_once(':'))
        {
            assert!(keys.iter().any(|key| key.key.starts_with(section.0)), "{section:?}");
        }
    }
    let is_key = |span: &&str| {
        span.split_once('.')
            .is_some_and(|(top, _)| keys.iter().any(|key| key.key.starts_with(&format!("{top}."))))
    };
    let named = Vec::from_iter(spans(&body).filter(is_key));
    assert!(
        !named.is_empty() && named.iter().all(|name| keys.iter().any(|key| key.key == *name)),
        "{named:?}"
    );
}

#[test]
fn every_slash_command_that_one_names_exists() {
    for name in ["prill-config", "skill-creator", "skill-installer"] {
        let body = body(name);
        let commands =
            Vec::from_iter(spans(&body).filter_map(Command::split).filter(|(name, _)| *name != "NAME"));
        assert!(
            !commands.is_empty() && commands.iter().all(|(name, _)| Command::named(name).is_some()),
            "{commands:?}"
        );
    }
}

#[test]
fn the_example_in_skill_creator_is_a_skill() {
    let machine = Machine::default();
    machine.skill("project/.agents/skills/release-notes", blocks(&body("skill-creator"), "```markdown\n")[0]);
    assert_eq!(machine.scan().0.named("release-notes").unwrap().scope, Scope::Workspace);
}
