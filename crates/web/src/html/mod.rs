//! From a page's HTML to what a reader wants of it.

mod clutter;
mod markdown;
mod nesting;

use std::time::{Duration, Instant};

use htmd::HtmlToMarkdown;
use htmd::node::Node;
use url::Url;

use self::clutter::Trim;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const TOO_COMPLEX: &str = "Its HTML is too deep or too large to convert, so this is only its text.";
const NO_TEXT: &str =
    "It has no text. It may need JavaScript, which web_fetch does not run; `raw` gives its HTML.";

/// Markdown, and a sentence about what is wrong with it.
pub fn readable(html: &str, url: &Url) -> (String, Option<&'static str>) {
    converted(html, url, Instant::now() + TIME_LIMIT).unwrap_or_else(|| (bare_text(html), Some(TOO_COMPLEX)))
}

fn converted(html: &str, url: &Url, deadline: Instant) -> Option<(String, Option<&'static str>)> {
    if !nesting::is_within_limits(html, deadline) {
        return None;
    }
    let tree = HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html).ok()?;
    let root = tree.root();
    // The parser moves misnested elements about, so the first measure was not exact.
    if descendants(&root).any(|(_, depth)| depth > nesting::MAX_DEPTH) {
        return None;
    }
    let named =
        |tag| descendants(&root).map(|(node, _)| node).filter(move |node| node.tag_name() == Some(tag));
    let base =
        named("base").find_map(|node| url.join(&node.attr("href")?).ok()).unwrap_or_else(|| url.clone());

    let main = clutter::main_content(&root, deadline);
    let trim = Trim::Clutter { half: clutter::text_bytes(&main) / 2 };
    let mut text = markdown::of(&main, &base, trim, deadline)?;
    if text.is_empty() {
        text = markdown::of(&root, &base, Trim::Least, deadline)?;
    }
    if let Some(target) = named("meta").find_map(|node| base.join(&refresh_target(&node)?).ok()) {
        text = format!("This page forwards to {target}\n\n{text}");
    }
    let note = text.is_empty().then_some(NO_TEXT);
    let title = named("title").next().map(|node| prill_text::one_line(&markdown::literal(&node), 200));
    match title.filter(|title| !title.is_empty() && !text.starts_with("# ")) {
        Some(title) => Some((format!("# {title}\n\n{text}"), note)),
        None => Some((text, note)),
    }
}

fn refresh_target(meta: &Node) -> Option<String> {
    let content = meta
        .attr("content")
        .filter(|_| meta.attr("http-equiv").is_some_and(|it| it.eq_ignore_ascii_case("refresh")))?;
    Some(content.split_once('=')?.1.trim_matches([' ', '\'', '"']).to_owned())
}

fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

fn ancestors<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.parent(), Node::parent)
}

/// The node and all that is in it, in order, each with its depth.
fn descendants<'a>(node: &Node<'a>) -> impl Iterator<Item = (Node<'a>, usize)> + use<'a> {
    let mut waiting = vec![(node.clone(), 0)];
    std::iter::from_fn(move || {
        let (node, depth) = waiting.pop()?;
        waiting.extend(node.next_sibling().filter(|_| depth > 0).map(|next| (next, depth)));
        waiting.extend(node.first_child().map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}

/// What is between the tags, in time that is linear whatever the HTML.
pub fn bare_text(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut awaited = None;
    for piece in pieces {
        let is_tag = piece.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c));
        let name = piece.split([' ', '\n', '\t', '>']).next().unwrap_or_default().to_ascii_lowercase();
        awaited = match (awaited, name.as_str()) {
            (None, "script") => Some("/script"),
            (None, "style") => Some("/style"),
            (awaited, name) => awaited.filter(|end| *end != name),
        };
        match piece.split_once('>').filter(|_| is_tag) {
            _ if awaited.is_some() => {}
            Some((_, rest)) => {
                let is_block = ["p", "div", "br", "li", "tr", "td", "h1", "h2", "h3", "pre", "title"]
                    .contains(&name.trim_matches('/'));
                text.extend([if is_block { "\n" } else { "" }, rest]);
            }
            None => text.extend(["<", piece]),
        }
    }
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#x27;", "'"),
        ("&#39;", "'"),
        ("&nbsp;", " "),
        ("&amp;", "&"),
    ];
    let text = entities.into_iter().fold(text, |text, (entity, meaning)| text.replace(entity, meaning));
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
