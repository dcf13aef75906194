//! A file's outline, and which place in it the model means.

use serde::Deserialize;
use serde_json::Value;

use crate::position::Position;

const KINDS: &str = "file module namespace package class method property field constructor enum interface \
                     function variable constant string number boolean array object key null variant struct \
                     event operator type";
const CALLABLE: [&str; 3] = ["method", "constructor", "function"];

#[derive(Debug, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub kind: &'static str,
    pub depth: usize,
    /// Of its name, if the server says where that is.
    pub at: Position,
    pub last_line: usize,
}

/// In the file's order, and without a function's own variables.
pub fn outline(answer: &Value) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    add(answer, 0, false, &mut symbols);
    symbols
}

fn add(items: &Value, depth: usize, is_local: bool, symbols: &mut Vec<Symbol>) {
    let read = |item: &Value| {
        let range = item.get("range").unwrap_or(&item["location"]["range"]);
        let at = Position::deserialize(&item.get("selectionRange").unwrap_or(range)["start"]).ok()?;
        let kind =
            KINDS.split(' ').nth(item["kind"].as_u64()?.saturating_sub(1) as usize).unwrap_or("symbol");
        let last_line = Position::deserialize(&range["end"]).map_or(at.line, |end| end.line);
        Some(Symbol { name: item["name"].as_str()?.to_owned(), kind, depth, at, last_line })
    };
    let mut level: Vec<_> =
        items.as_array().into_iter().flatten().filter_map(|it| Some((read(it)?, it))).collect();
    level.sort_by_key(|(symbol, _)| symbol.at);
    for (symbol, item) in level {
        let is_callable = CALLABLE.contains(&symbol.kind);
        if !is_local || is_callable || symbol.kind == "class" {
            symbols.push(symbol);
            add(&item["children"], depth + 1, is_callable, symbols);
        }
    }
}

/// A place as the model gave it. Both numbers count from 1.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Aim {
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub symbol: Option<String>,
}

impl Aim {
    /// Whether the file's outline would help to find it.
    pub fn is_vague(&self) -> bool {
        self.line.is_none() || (self.column.is_none() && self.symbol.is_none())
    }

    /// The place, and the word that is there. Models miscount, so a name outranks the numbers.
    pub fn find(&self, text: &str, name: &str, outline: &[Symbol]) -> Result<(Position, String), String> {
        let lines: Vec<&str> = text.lines().collect();
        let (line, column) = (self.line.map(|line| line - 1), self.column.map(|column| column - 1));
        let declared = || outline.iter().find(|it| Some(it.at.line) == line).map(|it| it.name.as_str());
        let symbol = self.symbol.as_deref().or_else(|| declared().filter(|_| column.is_none()));
        let distance = |text: &str, byte: usize, word: &str| {
            let (start, column) = (text[..byte].chars().count(), column.unwrap_or(0));
            // Between two words, the next is the likelier.
            (2 * start.saturating_sub(column))
                .max((3 * (column + 1)).saturating_sub(3 * (start + word.chars().count())))
        };
        if let Some(wanted) = symbol.and_then(last_name) {
            let declared = outline.iter().find(|it| last_name(&it.name) == Some(wanted)).map(|it| it.at.line);
            let near = line.or(declared).unwrap_or(0);
            let places = lines.iter().enumerate().flat_map(|(number, text)| {
                words(text)
                    .filter(move |(_, word)| *word == wanted)
                    .map(move |(byte, _)| (number, *text, byte))
            });
            let nearest =
                places.min_by_key(|(at, text, byte)| (at.abs_diff(near), distance(text, *byte, wanted)));
            let (line, text, byte) = nearest.ok_or_else(|| {
                format!("`{}` is not in {name}; give a file that uses it.", prill_text::one_line(wanted, 80))
            })?;
            return Ok((Position::at(line, text, byte), wanted.to_owned()));
        }
        let line = line.ok_or("Give `symbol`, or `line` and `character`.")?;
        let text = lines
            .get(line)
            .ok_or_else(|| format!("{name} has only {}.", prill_text::counted(lines.len(), "line")))?;
        if column.is_none() && words(text).nth(1).is_some() {
            return Err(format!("Line {} of {name} has several names; give one as `symbol`.", line + 1));
        }
        let nearest = words(text).min_by_key(|(byte, word)| distance(text, *byte, word));
        let (byte, word) =
            nearest.ok_or_else(|| format!("Line {} of {name} has no name on it.", line + 1))?;
        Ok((Position::at(line, text, byte), word.to_owned()))
    }
}

/// `bar` of `Foo::bar(x)`.
fn last_name(symbol: &str) -> Option<&str> {
    let call = symbol.rfind('(').filter(|at| *at > 0).unwrap_or(symbol.len());
    words(symbol[..call].split('<').next()?).last().map(|(_, word)| word)
}

fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        let start = next + text[next..].find(is_part)?;
        next = text[start..].find(|c| !is_part(c)).map_or(text.len(), |length| start + length);
        Some((start, &text[start..next]))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = "# area of it\ndef area(r):\n    return '😀' + area_of(r) + area(r)\n\n";

    fn symbol(name: &str, kind: u8, line: usize, children: Value) -> Value {
        let range =
            json!({"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}});
        json!({"name": name, "kind": kind, "range": range, "children": children})
    }

    fn find(line: Option<usize>, column: Option<usize>, name: Option<&str>) -> String {
        let aim = Aim { line, column, symbol: name.map(Into::into) };
        match aim.find(TEXT, "a.py", &outline(&json!([symbol("area", 12, 1, json!([]))]))) {
            Ok((at, word)) => format!("{word} {} {}", at.line, at.character),
            Err(cause) => cause,
        }
    }

    #[test]
    fn a_place_is_found_from_whatever_the_model_gives() {
        assert_eq!(find(Some(3), None, Some("area")), "area 2 31");
        assert_eq!(find(Some(40), Some(1), Some("shapes.area(r)")), "area 2 31");
        assert_eq!(find(None, None, Some("area")), "area 1 4");
        assert_eq!(find(Some(2), None, None), "area 1 4");
        assert_eq!(find(Some(3), Some(20), None), "area_of 2 18");
        assert_eq!(find(Some(2), Some(4), None), "area 1 4");
    }

    #[test]
    fn a_place_that_is_not_there_is_explained() {
        assert_eq!(find(Some(1), None, Some("are")), "`are` is not in a.py; give a file that uses it.");
        assert_eq!(find(Some(9), Some(1), None), "a.py has only 4 lines.");
        assert_eq!(find(Some(4), Some(1), None), "Line 4 of a.py has no name on it.");
        assert_eq!(find(Some(3), None, None), "Line 3 of a.py has several names; give one as `symbol`.");
    }

    #[test]
    fn an_outline_is_in_order_and_has_no_locals() {
        let method = symbol("m", 6, 5, json!([symbol("local", 13, 6, json!([]))]));
        let answer =
            json!([symbol("B", 5, 4, json!([method])), symbol("a", 14, 0, Value::Null), {"name": 7}]);
        let found: Vec<_> = outline(&answer).into_iter().map(|it| (it.depth, it.kind, it.name)).collect();
        assert_eq!(found, [(0, "constant", "a".into()), (0, "class", "B".into()), (1, "method", "m".into())]);
    }
}
