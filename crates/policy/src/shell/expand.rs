//! From words to arguments: variables, substitutions, braces and `~`.

use super::arg::{Arg, UNKNOWN};
use super::syntax::{Piece, Word};
use super::walk::{Stream, Walker};

const MAX_BRACE_RESULTS: usize = 64;
/// Each character of a brace expansion, and what stands for it where it is not quoted.
const BRACES: [(char, char); 3] = [('{', OPEN), (',', COMMA), ('}', CLOSE)];
const OPEN: char = '\u{5}';
const COMMA: char = '\u{6}';
const CLOSE: char = '\u{7}';

impl Walker<'_> {
    pub fn arguments(&mut self, words: &[Word]) -> Vec<Arg> {
        words.iter().flat_map(|word| self.expand(word, true)).collect()
    }

    /// A word that is neither split nor matched against files, such as an assigned value.
    pub fn value(&mut self, word: &Word) -> Arg {
        <[Arg; 1]>::try_from(self.expand(word, false)).map_or_else(|_| Arg::unknown(), |[value]| value)
    }

    pub fn expand(&mut self, word: &Word, splits: bool) -> Vec<Arg> {
        let mut fields = Vec::new();
        let mut current: Option<String> = None;
        for (index, piece) in word.iter().enumerate() {
            let (values, is_quoted) = match piece {
                Piece::Bare(text) => {
                    let text = if index == 0 { self.with_home(text) } else { text.clone() };
                    (vec![if splits { marked(&text) } else { Arg(text) }], true)
                }
                Piece::Quoted(text) => (vec![Arg::literal(text)], true),
                Piece::Variable { name, is_quoted } => (self.variable(name), *is_quoted),
                Piece::Output { body, is_quoted } => match self.subshell(body, &Stream::Unknown) {
                    Stream::Text(text) => (vec![Arg::literal(text.0.trim_end_matches('\n'))], *is_quoted),
                    Stream::Paths(paths) => (paths, true),
                    Stream::Unknown | Stream::Inherited => (vec![Arg::unknown()], true),
                },
                Piece::Process(body) => {
                    self.subshell(body, &Stream::Unknown);
                    (vec![Arg(format!("/dev/fd/{UNKNOWN}"))], true)
                }
                Piece::Array(words) => (self.arguments(words), true),
                Piece::Opaque(inner) => {
                    self.expand(inner, false);
                    (vec![Arg::unknown()], true)
                }
            };
            if !self.spend(values.iter().map(|value| value.0.len()).sum()) {
                return vec![Arg::unknown()];
            }
            let values = if values.len() > 1 && word.len() > 1 { vec![Arg::unknown()] } else { values };
            for (index, value) in values.into_iter().enumerate() {
                if index > 0 {
                    fields.extend(current.take());
                }
                if is_quoted || !splits {
                    current.get_or_insert_default().push_str(&value.0);
                    continue;
                }
                for (index, field) in value.0.split([' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.extend(current.take());
                    }
                    if !field.is_empty() {
                        current.get_or_insert_default().push_str(&Arg::unquoted(field).0);
                    }
                }
            }
        }
        fields.extend(current);
        fields.into_iter().flat_map(|field| self.without_braces(field)).collect()
    }

    fn with_home(&self, text: &str) -> String {
        match (text.strip_prefix('~'), self.variable("HOME").as_slice()) {
            (Some(rest), [home]) if rest.is_empty() || rest.starts_with('/') => format!("{}{rest}", home.0),
            (Some(rest), _) => format!("{UNKNOWN}{}", rest.find('/').map_or("", |at| &rest[at..])),
            (None, _) => text.to_owned(),
        }
    }

    fn without_braces(&mut self, field: String) -> Vec<Arg> {
        let mut done = Vec::new();
        let mut pending = vec![field];
        while let Some(text) = pending.pop() {
            let innermost = text.rfind(OPEN).map(|open| (open, text[open..].find(CLOSE)));
            let Some((open, Some(length))) = innermost else {
                done.push(Arg(unmarked(&text)));
                continue;
            };
            let (before, inside, after) =
                (&text[..open], &text[open + 1..open + length], &text[open + length + 1..]);
            let choices = inside.split(COMMA).count();
            if done.len() + pending.len() + choices > MAX_BRACE_RESULTS || !self.spend(text.len() * choices) {
                return vec![Arg::unknown()];
            } else if choices > 1 {
                pending.extend(inside.rsplit(COMMA).map(|choice| format!("{before}{choice}{after}")));
            } else if inside.contains("..") {
                pending.push(format!("{before}{UNKNOWN}{after}"));
            } else {
                pending.push(format!("{before}{{{inside}}}{after}"));
            }
        }
        done
    }
}

fn marked(text: &str) -> Arg {
    // The `[` of a test is a command's name.
    if text == "[" {
        return Arg::literal(text);
    }
    let mark = |c| BRACES.iter().find(|(it, _)| *it == c).map_or(c, |(_, mark)| *mark);
    Arg::unquoted(&text.chars().map(mark).collect::<String>())
}

fn unmarked(text: &str) -> String {
    text.chars().map(|c| BRACES.iter().find(|(_, mark)| *mark == c).map_or(c, |(it, _)| *it)).collect()
}
