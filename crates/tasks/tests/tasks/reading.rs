//! Tasks that people wrote for Harbor.

use prill_tasks::{APP, Changes, Sealed, Task, load_all};
use prill_testkit::Scratch;
use tokio_util::sync::CancellationToken;

const TASK: [(&str, &str); 6] = [
    ("task.toml", "[agent]\ntimeout_sec = 90\n"),
    ("instruction.md", "Add é to /app/notes/todo.\n"),
    ("environment/Dockerfile", "FROM debian\nWORKDIR /app\nENV WORD=milk\nCOPY todo \\\n  notes/\n"),
    ("environment/todo", "milk"),
    (
        "tests/test.sh",
        "#!/bin/bash\nif grep -qx \"${WORD}é\" /app/notes/todo; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n",
    ),
    ("solution/solve.sh", "#!/bin/bash\nprintf é >>/app/notes/todo\n"),
];

fn write(scratch: &Scratch, name: &str, own: &[(&str, &str)], encode: fn(&str) -> Vec<u8>) {
    TASK.iter().chain(own).for_each(|(path, text)| scratch.write(format!("{name}/{path}"), encode(text)));
}

fn plain(text: &str) -> Vec<u8> {
    text.into()
}

#[tokio::test]
async fn a_task_is_solved_and_graded_however_it_was_saved() {
    let windows: fn(&str) -> Vec<u8> = |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into();
    let utf16: fn(&str) -> Vec<u8> =
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encode in [plain, windows, utf16] {
        let (scratch, runner, cancel) = (Scratch::default(), Sealed::default(), CancellationToken::new());
        write(&scratch, "task", &[], encode);
        scratch.write("task/environment/todo", "milk");
        let place = |name: &str| scratch.project().join(name);
        let task = Task::load(&place("task")).unwrap();
        assert_eq!(
            (&*task.instruction, task.agent_timeout.unwrap().as_secs()),
            ("Add é to ./notes/todo.", 90)
        );
        let prepared = task.prepare(&place("start"), &runner, &cancel).await.unwrap();
        let solved = prepared.solve(&place("solve"), &runner, &cancel).await.unwrap();
        assert_eq!(solved.paths(), ["notes/todo"]);
        for (room, changes, reward) in [("a", solved, 1.0), ("b", Changes::default(), 0.0)] {
            assert_eq!(
                prepared.grade(&changes, &place(room), &runner, &cancel).await.unwrap().reward,
                reward
            );
        }
        assert_eq!(scratch.read(format!("start/{APP}/notes/todo")).unwrap(), "milk");
    }
}

#[tokio::test]
async fn a_reward_is_read_as_harbor_reads_it_and_a_missing_one_is_no_zero() {
    for (script, reward) in [
        (
            "echo 1 >/logs/verifier/reward.txt; echo '{\"reward\": 0.5, \"b\": 1}' >/logs/verifier/reward.json",
            Some(0.5),
        ),
        ("echo nan >/logs/verifier/reward.txt", None),
        ("true", None),
    ] {
        let (scratch, runner, cancel) = (Scratch::default(), Sealed::default(), CancellationToken::new());
        write(&scratch, "task", &[("tests/test.sh", script)], plain);
        let place = |name: &str| scratch.project().join(name);
        let prepared =
            Task::load(&place("task")).unwrap().prepare(&place("start"), &runner, &cancel).await.unwrap();
        let grade = prepared.grade(&Changes::default(), &place("room"), &runner, &cancel).await;
        assert_eq!(grade.ok().map(|grade| grade.reward), reward, "{script}");
    }
}

#[test]
fn a_task_that_cannot_run_is_named_and_the_rest_load() {
    let scratch = Scratch::default();
    let faults = [
        ("task.toml", "[agent]\ntimeout_sec = \n", "line 2 of task.toml"),
        ("task.toml", "[verifier]\ntimeout_sec = -1\n", "bad verifier.timeout_sec"),
        ("task.toml", "[metadata.prill]\nformat = 99\n", "update prill"),
        ("task.toml", "[environment]\ndocker_image = 'a'\n", "needs Docker"),
        ("instruction.md", " \n", "empty instruction.md"),
        ("environment/Dockerfile", "FROM debian\nRUN make\n", "has `RUN make`"),
        ("environment/Dockerfile", "COPY ../tests/test.sh .\n", "needs Docker"),
        ("environment/Dockerfile", "COPY todo /etc/\n", "needs Docker"),
        ("environment/Dockerfile", "ENV A;B=1\n", "needs Docker"),
        ("tests/test.sh", "apt-get install -y curl\n", "grading has no network"),
    ];
    for (number, (path, text, _)) in faults.iter().enumerate() {
        write(&scratch, &number.to_string(), &[(path, text)], plain);
    }
    write(&scratch, "sound", &[], plain);
    let loaded = load_all(&scratch.project()).unwrap();
    assert_eq!((loaded.tasks.len(), loaded.refused.len()), (1, faults.len()));
    for (refused, (_, _, cause)) in loaded.refused.iter().zip(faults) {
        assert!(refused.reason.contains(cause), "{refused:?}");
    }
}

#[test]
fn the_hash_follows_the_content_and_not_the_name() {
    let scratch = Scratch::default();
    let hash = |name, own: &[(&str, &str)]| {
        write(&scratch, name, own, plain);
        Task::load(&scratch.project().join(name)).unwrap().hash().unwrap()
    };
    assert_eq!(hash("a", &[]), hash("b", &[]));
    for (path, text) in TASK {
        assert_ne!(hash("a", &[]), hash("b", &[(path, &format!("{text}\n"))]), "{path}");
    }
}
