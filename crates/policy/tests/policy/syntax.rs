use super::*;

#[rustfmt::skip]
const FRAGMENTS: [&str; 92] = [
    " ", " ", " ", " ", "\n", "\t", ";", ";;", "&", "&&", "|", "||", "(", ")", "((", "))", "{ ", " }", "{", "}",
    "[[ ", " ]]", "[", "]", "$(", "$((", "${", "$[", "$", "$'", "'", "\"", "`", "\\", "\\\n", "#", "<", ">", ">&",
    "<<", "<<-", "<<<", "<(", "E", "\nE\n", "=", "x=", "x=(", "$x", "$@", "$1", "*", "?", ",", "..", "~", "/", "-",
    "!", "@($(", " =~ ", "if ", "then ", "fi", "for x in ", "while ", "do ", "done", "case x in ", "esac", "f() ",
    "f ", "rm ", "mv ", "cd ", "git ", "eval ", "bash -c ", "xargs ", "env ", "find ", " -exec ", " -name ",
    "{}", "echo ", "shift", "read ", "data", "99999999999", "é", "\0", "\u{5}",
];

fn strict_policy(project: &Project) -> Policy {
    project.policy("auto", json!([for_commands("deny", "touch *"), {"pattern": "data/**", "action": "warn"}]))
}

#[test]
fn no_text_panics_or_hides_an_earlier_line() {
    let project = Project::new();
    let policy = strict_policy(&project);
    let mut random = fastrand::Rng::with_seed(7);
    let mut allowed = 0;
    for _ in 0..20_000 {
        let text: String =
            (0..random.usize(1..14)).map(|_| FRAGMENTS[random.usize(..FRAGMENTS.len())]).collect();
        allowed += usize::from(run(&policy, &text) == Ruling::Allow);
        assert_eq!(kind(&run(&policy, &format!("touch m\n{text}"))), "deny", "{text:?}");
    }
    assert!(allowed > 2_000, "only {allowed} reached the end");
}

#[test]
fn what_is_too_deep_or_too_large_asks() {
    let project = Project::new();
    let policy = strict_policy(&project);
    let openers = [
        "( ", "{ ", "$(", "\"$(", "${x:-", "$[", "<(", "x=(", "@($(", "if ", "f() ", "coproc ", "env ",
        "eval ",
    ];
    let mut texts = openers.map(|opener| opener.repeat(20_000) + "ls").to_vec();
    texts.extend([
        "ls;".repeat(400_000),
        format!("x=aaaaaaaa; {}", "x=$x$x;".repeat(60)),
        "x='eval $x; eval $x'; eval $x".into(),
        (0..500).map(|n| format!("f{n}() {{ f{m}; f{m}; }};", m = n + 1)).collect::<String>() + "f0",
    ]);
    for text in texts {
        let why = "the command cannot be checked: it is too long or too deeply nested";
        assert_eq!(run(&policy, &text), Ruling::Ask(why.into()), "{}", &text[..25]);
    }
}

#[test]
fn a_long_ordinary_command_runs() {
    let project = Project::new();
    let policy = strict_policy(&project);
    let document = format!("cat > a <<EOF\n{}EOF", "(it's $x\n".repeat(20_000));
    let loops = format!("{}ls{}", "for x in 1 2 3 4; do ".repeat(30), "; done".repeat(30));
    for text in [document, loops, "ls -l a && pwd\n".repeat(2_000), "f() { f; }; f".into()] {
        assert_eq!(run(&policy, &text), Ruling::Allow, "{}", &text[..12]);
    }
}
