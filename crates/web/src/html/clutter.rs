//! Tells a page's content from what surrounds it.

use std::sync::LazyLock;
use std::time::Instant;

use htmd::node::Node;
use serde::Deserialize;

use super::{ancestors, children, descendants};

/// A short `noscript` only asks for JavaScript. Some forums put the whole thread in a long one.
const MAX_PLEA_BYTES: usize = 300;

#[derive(Deserialize)]
struct Signs {
    never_text: Vec<String>,
    tags: Vec<String>,
    tags_outside_content: Vec<String>,
    roles: Vec<String>,
    /// Classes, and ids of `div`s.
    names: Vec<String>,
    main_ids: Vec<String>,
}

static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../data/clutter.json")).expect("clutter.json is valid")
});

fn has(list: &[String], word: &str) -> bool {
    list.iter().any(|it| it.eq_ignore_ascii_case(word))
}

#[derive(Clone, Copy)]
pub enum Trim {
    /// Only what is never text.
    Least,
    /// Also what is hidden or surrounds the content. What has over `half` bytes of text is the content.
    Clutter { half: usize },
}

impl Trim {
    pub fn drops(self, node: &Node) -> bool {
        match self {
            _ if is_never_text(node) => true,
            _ if node.tag_name() == Some("noscript") => text_bytes(node) <= MAX_PLEA_BYTES,
            Self::Least => false,
            Self::Clutter { half } => {
                is_hidden(node)
                    || is_navigation(node)
                    || ((is_unspoken(node) || surrounds(node)) && text_bytes(node) <= half)
            }
        }
    }
}

fn is_never_text(node: &Node) -> bool {
    // The headings of an accordion are buttons.
    let is_heading = || {
        ancestors(node)
            .take(2)
            .any(|it| matches!(it.tag_name(), Some("h1" | "h2" | "h3" | "h4" | "summary" | "dt")))
    };
    let folds = || node.attr("aria-expanded").is_some() && is_heading();
    node.tag_name().is_some_and(|tag| has(&SIGNS.never_text, tag) && !(tag == "button" && folds()))
}

/// A closed tab or section is one click away, and is content. So is what React streams in hidden.
fn is_hidden(node: &Node) -> bool {
    let style =
        node.attr("style").map(|style| style.to_ascii_lowercase().replace(' ', "")).unwrap_or_default();
    let is_hidden = node.attr("hidden").is_some_and(|it| &*it != "until-found")
        || ["display:none", "visibility:hidden"].iter().any(|it| style.contains(it));
    is_hidden && !is_tab(node) && node.attr("id").is_none_or(|id| !id.starts_with("S:"))
}

/// Mostly decoration, but a page with an open dialog marks all of its content so.
fn is_unspoken(node: &Node) -> bool {
    node.attr("aria-hidden").is_some_and(|it| &*it == "true")
        && node.tag_name() != Some("img")
        && !is_tab(node)
}

fn is_tab(node: &Node) -> bool {
    node.attr("role").is_some_and(|role| &*role == "tabpanel")
}

fn is_navigation(node: &Node) -> bool {
    node.tag_name().is_some_and(|tag| has(&SIGNS.tags, tag))
        || node.attr("role").is_some_and(|role| has(&SIGNS.roles, &role))
}

fn surrounds(node: &Node) -> bool {
    let tag = node.tag_name().unwrap_or_default();
    let is_content = |it: Node| is_main(&it) || matches!(it.tag_name(), Some("article" | "section"));
    // A section's id is often its heading, and `Navigation` can be a manual's topic.
    let is_section = || node.attr("class").is_some_and(|it| it.contains("section"));
    (has(&SIGNS.tags_outside_content, tag) && !ancestors(node).any(is_content))
        || node
            .attr("class")
            .is_some_and(|names| names.split_whitespace().any(|name| has(&SIGNS.names, name)))
        || (tag == "div" && node.attr("id").is_some_and(|id| has(&SIGNS.names, &id)) && !is_section())
}

fn is_main(node: &Node) -> bool {
    node.tag_name() == Some("main") || node.attr("role").is_some_and(|role| &*role == "main")
}

pub fn text_bytes(node: &Node) -> usize {
    match node.text() {
        Some(text) => text.trim().len(),
        None if is_never_text(node) || is_navigation(node) => 0,
        None => children(node).map(|child| text_bytes(&child)).sum(),
    }
}

/// What the page marks as its content, if enough of the text is there. Otherwise the whole page.
pub fn main_content<'a>(root: &Node<'a>, deadline: Instant) -> Node<'a> {
    let all = text_bytes(root);
    let only = |is_marked: &dyn Fn(&Node) -> bool, least_percent: usize| {
        let marked =
            descendants(root).map(|(node, _)| node).filter(|node| is_marked(node) && !is_hidden(node));
        let mut marked = marked.take_while(|_| Instant::now() < deadline);
        marked.find(|node| text_bytes(node) * 100 > all * least_percent)
    };
    let is_lone_article =
        descendants(root).filter(|(node, _)| node.tag_name() == Some("article")).count() == 1;
    only(&is_main, 10)
        .or_else(|| only(&|node| node.attr("id").is_some_and(|id| has(&SIGNS.main_ids, &id)), 50))
        .or_else(|| only(&|node| is_lone_article && node.tag_name() == Some("article"), 60))
        .unwrap_or_else(|| root.clone())
}
