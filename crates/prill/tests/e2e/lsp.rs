//! Language servers, with one that does as the test says. `scripts/test-real lsp` runs real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use prill_testkit::model::{ScriptedModel, call, calls, say};
use prill_testkit::{Response, Terminal, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Project, Sleeper, assert_has, command, finish, run, signal};

const TOY_SERVER: &str = include_str!("toy-server.sh");
const NO_WAIT: [&str; 2] = ["--set", "lsp.edit_wait_timeout_ms=0"];
const UNTIL_HEARD: &str = "touch release; until [ -e heard ]; do sleep 0.05; done";
const PATIENT: &str = "lsp: {edit_wait_timeout_ms: 60000, poll_timeout_ms: 60000";

fn write_program(project: &Project, path: impl AsRef<Path>, text: &str) {
    project.write(&path, text);
    fs::set_permissions(project.project().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

fn with_toy_server(project: Project) -> Project {
    write_program(&project, "toyd", TOY_SERVER);
    project.set(&format!("{PATIENT}, servers: {{toy: {{cmd: ./toyd}}}}}}"));
    project
}

fn trusted(replies: impl IntoIterator<Item = Response>) -> Project {
    let project = with_toy_server(Project::new(replies));
    assert_has(&project.run(&["trust"]).ok().stdout, &["Language servers", "is now trusted"]);
    project
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

fn edit(old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": "a.toy", "old_string": old, "new_string": new}))
}

fn look_up(operation: &str, path: &str) -> (&'static str, Value) {
    ("lsp", json!({"operation": operation, "filePath": path, "line": 1, "character": 1}))
}

fn status() -> (&'static str, Value) {
    ("lsp_status", json!({}))
}

/// What follows the tool's own words in each result.
fn verdicts(project: &Project) -> Vec<String> {
    let verdict = |result: &String| result.rsplit_once("\n\n").map_or("", |(_, verdict)| verdict).to_owned();
    project.model.last_request().results().iter().map(verdict).collect()
}

fn starts(project: &Project) -> usize {
    project.read("starts").unwrap_or_default().lines().count()
}

/// Waits for a question, and says yes or no.
fn answer(terminal: &mut Terminal, question: &str, key: &str) -> String {
    let screen = terminal.wait_until(question, |it| it.contains(question) && it.contains("Enter confirms"));
    terminal.type_text(key);
    screen
}

#[test]
fn the_tools_are_offered_unless_turned_off_or_the_prompt_is_lean() {
    for (setting, expected) in [("lsp.enabled=true", 2), ("lsp.enabled=false", 0), ("app.prompt=lean", 0)] {
        let project = trusted([say("Hello.")]);
        project.run(&["--set", setting, "hi"]).ok();
        let request = project.model.last_request();
        let offered = request.tool_names().iter().filter(|name| name.starts_with("lsp")).count();
        assert_eq!((offered, starts(&project)), (expected, 0), "{setting}");
    }
}

#[test]
fn an_edits_result_has_only_what_is_new_in_that_version() {
    let project = trusted([
        calls(&[
            edit("top", "top\nbad new"),
            edit("top", "top\nfine"),
            command("echo 'bad by a command' >> a.toy"),
            edit("bad new", "mended"),
            write("b.toy", "fine\n"),
            write("notes.txt", "bad\n"),
            status(),
        ]),
        say("Done."),
    ]);
    project.write("a.toy", "top\nbad old\n");
    project.run(&["--yes", "go"]).ok();
    let expected = [
        "toyd finds 1 new problem:\na.toy:2:1 error: bad new",
        "toyd finds no new problems, and 2 errors from before.",
        "",
        "toyd finds no new problems, and 2 errors from before.",
        "toyd finds no new problems.",
        "",
    ];
    assert_eq!(verdicts(&project)[..6], expected);
    let request = project.model.last_request();
    assert_has(
        &request.results()[6],
        &["toy: toyd is ready", "4 edits checked", "pyright starts when needed"],
    );
    assert_eq!((request.roles().last(), starts(&project)), (Some(&"tool"), 1));
}

#[test]
fn late_findings_are_not_clean_and_come_as_a_note_at_the_tail() {
    let project = trusted([
        calls(&[write("a.toy", "slow\nbad late\n")]),
        calls(&[command(UNTIL_HEARD)]),
        calls(&[command("true")]),
        say("Done."),
    ]);
    project.run(&[&NO_WAIT[..], &["--yes", "go"]].concat()).ok();
    assert_has(&verdicts(&project)[0], &["Not checked yet: toyd", "will come as a note"]);
    let requests = project.model.requests();
    assert_eq!(requests[2].roles().last(), Some(&"user"));
    assert_has(requests[2].texts("user").last().unwrap(), &["earlier edits", "a.toy:2:1 error: bad late"]);
    assert_eq!(requests[3].0.body.to_string().matches("error: bad").count(), 1);
    project.model.assert_requests_only_grew();
}

#[test]
fn errors_that_come_after_the_last_words_send_the_model_back() {
    for (content, expected) in [("slow\nbad late\n", "Mended.\n"), ("slow\n", "Done.\n")] {
        let project = with_toy_server(Project::new([]));
        let folder = project.project();
        let model = ScriptedModel::answering(move |asked| match asked.texts("assistant").len() {
            0 => calls(&[write("a.toy", content)]),
            1 => {
                fs::write(folder.join("release"), "").unwrap();
                say("Done.")
            }
            _ => say("Mended."),
        });
        project.run(&["trust"]).ok();
        let mut prill = project.prill(&[&NO_WAIT[..], &["--yes", "go"]].concat());
        let ran = run(prill.env("COMPATIBLE_BASE_URL", model.base_url())).ok();
        assert!(ran.stdout.ends_with(expected), "{ran:#?}");
    }
}

#[test]
fn a_server_that_crashes_is_started_three_times_and_its_last_words_are_shown() {
    let crashes = ["a.toy", "b.toy", "c.toy", "d.toy"].map(|path| write(path, "crash\n"));
    let project = trusted([calls(&crashes), say("Done.")]);
    assert_has(&project.run(&["--yes", "go"]).ok().stderr, &["toyd exited with code 3", "out of toys"]);
    assert_eq!(verdicts(&project), ["Not checked for errors: toyd exited with code 3."; 4]);
    assert_eq!(starts(&project), 3);
}

#[test]
fn a_server_that_is_mute_or_missing_holds_nothing_up() {
    let sleeper = Sleeper::new(81);
    let edits = [write("a.toy", "bad\n"), look_up("hover", "a.toy"), write("a.gone", "bad\n"), status()];
    let project = trusted([calls(&edits), say("Done.")]);
    write_program(&project, "toyd", &format!("#!/bin/sh\n{}\n", sleeper.0));
    project.set("lsp: {poll_timeout_ms: 100, servers: {toy: {cmd: ./toyd}, gone: {cmd: ./goned}}}");
    let ran = project.run(&["--yes", "go"]).ok();
    assert_has(&ran.stderr, &["goned is not installed", "`lsp.servers.gone.cmd`"]);
    let results = project.model.last_request().results();
    assert_has(&results[0], &["Not checked yet: toyd is starting"]);
    assert_has(&results[1], &["No answer yet: toyd is starting"]);
    assert_has(&results[2], &["Not checked for errors: goned is not installed."]);
    assert_has(&results[3], &["toy: toyd is starting", "1 waiting", "gone: goned is not installed"]);
    wait_until(|| !sleeper.is_running());
}

#[test]
fn a_lookup_needs_no_approval_and_shows_no_hidden_file_or_secret() {
    const PASSWORD: &str = "Zx81-kq7Vt-r4Lm2-pW9";
    let project = trusted([
        calls(&[look_up("goToDefinition", "a.toy"), look_up("hover", "a.toy"), look_up("hover", "b.toy")]),
        calls(&[look_up("hover", "notes.txt"), edit("name", "bad")]),
        say("Done."),
    ]);
    project.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    project.write("a.toy", format!("name {PASSWORD}\n"));
    project.write("notes.txt", "name\n");
    project.run(&["go"]).ok();
    let request = project.model.last_request();
    let results = request.results();
    assert_has(
        &results[0],
        &["2 definitions of `name`", "1 in files that cannot be shown", "a.toy:1:1: name"],
    );
    assert_has(&results[1], &["No answer: toyd cannot do that"]);
    assert_has(&results[2], &["b.toy"]);
    assert_has(&results[3], &["no language server is set up for this kind of file"]);
    assert_has(&results[4], &["a.toy:1:1 error: bad"]);
    assert!(!results.concat().contains(PASSWORD) && !results[0].contains(".env"), "{results:#?}");
}

#[test]
fn no_server_starts_until_the_project_is_trusted_and_yes_is_not_trust() {
    let turn = |name| [calls(&[write(name, "bad\n"), look_up("hover", name)]), say("Done.")];
    let project = with_toy_server(Project::new(["a.toy", "b.toy", "c.toy"].into_iter().flat_map(turn)));
    for (options, expected) in [(&["trust", "--show"][..], 0), (&["trust"], 1), (&["trust", "--revoke"], 1)] {
        let is_trusted =
            project.run(&[options, &["--json"]].concat()).ok().json()["language_servers"] == true;
        project.run(&["--yes", "go"]).ok();
        let results = project.model.last_request().results();
        assert_eq!((starts(&project), is_trusted), (expected, options == ["trust"]));
        assert_eq!(
            (results[0].contains("finds"), !results[1].contains("prill trust")),
            (is_trusted, is_trusted)
        );
    }
}

#[test]
fn trust_and_installing_are_each_asked_about_once() {
    let turn = || [calls(&[look_up("goToDefinition", "a.py")]), say("All found.")];
    let project = Project::new([turn(), turn()].into_iter().flatten());
    let bin = project.project().with_file_name("bin");
    write_program(&project, bin.join("toyd"), TOY_SERVER);
    // A pyright of the machine's own must not be found.
    for program in ["sh", "bash", "env", "cat", "cp", "mkdir", "git"] {
        let found = run(project.command("sh").args(["-c", &format!("command -v {program}")])).ok().stdout;
        std::os::unix::fs::symlink(found.trim(), bin.join(program)).unwrap();
    }
    let npm = "#!/bin/sh\necho \"$*\" >> \"$0.calls\"\nmkdir -p node_modules/.bin\n\
               cp \"${0%npm}toyd\" node_modules/.bin/pyright-langserver\n";
    write_program(&project, bin.join("npm"), npm);
    project.write("a.py", "name\n");
    project.set(&format!("{PATIENT}}}"));

    let mut terminal = Terminal::spawn(project.prill(&[]).env("PATH", &bin), 120, 40);
    terminal.wait_for("›");
    terminal.type_text("go\r");
    answer(&mut terminal, "Run language servers in this project?", "y");
    assert_has(&answer(&mut terminal, "Install language servers from npm", "y"), &["pyright@1"]);
    terminal.wait_for("All found.");
    assert_has(&project.model.last_request().results()[0], &["a.py:1:1: name"]);

    fs::remove_dir_all(project.home().join("language-servers/pyright-1")).unwrap();
    run(project.prill(&["go"]).env("PATH", &bin)).ok();
    assert_has(&project.model.last_request().results()[0], &["a.py:1:1: name"]);
    assert_eq!(project.read(bin.join("npm.calls")).unwrap().matches("--ignore-scripts").count(), 2);
}

#[test]
fn twenty_runs_with_a_server_behind_a_wrapper_leave_no_process() {
    let sleeper = Sleeper::new(82);
    let turns = (0..20).flat_map(|run| [calls(&[write(&format!("{run}.toy"), "bad\n")]), say("Done.")]);
    let project = trusted(turns);
    write_program(&project, "real-toyd", TOY_SERVER);
    write_program(
        &project,
        "toyd",
        &format!("#!/bin/sh\ntrap '' TERM HUP\n{} &\n./real-toyd\nwait\n", sleeper.0),
    );
    for sandbox in ["workspace", "off"].repeat(10) {
        let ran = project.run(&["--yes", "--sandbox", sandbox, "go"]).ok();
        assert!(!ran.stderr.contains("the language server"), "{ran:#?}");
    }
    assert_eq!(starts(&project), 20);
    wait_until(|| !sleeper.is_running());
}

#[test]
fn an_interrupt_ends_the_wait_and_a_kill_ends_the_server() {
    for (tag, sandbox, ending) in
        [(83, "workspace", Signal::INT), (84, "workspace", Signal::KILL), (85, "off", Signal::KILL)]
    {
        let sleeper = Sleeper::new(tag);
        let project = trusted([calls(&[write("a.toy", "bad\n")]), say("Back.")]);
        write_program(&project, "toyd", &format!("#!/bin/sh\n{} &\nwait\n", sleeper.0));
        let prill = project.prill(&["--yes", "--sandbox", sandbox, "go"]).spawn().unwrap();
        wait_until(|| sleeper.is_running());
        signal(&prill, ending);
        finish(prill);
        wait_until(|| !sleeper.is_running());
        if ending == Signal::INT {
            project.run(&["-r", "latest", "again"]).ok();
            assert_eq!(verdicts(&project), ["Not checked for errors: the turn was interrupted."]);
        }
    }
}

#[test]
fn a_sub_agent_in_a_worktree_has_a_server_of_its_own() {
    let project = trusted([
        call("task", json!({"agent": "general", "prompt": "edit", "worktree": true})),
        calls(&[write("a.toy", "bad in the copy\n")]),
        say("Wrote it."),
        say("VERDICT: PASS"),
        say("Done."),
    ]);
    project.write(".gitignore", "starts\n");
    let commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@t commit -qm first";
    run(project.command("sh").args(["-c", commit])).ok();
    let ran = project.run(&["--yes", "go"]).ok();
    assert_has(&project.model.requests()[2].results()[0], &["a.toy:1:1 error: bad in the copy"]);
    assert!(starts(&project) == 0 && !ran.stderr.contains("the language server"), "{ran:#?}");
}
