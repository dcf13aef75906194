use prill_protocol::{Effect, Intent, Reach};
use prill_view::width;
use tokio::time::advance;

use super::*;
use crate::composer::tests::{keys, shown};

fn approval(id: u64, command: &str) -> Event {
    let effect = Effect::Command { command: command.to_owned(), background: false };
    Event::ApprovalRequested {
        id,
        child: (id > 1).then(|| "a1".to_owned()),
        call_id: "call".to_owned(),
        tool: "run_command".to_owned(),
        intent: Intent { title: command.to_owned(), effect, reach: Reach::Confined },
        why: "a rule says so".to_owned(),
        can_remember: id == 1,
    }
}

fn question(form: Form) -> Event {
    Event::Question(Question { id: 1, text: "Which?".to_owned(), form, ..Question::default() })
}

fn choose(names: impl IntoIterator<Item = String>, takes_other: bool) -> Event {
    question(Form::Choose {
        items: names.into_iter().map(|name| Item::new(name, "local")).collect(),
        takes_other,
    })
}

async fn asking(event: &Event) -> Dialogs {
    let mut dialogs = Dialogs::new(Keymap::default());
    assert!(dialogs.on_event(event, None));
    advance(REACTION).await;
    dialogs
}

impl Dialogs {
    fn press(&mut self, script: &str) -> Vec<Decision> {
        let decision = |key| match self.on_key(key) {
            Answered::Op(Op::Decide { decision, .. }) => Some(decision),
            _ => None,
        };
        keys(script).into_iter().filter_map(decision).collect()
    }

    fn shown(&self, columns: usize, rows: usize) -> String {
        shown(self.view(columns, rows, &Theme::default()).lines)
    }
}

fn answer(text: &str) -> [Decision; 1] {
    [Decision::Answer { text: text.to_owned() }]
}

#[tokio::test(start_paused = true)]
async fn each_answer_has_its_keys() {
    let refusal = |reason: Option<&str>| Decision::Refuse { reason: reason.map(str::to_owned) };
    for (script, decision) in [
        ("y", Decision::Allow),
        ("<enter>", Decision::Allow),
        ("c<enter>", Decision::AllowForConversation),
        ("<down><down><enter>", Decision::AllowForProject),
        ("n", refusal(None)),
        ("<esc>", refusal(None)),
        ("ryou may not<enter>", refusal(Some("you may not"))),
        ("rno<esc>y", Decision::Allow),
    ] {
        assert_eq!(asking(&approval(1, "ls")).await.press(script), [decision], "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn typing_never_approves() {
    let mut dialogs = Dialogs::new(Keymap::default());
    dialogs.on_event(&approval(1, "ls"), Some(Instant::now()));
    for key in keys("yes, carry on<enter>y") {
        advance(QUIET / 2).await;
        assert_eq!(dialogs.on_key(key), Answered::Typing);
    }
    advance(QUIET).await;
    assert_eq!((dialogs.wake_at(), dialogs.press("<enter>")), (None, vec![]));
    assert_eq!(dialogs.press("please stay<enter>"), []);
    advance(QUIET).await;
    assert_eq!(dialogs.press("y"), [Decision::Allow]);
}

#[tokio::test(start_paused = true)]
async fn a_key_pressed_twice_does_not_answer_the_next_question() {
    let mut dialogs = asking(&approval(1, "ls")).await;
    dialogs.on_event(&approval(2, "rm a"), None);
    dialogs.on_event(&approval(3, "rm b"), None);
    assert_eq!(dialogs.press("yy"), [Decision::Allow]);
    dialogs.on_event(&Event::QuestionWithdrawn { id: 2 }, None);
    advance(REACTION).await;
    insta::assert_snapshot!(dialogs.shown(44, 20));
}

#[tokio::test(start_paused = true)]
async fn a_long_command_scrolls_to_its_end_in_any_window() {
    let command: String = (1..=40).map(|line| format!("echo {line}.\n")).collect();
    for (columns, rows) in [(20, 5), (20, 4), (60, 14)] {
        let mut dialogs = asking(&approval(1, &command)).await;
        let mut seen = String::new();
        for _ in 0..50 {
            seen += &dialogs.shown(columns, rows);
            dialogs.press("<pagedown>");
        }
        assert!((1..=40).all(|line| seen.contains(&format!("echo {line}."))), "{seen}");
        dialogs.scroll(-3);
        insta::assert_snapshot!(format!("command_{columns}x{rows}"), dialogs.shown(columns, rows));
    }
}

#[tokio::test(start_paused = true)]
async fn a_picker_narrows_thousands_and_says_when_nothing_matches() {
    let names =
        (0..5000).map(|number| format!("vendor/model-{number}")).chain(["sonnet-4".into(), "sonnet".into()]);
    let mut dialogs = asking(&choose(names, false)).await;
    dialogs.press("m4999");
    assert_eq!(dialogs.current().unwrap().highlighted().unwrap().value, "vendor/model-4999");
    assert_eq!(dialogs.press("zz<enter>"), []);
    assert!(dialogs.shown(20, 5).contains("no matches"));
    dialogs.press("<ctrl+u>sonnet");
    insta::assert_snapshot!(dialogs.shown(50, 6));
    assert_eq!(dialogs.press("<down><enter>"), answer("sonnet-4"));
    assert_eq!(asking(&choose(["a".to_owned()], true)).await.press("mine<enter>"), answer("mine"));
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_never_drawn() {
    let mut dialogs = asking(&question(Form::Text { is_secret: true })).await;
    assert!(dialogs.on_paste(" sk-1\r\n"));
    assert!(dialogs.shown(40, 5).contains("│ › •••••  "));
    assert_eq!(dialogs.press("<enter>"), answer("sk-1"));
}

#[tokio::test(start_paused = true)]
async fn every_dialog_fits_every_window() {
    let text = "語\x1b[2J a long question ".repeat(9);
    let confirm = Question {
        text: text.clone(),
        detail: text.clone(),
        diff: "@@ -1 +1 @@\n-a\n+b\n".into(),
        ..Question::default()
    };
    let forms = [choose([text.clone(), "b".into()], true), question(Form::Text { is_secret: false })];
    for event in [approval(1, &text), Event::Question(confirm)].iter().chain(&forms) {
        let mut dialogs = asking(event).await;
        dialogs.on_paste(&text);
        for (columns, rows) in
            [8, 20, 29, 30, 80].into_iter().flat_map(|columns| (1..16).map(move |rows| (columns, rows)))
        {
            let screen = dialogs.shown(columns, rows);
            let fits = screen.lines().count() <= rows && screen.lines().all(|line| width(line) <= columns);
            assert!(fits && !screen.contains('\x1b'), "{columns}x{rows}:\n{screen}");
        }
    }
}
