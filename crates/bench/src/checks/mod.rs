//! Tests of an answer that need no judge.

pub(crate) mod command;

use std::sync::{Arc, LazyLock};

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use prill_config::Config;
use prill_text::one_line;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::set::Fault;
use crate::{Call, Check, CheckResult, text};

const KINDS: &str = "exact, contains, pattern, number, schema, tool_call or command";
const SHOWN_CHARS: usize = 120;

/// One answer of the model's.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
}

pub(crate) struct Test {
    kind: Kind,
    ignores_case: bool,
    reply: Option<usize>,
}

enum Kind {
    Exact(String),
    Contains(String),
    Pattern(Regex),
    Number { wanted: f64, tolerance: f64 },
    Schema(Schemas, SchemaIndex),
    ToolCall(Call),
    Command(String),
}

/// A compiled pattern or schema is large, so none is kept. An error says why the test could not be made,
/// which is not the answer's fault.
pub(crate) async fn apply(
    check: &Check,
    replies: &[Reply],
    config: &Arc<Config>,
) -> Result<CheckResult, String> {
    Test::of(check).map_err(|fault| fault.to_string())?.apply(replies, config).await
}

impl Test {
    pub fn of(check: &Check) -> Result<Self, Fault> {
        let tolerance = check.tolerance.unwrap_or_default();
        if check.tolerance.is_some() && (tolerance < 0.0 || check.number.is_none()) {
            return Err(Fault::new("tolerance", "must be 0 or more, and stand beside `number`; correct it"));
        }
        let pattern = |pattern: &String| {
            RegexBuilder::new(pattern).case_insensitive(check.ignore_case).build().map(Kind::Pattern).map_err(
                |error| {
                    let cause = error.to_string();
                    let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    Fault::new("pattern", format!("is not a valid pattern ({cause}); correct it"))
                },
            )
        };
        let kinds = [
            check.exact.clone().map(Kind::Exact),
            check.contains.clone().map(Kind::Contains),
            check.pattern.as_ref().map(pattern).transpose()?,
            check.number.as_ref().and_then(|it| it.as_f64()).map(|wanted| Kind::Number { wanted, tolerance }),
            check.schema.as_ref().map(schema).transpose()?,
            check.tool_call.clone().map(Kind::ToolCall),
            check.command.clone().map(Kind::Command),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) => Ok(Self { kind, ignores_case: check.ignore_case, reply: check.reply }),
            _ => {
                Err(Fault::new("", format!("must have exactly one of {KINDS}; give each a check of its own")))
            }
        }
    }

    async fn apply(&self, replies: &[Reply], config: &Arc<Config>) -> Result<CheckResult, String> {
        let replies = match self.reply {
            Some(number) => replies.get(number - 1..number).unwrap_or_default(),
            None => replies,
        };
        let answer = replies.last().map_or("", |reply| reply.text.as_str());
        let folded = |text: &str| if self.ignores_case { text.to_lowercase() } else { text.to_owned() };
        let unless = |passed: bool| (!passed).then(|| format!("got \"{answer}\""));
        let (kind, wanted, found) = match &self.kind {
            Kind::Exact(wanted) => {
                let is_same = [answer, bare(answer)].iter().any(|form| folded(form) == folded(wanted.trim()));
                ("exact", format!("\"{wanted}\""), unless(is_same))
            }
            Kind::Contains(wanted) => {
                ("contains", format!("\"{wanted}\" in it"), unless(folded(answer).contains(&folded(wanted))))
            }
            Kind::Pattern(pattern) => {
                ("pattern", format!("a match for {pattern}"), unless(pattern.is_match(answer)))
            }
            Kind::Number { wanted, tolerance } => {
                let found = match last_number(answer) {
                    // The slack is for binary fractions: 0.3 is within 0.1 of 0.4.
                    Some(found) if (found - wanted).abs() <= tolerance + wanted.abs() * 1e-14 => None,
                    Some(found) => Some(format!("got {found}")),
                    None => Some("got no number".to_owned()),
                };
                let within = if *tolerance > 0.0 { format!(" ± {tolerance}") } else { String::new() };
                ("number", format!("{wanted}{within}"), found)
            }
            Kind::Schema(schemas, index) => {
                let found = match serde_json::from_str(answer)
                    .or_else(|_| serde_json::from_str(text::code(answer)))
                {
                    Ok(value) => schemas
                        .validate(&value, *index)
                        .err()
                        .map(|error| error.causes.first().unwrap_or(&error).to_string()),
                    Err(error) => Some(format!("got no JSON ({error})")),
                };
                ("schema", "JSON that fits the schema".to_owned(), found)
            }
            Kind::ToolCall(wanted) => {
                let calls = || replies.iter().flat_map(|reply| &reply.calls);
                let fits = |call: &Call| {
                    call.name == wanted.name
                        && (wanted.arguments.is_null() || holds(&call.arguments, &wanted.arguments, &folded))
                };
                let made = calls().map(Call::shown).collect::<Vec<_>>().join(", ");
                let found = format!("got {}", if made.is_empty() { "no call" } else { &made });
                ("tool_call", wanted.shown(), (!calls().any(fits)).then_some(found))
            }
            Kind::Command(line) => {
                ("command", "the command to pass".to_owned(), command::run(line, answer, config).await?)
            }
        };
        let but =
            found.as_ref().map(|found| format!("; {}", one_line(found, 2 * SHOWN_CHARS))).unwrap_or_default();
        let detail = format!("Wanted {}{but}.", one_line(&wanted, SHOWN_CHARS));
        Ok(CheckResult { kind: kind.to_owned(), passed: found.is_none(), detail })
    }
}

impl Call {
    pub(crate) fn shown(&self) -> String {
        match &self.arguments {
            Value::Null => format!("{}(…)", self.name),
            arguments => format!("{}({arguments})", self.name),
        }
    }
}

fn schema(schema: &Value) -> Result<Kind, Fault> {
    const NAME: &str = "check:///schema";
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    // With no schemes, a `$ref` can read no file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let fault = |error: boon::CompileError| {
        let cause = one_line(&format!("{error:#}").replace(NAME, "it"), 240);
        Fault::new("schema", format!("is not a valid JSON schema ({cause}); correct it"))
    };
    compiler.add_resource(NAME, schema.clone()).map_err(fault)?;
    let index = compiler.compile(NAME, &mut schemas).map_err(fault)?;
    Ok(Kind::Schema(schemas, index))
}

/// Without the emphasis, quotes and full stop that models put round a one-word answer.
fn bare(answer: &str) -> &str {
    let is_wrapping = |c: char| c.is_whitespace() || "*`\"'“”".contains(c);
    let inside = text::code(answer).trim_matches(is_wrapping);
    let inside = if answer.starts_with("```") { inside } else { answer.trim_matches(is_wrapping) };
    inside.strip_suffix('.').unwrap_or(inside).trim_matches(is_wrapping)
}

fn last_number(answer: &str) -> Option<f64> {
    // A hyphen after a word or a number is no minus, and a digit inside a word, as in H2O or m^2, no number.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let digits = r"(?:(?:[0-9]{1,3}(?:,[0-9]{3})+\b|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
        Regex::new(&format!(r"[A-Za-z^][0-9]+|(\B[-−]\$?{digits}|{digits})")).expect("the tests compile it")
    });
    let answer = answer.replace("{,}", ",");
    let last = NUMBER.captures_iter(&answer).filter_map(|found| found.get(1)).last()?;
    last.as_str().replace([',', '$'], "").replace('−', "-").parse().ok()
}

/// Whether `found` has all that `wanted` has. A map may have more keys.
fn holds(found: &Value, wanted: &Value, folded: &impl Fn(&str) -> String) -> bool {
    match (found, wanted) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| holds(&found[key], value, folded))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| holds(found, wanted, folded))
        }
        (Value::String(found), Value::String(wanted)) => folded(found) == folded(wanted),
        (Value::Number(found), Value::Number(wanted)) => found.as_f64() == wanted.as_f64(),
        _ => found == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_number_is_read_as_people_write_it() {
        for (answer, number) in [
            ("17 × 3 = **51**.", 51.0),
            ("about $1,234.50", 1234.5),
            ("pages 3-4", 4.0),
            ("it is −40 °C", -40.0),
            ("a loss: -$5", -5.0),
            ("18 g of H2O", 18.0),
            ("12 m^2", 12.0),
            (r"\boxed{10{,}000}", 10_000.0),
            ("6.02e23 or .5", 0.5),
            ("1,2,3", 3.0),
            ("答案是42", 42.0),
        ] {
            assert_eq!(last_number(answer), Some(number), "{answer}");
        }
        assert_eq!(last_number("forty"), None);
    }

    #[tokio::test]
    async fn each_kind_passes_the_right_answer_and_fails_a_wrong_one() {
        let person =
            json!({"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}});
        for (check, right, wrong) in [
            (json!({"exact": "Paris"}), "**Paris**.", "Not Paris"),
            (json!({"exact": "paris", "ignore_case": true}), "```text\nPARIS\n```", "Lyon"),
            (json!({"contains": "two"}), "one two", "one TWO"),
            (json!({"pattern": "^a+$"}), "aaa", "aab"),
            (json!({"number": 0.4, "tolerance": 0.1}), "0.3", "0.29"),
            (json!({"number": 123456789012_u64}), "123,456,789,012", "123456789013"),
            (json!({"schema": person}), "```json\n{\"age\": 3}\n```", "{\"age\": \"3\"}"),
        ] {
            let test = Test::of(&serde_json::from_value(check.clone()).unwrap()).unwrap();
            for (text, passes) in [(right, true), (wrong, false), ("", false)] {
                let replies = [Reply { text: text.to_owned(), calls: Vec::new() }];
                assert_eq!(
                    test.apply(&replies, &Arc::default()).await.unwrap().passed,
                    passes,
                    "{check} {text}"
                );
            }
        }
    }
}
