//! The least change to a YAML text that gives it another value.

use std::ops::Range;

use prill_text::Splice;
use serde_json::{Map, Value};

use super::layout::{self, Form, Pair, Place};
use super::render;

const USUAL_STEP: usize = 2;

/// `text` holds `old`, and is empty or ends with a line break. `None` if a comment would be lost.
pub(super) fn between(text: &str, old: &Value, new: &Value) -> Option<Vec<Splice>> {
    let mut writer = Writer { text, step: USUAL_STEP, splices: Vec::new() };
    match layout::root(text) {
        None => writer.insert(text.len(), render::block(new, 0, USUAL_STEP)),
        Some(Place { form: Form::Map { pairs, is_flow: false }, .. }) => {
            writer.step = pairs.iter().find_map(|pair| writer.step_below(pair)).unwrap_or(USUAL_STEP);
            writer.block_map(&pairs, old, new.as_object()?)?;
        }
        Some(root) => writer.flow(&root, old, new)?,
    }
    let mut splices = writer.splices;
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let are_apart = splices.windows(2).all(|two| two[0].range.end <= two[1].range.start);
    (are_apart && splices.iter().all(|splice| splice.range.start <= splice.range.end)).then_some(splices)
}

struct Writer<'a> {
    text: &'a str,
    /// How far this file indents a level.
    step: usize,
    splices: Vec<Splice>,
}

impl Writer<'_> {
    fn block_map(&mut self, pairs: &[Pair], old: &Value, new: &Map<String, Value>) -> Option<()> {
        for pair in pairs {
            match (old.get(&pair.key), new.get(&pair.key)) {
                (Some(old), Some(new)) if old != new => self.block_pair(pair, old, new)?,
                (Some(_), None) => self.remove_lines(pair.range()),
                _ => {}
            }
        }
        let indent = self.indent(pairs.first()?.start);
        let lines = added(pairs, old, new).map(|(key, value)| render::pair(key, value, indent, self.step));
        self.insert(self.next_line(pairs.last()?.value.range.end), lines.collect());
        Some(())
    }

    fn block_pair(&mut self, pair: &Pair, old: &Value, new: &Value) -> Option<()> {
        let Place { range, form } = &pair.value;
        let is_emptied = match (form, new) {
            (Form::Map { pairs, is_flow: false }, Value::Object(map)) => {
                self.block_map(pairs, old, map)?;
                map.is_empty()
            }
            (Form::List { items, is_flow: false }, Value::Array(values)) => {
                self.block_list(pair.after_colon, items, old.as_array()?, values)?;
                values.is_empty()
            }
            (Form::Map { pairs, is_flow: true }, Value::Object(_)) if !pairs.is_empty() => {
                return self.flow(&pair.value, old, new);
            }
            (Form::List { items, is_flow: true }, Value::Array(_)) if !items.is_empty() => {
                return self.flow(&pair.value, old, new);
            }
            _ if render::is_block(new) => {
                self.replace(pair.after_colon..range.end, String::new());
                let lines = render::block(new, self.indent(pair.start) + self.step, self.step);
                self.insert(self.next_line(range.end), lines);
                false
            }
            (Form::Scalar { is_block: false, .. }, _) if !range.is_empty() => {
                return self.flow(&pair.value, old, new);
            }
            _ => {
                self.replace(pair.after_colon..range.end, format!(" {}", render::inline(new)));
                false
            }
        };
        if is_emptied {
            self.insert(pair.after_colon, format!(" {}", render::inline(new)));
        }
        Some(())
    }

    fn block_list(
        &mut self,
        after_colon: usize,
        items: &[Place],
        old: &[Value],
        new: &[Value],
    ) -> Option<()> {
        let mut from = self.next_line(after_colon);
        let mut lines = Vec::new();
        for item in items {
            let dash = self.next_dash(from)?;
            let end = if item.range.is_empty() { dash } else { item.range.end };
            lines.push(dash..end);
            from = self.next_line(end);
        }
        let indent = self.indent(lines.first()?.start);
        let mut at = self.next_line(after_colon);
        let kept = kept(old, new);
        for (value, index) in new.iter().zip(&kept) {
            match index {
                Some(index) => at = self.next_line(lines.get(*index)?.end),
                None => self.insert(at, render::item(value, indent, self.step)),
            }
        }
        for (index, range) in lines.into_iter().enumerate() {
            if !kept.contains(&Some(index)) {
                self.remove_lines(range);
            }
        }
        Some(())
    }

    /// A value in brackets or braces, or a scalar.
    fn flow(&mut self, place: &Place, old: &Value, new: &Value) -> Option<()> {
        match (&place.form, new) {
            _ if old == new => {}
            (Form::Map { pairs, .. }, Value::Object(map)) if !pairs.is_empty() => {
                let is_kept = |pair: &Pair| old.get(&pair.key).is_none() || map.contains_key(&pair.key);
                for pair in pairs {
                    if let (Some(old), Some(new)) = (old.get(&pair.key), map.get(&pair.key)) {
                        if pair.value.range.is_empty() && old != new {
                            self.insert(pair.after_colon, " ".to_owned());
                        }
                        self.flow(&pair.value, old, new)?;
                    }
                }
                let parts: Vec<_> = pairs.iter().map(|pair| (pair.range(), is_kept(pair))).collect();
                let added = added(pairs, old, map).map(|(key, value)| render::inline_pair(key, value));
                self.flow_parts(&parts, added.collect())?;
            }
            (Form::List { items, .. }, Value::Array(values)) if !items.is_empty() => {
                let mut kept = kept(old.as_array()?, values);
                kept.truncate(kept.iter().take_while(|index| index.is_some()).count());
                let parts = items.iter().enumerate();
                let parts = parts.map(|(index, item)| (item.range.clone(), kept.contains(&Some(index))));
                let added = values[kept.len()..].iter().map(render::inline);
                self.flow_parts(&parts.collect::<Vec<_>>(), added.collect())?;
            }
            _ => self.replace(place.range.clone(), render::inline(new)),
        }
        Some(())
    }

    /// Removes the parts that are not kept, each with one comma, and adds others after the last.
    fn flow_parts(&mut self, parts: &[(Range<usize>, bool)], added: Vec<String>) -> Option<()> {
        let last_kept = parts.iter().rposition(|(_, is_kept)| *is_kept);
        for (index, (range, _)) in parts.iter().enumerate().filter(|(_, (_, is_kept))| !is_kept) {
            let gap = match last_kept {
                Some(last) if index < last => range.end..parts[index + 1].0.start,
                _ if index == 0 => range.start..range.start,
                _ => parts[index - 1].0.end..range.start,
            };
            if self.text.get(gap.clone())?.contains('#') {
                return None;
            }
            self.replace(gap.start.min(range.start)..gap.end.max(range.end), String::new());
        }
        let end = parts.last()?.0.end;
        if !added.is_empty() {
            self.insert(end, format!("{}{}", if last_kept.is_some() { ", " } else { "" }, added.join(", ")));
        } else if last_kept.is_none() {
            let rest = self.text[end..].trim_start().strip_prefix(',');
            self.replace(end..rest.map_or(end, |rest| self.text.len() - rest.len()), String::new());
        }
        Some(())
    }

    fn step_below(&self, pair: &Pair) -> Option<usize> {
        let Form::Map { pairs, is_flow: false } = &pair.value.form else { return None };
        self.indent(pairs.first()?.start).checked_sub(self.indent(pair.start)).filter(|step| *step > 0)
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end + 1)
    }

    fn next_dash(&self, mut line: usize) -> Option<usize> {
        while line < self.text.len() {
            let first = line + self.indent(line);
            if self.text[first..].starts_with('-') {
                return Some(first);
            }
            line = self.next_line(line);
        }
        None
    }

    fn indent(&self, at: usize) -> usize {
        self.text[self.line_start(at)..].bytes().take_while(|byte| *byte == b' ').count()
    }

    fn remove_lines(&mut self, range: Range<usize>) {
        self.replace(self.line_start(range.start)..self.next_line(range.end), String::new());
    }

    fn insert(&mut self, at: usize, text: String) {
        self.replace(at..at, text);
    }

    fn replace(&mut self, range: Range<usize>, text: String) {
        self.splices.push(Splice { range, text });
    }
}

/// The keys that must be written out: new ones, and changed ones that came from a `<<`.
fn added<'a>(
    pairs: &'a [Pair],
    old: &'a Value,
    new: &'a Map<String, Value>,
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    new.iter()
        .filter(|(key, value)| old.get(key) != Some(value) && pairs.iter().all(|pair| pair.key != **key))
}

/// For each new item, the old one that can stay as it is written. They keep their order.
fn kept(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut from = 0;
    let find = |value| {
        let index = from + old[from..].iter().position(|old| old == value)?;
        from = index + 1;
        Some(index)
    };
    new.iter().map(find).collect()
}
