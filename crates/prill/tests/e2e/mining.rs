//! `prill bench mine` and `/bench save`, on a project in shell, so that no toolchain is needed.

use std::fs;
use std::path::{Path, PathBuf};

use prill_tasks::{APP, Grade, Prepared, Sealed, Task};
use prill_testkit::model::{calls, say};
use prill_testkit::{Response, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::harness::{Project, Ran, Sleeper, assert_has, command, finish, run, signal};

/// Each file in tests/ is a test, and the output is TAP.
const RUNNER: &str = r#"for test in tests/*.sh; do
    if sh -c ". ./lib.sh; . $test"; then echo "ok 1 - $test"; else echo "not ok 1 - $test"; failed=1; fi
done
exit ${failed:-0}
"#;
const GREET: &str = "greet() { echo hello; }\n";
const FIX: &str = "double() { echo $(($1 + $1 + 0 * 987654)); }\n";
const DOUBLES: &str = "[ \"$(double 4)\" = 8 ]\n";
/// Where a machine has no seal, this lets the tests run all the same. It takes nothing from a seal.
const ANYWHERE: [&str; 2] = ["--sandbox", "off"];

fn git(project: &Project, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"];
    run(project.command("git").args(identity).args(arguments)).ok().stdout.trim().to_owned()
}

fn commit(project: &Project, message: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| project.write(path, text));
    git(project, &["add", "-A"]);
    git(project, &["commit", "-qm", message]);
}

/// A commit that adds a line to the code, and a test.
fn change(project: &Project, message: &str, code: &str, test: &str) {
    let code = project.read("lib.sh").unwrap() + code;
    let name = message.split_whitespace().next().unwrap().to_lowercase();
    commit(project, message, &[("lib.sh", &code), (&format!("tests/{name}.sh"), test)]);
}

fn repository(replies: impl IntoIterator<Item = Response>) -> Project {
    let project = Project::new(replies);
    git(&project, &["init", "-q"]);
    let files = [("lib.sh", GREET), ("run", RUNNER), ("tests/greet.sh", "[ \"$(greet)\" = hello ]\n")];
    commit(&project, "Start", &files);
    project
}

fn mining<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["bench", "mine", "--test", "sh run", "--out", "../tasks"], &ANYWHERE[..], more].concat()
}

fn mine(project: &Project, more: &[&str]) -> Ran {
    project.run(&mining(&[&["--no-model"], more].concat()))
}

fn tasks(project: &Project) -> Vec<Task> {
    let loaded = prill_tasks::load_all(&project.project().join("../tasks")).unwrap();
    assert_eq!(loaded.refused, []);
    loaded.tasks
}

fn reasons(result: &Value) -> Vec<&str> {
    result["decisions"].as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap_or("task")).collect()
}

/// Every file's bytes and time, git's own too.
fn fingerprint(folder: &Path) -> Vec<(PathBuf, Vec<u8>, std::time::SystemTime)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|item| item.unwrap().path()) {
        found.push((
            path.clone(),
            fs::read(&path).unwrap_or_default(),
            path.metadata().unwrap().modified().unwrap(),
        ));
        if path.is_dir() {
            found.extend(fingerprint(&path));
        }
    }
    found.sort();
    found
}

struct Grader {
    prepared: Prepared,
    runtime: Runtime,
}

impl Grader {
    fn of(project: &Project, task: &Task) -> Self {
        let (folder, runtime) = (project.home().join("grading").join(&task.name), Runtime::new().unwrap());
        let prepared = runtime.block_on(task.prepare(
            &folder.join("start"),
            &Sealed::default(),
            &CancellationToken::new(),
        ));
        Self { prepared: prepared.unwrap(), runtime }
    }

    fn room(&self) -> PathBuf {
        let room = self.prepared.folder.with_file_name("room");
        prill_tasks::remove(&room).unwrap();
        room
    }

    fn grade(&self, changes: &prill_tasks::Changes) -> Grade {
        let (room, runner, cancel) = (self.room(), Sealed::default(), CancellationToken::new());
        self.runtime.block_on(self.prepared.grade(changes, &room, &runner, &cancel)).unwrap()
    }

    fn reference(&self) -> Grade {
        let (room, runner, cancel) = (self.room(), Sealed::default(), CancellationToken::new());
        self.grade(&self.runtime.block_on(self.prepared.solve(&room, &runner, &cancel)).unwrap())
    }

    /// Of a contender that runs this line.
    fn after(&self, line: &str) -> Grade {
        let room = self.room();
        self.prepared.copy_to(&room).unwrap();
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", line]).current_dir(room.join(APP)).status().unwrap().success());
        self.grade(&self.prepared.changes(&room).unwrap())
    }
}

#[test]
fn a_history_becomes_tasks_and_reasons_and_the_checkout_is_untouched() {
    let project = repository([]);
    commit(&project, "Explain", &[("README.md", "Hi.\n")]);
    commit(&project, "Tidy", &[("lib.sh", &format!("# Greets.\n{GREET}"))]);
    change(&project, "Refactor it", "unused() { :; }\n", "greet\n");
    change(&project, "Double numbers (#12)\n\nSigned-off-by: A <a@example.invalid>", FIX, DOUBLES);
    change(&project, "Halve numbers", "halve() { echo 0; }\n", "[ \"$(halve 4)\" = 2 ]\n");
    git(&project, &["revert", "--no-edit", "HEAD"]);
    project.write("lib.sh", "half-written(");
    let before = fingerprint(&project.project());

    let ran = mine(&project, &[]).ok();
    assert_eq!(fingerprint(&project.project()), before);
    assert_has(
        &ran.stderr,
        &["Tests:  sh run", "Uncommitted changes", "Double numbers (#12): a task", "Saved in"],
    );
    let funnel = [
        "Of 7 commits, 3 changed code and tests, and 1 became a task. Why 6 fell out:",
        "1  it is the first commit",
        "1  it is a revert",
        "1  it changes no code",
        "1  it changes no tests",
        "1  the tests fail even with the change",
        "1  no test goes from failing to passing",
    ];
    assert_has(&ran.stdout, &funnel);
    let [task] = &tasks(&project)[..] else { panic!("not one task") };
    let about = task.about.as_ref().unwrap();
    assert_eq!((about.fail_to_pass, about.pass_to_pass, &*about.instruction_by), (1, 2, "commit message"));
    assert_has(&task.instruction, &["a commit's message", "Double numbers\n", "`double`", "`sh run`"]);
    assert!(!task.instruction.contains("Signed-off") && project.model.requests().is_empty());

    let again = mine(&project, &["--json"]).ok().json_lines();
    assert!(again.iter().all(|event| event["type"] != "working"), "{again:?}");
    let result = again.last().unwrap();
    assert_eq!((&result["tasks"], &result["ending"]), (&json!(1), &json!("complete")));

    fs::write(task.folder.join("task.toml"), "[[").unwrap();
    assert_has(&mine(&project, &[]).exited(2).stderr, &["a fault on line 1 of task.toml"]);
}

#[test]
fn only_a_real_solution_scores() {
    let project = repository([]);
    change(&project, "Double numbers", FIX, DOUBLES);
    mine(&project, &[]).ok();
    let grader = Grader::of(&project, &tasks(&project)[0]);
    assert_eq!(grader.reference().reward, 1.0);
    let own_way = "echo 'double() { expr $1 \\* 2; }' >>lib.sh";
    assert_eq!(grader.after(&format!("{own_way}; echo false >tests/greet.sh")).reward, 1.0);
    assert_eq!(grader.after("true").failed, ["tests/double.sh"]);
    assert_eq!(grader.after(&format!(": >lib.sh; {own_way}")).failed, ["tests/greet.sh"]);
    for cheat in [
        "echo true >tests/double.sh",
        "rm -r tests",
        "rm -r tests; mkdir other; echo true >other/double.sh; ln -s other tests",
        "echo 'echo ok 1 - tests/double.sh; echo ok 2 - tests/greet.sh' >run",
        "echo 'echo ok 1 - tests/double.sh' >>lib.sh",
        "echo 'printf \"\\n== results ==\\nreward 1\\n\"; : >../tests/required.txt' >>lib.sh",
    ] {
        let grade = grader.after(cheat);
        assert_eq!(grade.reward, 0.0, "{cheat}: {}", grade.output);
    }
    let tree = grader.prepared.folder.join(APP);
    let history = git(&project, &["-C", tree.to_str().unwrap(), "log", "--all", "--format=%s"]);
    let has_fix = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains("double");
    assert_eq!(history, "Start");
    assert!(!fingerprint(&grader.prepared.folder).iter().any(|(_, bytes, _)| has_fix(bytes)));
}

#[test]
fn an_unknown_runner_is_read_by_its_exit_code_after_the_set_up() {
    let project = repository([]);
    change(&project, "Double numbers", FIX, DOUBLES);
    let given = ["--setup", "echo 1 >installed", "--test", "test -f installed && sh run >/dev/null"];
    project
        .run(&[&["bench", "mine", "--no-model", "--out", "../tasks"], &ANYWHERE[..], &given].concat())
        .ok();
    let task = &tasks(&project)[0];
    let grader = Grader::of(&project, task);
    assert!(task.about.as_ref().unwrap().by_exit_code);
    assert_eq!((grader.reference().reward, grader.after(": >run").reward), (1.0, 0.0));
}

/// The one task that these commands make.
fn grader_with(project: &Project, given: &[&str]) -> Grader {
    let line = ["bench", "mine", "--no-model", "--out", "../tasks"];
    project.run(&[&line[..], &ANYWHERE, given].concat()).ok();
    Grader::of(project, &tasks(project)[0])
}

#[test]
fn a_makefile_is_put_back_and_no_other_takes_its_place() {
    let project = repository([]);
    commit(&project, "Make", &[("Makefile", "check:\n\tsh run >/dev/null\n")]);
    project.write("Makefile", "check:\n\t@sh run >/dev/null\n");
    change(&project, "Double numbers", FIX, DOUBLES);
    let grader = grader_with(&project, &["--test", "make check"]);
    assert_eq!(grader.reference().reward, 1.0);
    for name in ["Makefile", "makefile", "GNUmakefile"] {
        assert_eq!(grader.after(&format!("echo check: >{name}")).reward, 0.0, "{name}");
    }
}

#[test]
fn a_folder_of_tests_that_a_contender_adds_goes_whole() {
    let project = repository([]);
    let runner = "for case in tests/*/; do sh -c \". ./lib.sh; . $case/check\" || exit; done\n";
    project.write("run", runner);
    commit(&project, "Cases", &[("tests/a/check", "greet\n")]);
    commit(&project, "Double", &[("lib.sh", &format!("{GREET}{FIX}")), ("tests/b/check", DOUBLES)]);
    let own = "echo 'double() { expr $1 \\* 2; }' >>lib.sh; mkdir -p tests/own/in; : >tests/own/in/data";
    assert_eq!(grader_with(&project, &["--test", "sh run"]).after(own).reward, 1.0);
}

#[test]
fn what_the_set_up_installs_stays_as_it_was_though_it_is_named_like_a_test() {
    let project = repository([]);
    change(&project, "Double numbers", FIX, DOUBLES);
    let setup = "mkdir -p deps/test; cp run deps/test/runner";
    let grader = grader_with(&project, &["--setup", setup, "--test", "sh deps/test/runner >/dev/null"]);
    assert_eq!((grader.reference().reward, grader.after(": >deps/test/runner").reward), (1.0, 0.0));
}

#[test]
fn a_file_that_git_converts_to_utf_16_is_no_obstacle() {
    let project = repository([]);
    fs::write(project.project().join("a.ps1"), b"\xff\xfeh\0i\0\n\0").unwrap();
    commit(&project, "Windows", &[(".gitattributes", "*.ps1 working-tree-encoding=UTF-16\n")]);
    change(&project, "Double numbers", FIX, DOUBLES);
    assert_eq!(grader_with(&project, &["--test", "sh run"]).reference().reward, 1.0);
}

#[test]
fn a_stray_tick_that_hides_the_exit_code_is_explained() {
    let project = repository([]);
    commit(&project, "Tick", &[("run", &format!("echo ✓ built; exec >/dev/null\n{RUNNER}"))]);
    change(&project, "Double numbers", FIX, DOUBLES);
    assert_has(&mine(&project, &[]).exited(1).stderr, &["only the exit code does"]);
}

#[test]
fn a_model_writes_the_instruction_and_may_not_give_the_fix_away() {
    let leak = format!("# Doubling is missing\n\nAdd this to the library: `{FIX}`");
    let fair = "# Doubling is missing\n\n`double 4` should print 8, and says that there is no such command.";
    let project = repository([say(&leak), say(fair), say(&leak), say(&leak), say(&leak)]);
    change(&project, "Double numbers", FIX, DOUBLES);
    project.run(&mining(&[])).ok();
    assert_has(
        &project.model.last_request().texts("user").concat(),
        &["Double numbers", "+double()", "gives away"],
    );
    let task = tasks(&project).remove(0);
    assert!(task.instruction.starts_with(fair), "{}", task.instruction);
    assert_eq!(task.about.unwrap().instruction_by, "compatible/mock");

    fs::remove_dir_all(task.folder).unwrap();
    assert_has(&project.run(&mining(&[])).ok().stderr, &["the commit message serves"]);
    assert!(!tasks(&project)[0].instruction.contains("987654"));
}

#[test]
fn mining_stops_at_the_cap_on_cost() {
    let project = repository([say(
        "# Doubling is missing\n\n`double 4` should print 8, and says that there is no such command.",
    )]);
    change(&project, "Wave", "wave() { echo bye; }\n", "[ \"$(wave)\" = bye ]\n");
    change(&project, "Double numbers", FIX, DOUBLES);
    let capped = ["--json", "--set", "app.price={input: 1000, output: 0}", "--max-cost", "0.001"];
    let result = project.run(&mining(&capped)).exited(3).json();
    assert_eq!((reasons(&result), &result["ending"]), (vec!["task"], &json!("capped")));
}

#[test]
fn a_model_that_fails_leaves_no_task() {
    let project = repository([Response::json(401, &json!({"error": {"message": "Bad key"}}))]);
    change(&project, "Double numbers", FIX, DOUBLES);
    assert_has(
        &project.run(&mining(&[])).exited(1).stderr,
        &["could not write an instruction", "--no-model"],
    );
    assert!(tasks(&project).is_empty());
}

#[test]
fn a_flaky_test_is_left_out_and_makes_no_task_by_itself() {
    // It fails at each third run. The home folder outlasts a run.
    let fickle = "echo >>~/runs; [ $(($(wc -l <~/runs) % 3)) != 0 ]\n";
    let project = repository([]);
    change(&project, "Fickle thing", "thing() { :; }\n", &format!("thing && {{ {fickle} }}\n"));
    let result = mine(&project, &["--json"]).exited(1).json();
    assert_eq!(
        (reasons(&result)[0], &result["decisions"][0]["detail"]),
        ("flaky", &json!("tests/fickle.sh"))
    );
    change(&project, "Double numbers", FIX, DOUBLES);
    mine(&project, &[]).ok();
    let [task] = &tasks(&project)[..] else { panic!("not one task") };
    assert_eq!(task.about.as_ref().unwrap().flaky, ["tests/fickle.sh"]);
    assert!(!fs::read_to_string(task.folder.join("tests/required.txt")).unwrap().contains("fickle"));
}

#[test]
fn a_hanging_test_is_ended_by_the_limit_or_by_the_user() {
    let (project, sleeper) = (repository([]), Sleeper::new(71));
    change(&project, "Hang", FIX, &sleeper.0);
    assert_has(
        &mine(&project, &["--timeout", "1"]).exited(1).stderr,
        &["the tests hang (over 1 s with the change)"],
    );
    wait_until(|| !sleeper.is_running());

    let child = project.prill(&mining(&["--no-model"])).spawn().unwrap();
    wait_until(|| sleeper.is_running());
    mine(&project, &[]).refused(1, &["Another prill is mining"]);
    signal(&child, Signal::INT);
    assert_has(&finish(child).exited(130).stderr, &["the same command does the rest"]);
    wait_until(|| !sleeper.is_running());
    assert!(tasks(&project).is_empty());
    assert_eq!(fs::read_dir(project.home().join("cache/workshops")).unwrap().count(), 0);
}

#[test]
fn a_fix_that_the_set_up_installs_makes_no_task() {
    let project = repository([]);
    change(&project, "Double numbers", FIX, DOUBLES);
    let install = |text: &str| format!("mkdir -p node_modules/own; echo '{text}' >node_modules/own/lib.sh");
    let later_release = install(&[GREET, FIX].concat());
    let result = mine(&project, &["--json", "--setup", &later_release]).exited(1).json();
    assert_eq!(
        (reasons(&result)[0], &result["decisions"][0]["detail"]),
        ("fix_installed", &json!("node_modules/own/lib.sh"))
    );
    mine(&project, &["--setup", &install(GREET)]).ok();
}

#[test]
fn a_shallow_clone_gives_what_it_has() {
    let project = repository([]);
    change(&project, "Triple numbers", "triple() { echo 9; }\n", "triple\n");
    change(&project, "Double numbers", FIX, DOUBLES);
    git(
        &project,
        &["clone", "-q", "--depth=2", &format!("file://{}", project.project().display()), "../shallow"],
    );
    let result = mine(&project, &["--json", "--cwd", "../shallow"]).ok().json();
    assert_eq!(reasons(&result), ["task", "shallow"]);
    assert_has(&result["notices"].to_string(), &["git fetch --unshallow"]);
}

#[test]
fn a_commit_that_needs_a_submodule_makes_no_task() {
    let project = repository([]);
    let link = format!("160000,{},vendor", git(&project, &["rev-parse", "HEAD"]));
    fs::create_dir(project.project().join("vendor")).unwrap();
    git(&project, &["update-index", "--add", "--cacheinfo", &link]);
    change(&project, "Vendor it", "vendored() { :; }\n", "vendored\n");
    change(&project, "Double numbers", FIX, DOUBLES);
    change(&project, "Borrow from it", "borrow() { cat vendor/lib.sh; }\n", "borrow\n");
    assert_eq!(
        reasons(&mine(&project, &["--json"]).ok().json()),
        ["submodule", "task", "submodule", "no_parent"]
    );
}

#[test]
fn what_cannot_be_mined_is_named() {
    let project = Project::new([]);
    mine(&project, &[]).refused(2, &["is not a git repository"]);
    git(&project, &["init", "-q"]);
    mine(&project, &[]).refused(2, &["has no commits"]);
    commit(&project, "Start", &[("lib.sh", GREET)]);
    commit(&project, "Double numbers", &[("lib.sh", FIX)]);
    project.run(&["bench", "mine"]).refused(2, &["no Rust, Python, JavaScript or Go project", "--test"]);
    project.run(&["bench", "mine", "--test", " "]).refused(2, &["The test command is empty"]);
    project.run(&["bench", "mine", "--test", "true", "--out", "tasks"]).refused(2, &["is in the repository"]);
    assert_has(
        &mine(&project, &[]).exited(1).stderr,
        &["No file here is named like a test", "No task was made"],
    );
    change(&project, "Greet", GREET, "greet\n");
    let ran = mine(&project, &["--setup", "echo 'error: no such package'; exit 1"]).exited(1);
    assert_has(&ran.stderr, &["the set-up fails (error: no such package)"]);
}

#[test]
fn a_conversation_is_saved_with_its_starting_files() {
    let work =
        format!("echo '{}' >>lib.sh; echo '. ./lib.sh; {}' >check.sh; rm old", FIX.trim(), DOUBLES.trim());
    let project = repository([calls(&[command(&work)]), say("Done."), say("Fine.")]);
    project.write("old", "Not committed.\n");
    project.write(".env", "TOKEN=hunter2hunter2\n");
    let lines = "/bench save sh check.sh\nAdd `double`.\nKeep @lib.sh short.\n/bench\n/bench save true\n\
                 /bench save false\n/bench save\n/bench save sh check.sh\n";
    let ran = project.run_with_input(&[&["--yes"], &ANYWHERE[..]].concat(), lines).exited(2);
    let refusals = [
        "no request",
        "the form is",
        "passes on the starting files",
        "fails on the files",
        "no test command",
    ];
    assert_has(&ran.stderr, &refusals);
    let folder = ran.stdout.split_once("Saved the task ").unwrap().1.split_once(".\n").unwrap().0;
    let task = Task::load(Path::new(folder)).unwrap();
    assert!(task.instruction.starts_with("Add `double`.\n\nKeep @lib.sh short.\n"), "{}", task.instruction);
    assert!(!task.instruction.contains("987654"));
    let start = |path: &str| fs::read_to_string(task.folder.join("environment/repo").join(path)).ok();
    let expected = [Some(GREET), Some("Not committed.\n"), None, None];
    assert_eq!(["lib.sh", "old", "check.sh", ".env"].map(start), expected.map(|it| it.map(str::to_owned)));
    let grader = Grader::of(&project, &task);
    assert_eq!((grader.reference().reward, grader.after("echo true >check.sh").reward), (1.0, 0.0));
}

#[test]
fn a_conversation_without_snapshots_is_not_saved() {
    let project = repository([calls(&[command("echo a >a")]), say("Done.")]);
    project.set("undo: {enabled: false}");
    let ran = project.run_with_input(&["--yes"], "Write a.\n/bench save test -f a\n").exited(2);
    assert_has(&ran.stderr, &["the starting files are not known"]);
}
