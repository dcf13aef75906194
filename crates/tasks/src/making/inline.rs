//! Parts a Rust file's tests from its code. It reads tokens rather than a grammar, so every edition works.

use std::sync::LazyLock;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex::Regex;

use crate::pattern;

/// The same as in without-tests.awk. It is for an attribute with no spaces in it.
static IS_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[(cfg\(test\)|cfg\(all\(([^()]*,)?test[,)]|([a-z_]+::)*test(\]|\())"));
const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Parts {
    pub code: String,
    /// The top-level items that exist only for tests.
    pub tests: String,
    /// Such items inside other items, which are also in `code`.
    pub nested: String,
}

/// `None` if it is not Rust.
pub(super) fn split(source: &str) -> Option<Parts> {
    let source = source.trim_start_matches('\u{feff}');
    if !source.contains("test") || source.len() > MAX_BYTES {
        return Some(Parts { code: source.to_owned(), ..Parts::default() });
    }
    let (mut parts, mut done) = (Parts::default(), 0);
    let mut streams = vec![(source.parse::<TokenStream>().ok()?, true)];
    while let Some((stream, is_top)) = streams.pop() {
        let tokens = Vec::from_iter(stream);
        for item in items(&tokens) {
            let span = item[0].span().byte_range().start..item[item.len() - 1].span().byte_range().end;
            if !is_test(item) {
                let inner = |token: &TokenTree| match token {
                    TokenTree::Group(group) => Some((group.stream(), false)),
                    _ => None,
                };
                streams.extend(item.iter().filter_map(inner));
            } else if is_top {
                parts.code += source.get(done..span.start)?;
                done = span.end;
                parts.tests += &format!("\n{}\n", source.get(span)?);
            } else {
                parts.nested += source.get(span)?;
            }
        }
    }
    parts.code += &source[done..];
    // The lexer keeps every file that it has seen, for the sake of spans.
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(parts)
}

fn items(mut tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    std::iter::from_fn(move || {
        let is_block =
            |token: &_| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let starts_item = |token: &TokenTree| match token {
            TokenTree::Ident(word) => word != "else" && word != "as",
            token => is_mark(token, '#'),
        };
        let ends = |at: &usize| {
            is_mark(&tokens[*at], ';') || is_block(&tokens[*at]) && tokens.get(at + 1).is_none_or(starts_item)
        };
        let length = match tokens {
            [] => return None,
            [hash, bang, _, ..] if is_mark(hash, '#') && is_mark(bang, '!') => 3,
            _ => (0..tokens.len()).find(ends).map_or(tokens.len(), |last| last + 1),
        };
        tokens.split_off(..length)
    })
}

fn is_test(item: &[TokenTree]) -> bool {
    let mut attributes = item.chunks_exact(2).take_while(|pair| is_mark(&pair[0], '#'));
    attributes.any(|pair| IS_TEST.is_match(&pair[1].to_string().replace(' ', "")))
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_by_syntax_and_not_by_their_looks() {
        let code =
            "#![allow(x)]\nconst A: &str = \"\n#[test] é }\";\n#[cfg(not(test))]\nfn a() { try!(b('}')) }\n";
        let tests = [
            "/// Helps.\n#[cfg(test)]\nuse a::{b, c};",
            "#[cfg(all(unix, test))]\nstatic B: u8 = if true { 1 } else { 2 };",
            "#[tokio::test(start_paused = true)]\nasync fn t() {}",
            "#[cfg(test)]\nmod tests { #[test] fn u() {} }",
        ];
        let nested = "mod inner { #[test] fn v() {} fn w() {} }";
        let parts = split(&format!("\u{feff}{code}{}{nested}", tests.concat())).unwrap();
        assert_eq!(parts.code, format!("{code}{nested}"));
        assert_eq!(parts.tests, tests.map(|item| format!("\n{item}\n")).concat());
        assert_eq!(parts.nested, "#[test] fn v() {}");
        assert_eq!(split("fn test() {"), None);
    }
}
