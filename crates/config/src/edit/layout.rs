//! Where each value is written in a YAML text.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

pub(super) struct Place {
    /// Empty for a value that is left out.
    pub range: Range<usize>,
    pub form: Form,
}

pub(super) enum Form {
    Scalar { text: String, is_block: bool },
    Alias,
    List { items: Vec<Place>, is_flow: bool },
    Map { pairs: Vec<Pair>, is_flow: bool },
}

pub(super) struct Pair {
    pub key: String,
    pub start: usize,
    pub after_colon: usize,
    pub value: Place,
}

impl Pair {
    pub fn range(&self) -> Range<usize> {
        self.start..self.value.range.end
    }
}

/// `None` if the text holds no value. It must have passed `yaml::parse`, which limits its depth.
pub(super) fn root(text: &str) -> Option<Place> {
    let mut reader = Reader { text, events: Parser::new_from_str(text) };
    std::iter::from_fn(|| reader.place().ok()).find(|place| !place.range.is_empty())
}

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
}

impl Reader<'_> {
    /// The next value, or else where the list, the map or the text closes.
    fn place(&mut self) -> Result<Place, usize> {
        while let Some(Ok((event, span))) = self.events.next() {
            let (Some(start), Some(end)) = (span.start.byte_offset(), span.end.byte_offset()) else { break };
            let (form, end) = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Err(start),
                Event::Alias { .. } => (Form::Alias, end),
                Event::Scalar { value, style, .. } => {
                    let is_block = matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. });
                    let end = match style {
                        ScalarStyle::Plain { implicit: true, .. } => start,
                        _ => self.text[..end].trim_end().len(),
                    };
                    (Form::Scalar { text: value.into_owned(), is_block }, end)
                }
                Event::SequenceStart { style, .. } => {
                    let (items, is_flow, end) = self.children(style, start);
                    (Form::List { items, is_flow }, end)
                }
                Event::MappingStart { style, .. } => {
                    let (children, is_flow, end) = self.children(style, start);
                    let pairs = self.pairs(children);
                    let end = pairs.last().filter(|_| !is_flow).map_or(end, |last| last.value.range.end);
                    (Form::Map { pairs, is_flow }, end)
                }
                _ => continue,
            };
            return Ok(Place { range: start.min(end)..end, form });
        }
        Err(self.text.len())
    }

    fn children(&mut self, style: StructureStyle, start: usize) -> (Vec<Place>, bool, usize) {
        let mut children = Vec::new();
        let close = loop {
            match self.place() {
                Ok(child) => children.push(child),
                Err(close) => break close,
            }
        };
        // A lone pair in a flow list is a map with no braces.
        let is_flow = style == StructureStyle::Flow && self.text[start..].starts_with(['[', '{']);
        let end = match children.last() {
            Some(last) if !is_flow => last.range.end,
            _ => (close + 1).min(self.text.len()),
        };
        (children, is_flow, end)
    }

    fn pairs(&self, children: Vec<Place>) -> Vec<Pair> {
        let mut children = children.into_iter();
        let mut pairs = Vec::new();
        while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
            let rest = self.text[key.range.end..].trim_start().strip_prefix(':');
            let after_colon = rest.map_or(key.range.end, |rest| self.text.len() - rest.len());
            if value.range.is_empty() && !matches!(value.form, Form::Scalar { is_block: true, .. }) {
                value.range = after_colon..after_colon;
            }
            let name = if let Form::Scalar { text, .. } = key.form { text } else { String::new() };
            pairs.push(Pair { key: name, start: key.range.start, after_colon, value });
        }
        pairs
    }
}
