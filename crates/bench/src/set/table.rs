//! A set as a spreadsheet saves it: a row for each prompt.

use csv::{ReaderBuilder, StringRecord};
use serde_json::{Value, json};

use super::json::{check_size, count_values};
use super::validate::Fault;
use crate::limits;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A title or notes may stand above the header.
const ROWS_BEFORE_HEADER: usize = 20;
/// Put after the text. A quote that is never closed swallows it.
const END: &str = "\u{0}";
const ALIASES: [(&str, &str); 6] = [
    ("question", "prompt"),
    ("input", "prompt"),
    ("expected", "exact"),
    ("answer", "exact"),
    ("regex", "pattern"),
    ("image", "images"),
];

/// Each prompt with its place, such as `7: row 3`. An error starts with a line's number too.
pub(super) fn read(text: &str) -> Result<Vec<(String, Value)>, String> {
    let text = format!("{text}\n{END}");
    let records = |separator: u8| {
        let mut builder = ReaderBuilder::new();
        let reader =
            builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
        reader.into_records().map_while(Result::ok)
    };
    let headers = SEPARATORS.into_iter().rev().filter_map(|separator| {
        let mut rows = records(separator)
            .take(ROWS_BEFORE_HEADER)
            .map(|row| Vec::from_iter(row.iter().take(limits::COLUMNS + 1).map(column)))
            .enumerate();
        let (index, names) =
            rows.find(|(_, names)| names.iter().any(|name| name == "prompt" || name == "turns"))?;
        Some((separator, index, names))
    });
    let (separator, header_index, names) = headers
        .max_by_key(|(_, _, names)| names.len())
        .ok_or("1: no column is called `prompt`; add a header row that has one")?;
    if names.len() > limits::COLUMNS {
        return Err(format!("1: there are over {} columns; remove those that are not used", limits::COLUMNS));
    }

    let (mut prompts, mut blank_lines, mut values) = (Vec::new(), 0, 0);
    for (index, record) in records(separator).enumerate() {
        // The reader passes over blank lines, which a spreadsheet shows as rows.
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank = text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count();
        blank_lines += blank;
        let place = format!("{}: row {}", line + blank, index + blank_lines + 1);
        if index == header_index
            && let Some((_, name)) =
                names.iter().enumerate().find(|(at, name)| !name.is_empty() && names[..*at].contains(name))
        {
            return Err(format!("{place}: two columns mean `{name}`; remove or rename one"));
        }
        let is_header = record.iter().map(column).eq(names.iter().cloned());
        if index <= header_index
            || is_header
            || &record[0] == END
            || record.iter().all(|cell| cell.trim().is_empty())
        {
            continue;
        }
        if record.iter().any(|cell| cell.ends_with(END)) {
            let name = names.get(record.len() - 1).map_or("", String::as_str);
            return Err(format!("{place}: `{name}` opens a quote that never closes; close it"));
        }
        values += record.iter().map(str::trim).map(values_in).sum::<usize>();
        let prompt = check_size(values).and_then(|()| prompt(&names, &record, separator));
        let prompt = prompt.map_err(|fault| format!("{place}: {fault}"))?;
        prompts.push((place, prompt));
        if prompts.len() > limits::PROMPTS {
            break;
        }
    }
    Ok(prompts)
}

fn values_in(cell: &str) -> usize {
    if cell.starts_with(['[', '{']) { count_values(cell) } else { usize::from(!cell.is_empty()) }
}

fn column(written: &str) -> String {
    let name = written.trim().trim_matches('"').to_lowercase().replace([' ', '-', '.'], "_");
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, own)| (*own).to_owned())
}

fn prompt(names: &[String], record: &StringRecord, separator: u8) -> Result<Value, String> {
    if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
        let (cells, columns) = (record.len(), names.len());
        return Err(format!(
            "it has {cells} cells under {columns} columns; put quotes round a cell that holds the separator"
        ));
    }
    let (mut prompt, mut checks, mut options) = (json!({}), Vec::new(), json!({}));
    for (name, cell) in names.iter().zip(record.iter().map(str::trim)).filter(|(_, cell)| !cell.is_empty()) {
        let name = name.as_str();
        let parsed = || {
            serde_json::from_str::<Value>(cell)
                .map_err(|error| format!("`{name}` is not valid JSON ({error}); correct the cell"))
        };
        let number = || {
            number(cell, separator == b';').ok_or_else(|| {
                format!(
                    "`{name}` is not plainly a number ({}); write it like 1234 or 1.2340, with no mark between thousands",
                    prill_text::one_line(cell, 40)
                )
            })
        };
        match name.strip_prefix("rubric_").unwrap_or(name) {
            "exact" | "contains" | "pattern" | "command" => checks.push(json!({name: cell})),
            "schema" | "tool_call" => checks.push(json!({name: parsed()?})),
            "number" => checks.push(json!({name: number()?})),
            "checks" => match parsed()? {
                Value::Array(more) => checks.extend(more),
                one => checks.push(one),
            },
            "tolerance" => options[name] = number()?,
            "ignore_case" => {
                options[name] = json!(match cell.to_lowercase().as_str() {
                    "true" | "yes" | "y" | "x" | "1" => true,
                    "false" | "no" | "n" | "0" => false,
                    _ => return Err(format!("`{name}` is neither true nor false; write 1 or 0")),
                })
            }
            "turns" | "tools" => prompt[name] = parsed()?,
            "images" => prompt[name] = cell.lines().collect(),
            "rubric" if cell.starts_with('{') && parsed()?.is_object() => prompt[name] = parsed()?,
            "rubric" => prompt[name]["3"] = json!(cell),
            level @ ("0" | "1" | "2" | "3") => prompt["rubric"][level] = json!(cell),
            _ => prompt[name] = json!(cell),
        }
    }
    for check in checks.iter_mut().filter_map(Value::as_object_mut) {
        let key = if check.contains_key("number") { "tolerance" } else { "ignore_case" };
        if let Some(value) = options.get(key) {
            check.entry(key).or_insert_with(|| value.clone());
        }
    }
    prompt["checks"] = checks.into();
    Ok(prompt)
}

/// As any country writes it. They disagree on `1,234`, so that is refused; so is `1.234` where the
/// semicolons between cells show a country with a decimal comma.
fn number(cell: &str, has_semicolons: bool) -> Option<Value> {
    let cell = cell.replace(|c: char| c.is_whitespace() || c == '\'', "").replace('−', "-");
    let marks: String = cell.matches([',', '.']).collect();
    let is_grouped = |whole: &str, mark: char| {
        let mut groups = whole.trim_start_matches('-').split(mark);
        let is_first = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
        groups.next().is_some_and(is_first) && groups.all(|group| group.len() == 3)
    };
    let without_groups = |mark: char, point: char| {
        let whole = cell.split(point).next()?;
        is_grouped(whole, mark).then(|| cell.replace(mark, "").replace(point, "."))
    };
    let plain = match marks.as_str() {
        "," if is_grouped(&cell, ',') => return None,
        "." if has_semicolons && is_grouped(&cell, '.') => return None,
        "" | "." | "," => cell.replace(',', "."),
        _ if marks.starts_with(',') => without_groups(',', '.')?,
        _ => without_groups('.', ',')?,
    };
    serde_json::Number::from_f64(plain.parse().ok()?).map(Value::Number)
}

/// The same fault under the name of its column.
pub(super) fn column_of(prompt: &Value, fault: &Fault) -> Fault {
    let field = match fault.field.split('.').collect::<Vec<_>>()[..] {
        ["checks", _, name, ..] if prompt["checks"].is_array() => name,
        _ => &fault.field,
    };
    Fault::new(field, fault.message.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_as_any_country_writes_it_or_refused() {
        assert_eq!((number("1.234", true), number("1.234", false)), (None, Some(json!(1.234))));
        let number = |cell| number(cell, true);
        for cell in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u{a0}234,5", "1'234.5"] {
            assert_eq!(number(cell), Some(json!(1234.5)), "{cell}");
        }
        assert_eq!(["0,125", "1,000,000"].map(number), [Some(json!(0.125)), Some(json!(1e6))]);
        assert_eq!(["1,234", "n/a", "NaN", "1,2,3", "1.2.2024"].map(number), [const { None }; 5]);
    }
}
