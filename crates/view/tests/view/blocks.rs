use insta::assert_snapshot;
use prill_protocol::{Effect, Event, Intent, Level, Reach, Thinking};
use prill_view::{Asked, Depth, Options, Row, ToolOutput, Transcript, Verbosity};

use crate::script::{self, DIFF};
use crate::{assert_fit, copied, screen, theme};

fn draw(events: &[Event], width: usize, options: Options) -> Vec<Row> {
    let (mut transcript, theme) = (Transcript::default(), theme(Depth::True));
    events.iter().for_each(|event| transcript.apply(event));
    let blocks = transcript.blocks().iter().flat_map(|block| block.render(width, &theme, &options));
    blocks.chain(events.iter().filter_map(Asked::by).flat_map(|asked| asked.body(width, &theme))).collect()
}

fn everything() -> Options {
    Options { expand_all: true, verbosity: Verbosity::Debug, ..Options::default() }
}

fn approval(intent: Intent) -> Event {
    let (call_id, tool, why) = ("1".into(), "tool".into(), "a rule says so".into());
    Event::ApprovalRequested { id: 1, child: None, call_id, tool, intent, why, can_remember: true }
}

fn approvals() -> Vec<Event> {
    let reach = Reach::Network { reason: "to fetch crates".into() };
    let with = |effect| approval(Intent { effect, ..script::command("") });
    vec![
        approval(Intent { reach, ..script::command("cargo fetch\nrm -r \u{202e}x\r") }),
        with(Effect::Write { path: "/project/src/parse.rs".into(), diff: DIFF.into() }),
        with(Effect::ProcessInput { command: "python".into(), input: "quit()\n".into() }),
    ]
}

#[test]
fn each_kind_of_block() {
    let scripts = [
        ("talk", script::talk()),
        ("tools", script::tools()),
        ("work", script::work()),
        ("remarks", script::remarks()),
    ];
    for (name, events) in scripts {
        assert_snapshot!(name, screen(&draw(&events, 64, Options::default())));
        assert_snapshot!(format!("{name}_expanded"), screen(&draw(&events, 64, everything())));
    }
    assert_snapshot!("approvals", screen(&draw(&approvals(), 64, Options::default())));
}

#[test]
fn settings_decide_how_much_is_shown() {
    let shown = |events: Vec<Event>, options| screen(&draw(&events, 80, options));
    let usual = Options::default();
    let errors = shown(script::tools(), Options { tool_output: ToolOutput::Errors, ..usual });
    assert!(errors.contains("code 101") && !errors.contains("LIMIT") && !errors.contains("Compiling"));
    let preview =
        shown(script::tools(), Options { tool_output: ToolOutput::Preview, max_preview_lines: 2, ..usual });
    assert!(
        preview.contains("std::fmt")
            && preview.contains("… 11 earlier lines")
            && preview.contains("… 6 more lines")
    );
    let few_chars = shown(script::tools(), Options { max_preview_chars: 10, ..usual });
    assert!(few_chars.contains("│ old_string\n") && few_chars.contains("… 12 earlier lines"));
    assert!(!shown(script::tools(), Options { show_tool_args: false, ..usual }).contains("cargo test"));
    assert!(
        !shown(script::talk(), Options { thinking: Thinking::Hidden, ..everything() }).contains("parser")
    );
    assert!(shown(script::talk(), Options { thinking: Thinking::Shown, ..usual }).contains("last line"));
    assert!(shown(script::talk(), Options { is_scrollback: true, ..usual }).contains("\nLet me look."));
    let grave = shown(script::remarks(), Options { threshold: Level::Error, ..usual });
    assert!(grave.contains("/thiking") && !grave.contains("overloaded") && !grave.contains("Saved"));
}

#[test]
fn nothing_is_wider_than_the_screen() {
    for events in [script::talk(), script::tools(), script::work(), script::remarks(), approvals()] {
        for width in (1..=24).chain([41]) {
            assert_fit(&draw(&events, width, Options::default()), width);
            assert_fit(&draw(&events, width, everything()), width);
        }
    }
}

#[test]
fn an_approval_shortens_nothing() {
    let command = format!("echo {}\n\t{}; rm x", "word ".repeat(400), " ".repeat(300));
    assert!(
        copied(&draw(&[approval(script::command(&command))], 20, Options::default())).starts_with(&command)
    );
}

#[test]
fn a_message_is_copied_as_it_was_typed() {
    let text = "a  line with 日本語👩‍💻e\u{301} and a_very_long_word_that_must_break\n\n\tindented\tby tabs\n    or spaces";
    for width in 2..50 {
        assert_eq!(copied(&draw(&[script::user(text)], width, Options::default())[1..]), text, "{width}");
    }
    let row = &draw(&[script::user("ab日本cd")], 40, Options::default())[1];
    assert_eq!((row.slice(0..3), row.slice(4..9)), ("a".into(), "日本c".into()));
}

#[test]
fn a_long_paste_is_folded() {
    let lines = [script::user(&"a line\n".repeat(50_000))];
    assert!(screen(&draw(&lines, 40, Options::default())).ends_with("  a line\n  … 49,988 more lines\n"));
    assert!(draw(&[script::user(&"語".repeat(1_000_000))], 40, Options::default()).len() < 40);
    assert_eq!(draw(&[script::user(&"a\n".repeat(100))], 40, everything()).len(), 101);
}

#[test]
fn rows_become_escape_sequences() {
    let rows = prill_view::markdown("**a** `b`", 20, &theme(Depth::Ansi16));
    assert_eq!(rows[0].ansi(), "\x1b[1ma\x1b[0m \x1b[36mb\x1b[0m");
}

#[test]
fn a_tables_last_cell_wraps_in_its_column_and_is_copied_whole() {
    let text = "/new   Start a new conversation\n/quit  Leave";
    let rows = draw(&[Event::CommandOutput { text: text.into() }], 24, Options::default());
    assert_eq!(screen(&rows), "\n  /new   Start a new\n         conversation\n  /quit  Leave\n");
    assert_eq!(copied(&rows[1..]), text);
}
