//! Runs as documents. What a model or a user wrote stays text in each.

use std::collections::HashMap;

use prill_protocol::dollars;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Bench, Case, Filter, Group, Leaderboard, Result, Row, Run, files};

const PAGE: &str = include_str!("../../data/report.html");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    Markdown,
    Csv,
    Html,
    Json,
}

/// How much of a criteria rubric's outcome a document shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CriteriaMode {
    /// Which were met.
    #[default]
    Compact,
    /// With the judge's quotes.
    Full,
    Json,
}

impl Row {
    pub const HEADINGS: [&str; 9] =
        ["Rank", "Model", "Score (95%)", "Scored", "Points", "Tok/s", "First token", "Cost", "Notes"];

    /// Under [`Self::HEADINGS`].
    pub fn cells(&self) -> [String; 9] {
        let figures = &self.figures;
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
        let count = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let notes = [
            (self.runs.len() > 1).then(|| prill_text::counted(self.runs.len(), "run")),
            count(figures.errors, "failed"),
            count(figures.truncated, "truncated"),
            count(figures.skipped, "skipped"),
            self.about.is_self_judged.then(|| "self-judged".to_owned()),
            figures.judge_agreement.map(|share| format!("judges agree on {:.0}%", 100.0 * share)),
        ];
        [
            or_dash(
                self.rank.map(|rank| if self.is_tied { format!("{rank} (tie)") } else { rank.to_string() }),
            ),
            self.about.label.clone(),
            or_dash(figures.score.map(|it| format!("{:.1}% ({:.0}–{:.0})", it.mean, it.low, it.high))),
            format!("{}/{}", figures.scored, figures.cases),
            format!("{}/{}", figures.points, figures.max_points),
            or_dash(figures.tokens_per_second.map(|rate| format!("{rate:.1}"))),
            or_dash(figures.first_token_seconds.map(|seconds| format!("{seconds:.2} s"))),
            or_dash(figures.cost_usd.map(dollars)),
            notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    }
}

impl Bench {
    /// A document of these runs; with none, of those on the leaderboard.
    pub fn export(&self, runs: &[String], format: ExportFormat) -> Result<String> {
        let board =
            if runs.is_empty() { self.leaderboard(&Filter::default())? } else { self.leaderboard_of(runs)? };
        self.export_board(&board, format, CriteriaMode::default())
    }

    pub fn export_board(
        &self,
        board: &Leaderboard,
        format: ExportFormat,
        criteria: CriteriaMode,
    ) -> Result<String> {
        let mut groups = Vec::new();
        for group in &board.groups {
            let ids = group.rows.iter().flat_map(|row| row.runs.iter().map(move |id| (row, id)));
            let entries = ids.map(|(row, id)| Ok(Entry { id, row, run: self.run(id)? }));
            groups.push((group, entries.collect::<Result<Vec<_>>>()?));
        }
        let entries = || groups.iter().flat_map(|(_, entries)| entries);
        let document = |markup| {
            groups
                .iter()
                .map(|(group, entries)| section(markup, group, entries, criteria))
                .collect::<String>()
        };
        Ok(match format {
            ExportFormat::Markdown => format!("# Bench results\n\n{}", document(Markup::Markdown)),
            ExportFormat::Html => prill_text::fill(PAGE, &[("body", &document(Markup::Html))]),
            ExportFormat::Csv => spreadsheet(entries()),
            ExportFormat::Json => files::pretty(&Export {
                groups: &board.groups,
                models: entries().map(|it| &it.run).collect(),
            }),
        })
    }
}

/// `models` makes it a bundle, which `results` reads back.
#[derive(Serialize)]
struct Export<'a> {
    groups: &'a [Group],
    models: Vec<&'a Run>,
}

struct Entry<'a> {
    id: &'a str,
    row: &'a Row,
    run: Run,
}

fn section(markup: Markup, group: &Group, entries: &[Entry], criteria: CriteriaMode) -> String {
    let mut out = markup.heading(2, &group.title);
    out += &markup
        .table(Row::HEADINGS.map(String::from).into(), group.rows.iter().map(|row| row.cells().into()));
    let headings = ["Prompt".to_owned(), "Category".to_owned()]
        .into_iter()
        .chain(group.rows.iter().map(|row| row.about.label.clone()));
    let scores = group.prompts.iter().enumerate().map(|(index, prompt)| {
        let score = |row: &Row| {
            row.prompt_scores[index]
                .map_or("-".to_owned(), |score| ((score * 10.0).round() / 10.0).to_string())
        };
        [format!("{}. {}", prompt.id, prompt.title), prompt.category.clone()]
            .into_iter()
            .chain(group.rows.iter().map(score))
            .collect()
    });
    out += &markup.table(headings.collect(), scores);
    let mut by_prompt = HashMap::<u64, Vec<(&Entry, &Case)>>::new();
    for entry in entries {
        for case in &entry.run.results {
            by_prompt.entry(case.id).or_default().push((entry, case));
        }
    }
    for prompt in &group.prompts {
        out += &markup.heading(3, &format!("{}. {}", prompt.id, prompt.title));
        let cases = || by_prompt.get(&prompt.id).into_iter().flatten();
        out.extend(
            cases()
                .map(|(_, case)| question(case))
                .find(|text| !text.is_empty())
                .map(|text| markup.verbatim(&text)),
        );
        for (entry, case) in cases() {
            let score = case.score.map_or("unscored".to_owned(), |score| format!("{score}/3"));
            let answer = if case.responses.is_empty() {
                case.response.clone()
            } else {
                case.responses.join("\n\n---\n\n")
            };
            let mut body: String =
                remarks(case, criteria).iter().map(|line| markup.paragraph(line)).collect();
            body += &markup.verbatim(&answer);
            if markup == Markup::Html && !case.thinking.is_empty() {
                body += &markup.fold("Thinking", &markup.verbatim(&case.thinking));
            }
            out += &markup.fold(&format!("{}: {score}", entry.row.about.label), &body);
        }
    }
    out
}

fn question(case: &Case) -> String {
    let lines = case.turns.iter().flat_map(|turn| turn.messages.iter().chain(&turn.inject_after));
    case.prompt
        .iter()
        .cloned()
        .chain(lines.map(|line| format!("{:?}: {}", line.role, line.content)))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn remarks(case: &Case, criteria: CriteriaMode) -> Vec<String> {
    let mut lines: Vec<String> = case.error.iter().chain(&case.reason).cloned().collect();
    match &case.judgments[..] {
        [] | [_] => lines.push(case.judge_reason.clone()),
        several => lines.extend(
            several
                .iter()
                .filter_map(|it| Some(format!("{} gave {}: {}", it.judge_model, it.score?, it.reason))),
        ),
    }
    lines.extend(case.judge_errors.iter().map(|error| error.error.clone()));
    let results = case.criteria_results.iter();
    let shown = results.map(|result| {
        let outcome = format!("{} {}", result.id, if result.met { "met" } else { "not met" });
        let doubt = if result.is_quote_missing { " (its quote is not in the answer)" } else { "" };
        match criteria {
            CriteriaMode::Json => json!(result).to_string(),
            CriteriaMode::Full if !result.quote.is_empty() => {
                format!("{outcome}: \"{}\"{doubt}", result.quote)
            }
            _ => outcome + doubt,
        }
    });
    lines.push(shown.collect::<Vec<_>>().join("; "));
    lines.retain(|line| !line.is_empty());
    lines
}

#[derive(Clone, Copy, PartialEq)]
enum Markup {
    Markdown,
    Html,
}

impl Markup {
    fn escaped(self, text: &str) -> String {
        let mut out = String::new();
        for c in prill_text::printable(text).chars() {
            match (c, self) {
                ('&', _) => out.push_str("&amp;"),
                ('<', _) => out.push_str("&lt;"),
                ('>', _) => out.push_str("&gt;"),
                ('\n' | '\t', Self::Markdown) => out.push(' '),
                ('\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$', Self::Markdown) => {
                    out.extend(['\\', c])
                }
                _ => out.push(c),
            }
        }
        out
    }

    fn heading(self, level: usize, text: &str) -> String {
        match self {
            Self::Markdown => format!("{} {}\n\n", "#".repeat(level), self.escaped(text)),
            Self::Html => format!("<h{level}>{}</h{level}>\n", self.escaped(text)),
        }
    }

    fn paragraph(self, text: &str) -> String {
        match self {
            Self::Markdown => format!("{}\n\n", self.escaped(text)),
            Self::Html => format!("<p>{}</p>\n", self.escaped(text)),
        }
    }

    fn verbatim(self, text: &str) -> String {
        match self {
            _ if text.is_empty() => String::new(),
            Self::Markdown => {
                let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(longest.max(2) + 1);
                format!("{fence}text\n{}\n{fence}\n\n", prill_text::printable(text))
            }
            Self::Html => format!("<pre>{}</pre>\n", self.escaped(text)),
        }
    }

    /// `body` is markup already.
    fn fold(self, title: &str, body: &str) -> String {
        match self {
            Self::Markdown => self.heading(4, title) + body,
            Self::Html => format!("<details><summary>{}</summary>\n{body}</details>\n", self.escaped(title)),
        }
    }

    fn table(self, headings: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
        let line = |cells: &[String], tag: &str| {
            let cells = cells.iter().map(|cell| self.escaped(cell));
            match self {
                Self::Markdown => format!("| {} |\n", cells.collect::<Vec<_>>().join(" | ")),
                Self::Html => format!(
                    "<tr>{}</tr>\n",
                    cells.map(|cell| format!("<{tag}>{cell}</{tag}>")).collect::<String>()
                ),
            }
        };
        let (head, body) = (line(&headings, "th"), rows.map(|row| line(&row, "td")).collect::<String>());
        match self {
            Self::Markdown => format!("{head}|{}\n{body}\n", "---|".repeat(headings.len())),
            Self::Html => format!("<table>\n{head}{body}</table>\n"),
        }
    }
}

/// A row for each case. The byte-order mark tells Excel that it is UTF-8.
fn spreadsheet<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> String {
    const FIELDS: [&str; 16] = [
        "id",
        "title",
        "category",
        "status",
        "score",
        "judge_model",
        "judge_reason",
        "elapsed_seconds",
        "first_token_seconds",
        "tokens_per_second",
        "prompt_tokens",
        "completion_tokens",
        "cost_usd",
        "error",
        "prompt",
        "response",
    ];
    let mut writer = csv::Writer::from_writer(Vec::from("\u{feff}"));
    // Writing to memory cannot fail.
    let _ = writer.write_record(["run", "model"].into_iter().chain(FIELDS));
    for entry in entries {
        for case in &entry.run.results {
            let mut fields = json!(case);
            fields["prompt"] = json!(question(case));
            let cells = FIELDS.map(|name| match &fields[name] {
                serde_json::Value::Number(number) => number.to_string(),
                value => inert(value.as_str().unwrap_or_default()),
            });
            let _ = writer
                .write_record([inert(entry.id), inert(&entry.row.about.label)].into_iter().chain(cells));
        }
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet takes a cell that starts with one of these for a formula.
fn inert(text: &str) -> String {
    let text = prill_text::printable(text);
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) || text.starts_with('\t');
    format!("{}{text}", if is_formula { "'" } else { "" })
}
