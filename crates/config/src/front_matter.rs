//! The YAML header of a Markdown file. Few real ones are valid YAML, so each field is read alone, and one
//! that is not valid is the text that it looks like.

use indexmap::IndexMap;

use crate::files;
use crate::yaml::{self, Kind};

#[derive(Default)]
pub(crate) struct FrontMatter {
    /// What follows each key's colon. The keys are folded, so `argument-hint` is `argumenthint`.
    fields: IndexMap<String, String>,
}

/// The header, which may be empty, and the text below it.
pub(crate) fn split(text: &str) -> Result<(FrontMatter, String), String> {
    let text = files::with_plain_breaks(text);
    let lines: Vec<_> = text.trim().lines().collect();
    let is_rule = |line: &str| line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-');
    let is_remark = |line: &&&str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let whole = || Ok((FrontMatter::default(), text.trim().to_owned()));
    let [first, rest @ ..] = &lines[..] else { return whole() };
    if !is_rule(first) {
        return whole();
    }
    let end = rest.iter().position(|line| is_rule(line) || line.trim_end() == "...");
    let header = &rest[..end.unwrap_or(rest.len())];
    let mut said = header.iter().filter(|line| !is_remark(line));
    let start = said.clone().next();
    let is_field = |line: &&str| field(line.trim_start()).is_some();
    let has_fields = if end.is_some() { said.any(is_field) } else { start.is_some_and(is_field) };
    let (indent, end) = match (start, end) {
        // Prose below a rule.
        (Some(_), _) if !has_fields => return whole(),
        (None, None) => return whole(),
        (Some(_), None) => return Err("its front matter never ends; put a `---` line below it".to_owned()),
        (start, Some(end)) => (start.map_or("", |line| &line[..line.len() - line.trim_start().len()]), end),
    };
    let lines = header.iter().map(|line| line.strip_prefix(indent).unwrap_or(line));
    Ok((FrontMatter::of(lines), rest[end + 1..].join("\n").trim().to_owned()))
}

fn field(line: &str) -> Option<(String, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_name && !value.starts_with("//")).then(|| (folded(key), value))
}

fn folded(key: &str) -> String {
    key.to_lowercase().replace(['-', '_'], "")
}

impl FrontMatter {
    fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut fields = Vec::<(String, String)>::new();
        for line in lines {
            // A description's examples have lines like `user: …`, which people do not indent.
            let is_in_example = (fields.last())
                .is_some_and(|(_, value)| value.rfind("<example>") > value.rfind("</example>"))
                && !field(line)
                    .is_some_and(|(key, _)| ["model", "tools", "disallowedtools"].contains(&&*key));
            match (field(line).filter(|_| !is_in_example), fields.last_mut()) {
                (Some((key, value)), _) => fields.push((key, value.to_owned())),
                (None, Some((_, value))) if !line.starts_with('#') => value.extend(["\n", line]),
                (None, _) => {}
            }
        }
        Self { fields: fields.into_iter().collect() }
    }

    /// The field as it is written, and as YAML if it is valid. `None` if it is missing or empty.
    fn get(&self, key: &str) -> Option<(String, Option<Kind>)> {
        let written = self.fields.get(&folded(key))?;
        let (root, faults) = yaml::parse(&format!("key: {}\n", written.replace(['\t', '\u{a0}'], " ")));
        let value = match root.kind {
            Kind::Map(mut map) if faults.is_empty() && map.len() == 1 => map.pop().map(|(_, node)| node.kind),
            _ => None,
        };
        let written = written.split_whitespace().collect::<Vec<_>>().join(" ");
        (!matches!(value, Some(Kind::Null))).then_some((written, value))
    }

    /// Words for a reader, in which `[a] [b]`, `a: b` and `#12` are what they seem.
    pub fn prose(&self, key: &str) -> Option<String> {
        let text = match self.get(key)? {
            (written, Some(Kind::Scalar { text, is_quoted })) if is_quoted || written.contains(" # ") => text,
            (written, _) => match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(inside) => inside.to_owned(),
                None => written,
            },
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A name or a switch.
    pub fn word(&self, key: &str) -> Option<String> {
        let text = match self.get(key)? {
            (_, Some(Kind::Scalar { text, .. })) => text,
            (written, _) => written,
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Names as a YAML list, or with commas or spaces between them. `None` also for a map.
    pub fn names(&self, key: &str) -> Option<Vec<String>> {
        match self.get(key)? {
            (_, Some(Kind::Map(_))) => None,
            (_, Some(Kind::List(items))) => {
                Some(items.iter().filter_map(|item| scalar(&item.kind)).flat_map(names).collect())
            }
            (_, Some(Kind::Scalar { text, .. })) => Some(names(&text)),
            (written, _) => Some(names(&written)),
        }
    }

    /// A map's keys that have a single word, each with that word in lower case.
    pub fn switches(&self, key: &str) -> Vec<(String, String)> {
        let Some((_, Some(Kind::Map(map)))) = self.get(key) else { return Vec::new() };
        map.iter().filter_map(|(key, node)| Some((key.clone(), scalar(&node.kind)?.to_lowercase()))).collect()
    }
}

fn scalar(kind: &Kind) -> Option<&str> {
    if let Kind::Scalar { text, .. } = kind { Some(text) } else { None }
}

/// `Bash(git add:*)` is one name.
fn names(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let parts = text.split(|c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        depth == 0 && (c.is_whitespace() || ",;[]\"'".contains(c))
    });
    parts.filter(|name| !["", "-"].contains(name)).map(str::to_owned).collect()
}
