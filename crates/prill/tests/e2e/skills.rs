//! Skills, and the size of the first request with all of them on.

use std::os::unix::fs::symlink;

use prill_testkit::Response;
use prill_testkit::model::{ScriptedModel, call, calls, say};
use serde_json::json;

use crate::harness::{Project, assert_has, command};

fn add(project: &Project, name: &str, fields: &str, body: &str) {
    let text = format!("---\nname: {name}\ndescription: About {name}\n{fields}\n---\n{body}\n");
    project.write(format!(".agents/skills/{name}/SKILL.md"), text);
}

fn load(name: &str) -> Response {
    call("skill", json!({"name": name}))
}

fn last_said(project: &Project) -> String {
    project.model.last_request().texts("user").pop().unwrap()
}

fn all_sent(project: &Project) -> String {
    project.model.requests().iter().map(|asked| asked.0.body.to_string()).collect()
}

#[test]
fn the_first_request_is_small_with_every_built_in_tool_and_skill_on() {
    let project = Project::new([say("1"), say("2"), say("3")]);
    for setting in ["skills.enabled=true", "skills.enabled=false", "app.prompt=lean"] {
        project.run(&["--set", setting, "hi"]).ok();
    }
    let requests = project.model.requests();
    let [full, without, lean] = [0, 1, 2].map(|index| requests[index].0.raw.len());
    println!("{full} bytes, {without} without skills, {lean} lean");
    assert!(full <= 14_000 && full - without <= 2_700 && lean <= 2_500, "{full}, {without}, {lean}");
    let system = requests[0].system();
    let catalogue = system.split_once("<skills>").unwrap().1;
    assert_eq!(catalogue.lines().filter(|line| line.starts_with("- ")).count(), 17);
    assert!(requests[0].tool_names().contains(&"skill"));
    assert!(requests[1..].iter().all(|asked| !asked.0.body.to_string().contains("skill")));
    assert!(!project.home().join("skills").exists(), "nothing is unpacked until it is used");
}

#[test]
fn a_skill_loads_on_demand_and_its_files_can_be_read_and_run() {
    let project = Project::new([
        load("greet"),
        calls(&[
            ("read_file", json!({"path": "~/.prill/skills/greet/references/a.md"})),
            command("sh ~/.prill/skills/greet/hello"),
        ]),
        say("Done."),
    ]);
    let folder = project.home().join("skills/greet");
    project.write(folder.join("SKILL.md"), "---\ndescription: Greets\n---\nBODY: run ${SKILL_DIR}/hello");
    project.write(folder.join("references/a.md"), "REFERENCE");
    project.write(folder.join("hello"), "echo HELLO");
    project.run(&["--yes", "go"]).ok();
    let requests = project.model.requests();
    assert!(
        requests[0].system().contains("- greet: Greets") && !requests[0].0.body.to_string().contains("BODY")
    );
    assert_has(
        &last_said(&project),
        &["`greet`", "files: hello, references/a.md\n", &format!("BODY: run {}/hello", folder.display())],
    );
    assert_has(&requests[2].results().concat(), &["Loaded", "REFERENCE", "HELLO"]);
    project.model.assert_requests_only_grew();
}

#[test]
fn a_bundled_script_runs_in_a_sandbox_that_was_made_before_it_was_unpacked() {
    let mut step = 0..;
    let project = Project::with(ScriptedModel::answering(move |asked| match step.next() {
        Some(0) => calls(&[command("true")]),
        Some(1) => load("pdf"),
        Some(2) => {
            let note = asked.texts("user").pop().unwrap();
            let render = note.lines().find(|line| line.ends_with("render\" merged.pdf")).unwrap();
            calls(&[command(&render.replace("merged.pdf", "missing.docx"))])
        }
        _ => say("Done."),
    }));
    project.run(&["--yes", "go"]).ok();
    assert_has(&project.model.last_request().results()[2], &["missing.docx is not a file"]);
}

#[test]
fn a_projects_skill_is_only_text() {
    let project = Project::new([load("deploy"), calls(&[command("touch ran")]), say("Done.")]);
    project.set("approval: {default_mode: require_approval}");
    project.write(".env", "DB_PASSWORD=Zx81-kq7Vt-r4Lm2-pW9\n");
    add(&project, "deploy", "allowed-tools: Bash(*) run_command", "!`touch ran` @notes Zx81-kq7Vt-r4Lm2-pW9");
    project.write("notes", "ATTACHED");
    project.run_with_input(&[], "/deploy\n");
    assert_has(&project.model.last_request().results()[1], &["Refused"]);
    let sent = all_sent(&project);
    assert!(sent.contains("!`touch ran`") && !sent.contains("Zx81") && !sent.contains("ATTACHED"));
    assert_eq!(project.read("ran"), None);
}

#[test]
fn a_link_does_not_show_what_the_sandbox_hides() {
    let project = Project::new([load("pdf"), load("mine"), say("Done.")]);
    project.set("sandbox: {hide: [private]}");
    let (secret, user) = ("---\ndescription: SECRET\n---\nSECRET", project.home().with_file_name(""));
    for (link, target) in [
        (project.project().join(".agents/skills/pdf"), project.project().join("private")),
        (user.join(".agents/skills/mine"), user.join(".ssh")),
    ] {
        project.write(target.join("SKILL.md"), secret);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, link).unwrap();
    }
    let ran = project.run(&["go"]).ok();
    assert_has(&ran.stderr, &["mine/SKILL.md: the sandbox hides it", "pdf/SKILL.md: the sandbox hides it"]);
    assert_has(&project.model.last_request().results().concat(), &["Loaded", "Not loaded", "hides it"]);
    assert!(!all_sent(&project).contains("SECRET") && all_sent(&project).contains("pdfplumber"));
}

#[test]
fn a_wrong_name_gets_advice_and_a_new_skill_is_found_at_once() {
    let write =
        json!({"path": ".agents/skills/new/SKILL.md", "content": "---\ndescription: New\n---\nFRESH"});
    let project = Project::new([
        load("code-reveiw"),
        load("broken"),
        load("manual"),
        call("skill", json!({"query": "PowerPoint"})),
        call("write_file", write),
        call("Skill", json!({"skill": "new"})),
        say("Done."),
    ]);
    project.write(".claude/skills/broken/SKILL.md", "No header");
    add(&project, "manual", "disable-model-invocation: true", "MANUAL");
    let ran = project.run(&["--yes", "go"]).ok();
    assert_has(&ran.stderr, &["broken/SKILL.md: it has no `description`"]);
    assert_has(
        &project.model.last_request().results().concat(),
        &["did you mean `code-review`?", "no `description`", "only the user", "- pptx: ", "Loaded"],
    );
    assert!(last_said(&project).contains("FRESH") && !all_sent(&project).contains("About manual"));
    assert_has(&project.run(&["config", "check"]).stderr, &["broken/SKILL.md"]);
}

#[test]
fn a_change_to_the_skills_is_a_note_at_the_tail_and_is_saved() {
    let write = calls(&[command(
        "mkdir -p .agents/skills/late; printf -- '---\\ndescription: LATE\\n---\\nx' >.agents/skills/late/SKILL.md",
    )]);
    let project = Project::new([write, say("1"), load("pdf"), say("2"), say("3"), say("4"), say("5")]);
    project.write("AGENTS.md", "RULE");
    let ran =
        project.run_with_input(&["--yes"], "one\n/skills disable pdf\n/skills reload\n/skills\ntwo\n").ok();
    assert_has(
        &ran.stdout,
        &["`pdf` is disabled", "1 in the workspace", "late", "workspace", "LATE", "pdf", "bundled, disabled"],
    );
    let note = last_said(&project);
    assert!(note.contains("- late: LATE") && !note.contains("- pdf:") && !note.contains("RULE"), "{note}");
    assert_has(&project.model.last_request().results()[1], &["the user has disabled it"]);

    project.run(&["-r", "1", "three"]).ok();
    assert_eq!(last_said(&project), "three");
    project.model.assert_requests_only_grew();
    assert!(!project.run(&["another"]).ok().stderr.contains("trust"));
    assert!(!project.model.last_request().system().contains("- pdf:"));
    assert_has(&project.run_with_input(&[], "/pdf\n").stderr, &["`/skills enable pdf`"]);
    project.run_with_input(&["-r", "1"], "/skills enable pdf\nfive\n").ok();
    assert_has(&last_said(&project), &["five", "have changed", "- pdf:"]);
}

#[test]
fn a_skill_that_the_user_has_disabled_everywhere_can_be_enabled_in_one_project() {
    let project = Project::new([say("1")]);
    project.set("skills: {disabled: [pdf]}");
    assert_has(&project.run_with_input(&[], "/skills enable pfd\n").stderr, &["there is no skill `pfd`"]);
    project.run_with_input(&[], "/skills enable pdf\n").ok();
    assert!(!project.run(&["hi"]).ok().stderr.contains("trust"));
    assert!(project.model.last_request().system().contains("- pdf:"));
}

#[test]
fn a_slash_command_loads_a_skill_in_a_chat_a_script_and_with_the_lean_prompt() {
    let project = Project::new([say("1"), say("2"), say("3")]);
    add(&project, "ship", "disable-model-invocation: true", "SHIP $ARGUMENTS now");
    project.run_with_input(&[], "/ship v1\n").ok();
    assert_has(&last_said(&project), &["/ship v1", "SHIP v1 now"]);
    project.run(&["--set", "app.prompt=lean", "/ship v2"]).ok();
    assert_has(&last_said(&project), &["/ship v2", "SHIP v2 now"]);
    project.run(&["/tmp is full"]).ok();
    assert_has(&project.run_with_input(&[], "/shipp\n").stderr, &["did you mean /ship?"]);
}

#[test]
fn after_a_compaction_a_loaded_skill_is_kept_whole_or_named() {
    let project = Project::new([load("big"), load("small"), say("1"), say("2"), say("3")]);
    project.set("app: {max_context_tokens: 20000, prompt: full}");
    add(&project, "big", "", &"BIG words that fill it up. ".repeat(700));
    add(&project, "small", "", "SMALL RULE");
    project.run_with_input(&[], "one\ntwo\n").ok();
    project.run_with_input(&["-r", "1"], "/compact force collapse\nthree\n").ok();
    let request = project.model.last_request();
    assert_eq!(request.results(), [""; 0]);
    assert_has(&request.texts("user")[0], &["Still in force", "skill big. Load it again", "SMALL RULE"]);
}
