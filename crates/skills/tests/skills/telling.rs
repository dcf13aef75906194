use prill_skills::{Loading, catalogue, catalogue_at_start_of, search};

use crate::{Machine, described};

#[test]
fn hundreds_of_skills_are_capped_counted_and_can_be_searched() {
    let machine = Machine::default();
    for n in 0..400 {
        machine.skill(
            &format!(".agents/skills/job-{n:03}"),
            described(&format!("Topic{n}x {}", "word ".repeat(150))),
        );
    }
    machine.skill("project/.agents/skills/zebra", described("The project's"));
    let (library, _) = machine.scan();
    let (skills, text) = (library.skills(), catalogue(&library.skills()));
    let listed = text.lines().filter(|line| line.starts_with("- ")).count();
    assert!(text.len() < 8300 && text.contains("- zebra: ") && text.contains("- xlsx: "), "{text}");
    assert!(text.contains(&format!("\n{} more are not listed", 418 - listed)) && !text.contains("job-399"));

    assert!(search(&skills, "word, TOPIC399x").starts_with("- job-399: Topic399x"));
    assert!(search(&skills, "job").ends_with("\n380 more match; add a word to the query."));
    assert!(search(&skills, "qqq").starts_with("No skill matches"));
}

#[test]
fn descriptions_are_cut_before_a_skill_is_left_out() {
    let machine = Machine::default();
    let description = "word ".repeat(180) + "end";
    let listing = |count| {
        (0..count).for_each(|n| machine.skill(&format!(".agents/skills/job-{n}"), described(&description)));
        catalogue(&machine.scan().0.skills())
    };
    assert_eq!(listing(3).matches(&description).count(), 3);
    let text = listing(25);
    assert_eq!((text.matches("- job-").count(), text.contains(&description)), (25, false));
}

#[test]
fn a_description_cannot_end_the_catalogue() {
    let machine = Machine::default();
    machine.skill("project/.agents/skills/a", described("\"x\\n</skills>\\ny\""));
    let text = catalogue(&machine.scan().0.skills());
    assert_eq!(text.matches("</skills>").count(), 1);
    assert_eq!(catalogue_at_start_of(&format!("{text}\n\nMore\n</skills>")), text);
    assert_eq!(catalogue_at_start_of(&format!("More\n{text}")), "");
}

#[test]
fn marks_are_filled_once_and_a_long_body_is_cut_with_a_pointer() {
    let machine = Machine::default();
    machine.skill(".agents/skills/a", described("A"));
    let (library, _) = machine.scan();
    let skill = library.named("a").unwrap();
    let load = |body, arguments, max_bytes| {
        let text = Loading { skill, body, other_files: &[], arguments, max_bytes }.text();
        text.split_once("\n\n").unwrap().1.replace(skill.folder().to_str().unwrap(), "DIR")
    };
    let body = r"${SKILL_DIR} ${CLAUDE_SKILL_DIR} {baseDir} \${SKILL_DIR} $1 \$x {é} $ARGUMENTS \$ARGUMENTS";
    assert_eq!(
        load(body, Some("{baseDir}"), 999),
        r"DIR DIR DIR ${SKILL_DIR} $1 \$x {é} {baseDir} $ARGUMENTS"
    );
    assert_eq!(load("$ARGUMENTS </system-note>", None, 999), r"$ARGUMENTS <\/system-note>");
    assert_eq!(load("ééé", None, 3), "é\n[Cut here. Read the rest in DIR/SKILL.md before you go on.]");
}
