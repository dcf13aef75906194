/// Follows Markdown far enough to know whether the next character is inside a code example or a quote.
#[derive(Default)]
pub(super) struct Code {
    fence: Option<Run>,
    /// The length of the run of backticks that opened a span on this line.
    span: Option<usize>,
    /// The one that is being read.
    run: Option<Run>,
    indent: usize,
    line_has_text: bool,
    has_text: bool,
    is_quote: bool,
}

/// Backticks or tildes in a row.
#[derive(Clone, Copy)]
struct Run {
    mark: char,
    length: usize,
    starts_line: bool,
}

impl Code {
    pub fn is_at_line_start(&self) -> bool {
        !self.line_has_text
    }

    pub fn covers(&mut self, next: char) -> bool {
        self.end_run(next);
        self.fence.is_some()
            || self.span.is_some()
            || (self.is_quote && self.line_has_text)
            || (self.has_text && !self.line_has_text && self.indent >= 4)
    }

    pub fn step(&mut self, c: char) {
        self.end_run(c);
        match c {
            '\n' => (self.span, self.indent, self.line_has_text) = (None, 0, false),
            ' ' | '\t' | '\r' => self.indent += if c == '\t' { 4 } else { 1 },
            _ => {
                if matches!(c, '`' | '~') {
                    self.run
                        .get_or_insert(Run { mark: c, length: 0, starts_line: !self.line_has_text })
                        .length += 1;
                }
                if !self.line_has_text {
                    self.is_quote = c == '>';
                }
                (self.line_has_text, self.has_text) = (true, true);
            }
        }
    }

    /// Looser than Markdown, since models also open and close fences in the middle of a line.
    fn end_run(&mut self, next: char) {
        let Some(run) = self.run.take_if(|run| run.mark != next) else { return };
        let is_backticks = run.mark == '`';
        match (self.fence, self.span) {
            (Some(open), _) => {
                let may_close =
                    next == '\n' || !open.starts_line || (run.starts_line && !next.is_alphanumeric());
                self.fence.take_if(|_| may_close && run.mark == open.mark && run.length >= open.length);
            }
            (None, None) if run.length >= 3 && (run.starts_line || is_backticks) => self.fence = Some(run),
            (None, None) if is_backticks => self.span = Some(run.length),
            (None, Some(open)) if is_backticks && open == run.length => self.span = None,
            (None, _) => {}
        }
    }
}
