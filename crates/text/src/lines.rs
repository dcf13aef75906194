/// What ends a line in one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineBreaks {
    /// LF and CRLF, in any mix. A lone CR is an ordinary character, as it is to compilers.
    Newline,
    /// The file has CRs and no LF, so a lone CR ends a line too.
    Return,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    /// Where the line starts in the text that was split.
    pub start: usize,
    pub text: &'a str,
    /// Empty on the last line, and only there.
    pub ending: &'a str,
}

impl LineBreaks {
    pub fn of(text: &str) -> Self {
        if !text.contains('\n') && text.contains('\r') { Self::Return } else { Self::Newline }
    }

    /// The line ending that `text` starts with.
    pub fn leading(self, text: &str) -> Option<&'static str> {
        match text.as_bytes() {
            [b'\n', ..] => Some("\n"),
            [b'\r', b'\n', ..] => Some("\r\n"),
            [b'\r', ..] if self == Self::Return => Some("\r"),
            _ => None,
        }
    }

    /// Like [`str::split`], so text that ends with a line ending has an empty last line.
    pub fn split(self, text: &str) -> impl Iterator<Item = Line<'_>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next?;
            let rest = &text[start..];
            let (end, ending) = memchr::memchr2_iter(b'\n', b'\r', rest.as_bytes())
                .find_map(|at| Some((at, self.leading(&rest[at..])?)))
                .unwrap_or((rest.len(), ""));
            next = (!ending.is_empty()).then_some(start + end + ending.len());
            Some(Line { start, text: &rest[..end], ending })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_return_ends_a_line_only_where_nothing_else_does() {
        let lines = |text| LineBreaks::of(text).split(text).map(|l| (l.text, l.ending)).collect::<Vec<_>>();
        assert_eq!(lines("a\r\nb\rc\n"), [("a", "\r\n"), ("b\rc", "\n"), ("", "")]);
        assert_eq!(lines("a\rb"), [("a", "\r"), ("b", "")]);
    }
}
