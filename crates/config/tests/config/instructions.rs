use prill_config::Problem;
use prill_config::instructions::{self, Instructions};

use crate::{Machine, saved_forms};

/// Each file as `path: text`, and then each problem.
fn listed(machine: &Machine, (files, problems): (Vec<Instructions>, Vec<Problem>)) -> Vec<String> {
    let files = files.iter().map(|file| machine.short(format!("{}: {}", file.path.display(), file.text)));
    files.chain(machine.shown(&problems)).collect()
}

fn at_start(machine: &Machine) -> Vec<String> {
    listed(machine, instructions::at_start(&machine.config()))
}

fn tree() -> Machine {
    Machine::new()
        .file("AGENTS.md", "above")
        .file("user/.prill/AGENTS.md", "mine")
        .file("repo/AGENTS.md", "root")
        .file("repo/CLAUDE.md", "shadowed")
        .file("repo/a/AGENTS.md", " \n")
        .file("repo/a/CLAUDE.md", "fallback")
        .file("repo/a/b/AGENTS.md", "deep")
        .file("repo/.git/AGENTS.md", "git")
        .file("out/AGENTS.md", "outside")
}

#[test]
fn the_users_file_comes_first_and_then_the_projects_from_the_root_down() {
    assert_eq!(
        at_start(&tree().cwd("repo/a")),
        ["user/.prill/AGENTS.md: mine", "repo/AGENTS.md: root", "repo/a/CLAUDE.md: fallback"]
    );
    assert_eq!(at_start(&tree().cwd("user/.prill")), ["user/.prill/AGENTS.md: mine"]);
}

#[test]
fn a_path_is_governed_by_the_folders_above_it_within_the_project() {
    let machine = tree().link("repo/exit", "out").link("alias", "repo");
    let governing = |path: &str| listed(&machine, instructions::governing(&machine.config(), path.as_ref()));
    let absolute = machine.root.join("alias/a/b/x.rs");
    for path in ["a/b", "a/b/AGENTS.md", "a/b/new/new.rs", "absent/../a/./b/x", absolute.to_str().unwrap()] {
        assert_eq!(governing(path), ["repo/a/CLAUDE.md: fallback", "repo/a/b/AGENTS.md: deep"], "{path}");
    }
    for path in [".", "x.rs", "a/../x.rs", "../out/x", "absent/../../out/x", "exit/x", ".git/HEAD"] {
        assert_eq!(governing(path), [""; 0], "{path}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for bytes in saved_forms("# Für Müller\nBe brief.\n") {
        let machine = Machine::new().file("repo/AGENTS.md", bytes);
        assert_eq!(at_start(&machine), ["repo/AGENTS.md: # Für Müller\nBe brief."]);
    }
}

#[test]
fn a_long_file_is_cut_visibly_between_characters() {
    let whole = "a".repeat(32 << 10);
    assert_eq!(
        at_start(&Machine::new().file("repo/AGENTS.md", &whole)),
        [format!("repo/AGENTS.md: {whole}")]
    );
    for count in [11_000, 500_000] {
        assert_eq!(
            at_start(&Machine::new().file("repo/AGENTS.md", "語".repeat(count))),
            [
                &format!("repo/AGENTS.md: {}\n[Cut at 32 KiB. The file has more.]", "語".repeat(10_922)),
                "Warning repo/AGENTS.md: only its first 32 KiB are sent to the model; shorten it."
            ]
        );
    }
}

#[test]
fn what_is_not_a_text_file_is_skipped() {
    let machine = Machine::new().fifo("repo/AGENTS.md").file("repo/CLAUDE.md", b"\xff\0");
    let expected = [
        "Warning repo/AGENTS.md: it is not a regular file; put a text file in its place.",
        "Warning repo/CLAUDE.md: it is not text; save it as UTF-8.",
    ];
    assert_eq!(at_start(&machine), expected);
}

#[test]
fn a_projects_link_may_lead_only_to_its_ordinary_files() {
    let linked = |name, target| at_start(&Machine::new().file(target, "text").link(name, target));
    assert_eq!(linked("repo/AGENTS.md", "repo/docs/rules.md"), ["repo/AGENTS.md: text"]);
    assert_eq!(linked("user/.prill/AGENTS.md", "dotfiles/rules.md"), ["user/.prill/AGENTS.md: text"]);
    assert_eq!(
        linked("repo/AGENTS.md", "user/notes"),
        [
            "Warning repo/AGENTS.md: it is a link that leads out of the project, so it was skipped; copy the file in."
        ]
    );
    for target in ["repo/.env", "repo/app/.env.local", "repo/.git/config"] {
        let reason =
            "it is a link to a `.env` file or into `.git`, so it was skipped; make it a file of its own";
        assert_eq!(linked("repo/AGENTS.md", target), [format!("Warning repo/AGENTS.md: {reason}.")]);
    }
}
