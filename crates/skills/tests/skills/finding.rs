use prill_skills::{Library, Scope, body_of};

use crate::{Machine, described, found};

#[test]
fn each_place_outranks_those_before_it() {
    let machine = Machine::default();
    let cwd = machine.0.project().join("a/b");
    std::fs::create_dir_all(&cwd).unwrap();
    machine.skill("project/beside/.agents/skills/pdf", described("not on the way"));
    let places = [
        (".claude", Scope::User),
        (".agents", Scope::User),
        (".prill", Scope::User),
        ("project/.claude", Scope::Workspace),
        ("project/.agents", Scope::Workspace),
        ("project/a/.agents", Scope::Workspace),
        ("project/a/b/.agents", Scope::Workspace),
        ("project/.prill", Scope::Workspace),
    ];
    for (place, scope) in places {
        machine.skill(&format!("{place}/skills/pdf"), described(place));
        let (library, problems) = Library::scan(&machine.load_in(&cwd).0);
        assert_eq!((found(&library), problems), (vec![format!("pdf {scope} {place}")], vec![]));
        assert_eq!(library.skills().len(), 17);
    }
}

#[test]
fn in_the_users_own_folder_their_skills_are_not_a_projects() {
    let machine = Machine::default();
    machine.skill(".agents/skills/mine", described("Mine"));
    assert_eq!(found(&Library::scan(&machine.load_in(&machine.user()).0).0), ["mine user Mine"]);
}

#[test]
fn settings_turn_each_source_off() {
    let machine = Machine::default();
    machine.skill(".agents/skills/mine", described("Mine"));
    machine.skill("project/.agents/skills/ours", described("Ours"));
    machine.0.set("skills: {scan_user: false}");
    assert_eq!(found(&machine.scan().0), ["ours workspace Ours"]);
    machine.0.set("skills: {scan_project: false}");
    assert_eq!(found(&machine.scan().0), ["mine user Mine"]);
    machine.0.set("skills: {enabled: false}");
    assert_eq!(machine.scan().0.skills().len(), 0);
}

#[test]
fn an_untrusted_project_can_turn_skills_off_but_not_on() {
    let machine = Machine::default();
    machine.0.set("skills: {scan_project: false, disabled: [pdf]}");
    machine.0.write(".prill/config.yaml", "skills: {scan_user: false, disabled: [pdf, docx]}");
    let (config, problems) = machine.load_in(&machine.0.project());
    assert_eq!(
        (config.settings.skills.scan_user, config.settings.skills.disabled.len(), problems),
        (false, 2, vec![])
    );
    for disabled in ["[docx]", "[]", "null"] {
        machine
            .0
            .write(".prill/config.yaml", format!("skills: {{scan_project: true, disabled: {disabled}}}"));
        let skills = machine.config().settings.skills;
        assert_eq!((skills.scan_project, skills.disabled), (false, vec!["pdf".to_owned()]));
    }
}

#[test]
fn front_matter_is_read_as_people_write_it() {
    let machine = Machine::default();
    let long =
        format!("---\nmetadata: {}\ndescription: After much\n---\n{}", "x".repeat(5000), "é ".repeat(9000));
    for (folder, text) in [
        ("colon", "---\nname: colon\ndescription: Use when: it fails # soon\nallowed-tools: Bash(*)\n---\nx"),
        ("folded", "---\ndescription: >-\n  Two\n  lines\nmetadata:\n  name: inner\n---\nx"),
        ("group/literal", "\n---\nname: 'Other'\ndescription: |\n  One\n  two\n---\nx"),
        ("spaced", "---\nname: A Title\ndescription: \"Red \\e[31m\"\nwhen_to_use: Always\n---\nx"),
        ("long", &long),
        ("colon/references/inner", "---\ndescription: Part of another\n---\nx"),
        (".hidden", "---\ndescription: Passed over\n---\nx"),
    ] {
        machine.skill(&format!(".agents/skills/{folder}"), text);
    }
    let (library, problems) = machine.scan();
    assert_eq!(problems, [""; 0]);
    assert_eq!(
        found(&library),
        [
            "colon user Use when: it fails # soon",
            "folded user Two lines",
            "long user After much",
            "Other user One two",
            "spaced user Red ␛[31m Always"
        ]
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for body in ["Déjà vu, où ça?".to_owned(), "Déjà vu, où ça?\n".repeat(700) + "Fin"] {
        let text = format!("---\nname: cafe\ndescription: Préparer le café à la crème\n---\n{body}\n");
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let forms: [Vec<u8>; 5] = [
            text.replace('\n', "\r").into(),
            text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into(),
        ];
        for bytes in forms {
            let machine = Machine::default();
            machine.skill(".agents/skills/cafe", bytes);
            let (library, _) = machine.scan();
            assert_eq!(found(&library), ["cafe user Préparer le café à la crème"]);
            assert_eq!(body_of(library.named("cafe").unwrap(), &machine.config()).unwrap(), body);
        }
    }
}

#[test]
fn a_bad_skill_is_named_and_the_rest_load() {
    let machine = Machine::default();
    let huge = described("Huge") + &"x".repeat(300_000);
    let bad: [(&str, &[u8], &str); 7] = [
        ("a name", b"---\ndescription: x\n---\nx", "a name has at most 64"),
        ("binary", b"\0\x01\x02\0\0\xff\0\0", "it is not text"),
        ("empty", b"", "it has no `description`"),
        ("huge", huge.as_bytes(), "it is larger than 256 KiB"),
        ("open", b"---\ndescription: x\n", "its front matter never ends"),
        ("plain", b"# Only prose", "it has no `description`"),
        ("twin", b"---\nname: GOOD\ndescription: x\n---\nx", "another skill here has the name `GOOD`"),
    ];
    machine.skill(".agents/skills/good", described("Good"));
    bad.iter().for_each(|(folder, text, _)| machine.skill(&format!(".agents/skills/{folder}"), text));
    let (library, problems) = machine.scan();
    assert_eq!((found(&library), problems.len()), (vec!["good user Good".to_owned()], bad.len()));
    for (problem, (folder, _, cause)) in problems.iter().zip(bad) {
        assert!(problem.starts_with(&format!(".agents/skills/{folder}/SKILL.md: {cause}")), "{problem}");
    }
}

#[test]
fn a_projects_link_stays_in_the_project_and_the_users_may_lead_anywhere() {
    let machine = Machine::default();
    machine.skill("elsewhere/far", described("Far"));
    machine.skill("project/.agents/skills/near", described("Near"));
    machine.0.write(".env", described("Secret"));
    machine.link("project/.claude/skills", "project/.agents/skills");
    machine.link("project/.prill/skills/far", "elsewhere/far");
    machine.link("project/.prill/skills/file/SKILL.md", "elsewhere/far/SKILL.md");
    machine.link("project/.prill/skills/key/SKILL.md", "project/.env");
    machine.link(".agents/skills/far", "elsewhere/far");
    machine.link(".agents/skills/round", ".agents/skills");
    let (library, problems) = machine.scan();
    assert_eq!(found(&library), ["near workspace Near", "far user Far"]);
    assert_eq!(problems.len(), 3, "{problems:#?}");
    assert!(problems.iter().all(|problem| problem.contains("it is a link")), "{problems:#?}");

    std::fs::remove_file(&library.named("near").unwrap().file).unwrap();
    machine.link("project/.agents/skills/near/SKILL.md", "elsewhere/far/SKILL.md");
    let refusal = body_of(library.named("near").unwrap(), &machine.config()).unwrap_err();
    assert!(refusal.contains("leads out of the project"), "{refusal}");
}
