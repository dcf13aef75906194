//! YAML as a tree that keeps each key's line and each scalar's spelling, so that the setting it is
//! for decides what a scalar means: `1.10` is a model's id in one place and a number in another.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};
use indexmap::IndexMap;

use crate::redact;

pub(crate) const MAX_DEPTH: usize = 32;
/// On the tree with its aliases expanded, as the bytes of its text and `NODE_SIZE` for each node.
const MAX_SIZE: usize = 4 << 20;
const NODE_SIZE: usize = 128;
const MAX_KEY_BYTES: usize = 200;

#[derive(Clone)]
pub(crate) struct Node {
    /// For a value in a map, the line of its key.
    pub line: usize,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    Scalar { text: String, is_quoted: bool },
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

#[derive(Debug)]
pub(crate) struct Fault {
    pub line: usize,
    pub message: String,
}

impl Node {
    pub fn text(text: &str) -> Self {
        Self { line: 1, kind: Kind::Scalar { text: text.to_owned(), is_quoted: true } }
    }

    fn size(&self) -> usize {
        NODE_SIZE
            + match &self.kind {
                Kind::Null => 0,
                Kind::Scalar { text, .. } => text.len(),
                Kind::List(items) => items.iter().map(Self::size).sum(),
                Kind::Map(map) => map.iter().map(|(key, value)| key.len() + value.size()).sum(),
            }
    }

    fn depth(&self) -> usize {
        match &self.kind {
            Kind::Null | Kind::Scalar { .. } => 0,
            Kind::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Kind::Map(map) => 1 + map.values().map(Self::depth).max().unwrap_or(0),
        }
    }
}

/// The tree, which is null if the text cannot be read at all, and every fault in it.
pub(crate) fn parse(text: &str) -> (Node, Vec<Fault>) {
    let text = &with_plain_spaces(text);
    let mut builder = Builder {
        text,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        size: 0,
        faults: Vec::new(),
    };
    let root = builder.document().unwrap_or_else(|fault| {
        builder.faults.push(fault);
        None
    });
    (root.unwrap_or(Node { line: 1, kind: Kind::Null }), builder.faults)
}

/// Text copied from a web page has no-break spaces where YAML needs plain ones.
pub(crate) fn with_plain_spaces(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| {
        let (indent, rest) = line.split_at(line.len() - line.trim_start_matches([' ', '-', '\u{a0}']).len());
        indent.replace('\u{a0}', " ") + &rest.replacen(":\u{a0}", ": ", 1)
    });
    lines.collect()
}

/// The text inside the quotes that a word processor puts in place of straight ones.
fn curly_quoted(text: &str) -> Option<&str> {
    let inside = text.strip_prefix(['“', '‘'])?.strip_suffix(['”', '’'])?;
    (!inside.contains(['“', '‘'])).then_some(inside)
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    size: usize,
    faults: Vec<Fault>,
}

fn fault(line: usize, message: &str) -> Fault {
    Fault { line, message: message.to_owned() }
}

fn too_deep() -> String {
    format!("values are nested more than {MAX_DEPTH} deep; flatten them")
}

impl Builder<'_> {
    fn document(&mut self) -> Result<Option<Node>, Fault> {
        let mut root = None;
        while let Some(node) = self.node(0)? {
            if !matches!(node.kind, Kind::Null) {
                if root.is_some() {
                    return Err(fault(
                        node.line,
                        "a second YAML document starts here; remove the `---` above it",
                    ));
                }
                root = Some(node);
            }
        }
        Ok(root)
    }

    /// The next node, or `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| self.syntax_fault(&error))?;
            let line = span.start.line();
            let anchor = event.anchor_id();
            self.spend(line, NODE_SIZE, depth)?;
            let kind = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                Event::Scalar { value, style, tag, .. } => {
                    self.spend(line, value.len(), depth)?;
                    if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                        self.faults.push(fault(
                            line,
                            "YAML tags are not read; put a value that starts with `!` in quotes",
                        ));
                    }
                    let is_quoted = !matches!(style, ScalarStyle::Plain { .. })
                        || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    match &*value {
                        "" | "~" | "null" | "Null" | "NULL" if !is_quoted => Kind::Null,
                        text => match curly_quoted(text).filter(|_| !is_quoted) {
                            Some(inside) => Node::text(inside).kind,
                            None => Kind::Scalar { text: value.into_owned(), is_quoted },
                        },
                    }
                }
                Event::SequenceStart { .. } => Kind::List(
                    std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?,
                ),
                Event::MappingStart { .. } => Kind::Map(self.map(depth + 1)?),
                Event::Alias { anchor_id, .. } => {
                    let Some(node) = self.anchors.get(&anchor_id).cloned() else {
                        return Err(fault(line, "this alias is inside its own anchor; write the value out"));
                    };
                    self.spend(line, node.size(), depth + node.depth())?;
                    node.kind
                }
                _ => continue,
            };
            let node = Node { line, kind };
            if let Some(anchor) = anchor {
                self.spend(line, node.size(), depth)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn map(&mut self, depth: usize) -> Result<IndexMap<String, Node>, Fault> {
        let mut map = IndexMap::<String, Node>::new();
        let mut merged = Vec::new();
        while let Some(Node { line, kind }) = self.node(depth)? {
            let value = self.node(depth)?.map_or(Kind::Null, |node| node.kind);
            let Kind::Scalar { text: key, is_quoted } = kind else {
                self.faults
                    .push(fault(line, "a key here is not a name; put a value that has `{` or `:` in quotes"));
                continue;
            };
            if key.len() > MAX_KEY_BYTES {
                self.faults.push(fault(line, "a key here is too long; check for a stray colon"));
            } else if key == "<<" && !is_quoted {
                match value {
                    Kind::List(items) => merged.extend(items),
                    kind => merged.push(Node { line, kind }),
                }
            } else if let Some(first) = map.get(&key) {
                let message = format!(
                    "`{}` is already set on line {}; join the two or remove one",
                    redact::name(&key),
                    first.line
                );
                self.faults.push(Fault { line, message });
            } else {
                map.insert(key, Node { line, kind: value });
            }
        }
        for node in merged {
            match node.kind {
                Kind::Map(other) => {
                    other.into_iter().for_each(|(key, value)| _ = map.entry(key).or_insert(value))
                }
                Kind::Null => {}
                _ => self.faults.push(fault(node.line, "`<<` merges only maps; give it an alias of one")),
            }
        }
        Ok(map)
    }

    fn spend(&mut self, line: usize, size: usize, depth: usize) -> Result<(), Fault> {
        self.size += size;
        if self.size > MAX_SIZE {
            Err(fault(
                line,
                "the file holds too much once its aliases are expanded; use fewer values or aliases",
            ))
        } else if depth > MAX_DEPTH {
            Err(Fault { line, message: too_deep() })
        } else {
            Ok(())
        }
    }

    /// The parser's reasons quote one character at most, so no secret gets into them.
    fn syntax_fault(&self, error: &ScanError) -> Fault {
        let has_tab = |line: &str| line[..line.len() - line.trim_start().len()].contains('\t');
        let mut line = error.marker().line();
        // The parser takes a tabbed line for more of the value above it, and points at that value.
        if matches!(error.kind(), ErrorKind::TabInPlainScalar) {
            line += self.text.lines().skip(line.saturating_sub(1)).position(has_tab).unwrap_or(0);
        }
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let message = match error.kind() {
            _ if has_tab(written) => {
                "this line is indented with a tab, which YAML forbids; use spaces".to_owned()
            }
            _ if written.starts_with("```") => "this is a Markdown fence, not YAML; remove it".to_owned(),
            ErrorKind::RecursionLimitExceeded => too_deep(),
            ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
                "a backslash in double quotes starts an escape; use single quotes".to_owned()
            }
            _ => format!(
                "this is not valid YAML ({}); check the indentation, colons and quotes here and just above",
                error.info()
            ),
        };
        Fault { line, message }
    }
}
