use prill_protocol::{Decision, Delivery, Draft, Event, Form, Memo, Op, Query, Record, Reply};
use prill_testkit::Scratch;
use prill_testkit::model::{ScriptedModel, say};

use crate::{Driver, write_f};

impl Driver {
    async fn query(&mut self, query: Query) -> Reply {
        self.session.send(Op::Query { id: 1, query });
        self.until(|event| if let Event::Reply { reply, .. } = event { Some(reply) } else { None }).await
    }

    async fn completed(&mut self, text: &str) -> String {
        let Reply::Completions { from, items } = self.query(Query::Completions { text: text.into() }).await
        else {
            panic!("not completions")
        };
        items.first().map(|item| format!("{}{}", &text[..from], item.value)).unwrap_or_default()
    }

    async fn turn(&mut self, text: &str) {
        self.submit(text, Delivery::FollowUp);
        self.outcome().await;
    }

    fn last_message(&self) -> String {
        self.model.last_request().texts("user").pop().unwrap()
    }
}

#[tokio::test]
async fn the_first_run_leads_into_connecting_and_keeps_the_key_out_of_events() {
    let model = ScriptedModel::answering(|_| say("Hello."));
    let (url, scratch) = (model.base_url(), Scratch::default());
    scratch.set("");
    let mut driver = Driver::open(model, scratch);
    driver.answer("compatible").await;
    driver.answer(&url).await;
    assert_eq!(driver.answer("sk-typed-0123456789").await.form, Form::Text { is_secret: true });
    driver.answer("mock").await;
    assert!(driver.output().await.contains("Model: compatible/mock"));

    let mut driver = driver.restart().await;
    driver.turn("hi").await;
    assert!(format!("{:?}", driver.model.last_request().0).contains("Bearer sk-typed-0123456789"));
}

#[tokio::test]
async fn commands_arguments_and_files_are_completed() {
    let mut driver = Driver::new([]);
    driver.scratch.write("src/deep/my parser.rs", "");
    driver.scratch.write(driver.scratch.home().join("commands/review.md"), "Review $1.");
    for (typed, first) in [
        ("/thkg", "/thinking"),
        ("/mode", "/mode"),
        ("/revi", "/review"),
        ("/mode pl", "/mode planner"),
        ("/goal finish pa", ""),
        ("日本 @parsr", "日本 @\"src/deep/my parser.rs\""),
        ("/usr/bin", ""),
    ] {
        assert_eq!(driver.completed(typed).await, first, "{typed}");
    }
    assert!(driver.said("/reveiw").await.contains("did you mean /review?"));
}

#[tokio::test]
async fn own_commands_mentions_and_shell_output_reach_the_model_without_secrets() {
    let mut driver = Driver::with(ScriptedModel::answering(|_| say("Seen.")));
    driver.scratch.write(driver.scratch.home().join("commands/review.md"), "Review @$1 hard.");
    driver.scratch.write(".env", "API_TOKEN=Qp47-mm2Xw-u8Rd5\n");
    driver.scratch.write("notes.txt", "token Qp47-mm2Xw-u8Rd5\n");
    driver.command("/review notes.txt");
    let shown = driver.until(|event| match event {
        Event::Entry { entry: prill_protocol::Entry { record: Record::User(message), .. } } => {
            Some(message.shown())
        }
        _ => None,
    });
    assert_eq!(shown.await, "/review notes.txt");
    driver.outcome().await;
    assert!(
        driver.last_message().contains("Review @notes.txt hard.")
            && driver.last_message().contains("token [")
    );

    driver.command("!echo shared; cat .env");
    driver.command("!!echo private");
    driver.turn("see @.env and @nobody.").await;
    let message = driver.last_message();
    assert!(message.contains("shared\nAPI_TOKEN=") && !message.contains("private"), "{message}");
    assert!(!driver.model.last_request().0.body.to_string().contains("Qp47"));
    driver.model.assert_requests_only_grew();
}

#[tokio::test]
async fn the_draft_and_the_history_outlast_a_restart() {
    let driver = Driver::new([]);
    let draft = |text: &str| Draft { text: text.into(), ..Draft::default() };
    for memo in [Memo::Sent(draft("one\ntwo")), Memo::Sent(draft("three")), Memo::Draft(draft("unsent"))] {
        driver.session.send(Op::Remember(memo));
    }
    let recalled = driver.restart().await.query(Query::Memory).await;
    assert_eq!(
        recalled,
        Reply::Memory { draft: draft("unsent"), history: vec![draft("one\ntwo"), draft("three")] }
    );
}

#[tokio::test]
async fn a_command_that_only_looks_does_not_wait_and_waiting_input_can_be_withdrawn_or_promoted() {
    let mut driver = Driver::new([write_f(), say("Promoted.")]);
    driver.submit("start", Delivery::FollowUp);
    driver.question().await;
    assert!(driver.said("/config approval").await.contains("require_approval"));

    driver.submit("second thoughts", Delivery::Steer);
    driver.session.send(Op::Withdraw);
    let returned =
        driver.until(|event| if let Event::InputReturned { text, .. } = event { Some(text) } else { None });
    assert_eq!(returned.await, "second thoughts");

    driver.submit("this instead", Delivery::FollowUp);
    driver.session.send(Op::Promote);
    driver.outcome().await;
    assert_eq!(driver.outcome().await.text, "Promoted.");
    assert!(driver.last_message().ends_with("this instead"));
}

#[tokio::test]
async fn reset_revert_and_resume_move_the_head_and_say_what_to_show() {
    let mut driver = Driver::with(ScriptedModel::answering(|_| say("Yes.")));
    driver.turn("first").await;
    driver.said("/reset").await;
    driver.command("/redo");
    let question = driver.asked().await;
    driver.decide(question.id, Decision::Allow);
    driver.turn("second").await;
    assert_eq!(driver.model.last_request().texts("user").len(), 2);

    driver.command("/revert");
    let question = driver.asked().await;
    driver.decide(question.id, Decision::Allow);
    let returned =
        driver.until(|event| if let Event::InputReturned { text, .. } = event { Some(text) } else { None });
    assert_eq!(returned.await, "second");
    driver.idle().await;

    driver.said("/new").await;
    driver.turn("elsewhere").await;
    driver.command("/resume");
    let Form::Choose { items, .. } = driver.answer("1").await.form else { panic!("not a picker") };
    assert_eq!(items.iter().map(|item| &item.label).collect::<Vec<_>>(), ["first"]);
    let history =
        driver.until(|event| if let Event::Session { history, .. } = event { Some(history) } else { None });
    assert_eq!(prill_protocol::turn_starts(&history.await).len(), 1);
}

#[tokio::test]
async fn profiles_effort_and_tracing_change_the_next_request() {
    let profiles = "models: {profiles: {big: {model: big}, small: {model: small}}}";
    let mut driver = Driver::with_settings(ScriptedModel::answering(|_| say("Yes.")), profiles);
    assert!(driver.said("/model set-main small").await.contains("config.yaml"));
    assert!(driver.said("/thinking effort extreme").await.contains("cannot be `extreme`"));
    assert_eq!(driver.said("/thinking effort high").await, "Reasoning effort: high.");
    assert!(driver.said("/debug on").await.contains("traces"));
    driver.turn("hi").await;
    let body = driver.model.last_request().0.body;
    assert_eq!([&body["model"], &body["reasoning_effort"]], ["small", "high"]);
    assert_eq!(std::fs::read_dir(driver.scratch.home().join("traces")).unwrap().count(), 1);

    let mut driver = driver.restart().await;
    driver.turn("hi").await;
    assert_eq!(driver.model.last_request().0.body["model"], "small");
}

#[tokio::test]
async fn stopping_a_shell_command_hands_back_what_waits_and_stray_words_are_refused() {
    let mut driver = Driver::new([]);
    assert!(driver.said("/new fix the parser").await.contains("takes nothing"));
    driver.command("!sleep 600");
    driver.until(|event| matches!(event, Event::ToolStarted { .. }).then_some(())).await;
    driver.submit("then deploy", Delivery::FollowUp);
    driver.session.send(Op::Cancel);
    let returned =
        driver.until(|event| if let Event::InputReturned { text, .. } = event { Some(text) } else { None });
    assert_eq!(returned.await, "then deploy");
    driver.idle().await;
    assert!(driver.model.requests().is_empty());
}

#[tokio::test]
async fn tokens_and_the_list_of_modes_do_not_wait_for_the_turn() {
    let mut driver = Driver::new([write_f()]);
    driver.submit("start", Delivery::Steer);
    driver.question().await;
    let said = driver.said("/tokens").await;
    assert!(said.contains("1,000 tokens in") && said.contains("1,020 tokens of 128,000"), "{said}");
    assert!(driver.said("/mode").await.starts_with("* coder"));
}

#[tokio::test]
async fn a_mention_that_looks_like_a_file_and_is_none_gets_a_warning() {
    let mut driver = Driver::new([say("Seen.")]);
    driver.scratch.write("here.rs", "");
    driver.submit(
        "@here.rs, @gone.rs. Ask @alice about @types/node, @pytest.fixture and @./away",
        Delivery::Steer,
    );
    let mut missed = Vec::new();
    let note = |event| {
        if let Event::Notice { text, .. } = &event {
            missed.extend(text.split_once(" is not attached: ").map(|(word, _)| word.to_owned()));
        }
        matches!(event, Event::Result(_)).then_some(())
    };
    driver.until(note).await;
    assert_eq!(missed, ["@gone.rs", "@./away"]);
}
