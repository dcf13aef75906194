use std::fs;

use crossterm::event::{KeyCode, KeyModifiers};
use prill_protocol::{Input, Item};
use prill_view::{Row, Theme, width};
use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::*;
use crate::keys::tests::key;

/// Keys written as text, with named ones such as `<ctrl+a>` among them.
pub(crate) fn keys(script: &str) -> Vec<KeyEvent> {
    let mut keys = Vec::new();
    for (index, part) in script.split(['<', '>']).enumerate() {
        match index % 2 {
            0 => keys.extend(part.chars().map(|c| KeyEvent::new(KeyCode::Char(c), KeyModifiers::NONE))),
            _ => keys.push(key(part)),
        }
    }
    keys
}

pub(crate) fn shown(lines: Vec<Line<'static>>) -> String {
    lines.into_iter().map(|line| Row::from(line).shown().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn composer() -> Composer {
    Composer::new(ComposerOptions::default())
}

impl Composer {
    fn press(&mut self, script: &str) -> Handled {
        keys(script).into_iter().fold(Handled::Used, |_, key| self.on_key(key, false))
    }

    /// The draft, with `|` for the caret.
    fn marked(&self) -> String {
        format!("{}|{}", self.buffer.before_caret(), &self.text()[self.buffer.caret()..])
    }

    fn sent(&mut self) -> Vec<Op> {
        self.take_ops()
            .into_iter()
            .filter(|op| matches!(op, Op::Submit { .. } | Op::Command { .. }))
            .collect()
    }

    fn last_query(&mut self) -> u64 {
        let id = |op| if let Op::Query { id, .. } = op { Some(id) } else { None };
        self.take_ops().into_iter().filter_map(id).next_back().unwrap()
    }

    fn offer(&mut self, id: u64, from: usize, values: &[&str]) {
        let items = values.iter().map(|value| Item::new(*value, "what it does")).collect();
        self.on_event(&Event::Reply { id, reply: Reply::Completions { from, items } });
    }

    fn remember(&mut self, draft: Draft, history: &[&str]) {
        let history =
            history.iter().map(|text| Draft { text: text.to_string(), ..Draft::default() }).collect();
        self.on_event(&Event::Reply { id: MEMORY_QUERY, reply: Reply::Memory { draft, history } });
    }
}

fn submit(text: &str, images: &[String]) -> Op {
    Op::Submit { input: Input { text: text.to_owned(), images: images.to_vec() }, delivery: Delivery::Steer }
}

fn command(line: &str) -> Op {
    Op::Command { line: line.to_owned() }
}

#[test]
fn readline_keys_edit_by_graphemes_and_words() {
    for (script, expected) in [
        ("日本👩‍💻e\u{301}<backspace><left>x", "日本x|👩‍💻"),
        ("one two.three<alt+b><alt+b>", "one |two.three"),
        ("one two.three<ctrl+w>", "one |"),
        ("a b c<ctrl+w><ctrl+w><ctrl+a><ctrl+y>", "b c|a "),
        ("ab<ctrl+j>cd<up><ctrl+a><ctrl+k><ctrl+k><ctrl+e><ctrl+y>", "cdab\n|"),
        ("one two<home><alt+d>", "| two"),
        ("ab<ctrl+j>cd<ctrl+u><ctrl+u>", "ab|"),
        ("a👩‍💻<ctrl+t>", "👩‍💻a|"),
        ("one two<ctrl+_>", "one|"),
        ("one two<ctrl+_><ctrl+_><alt+_>", "one|"),
        ("long line<ctrl+j>x<ctrl+j>語語語語<up><up>", "long lin|e\nx\n語語語語"),
        ("a\\<enter>b<shift+enter>c<alt+enter>", "a\nb\nc\n|"),
    ] {
        let mut composer = composer();
        composer.press(script);
        assert_eq!((composer.marked().as_str(), composer.sent()), (expected, vec![]), "{script}");
    }
}

#[test]
fn keys_with_nowhere_to_go_are_the_front_ends() {
    let mut composer = composer();
    for script in ["<up>", "<ctrl+d>", "<home>", "<esc>", "<ctrl+c>", "a<down>"] {
        assert_eq!(composer.press(script), Handled::Ignored, "{script}");
    }
}

#[test]
fn a_draft_is_a_message_a_command_or_a_follow_up() {
    let mut composer = composer();
    composer.press("  <enter><ctrl+u>/model fast<enter>!ls<enter>/usr/bin/env is slow<enter>");
    assert_eq!(
        composer.sent(),
        [command("/model fast"), command("!ls"), submit("/usr/bin/env is slow", &[])]
    );
    let arguments = "nord".to_owned();
    assert_eq!(composer.press("/theme nord<enter>"), Handled::Local { command: Command::Theme, arguments });
    composer.press("later");
    composer.on_key(key("alt+enter"), true);
    assert!(matches!(composer.sent()[..], [Op::Submit { delivery: Delivery::FollowUp, .. }]));
}

#[test]
fn a_long_paste_is_one_chip_that_opens_and_is_never_a_command() {
    let (mut composer, lines) = (composer(), "!rm x [Image #1]\r\n".repeat(50));
    composer.on_paste(&lines);
    composer.press("<left>");
    assert_eq!((composer.marked().as_str(), composer.sent()), ("|[Paste #1, 50 lines]", vec![]));
    composer.press("<delete><ctrl+_><enter>");
    assert_eq!(composer.sent(), [submit(&lines.replace('\r', ""), &[])]);
    composer.press("<ctrl+p><alt+e><backspace>!");
    assert_eq!(composer.text(), lines.replace('\r', "").trim_end().to_owned() + "!");
}

#[test]
fn a_huge_paste_stays_folded_and_opens_in_the_users_editor() {
    let mut composer = composer();
    composer.on_paste(&"a".repeat(5 << 20));
    assert_eq!(composer.press(" ok<alt+e>"), Handled::WantsEditor);
    composer.edit_with("echo b >>");
    assert_eq!(composer.text(), "[Paste #2, 5,242,881 characters] ok");
}

#[test]
fn an_editor_changes_the_draft_unless_it_fails() {
    let mut composer = composer();
    composer.press("one");
    composer.edit_with("printf ' two\\r\\nthree\\r\\n' >>");
    assert_eq!(composer.marked(), "one two\nthree|");
    composer.edit_with("false");
    assert!(
        composer
            .take_notice()
            .unwrap()
            .starts_with("`false` ended with exit status: 1, so the draft is as it was")
    );
    assert_eq!(composer.text(), "one two\nthree");
}

#[test]
fn a_pasted_picture_is_attached_however_its_path_is_spelled() {
    let folder = tempfile::tempdir().unwrap();
    let cwd = folder.path().to_owned();
    ["my shot.PNG", "b.jpg", "notes.txt"].iter().for_each(|name| fs::write(cwd.join(name), "").unwrap());
    let [shot, other] = ["my shot.PNG", "b.jpg"].map(|name| cwd.join(name).display().to_string());
    let mut composer =
        Composer::new(ComposerOptions { home: Some(cwd.clone()), cwd, ..ComposerOptions::default() });
    let address = format!("file://{}\r\n", shot.replace(' ', "%20"));
    for spelling in [&shot, &format!("'{shot}' "), &shot.replace(' ', "\\ "), &address, "\"~/my shot.PNG\""] {
        composer.on_paste(spelling);
        composer.press("<enter>");
        assert_eq!(composer.sent(), [submit("[Image #1]", std::slice::from_ref(&shot))], "{spelling}");
    }
    composer.on_paste(&format!("'{shot}' b.jpg"));
    composer.press("<home><delete><end>");
    composer.on_paste("missing.png");
    composer.press("<ctrl+j>/attach notes.txt<enter><enter>");
    assert_eq!(composer.sent(), [submit("[Image #1] missing.png\n@notes.txt", &[other])]);
    composer.press("/attach nope<enter>");
    assert_eq!(composer.take_notice().unwrap(), "cannot attach nope: there is no such file; check the path");
    assert_eq!(composer.text(), "/attach nope");

    let options =
        ComposerOptions { cwd: folder.path().into(), is_remote: true, ..ComposerOptions::default() };
    let mut composer = Composer::new(options);
    composer.press("/attach notes.txt<enter>");
    assert!(composer.take_notice().unwrap().starts_with("only pictures go"));
}

#[test]
fn the_menu_takes_only_the_reply_to_the_latest_draft() {
    let mut composer = composer();
    composer.press("/r");
    let stale = composer.last_query();
    composer.press("es<tab>");
    let fresh = composer.last_query();
    composer.offer(stale, 0, &["/redo"]);
    assert_eq!(composer.marked(), "/res|");
    composer.offer(fresh, 0, &["/resume", "/reset"]);
    assert_eq!(composer.marked(), "/resume |");
    let arguments = composer.last_query();
    composer.offer(arguments, 8, &["all", "latest"]);
    composer.press("<enter>");
    assert_eq!(composer.sent(), [command("/resume")]);
}

#[test]
fn enter_runs_the_marked_command_and_only_completes_a_file() {
    let mut composer = composer();
    composer.press("/re");
    let id = composer.last_query();
    composer.offer(id, 0, &["/redo", "/revert", "/reset"]);
    composer.press("<down>");
    insta::assert_snapshot!(shown(composer.menu(20, 2, &Theme::default())), @r"
      /redo    what it …
    ❯ /revert  what it …
    ");
    composer.press("<enter>");
    assert_eq!(composer.sent(), [command("/revert")]);
    composer.press("see @ma");
    let id = composer.last_query();
    composer.offer(id, 4, &["@src/main.rs"]);
    assert_eq!((composer.press("<enter>"), composer.text()), (Handled::Used, "see @src/main.rs "));
    composer.press("@b");
    let id = composer.last_query();
    composer.offer(id, 17, &["@build.rs"]);
    assert_eq!(composer.press("<esc><enter>"), Handled::Sent);
}

#[test]
fn enter_corrects_a_mistyped_command_and_does_not_run_it() {
    let mut composer = composer();
    composer.press("/rset");
    let id = composer.last_query();
    composer.offer(id, 0, &["/reset"]);
    assert_eq!((composer.press("<enter>"), composer.text()), (Handled::Used, "/reset "));
    assert_eq!(composer.sent(), []);
}

#[test]
fn a_paste_past_the_limit_is_refused_whole() {
    let mut composer = composer();
    composer.on_paste(&"x".repeat(crate::input::MAX_INPUT_BYTES + 1));
    assert!(composer.is_empty() && composer.take_notice().unwrap().contains("over 8 MiB"));
}

#[test]
fn history_and_its_search_keep_the_draft() {
    let mut composer = composer();
    composer.remember(Draft::default(), &["fix the Build", "/model", "build docs"]);
    for (script, expected) in [
        ("mine<ctrl+p><ctrl+p>", "/model"),
        ("<ctrl+n><ctrl+n>", "mine"),
        ("<ctrl+r>build", "build docs"),
        ("<ctrl+r><ctrl+r>", "fix the Build"),
        ("zz<esc>", "mine"),
        ("<ctrl+r>fix<enter>!", "fix the Build!"),
        ("<enter>", "mine"),
    ] {
        composer.press(script);
        assert_eq!(composer.text(), expected, "{script}");
    }
    assert_eq!(composer.sent(), [submit("fix the Build!", &[])]);
}

#[test]
fn a_saved_draft_comes_back_and_displaces_nothing() {
    let mut first = composer();
    assert_eq!(first.save_at(), None);
    first.on_paste(&"x\n".repeat(9));
    first.press(" why?");
    first.save();
    let Some(Op::Remember(Memo::Draft(draft))) = first.take_ops().pop() else { panic!("nothing was saved") };
    assert_eq!(first.save_at(), None);

    let mut second = composer();
    second.remember(draft.clone(), &[]);
    second.press("<enter>");
    assert_eq!(second.sent(), [submit(&("x\n".repeat(9) + " why?"), &[])]);

    let mut quick = composer();
    quick.press("new");
    quick.remember(draft, &["old"]);
    assert_eq!(quick.text(), "new");
    quick.press("<ctrl+p>");
    assert_eq!(quick.text(), "[Paste #1, 9 lines] why?");
}

#[test]
fn returned_input_goes_before_the_draft_in_its_order() {
    let mut composer = composer();
    composer.on_paste(&"x\n".repeat(9));
    composer.press("<enter>draft<left>");
    composer.on_event(&Event::InputReturned { text: "x\n".repeat(9), images: Vec::new() });
    composer.on_event(&Event::InputReturned { text: "look".to_owned(), images: vec!["a.png".to_owned()] });
    assert_eq!(composer.marked(), "[Paste #1, 9 lines]\nlook [Image #1]\ndraf|t");
}

#[test]
fn rows_wrap_between_words_and_the_caret_follows_widths() {
    let mut composer = composer();
    composer.on_paste("wrap between the words\n\t\x1b[2J\n日本👩‍💻e\u{301}");
    let drawn = composer.view(16, 10, &Theme::default());
    assert_eq!(drawn.caret, Some(position(9, 3)));
    assert_eq!(shown(drawn.lines), "› wrap between\n  the words\n      ␛[2J\n  日本👩‍💻e\u{301}");
    composer.press("<up><up><up><ctrl+r>no");
    assert_eq!(
        shown(composer.view(16, 3, &Theme::default()).lines),
        "› wrap between\n↓ the words\nno match: no"
    );
}

#[test]
fn no_edits_break_a_unit_overflow_a_row_or_escape_undo() {
    let moves = keys(
        "<left><right><up><down><alt+b><alt+f><home><end><backspace><delete><ctrl+w><alt+d><alt+backspace><ctrl+u>\
         <ctrl+k><ctrl+y><ctrl+t><ctrl+_><alt+_><ctrl+j><alt+e>",
    );
    let pastes = [
        "a",
        " ",
        "word ",
        "語",
        "👩‍💻",
        "\u{200d}",
        "\u{301}",
        "🇫",
        "\t",
        "\r\n",
        "\x1b",
        "[",
        "1\n2\n3\n4\n5",
    ];
    for seed in 0..60 {
        let (mut random, mut composer) = (fastrand::Rng::with_seed(seed), composer());
        for _ in 0..150 {
            match random.bool() {
                true => composer.on_paste(random.choice(pastes).unwrap()),
                false => drop(composer.on_key(*random.choice(&moves).unwrap(), false)),
            }
            let (text, caret) = (composer.text(), composer.buffer.caret());
            let markers: Vec<_> = composer.buffer.chips.markers(text).map(|marker| marker.range).collect();
            assert!(!markers.iter().any(|chip| chip.start < caret && caret < chip.end), "seed {seed}");
            assert_eq!(text.matches("Paste").count(), markers.len(), "seed {seed}: {text:?}");
            let mut bounds =
                text.grapheme_indices(true).map(|(at, _)| at).chain(markers.iter().map(|chip| chip.end));
            assert!(
                caret == text.len() || bounds.any(|at| at == caret),
                "seed {seed}: {:?}",
                composer.marked()
            );
            let (columns, rows) = (random.usize(6..30), random.usize(1..6));
            let drawn = composer.view(columns, rows, &Theme::default());
            let at = drawn.caret.unwrap();
            assert!(
                usize::from(at.x) < columns
                    && usize::from(at.y) < drawn.lines.len()
                    && drawn.lines.len() <= rows
            );
            let widest =
                drawn.lines.iter().map(|line| line.spans.iter().map(|span| width(&span.content)).sum());
            assert!(widest.max() <= Some(columns), "seed {seed}: {text:?} in {columns}");
        }
        composer.press(&"<ctrl+_>".repeat(150));
        assert_eq!(composer.text(), "", "seed {seed}");
    }
}

#[test]
fn a_returned_message_is_never_joined_to_a_returned_command() {
    for returned in [["!echo hi", "touch x"], ["touch x", "/tokens"]] {
        let mut composer = composer();
        for text in returned {
            composer.on_event(&Event::InputReturned { text: text.to_owned(), images: Vec::new() });
        }
        assert_eq!(composer.text(), "touch x");
    }
}
