//! Syntax colours, taken from the theme's own fields.

use std::sync::LazyLock;

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::{Depth, Theme};

/// Grammars can take very long over minified code, and nobody reads the colours of a huge listing.
const MAX_LINE_BYTES: usize = 1000;
const MAX_LINES: usize = 3000;

/// Loaded when the first line of code is drawn.
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// `None` is the colour of plain text.
type Paint = fn(&Theme) -> Option<Style>;

/// The first prefix that matches a scope decides.
static PAINTS: LazyLock<Vec<(Scope, Paint)>> = LazyLock::new(|| {
    let paints: [(&str, Paint); 10] = [
        ("comment", |theme| Some(theme.quiet().italic())),
        ("keyword.operator meta.interpolation meta.template.expression", |_| None),
        ("constant.character.escape meta.mapping.key entity.other.attribute-name", |theme| {
            Some(theme.md_cyan.into())
        }),
        ("string markup.inserted markup.raw", |theme| Some(theme.md_green.into())),
        ("constant", |theme| Some(theme.md_orange.into())),
        ("keyword storage", |theme| Some(theme.md_purple.into())),
        ("entity.name.function support.function support.macro variable.function", |theme| {
            Some(theme.md_blue.into())
        }),
        ("entity.name.tag markup.heading meta.diff", |theme| Some(theme.md_cyan.into())),
        ("entity.name support.type support.class", |theme| Some(theme.md_yellow.into())),
        ("markup.deleted variable.language", |theme| Some(theme.md_red.into())),
    ];
    let scopes = |(names, paint): (&'static str, Paint)| {
        names.split(' ').filter_map(move |name| Some((Scope::new(name).ok()?, paint)))
    };
    paints.into_iter().flat_map(scopes).collect()
});

/// Colours the lines of one text, in order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Highlighter {
    /// Names or extensions to try at the first line.
    candidates: Vec<String>,
    state: Option<(ParseState, ScopeStack)>,
    lines: usize,
}

impl Highlighter {
    /// By what follows a code fence, such as `rust,ignore`.
    pub fn for_language(info: &str) -> Self {
        let name = info.split([' ', ',', ':', '{']).next().unwrap_or("").to_lowercase();
        let name = match name.as_str() {
            "" | "text" | "txt" | "plaintext" => return Self::default(),
            "shell" | "console" => "bash",
            "jsx" => "tsx",
            "jsonc" | "json5" => "json",
            "golang" => "go",
            "csharp" => "cs",
            name => name,
        };
        Self { candidates: vec![name.to_owned()], ..Self::default() }
    }

    pub fn for_path(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let candidates = [name, name.rsplit('.').next().unwrap_or(name)];
        Self { candidates: candidates.map(str::to_owned).into(), ..Self::default() }
    }

    pub fn line(&mut self, line: &str, plain: Style, theme: &Theme) -> Vec<Span<'static>> {
        self.lines += 1;
        let is_worth_it =
            theme.depth != Depth::None && line.len() <= MAX_LINE_BYTES && self.lines <= MAX_LINES;
        let spans = is_worth_it.then(|| self.parse(line, plain, theme)).flatten();
        spans.unwrap_or_else(|| vec![Span::styled(line.to_owned(), plain)])
    }

    fn parse(&mut self, line: &str, plain: Style, theme: &Theme) -> Option<Vec<Span<'static>>> {
        if let Some(syntax) =
            std::mem::take(&mut self.candidates).iter().find_map(|name| SYNTAXES.find_syntax_by_token(name))
        {
            self.state = Some((ParseState::new(syntax), ScopeStack::new()));
        }
        // After an error the state is not put back, and the rest is plain.
        let (mut parser, mut scopes) = self.state.take()?;
        let (mut spans, mut start) = (Vec::new(), 0);
        let mut paint_to = |end: usize, scopes: &ScopeStack| {
            let end = line.floor_char_boundary(end);
            if end > start {
                spans.push(Span::styled(line[start..end].to_owned(), style(scopes, theme).unwrap_or(plain)));
                start = end;
            }
        };
        for (at, step) in parser.parse_line(&format!("{line}\n"), &SYNTAXES).ok()? {
            paint_to(at, &scopes);
            scopes.apply(&step).ok()?;
        }
        paint_to(line.len(), &scopes);
        self.state = Some((parser, scopes));
        Some(spans)
    }
}

fn style(scopes: &ScopeStack, theme: &Theme) -> Option<Style> {
    let mut innermost_first = scopes.as_slice().iter().rev();
    let (_, paint) =
        innermost_first.find_map(|scope| PAINTS.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)))?;
    paint(theme)
}
