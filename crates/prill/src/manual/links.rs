//! Links within the repository lead to a file, and to a heading that it has.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{pages, parse, read, root};

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let bad = links(&page).into_iter().filter(|link| !leads_somewhere(&page, link));
        broken.extend(bad.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Path::new("README.md");
    let linked: Vec<_> = links(readme).iter().map(|link| target(readme, link).0).collect();
    let left_out: Vec<_> =
        pages().into_iter().filter(|page| page != readme && !linked.contains(page)).collect();
    assert_eq!(left_out, Vec::<PathBuf>::new());
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let leads = |link| leads_somewhere(Path::new("docs/usage.md"), link);
    assert_eq!(["#from-a-script", "../LICENSE", "reference/settings.md#remote_exec"].map(leads), [true; 3]);
    assert_eq!(["#from-a", "LICENSE", "reference/settings.md#remote-exec"].map(leads), [false; 3]);
}

fn links(page: &Path) -> Vec<String> {
    let text = read(page);
    let addresses = parse(&text).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    });
    addresses.filter(|address| !address.contains("://")).collect()
}

fn target<'a>(page: &Path, link: &'a str) -> (PathBuf, &'a str) {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    (if file.is_empty() { page.to_owned() } else { page.with_file_name(file) }, anchor)
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = target(page, link);
    root().join(&file).exists() && (anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor))
}

/// As GitHub makes them of the headings.
fn anchors(page: &Path) -> Vec<String> {
    let (text, mut anchors, mut title) = (read(page), Vec::new(), String::new());
    for event in parse(&text) {
        match event {
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(words) | Event::Code(words) => title += &words,
            Event::End(TagEnd::Heading(_)) => {
                title.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(title.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
