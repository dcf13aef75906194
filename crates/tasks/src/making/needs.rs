//! What an instruction must say for the tests to be fair, and what it must not.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::draft::Draft;
use crate::format::changes::Changes;
use crate::pattern;

/// In Rust, Python, JavaScript or Go. Its one group that matches is the name.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        ^\s* (?: (?: pub(?:\([^)]*\))? | export | default | async | unsafe | const | abstract ) \s+ )*
            (?: fn | def | class | function\*? | struct | enum | trait | type | interface | func (?:\s*\([^)]*\))? ) \s+ (\w+)
        | ^ (?: \s* (?: pub | export ) \s+ )? (?: const | static | var | let | mod ) \s+ (\w+)
        | ^ (?: (?:module\.)?exports\. | \w+\.prototype\. )? (\w+) \s* (?: :[^=]+ )? =[^=]
        | ^\s+ (?: (?: static | async | get | set | public ) \s+ )* (\w+) \s? \( [^()]* \) (?: :[^{]+ )? \s* \{ \s* $",
    )
});
static CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\w+ )*class (\w+)"));
const KEYWORDS: [&str; 7] = ["if", "for", "while", "switch", "catch", "match", "function"];
const CONSTRUCTORS: [&str; 2] = ["__init__", "constructor"];
/// A shorter line, without its spaces, could be there by chance.
const SHORTEST_LEAK: usize = 16;
const MOST_LISTED: usize = 30;

/// A section for the instruction, on what the tests use that the starting tree does not have.
pub(crate) fn section(draft: &Draft) -> String {
    let (code, tests) = (without_comments(&draft.code), without_comments(&draft.tests));
    let (used, mut section) = (words(&tests), String::new());
    for (path, (before, after)) in draft.code.0.iter().filter_map(|(path, it)| Some((path, it.texts()?))) {
        let old = signatures(before);
        // A new class that the tests never name is part of how the fix works.
        let is_needed = |(name, signature): &(&str, String)| match CLASS.captures(signature) {
            Some(class) if CONSTRUCTORS.contains(name) => used.contains(&class[1]),
            Some(class) if !used.contains(&class[1]) && !before.contains(&class[1]) => false,
            _ => used.contains(name),
        };
        let new = signatures(after).into_iter().filter(|it| !old.contains(it)).filter(is_needed);
        let lines = Vec::from_iter(new.map(|(_, signature)| signature).take(MOST_LISTED));
        if !lines.is_empty() {
            section += &format!("\nIn `{}`:\n\n```\n{}\n```\n", path.display(), lines.join("\n"));
        }
    }
    let is_new = |text: &&str| {
        let finder = memchr::memmem::Finder::new(text);
        !draft.start.values().any(|entry| finder.find(entry.bytes()).is_some())
    };
    let strings = pattern(r#""([^"\n`]*)"|'([^'\n`]*)'"#);
    let literals =
        strings.captures_iter(&code).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let is_checked = |text: &&str| text.len() > 3 && tests.contains(text) && !words(&section).contains(text);
    let texts = BTreeSet::from_iter(literals.filter(is_checked).filter(is_new));
    let bare_code = strings.replace_all(&code, " ");
    let is_unsaid = |name: &&str| !words(&section).contains(name) && !texts.contains(name);
    let names = &words(&bare_code) & &used;
    let names = Vec::from_iter(names.into_iter().filter(is_unsaid).filter(is_new));
    for (label, items) in [("Names", names), ("Exact texts", Vec::from_iter(texts))] {
        let items = Vec::from_iter(items.iter().take(MOST_LISTED).map(|item| format!("`{item}`")));
        if !items.is_empty() {
            section += &format!("\n{label}: {}\n", items.join(", "));
        }
    }
    if section.is_empty() { section } else { format!("\n\n## What the tests use\n{section}") }
}

/// The lines of the solution that would give it away, each with its spaces taken out.
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn of(draft: &Draft) -> Self {
        let told = squeezed(&(added(&draft.tests).join("\n") + &section(draft)));
        let is_public = |line: &str| DEFINITION.is_match(line) && line.trim_end().ends_with([':', '{', '(']);
        let lines = added(&draft.code).into_iter().filter(|line| !is_public(line) && !is_comment(line));
        let lines =
            lines.map(|line| (squeezed(line).trim_end_matches([';', ',', '{', ':']).to_owned(), line));
        // Prose in a docstring describes behaviour, as an instruction should.
        let is_code = |line: &str| line.contains(['(', '=', '[', '{']) || line.starts_with("return");
        let lines = lines.filter(|(it, _)| it.len() >= SHORTEST_LEAK && is_code(it) && !told.contains(it));
        Self(lines.map(|(squeezed, line)| (squeezed, line.trim().to_owned())).collect())
    }

    pub fn first_in(&self, text: &str) -> Option<&str> {
        let text = squeezed(text);
        self.0.iter().find(|(secret, _)| text.contains(secret)).map(|(_, line)| line.as_str())
    }
}

/// Without what would lead to the fix in a forge or a history: hashes, numbers of issues, links to them.
pub(crate) fn scrub(text: &str) -> String {
    static LEADS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?xmi)
            ^ (?: [a-z-]+-by | change-id | reviewed-on | pr-url | git-svn-id ) : .* $
            | ^ \*?\ ? merge\ (?: pull\ request | branch | remote-tracking ) \ .* $ | ^ -{5,} $
            | (?: ^this )? \ ? \(? (?: \b (?: fix(?:e[sd])? | close[sd]? | resolve[sd]? | refs? | see | issue | pr ) :? \ )?
              (?: https?://\S+/(?: pull | pulls | issues | commit | merge_requests )/\w+ [^\s)]*
                | (?: \b[\w.-]+/[\w.-]+ | \B ) \#[1-9]\d{0,4} \b | \b gh-\d+ ) \)?",
        )
    });
    let without_hash = |found: &regex::Captures| {
        let word = &found[2];
        let is_hash = word.contains(|it: char| it.is_ascii_digit()) && word.contains(char::is_alphabetic);
        if is_hash { found[3].to_owned() } else { found[0].to_owned() }
    };
    let without_leads = |line: &str| {
        let rest = LEADS.replace_all(line, "");
        let was_first = LEADS.find(line).is_some_and(|lead| lead.start() == 0);
        rest.trim_start_matches(|letter| was_first && ":,.- ".contains(letter)).to_owned()
    };
    let text = Vec::from_iter(text.lines().map(without_leads)).join("\n");
    let text =
        pattern(r"(?m)(^| |\()([0-9a-f]{7,12}|[0-9a-f]{40})($|[ .,:)])").replace_all(&text, without_hash);
    pattern(r"\n[\s.,]*\n").replace_all(&text, "\n\n").trim().to_owned()
}

/// Each definition's name, and its text up to its body, after the class or `impl` that it is in.
fn signatures(source: &str) -> Vec<(&str, String)> {
    let (mut found, mut owner, mut rest) = (Vec::new(), "", source);
    for line in source.split_inclusive('\n') {
        let (from_here, is_indented) = (rest, line.starts_with([' ', '\t']));
        rest = &rest[line.len()..];
        if !is_indented && !line.trim().is_empty() && !is_comment(line) && !line.starts_with([')', '{', 'w'])
        {
            let is_owner =
                line.starts_with("impl") || words(line).iter().any(|it| ["class", "trait"].contains(it));
            owner = if is_owner { line.trim_end().trim_end_matches([' ', '{', ':']) } else { "" };
        }
        let name = DEFINITION.captures(line.trim_end()).and_then(|it| it.iter().skip(1).flatten().next());
        let Some(name) = name.map(|it| it.as_str()).filter(|name| !KEYWORDS.contains(name)) else { continue };
        match (is_indented, owner) {
            (false, _) => found.push((name, head_of(from_here))),
            (true, "") => {}
            (true, _) => found.push((name, format!("{owner}: {}", head_of(from_here)))),
        }
    }
    found
}

fn head_of(text: &str) -> String {
    let (mut depth, mut last) = (0, ' ');
    let is_python = text.trim_start().trim_start_matches("async ").starts_with("def ");
    let end = text.find(|letter: char| {
        match letter {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            '<' if last != ' ' => depth += 1,
            '>' if !"-= ".contains(last) => depth -= 1,
            _ => {}
        }
        last = letter;
        depth <= 0 && ("{=;\n".contains(letter) || is_python && letter == ':')
    });
    let head = prill_text::one_line(&text[..end.unwrap_or(text.len())], 400);
    head.trim_end_matches(':').replace("( ", "(").replace(", )", ")").replace(" )", ")")
}

/// The lines that a file has only afterwards.
fn added(changes: &Changes) -> Vec<&str> {
    let mut lines = Vec::new();
    for (before, after) in changes.0.values().filter_map(|change| change.texts()) {
        let old = BTreeSet::from_iter(before.lines().map(str::trim));
        lines.extend(after.lines().filter(|line| !old.contains(line.trim())));
    }
    lines
}

fn without_comments(changes: &Changes) -> String {
    Vec::from_iter(added(changes).into_iter().filter(|line| !is_comment(line))).join("\n")
}

fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* ", ">>>", "\"\"\""].iter().any(|mark| line.trim_start().starts_with(mark))
}

fn words(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with(|it: char| !it.is_ascii_digit())).collect()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<String>().replace('\'', "\"")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::{Entry, Files};
    use crate::making::toolchain::Given;

    fn draft(path: &str, before: &str, after: &str, test: &str) -> Draft {
        let start = Files::from([(path.into(), Entry::plain(before))]);
        let end = Files::from([(path.into(), Entry::plain(after)), ("tests/a".into(), Entry::plain(test))]);
        Draft::new(start, &end, &Given { setup: None, test: Some("true".into()) }, true).ok().unwrap()
    }

    #[test]
    fn what_the_tests_use_is_named_and_the_fix_is_not() {
        let before = "class Cache:\n    def get(self, key):\n        return 1\n";
        let after = "class Cache:\n    def get(\n        self, key, ttl: int = 0,\n    ) -> int:\n        \
                     if ttl < self.shortest_life:\n            raise Stale('too old to use')\n    def _help(self): pass\n";
        let draft =
            draft("a.py", before, after, "raises(Stale, match='too old to use'): Cache().get(1, ttl=2)");
        assert_eq!(
            section(&draft).trim(),
            "## What the tests use\n\nIn `a.py`:\n\n```\nclass Cache: def get(self, key, ttl: int = 0) -> int\n```\n\n\
             Names: `Stale`\n\nExact texts: `too old to use`"
        );
        let secrets = Secrets::of(&draft);
        assert_eq!(
            secrets.first_in("Do `raise Stale( \"too old to use\" )`."),
            Some("raise Stale('too old to use')")
        );
        assert_eq!(secrets.first_in(&section(&draft)), None);
    }

    #[test]
    fn a_class_that_the_tests_do_not_name_is_not_listed() {
        let class =
            |name| format!("class {name}:\n    def __init__(self, size): pass\n    def get(self): pass\n");
        let after = format!("__all__ = ['Cache']\n{}{}", class("Cache"), class("Helper"));
        assert_eq!(
            section(&draft("a.py", "", &after, "Cache(1).get()")).trim(),
            "## What the tests use\n\nIn `a.py`:\n\n```\nclass Cache\nclass Cache: def __init__(self, size)\n\
             class Cache: def get(self)\n```"
        );
    }

    #[test]
    fn signatures_stop_before_the_body_in_each_language() {
        for (source, signature) in [
            (
                "pub fn a<T: Iterator<Item = u8>>(b: T) -> u8 { 7 }",
                "pub fn a<T: Iterator<Item = u8>>(b: T) -> u8",
            ),
            ("impl B {\n    pub const fn a(&self) {\n    }\n}", "impl B: pub const fn a(&self)"),
            ("func (u UUID) a(b []byte) (int, error) {", "func (u UUID) a(b []byte) (int, error)"),
            ("export function a({ b }, c = 1) {", "export function a({ b }, c = 1)"),
            ("export const a = (b) => b * 2", "export const a"),
            ("class B {\n  async a(b) {\n    if (b) {\n    }\n  }\n}", "class B: async a(b)"),
            ("def a(b): return 7", "def a(b)"),
        ] {
            assert_eq!(signatures(source).pop(), Some(("a", signature.to_owned())));
        }
    }

    #[test]
    fn leads_to_the_fix_are_scrubbed_and_values_are_not() {
        let message = "Merge pull request #12 from a/fix\n\nKeep #ff0000 and 1234567 (#34)\n\nBroken by 1a2b3c4d. \
                       Fixes https://example.com/a/b/issues/5\nCloses a/b#6\n\nSigned-off-by: A <a@example.com>";
        assert_eq!(scrub(message), "Keep #ff0000 and 1234567\n\nBroken by.");
        assert_eq!(scrub("Sort\r\n\r\nThis fixes #4.\r\n---------\r\n"), "Sort");
        assert_eq!(scrub("Fix #1, #2: Keep keys.\r\n- Sort them #3"), "Keep keys.\n- Sort them");
    }
}
