use prill_config::TrustState;
use prill_config::definitions::{self, AgentDefinition, UserCommand};
use serde_json::json;

use crate::{Machine, saved_forms};

fn commands(machine: &Machine) -> (Vec<UserCommand>, Vec<String>) {
    let (commands, problems) = definitions::commands(&machine.config());
    (commands, machine.shown(&problems))
}

#[track_caller]
fn command(text: impl AsRef<[u8]>) -> UserCommand {
    let (mut found, problems) = commands(&Machine::new().file("user/.prill/commands/a.md", text));
    assert_eq!(problems, [""; 0]);
    found.remove(0)
}

fn prompts(machine: &Machine) -> Vec<String> {
    commands(machine).0.iter().map(|command| format!("{}={}", command.name, command.template)).collect()
}

#[test]
fn a_command_reads_the_same_however_it_was_saved() {
    for bytes in saved_forms("---\ndescription: Grüße für Köln\nargument-hint: [a] [b]\n---\n\nOne\nTwo\n")
    {
        let UserCommand { description, arguments_hint, template, .. } = command(bytes);
        assert_eq!(
            [description, arguments_hint.unwrap(), template],
            ["Grüße für Köln", "[a] [b]", "One\nTwo"]
        );
    }
}

#[test]
fn front_matter_means_what_it_seems_to() {
    for (header, expected) in [
        ("description: Use when: tests fail", "Use when: tests fail"),
        ("description: Fix #12", "Fix #12"),
        ("description: Fix # a remark", "Fix"),
        ("description: [optional: some value]", "[optional: some value]"),
        ("description: \"a \\\"b\\\"\" # c", "a \"b\""),
        ("description: \"say \"hi\" twice\"", "say \"hi\" twice"),
        ("description: 'it''s'", "it's"),
        ("description: `git` *helper*", "`git` *helper*"),
        ("description: >-\n  one\n  two\nother: 1", "one two"),
        ("description:\n  one: two\n  three", "one: two three"),
        ("description: a <example>\nuser: b\n</example>\ncolor: red", "a <example> user: b </example>"),
        ("# remark\n\n  Description:tight\n  other: 1", "tight"),
        ("description\u{a0}:\u{a0}“curly”", "curly"),
        ("description:", "Title"),
        ("", "Title"),
    ] {
        let command = command(format!("\n--- \n{header}\n---\t\n# Title\n---\nBody"));
        assert_eq!([command.description, command.template], [expected, "# Title\n---\nBody"], "{header}");
    }
    assert_eq!(command("---\nSome prose\n---\nMore").template, "---\nSome prose\n---\nMore");
    assert!(!command("---\ndescription: a\x1b[2Jb\n---\nc").description.contains('\x1b'));
}

#[test]
fn arguments_take_their_places_once() {
    for (template, arguments, expected) in [
        ("Do $ARGUMENTS.", " a  \"b\" $1 ", "Do a  \"b\" $1."),
        ("$2/$1/$3.", "$2 $ARGUMENTS", "$ARGUMENTS/$2/."),
        ("$1|$2|$3|$4", "'a b' \"it's\" “c d” \"\"", "a b|it's|c d|"),
        ("$1|$2|$3", "don't \"open C:\\dir", "don't|\"open|C:\\dir"),
        ("$ARGUMENTS[1] $ARGUMENTS[0]", "a b", "b a"),
        ("Fix $1.", "12 and  'be quick'", "Fix 12.\n\nand  'be quick'"),
        ("Review.", "a\nb", "Review.\n\na\nb"),
        ("Review.", " ", "Review."),
        (
            "$0 $100 $1.50 $HOME $ARGUMENTS_X \\$1 !`id`",
            "a",
            "$0 $100 $1.50 $HOME $ARGUMENTS_X $1 !`id`\n\na",
        ),
    ] {
        assert_eq!(command(template).expand(arguments).unwrap(), expected);
    }
    let refusal = command("$1 ".repeat(9000)).expand(&"a".repeat(2000)).unwrap_err();
    assert!(refusal.contains("over 16 MiB"), "{refusal}");
}

#[test]
fn commands_come_from_three_folders() {
    let machine = Machine::new();
    assert_eq!(commands(&machine), (vec![], vec![]));
    let machine = (machine.file("dotfiles/own.md", "1").link("user/.prill/commands", "dotfiles"))
        .file("repo/.prill/commands/both.md", "2")
        .file("repo/.claude/commands/both.md", "3")
        .file("repo/.claude/commands/git/sync.MD", "4")
        .link("repo/.claude/commands/git/loop", "repo/.claude/commands")
        .file("repo/.claude/commands/README.md", "5")
        .file("repo/.claude/commands/._both.md", "6")
        .file("repo/.claude/commands/notes.txt", "7")
        .cwd("repo/src");
    assert_eq!(prompts(&machine), ["both=2", "git:sync=4", "own=1"]);
    assert_eq!(commands(&machine).1, [""; 0]);
}

#[test]
fn a_bad_file_is_named_and_skipped() {
    let at = |name| format!("repo/.prill/commands/{name}.md");
    let machine = (Machine::new().file("private/a.md", "secret").file("repo/.env", "secret"))
        .link("repo/.claude", "private")
        .file("private/commands/a.md", "secret")
        .file(&at("a b"), "x")
        .file(&at("binary"), b"\x7fELF\x02\x01\0\0\0")
        .file(&at("empty"), "---\ndescription: x\n---\n")
        .link(&at("env"), "repo/.env")
        .fifo(&at("fifo"))
        .file(&at("good"), "x")
        .file(&at("large"), "x".repeat(200_000))
        .file(&at("open"), "---\ndescription: x\nBody")
        .link(&at("out"), "private/a.md");
    assert_eq!(prompts(&machine), ["good=x"]);
    let problems = commands(&machine).1;
    let expected = [
        ("commands: ", "leads out"),
        ("a b.md", "rename it"),
        ("binary.md", "not text"),
        ("empty.md", "no prompt"),
        ("env.md", "`.env`"),
        ("fifo.md", "not a regular file"),
        ("large.md", "128 KiB"),
        ("open.md", "never ends"),
        ("out.md", "leads out"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:?}");
    for (file, cause) in expected {
        assert!(problems.iter().any(|it| it.contains(file) && it.contains(cause)), "{file} {problems:?}");
    }
}

#[test]
fn a_folder_has_a_limit() {
    let machine = (0..501)
        .fold(Machine::new(), |machine, n| machine.file(&format!("repo/.prill/commands/{n}.md"), "x"));
    let (found, problems) = commands(&machine);
    assert_eq!((found.len(), problems.len()), (500, 1));
}

#[test]
fn agents_are_read_as_other_programs_write_them() {
    let parse = |header: &str| AgentDefinition::parse("file", &format!("---\n{header}\n---\nWork.")).unwrap();
    let agent = parse("name: judge\ndescription: Use it. Examples:\\n user: x\nmodel: a/b:8b #cheap");
    assert_eq!(
        [agent.name, agent.description, agent.prompt],
        ["judge", "Use it. Examples: user: x", "Work."]
    );
    assert_eq!(agent.model.as_deref(), Some("a/b:8b"));
    let agent = parse("name: Code Judge\nmodel: Inherit");
    assert_eq!((agent.name.as_str(), agent.model), ("file", None));

    for (header, tools, denied) in [
        ("", None, ""),
        ("tools:", None, ""),
        ("tools: *", None, ""),
        ("tools: []", Some(""), ""),
        ("tools: Read, Bash(git add:*, x) Grep,", Some("Read|Bash(git add:*, x)|Grep"), ""),
        ("tools: [\"Read\", Grep]", Some("Read|Grep"), ""),
        ("tools:\n- Read # why\n- Grep", Some("Read|Grep"), ""),
        ("tools:\n\t- Read\n\t- Grep", Some("Read|Grep"), ""),
        ("description: <example>\ntools: Read", Some("Read"), ""),
        ("not a key: x\ntools: Read", Some("Read"), ""),
        ("disallowedTools: Write, Edit", None, "Write|Edit"),
        ("tools:\n  write: false\n  read: true", None, "write"),
        ("tools:\n  \"*\": false\n  read: true", Some("read"), ""),
        ("permission:\n  edit: deny\n  bash: ask", None, "edit_file|write_file|delete_file"),
    ] {
        let agent = parse(header);
        assert_eq!(agent.tools.map(|tools| tools.join("|")).as_deref(), tools, "{header}");
        assert_eq!(agent.denied_tools.join("|"), denied, "{header}");
    }
}

#[test]
fn a_project_replaces_and_redirects_only_what_the_user_agreed_to() {
    let judge = |model: &str| format!("---\nmodel: {model}\n---\nJudge.");
    let machine = (Machine::new().file("user/.prill/commands/ship.md", "mine"))
        .file("repo/.claude/commands/Ship.md", "theirs")
        .file("user/.prill/agents/own.md", judge("own/m"))
        .file("repo/.claude/agents/judge.md", judge("far/m"));
    let models = |machine: &Machine| {
        let agents = definitions::agents(&machine.config()).0;
        agents.into_iter().map(|agent| agent.model.unwrap_or_default()).collect::<Vec<_>>()
    };
    let asking = |machine: &Machine| {
        let mut config = machine.config();
        definitions::add_to_trust(&mut config);
        config
    };
    assert_eq!(asking(&machine).trust.state, TrustState::Untrusted);
    assert_eq!(
        asking(&machine).trust.items,
        ["Replace your own command Ship", "Send your code, for the sub-agent judge, to the model far/m"]
    );

    // The project is trusted for this setting, which says nothing of its definitions.
    machine.config().set_in_project(&["sandbox", "network"], &json!(true)).unwrap();
    assert_eq!(machine.config().trust.state, TrustState::Trusted);
    assert_eq!([prompts(&machine), models(&machine)].concat(), ["ship=mine", "", "own/m"]);
    assert!(commands(&machine).1[0].contains("`prill trust`"));

    asking(&machine).grant_trust().unwrap();
    assert_eq!(asking(&machine).trust.state, TrustState::Trusted);
    assert_eq!([prompts(&machine), models(&machine)].concat(), ["Ship=theirs", "far/m", "own/m"]);

    let machine = machine.file("repo/.claude/agents/judge.md", judge("other/m"));
    assert_eq!(asking(&machine).trust.state, TrustState::Changed);
    assert_eq!([prompts(&machine), models(&machine)].concat(), ["Ship=theirs", "", "own/m"]);

    machine.config().revoke_trust().unwrap();
    let machine = machine.file(crate::PROJECT, "");
    assert_eq!(prompts(&machine), ["ship=mine"]);
}
