//! Markdown for a model to read. htmd writes it, but for links, code and tables: its own leave links
//! relative, a bare `pre` unfenced, and a row's heading out.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use htmd::element_handler::{Context, ElementHandler, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, HrStyle, Options};
use htmd::{Element, HtmlToMarkdown};
use url::{Position, Url};

use super::clutter::Trim;
use super::{ancestors, children, descendants};

/// Stands for a backslash that is to stay. Parsed HTML has no such character.
const KEPT_BACKSLASH: &str = "\0";
/// These bound how much larger than a page its Markdown can be.
const MAX_LINK_BYTES: usize = 8 << 20;
const MAX_INDENTS: usize = 10;
const MAX_SPAN: usize = 30;

/// `None` if time ran out.
pub fn of(node: &Node, base: &Url, trim: Trim, deadline: Instant) -> Option<String> {
    let mut tags = BTreeSet::from(["html".to_owned()]);
    tags.extend(descendants(node).filter_map(|(node, _)| node.tag_name().map(str::to_owned)));
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        hr_style: HrStyle::Dashes,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let writer = Writer { base: base.clone(), trim, deadline, link_bytes: AtomicUsize::new(0) };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .add_handler(tags.iter().map(String::as_str).collect(), writer);
    let markdown = converter.build().convert(node).ok().filter(|_| Instant::now() < deadline)?;
    Some(unescaped(markdown.trim()))
}

/// Nothing renders this, and a model would copy `\$HOME` and `snake\_case` as they stand.
fn unescaped(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    let mut chars = markdown.chars().peekable();
    while let Some(c) = chars.next() {
        text.push(match c {
            '\\' => chars.next_if(char::is_ascii_punctuation).unwrap_or(c),
            '\0' => '\\',
            '\u{a0}' => ' ',
            _ => c,
        });
    }
    text
}

fn kept(text: &str) -> String {
    text.replace('\\', KEPT_BACKSLASH)
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A node's text, with the line breaks that highlighters make from elements.
pub fn literal(node: &Node) -> String {
    let mut text = String::new();
    push_literal(node, &mut text);
    text
}

fn push_literal(node: &Node, text: &mut String) {
    *text += node.text().as_deref().unwrap_or_default();
    for child in children(node).filter(|child| !Trim::Clutter { half: usize::MAX }.drops(child)) {
        push_literal(&child, text);
        let is_followed_by_break =
            || child.next_sibling().is_some_and(|next| next.text().is_some_and(|it| it.starts_with('\n')));
        match child.tag_name() {
            Some("br") => text.push('\n'),
            Some("div" | "p" | "li" | "tr") if !text.ends_with('\n') && !is_followed_by_break() => {
                text.push('\n')
            }
            _ => {}
        }
    }
}

fn fence(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn language(pre: &Node) -> Option<String> {
    let code = children(pre).find(|child| child.tag_name() == Some("code"));
    code.into_iter().chain([pre.clone()]).chain(ancestors(pre).take(2)).find_map(|node| {
        let classes = node.attr("class").map(|it| it.to_string()).unwrap_or_default();
        let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
        let named = classes
            .split_whitespace()
            .find_map(|class| prefixes.iter().find_map(|it| class.strip_prefix(it)));
        let name = named
            .map(str::to_owned)
            .or_else(|| Some(node.attr("data-language").or(node.attr("data-lang"))?.to_string()))?;
        (name.len() < 20
            && name != "default"
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+#-".contains(c)))
        .then_some(name)
    })
}

fn code_block(pre: &Node) -> String {
    let code = literal(pre);
    let (code, fence) = (kept(code.trim_start_matches('\n').trim_end()), fence(&code, 3));
    if code.is_empty() {
        return code;
    }
    format!("\n\n{fence}{}\n{code}\n{fence}\n\n", language(pre).unwrap_or_default())
}

struct Writer {
    base: Url,
    trim: Trim,
    deadline: Instant,
    link_bytes: AtomicUsize,
}

impl ElementHandler for Writer {
    fn handle(&self, handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
        let node = element.node;
        if Instant::now() > self.deadline || self.trim.drops(node) {
            return None;
        }
        let inside = || handlers.walk_children_content(node, element.context);
        let indents =
            || ancestors(node).filter(|it| matches!(it.tag_name(), Some("li" | "blockquote"))).count();
        let markdown = match element.tag {
            "a" => self.link(node, &inside()),
            "img" => {
                let alt = on_one_line(&node.attr("alt")?);
                let target = self.target(&node.attr("src")?).filter(|_| !alt.is_empty())?;
                format!("![{}]({target})", kept(&alt))
            }
            "input" if node.attr("type").is_some_and(|it| &*it == "checkbox") && indents() > 0 => {
                if node.attr("checked").is_some() { "[x] " } else { "[ ] " }.to_owned()
            }
            "frame" => format!("\n\nA frame: {}\n\n", self.target(&node.attr("src")?)?),
            "pre" => code_block(node),
            "code" | "tt" | "kbd" | "samp" if node.find(|it| it.tag_name() == Some("pre")).is_none() => {
                let code = on_one_line(&literal(node));
                let (fence, gap) = (fence(&code, 1), if code.contains('`') { " " } else { "" });
                (!code.is_empty()).then(|| format!("{fence}{gap}{}{gap}{fence}", kept(&code)))?
            }
            "code" => inside(),
            "math" => match node.find(|it| it.tag_name() == Some("annotation")) {
                Some(tex) => format!("${}$", kept(&on_one_line(&literal(&tex)))),
                None => inside(),
            },
            "sup" => Some(inside()).filter(|it| !it.is_empty()).map(|it| format!("^{it}"))?,
            "del" | "s" => Some(inside()).filter(|it| !it.is_empty()).map(|it| format!("~~{it}~~"))?,
            "table" if is_grid(node) => self.table(handlers, node),
            "table" | "thead" | "tbody" | "tfoot" | "tr" | "td" | "th" => {
                format!("\n\n{}\n\n", inside().trim())
            }
            "li" | "blockquote" if indents() >= MAX_INDENTS => format!("\n{}\n", inside().trim()),
            _ => return handlers.fallback(element),
        };
        Some(markdown.into())
    }
}

impl Writer {
    fn target(&self, written: &str) -> Option<String> {
        let url =
            self.base.join(written).ok().filter(|url| ["http", "https", "mailto"].contains(&url.scheme()))?;
        let is_within = self.link_bytes.fetch_add(url.as_str().len(), Ordering::Relaxed) < MAX_LINK_BYTES;
        is_within.then(|| kept(url.as_str()))
    }

    /// A link within the page would only cost tokens.
    fn link(&self, node: &Node, inside: &str) -> String {
        let (text, href) = (on_one_line(inside), node.attr("href"));
        let is_within = |href: &str| {
            self.base
                .join(href)
                .is_ok_and(|url| url[..Position::AfterQuery] == self.base[..Position::AfterQuery])
        };
        let href = href.as_deref().filter(|href| !is_within(href));
        let target = href.filter(|_| !text.is_empty()).and_then(|href| self.target(href));
        let gap = |has_one: bool| if has_one { " " } else { "" };
        match target {
            _ if ["¶", "§", "#", "\\#", "\u{200b}"].contains(&text.as_str()) => String::new(),
            None => inside.to_owned(),
            Some(target) if inside.contains("\n\n") => format!("\n\n{}\n({target})\n\n", inside.trim()),
            Some(target) => {
                format!("{}[{text}]({target}){}", gap(inside.starts_with(' ')), gap(inside.ends_with(' ')))
            }
        }
    }

    fn table(&self, handlers: &dyn Handlers, table: &Node) -> String {
        let text = |node: &Node| {
            on_one_line(&handlers.walk_children_content(node, Context::BLOCK)).replace('|', &kept("\\|"))
        };
        let span =
            |cell: &Node, name| cell.attr(name).and_then(|it| it.trim().parse().ok()).unwrap_or(1).max(1);
        let mut lines = Vec::new();
        // For how many more rows each column is taken by a cell above.
        let mut taken: Vec<usize> = Vec::new();
        for row in rows(table).filter(|row| !self.trim.drops(row)) {
            let mut line: Vec<String> = Vec::new();
            for cell in cells(&row) {
                while taken.get(line.len()).is_some_and(|rows| *rows > 0) {
                    line.push(String::new());
                }
                let (start, columns) = (line.len(), span(&cell, "colspan").min(MAX_SPAN));
                line.push(text(&cell));
                line.resize(start + columns, String::new());
                taken.resize(taken.len().max(line.len()).min(MAX_SPAN), 0);
                taken.iter_mut().skip(start).take(columns).for_each(|rows| *rows = span(&cell, "rowspan"));
            }
            taken.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
            lines.extend(line.iter().any(|cell| !cell.is_empty()).then_some(line));
        }
        let width = lines.iter().map(Vec::len).max().unwrap_or(0);
        if !lines.is_empty() {
            lines[0].resize(width, String::new());
            lines.insert(1, vec!["---".to_owned(); width]);
        }
        let lines: String = lines.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
        let caption =
            children(table).find(|it| it.tag_name() == Some("caption")).map(|it| text(&it) + "\n\n");
        format!("\n\n{}{lines}\n", caption.unwrap_or_default())
    }
}

fn rows<'a>(table: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    children(table).flat_map(|section| children(&section)).filter(|row| row.tag_name() == Some("tr"))
}

fn cells<'a>(row: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    children(row).filter(|cell| matches!(cell.tag_name(), Some("td" | "th")))
}

/// A table that lays out a page, or holds blocks of code, does not fit on a row's one line.
fn is_grid(table: &Node) -> bool {
    let is_block = |(node, depth): (Node, usize)| {
        depth > 0 && matches!(node.tag_name(), Some("table" | "pre" | "h1" | "h2" | "h3"))
    };
    table.attr("role").is_none_or(|role| &*role != "presentation")
        && rows(table).any(|row| cells(&row).count() > 1)
        && !descendants(table).any(is_block)
}
