//! Definitions, references, hovers and outlines, as the model reads them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use prill_text::{counted, head, one_line, window};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files::Text;
use crate::position::{Position, path_of, uri_of};
use crate::rpc::Failure;
use crate::server::Server;
use crate::symbols::{Aim, Symbol, outline};
use crate::{Caller, Servers};

const MOST_PLACES: usize = 100;
const MOST_SYMBOLS: usize = 300;
const MOST_HOVER_BYTES: usize = 3000;
const MOST_LINE_BYTES: usize = 160;
/// A server's first answer takes a reading of the whole project.
const FIRST_ANSWER_FACTOR: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Definition,
    References,
    Hover,
    Symbols,
}

impl Servers {
    /// `Err` is a sentence for the model.
    pub(crate) async fn look_up(
        &self,
        operation: Operation,
        path: &Path,
        aim: &Aim,
        caller: &Caller,
    ) -> Result<String, String> {
        let unavailable = |cause: String| format!("No answer: {cause}. Use search instead.");
        let name = Text::read(&*self.host, path).await?.file.name;
        if !caller.user.trusts_project(true).await {
            return Err(unavailable(UNTRUSTED.to_owned()));
        }
        let server = self.for_file(path, false, caller).await.map_err(unavailable)?;
        let usual = Duration::from_millis(self.config.settings.lsp.poll_timeout_ms.max(1));
        let answer = tokio::select! {
            answer = ask(&server, operation, path, aim) => answer,
            () = server.patience(usual, usual * FIRST_ANSWER_FACTOR) => {
                let delay = server.state().delay();
                return Err(format!("No answer yet: {} {delay}. Use search, or ask again later.", server.name()));
            }
        };
        let (subject, answer) = answer.map_err(|miss| match miss {
            Miss::Aim(cause) => cause,
            Miss::Server(failure) => unavailable(one_line(
                &caller.masker.mask(&format!("{} {}", server.name(), server.explain(&failure))),
                400,
            )),
        })?;
        Ok(match operation {
            Operation::Symbols => symbols(&outline(&answer), &name, caller),
            Operation::Hover => hover(&answer["contents"], &subject, caller),
            Operation::Definition => {
                self.places(&answer, "definition", &format!("of {subject}"), caller).await
            }
            Operation::References => {
                self.places(&answer, "reference", &format!("to {subject}"), caller).await
            }
        })
    }

    /// Each line's text is read through the host, so a hidden file gives away neither it nor its name.
    async fn places(&self, answer: &Value, noun: &str, subject: &str, caller: &Caller) -> String {
        let read = |place: &Value| {
            let uri = place.get("targetUri").unwrap_or(&place["uri"]).as_str()?;
            let range = place.get("targetSelectionRange").unwrap_or(&place["range"]);
            Some((path_of(uri), Position::deserialize(&range["start"]).ok()?))
        };
        let listed = answer.as_array().map_or(std::slice::from_ref(answer), Vec::as_slice);
        let mut places: Vec<(Option<PathBuf>, Position)> = listed.iter().filter_map(read).collect();
        let is_outside =
            |path: &Option<PathBuf>| !path.as_ref().is_some_and(|it| it.starts_with(&self.config.project));
        places.sort_by_cached_key(|(path, at)| (is_outside(path), path.clone(), *at));
        places.dedup();
        if places.is_empty() {
            return format!("The server knows no {noun} {subject}.");
        }

        let (mut lines, mut unseen) = (Vec::new(), 0);
        for group in places.chunk_by(|one, other| one.0 == other.0) {
            if lines.len() >= MOST_PLACES {
                break;
            }
            let located = match &group[0].0 {
                Some(path) => self.host.locate(&path.to_string_lossy()).await.ok(),
                None => None,
            };
            let Some(file) = located else {
                unseen += group.len();
                continue;
            };
            let text = Text::read(&*self.host, &file.path).await.map(|read| read.text).unwrap_or_default();
            let source: Vec<&str> = text.lines().collect();
            for (_, at) in group.iter().take(MOST_PLACES - lines.len()) {
                let line = source.get(at.line).copied();
                let masked = caller.masker.mask(line.unwrap_or_default());
                let shown = window(&masked, line.map_or(0, |line| at.byte_in(line)), MOST_LINE_BYTES);
                lines.push(format!("{}:{}: {}", file.name, at.shown(line), shown.trim()));
            }
        }
        let mut heading = format!("{} {subject}", counted(places.len(), noun));
        if unseen > 0 {
            heading += &format!(", {unseen} in files that cannot be shown");
        }
        listing(heading, lines, places.len() - unseen, caller.room)
    }
}

pub const UNTRUSTED: &str = "language servers are off until the user runs `prill trust` in this project";

enum Miss {
    Aim(String),
    Server(Failure),
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Server(failure)
    }
}

/// What was asked about, in words, and the server's answer.
async fn ask(server: &Server, operation: Operation, path: &Path, aim: &Aim) -> Result<(String, Value), Miss> {
    server.until_ready().await?;
    let _turn = server.turn.lock().await;
    server.catch_up().await;
    let file = Text::read(&*server.host, path).await.map_err(Miss::Aim)?;
    server.show(&file).await;
    server.until_ready().await?;

    let mut params = json!({"textDocument": {"uri": uri_of(path)}});
    let list_symbols = server.request("textDocument/documentSymbol", params.clone());
    let method = match operation {
        Operation::Symbols => {
            let answer = list_symbols.await?;
            server.update(|state| state.is_warm = true);
            return Ok((String::new(), answer));
        }
        Operation::Definition => "textDocument/definition",
        Operation::References => "textDocument/references",
        Operation::Hover => "textDocument/hover",
    };
    let symbols = if aim.is_vague() { outline(&list_symbols.await.unwrap_or_default()) } else { Vec::new() };
    let (at, word) = aim.find(&file.text, &file.file.name, &symbols).map_err(Miss::Aim)?;
    params["position"] = json!(at);
    if operation == Operation::References {
        params["context"] = json!({"includeDeclaration": true});
    }
    let answer = server.request(method, params).await?;
    server.update(|state| state.is_warm = true);
    Ok((format!("`{}` (line {})", one_line(&word, 80), at.line + 1), answer))
}

fn symbols(outline: &[Symbol], name: &str, caller: &Caller) -> String {
    let line = |symbol: &Symbol| {
        let (first, last) = (symbol.at.line.saturating_add(1), symbol.last_line.saturating_add(1));
        let lines = if last > first { format!("{first}-{last}") } else { first.to_string() };
        let name = one_line(&caller.masker.mask(&symbol.name), 120);
        format!("{}{} {name}: {lines}", "  ".repeat(symbol.depth), symbol.kind)
    };
    // Of a long outline, the outer levels say more than the first part.
    let count_within = |depth: &usize| outline.iter().filter(|symbol| symbol.depth <= *depth).count();
    let depth = (1..8).take_while(|depth| count_within(depth) <= MOST_SYMBOLS).last().unwrap_or(0);
    let lines = outline.iter().filter(|symbol| symbol.depth <= depth).take(MOST_SYMBOLS).map(line).collect();
    let heading = format!("{} in {name}, with their lines", counted(outline.len(), "symbol"));
    if outline.is_empty() {
        return format!("The server knows no symbols in {name}.");
    }
    listing(heading, lines, outline.len(), caller.room)
}

fn hover(contents: &Value, subject: &str, caller: &Caller) -> String {
    let parts = contents.as_array().map_or(std::slice::from_ref(contents), Vec::as_slice);
    let text: Vec<&str> = parts.iter().filter_map(|part| part.as_str().or(part["value"].as_str())).collect();
    let text = text.join("\n");
    let text = caller.masker.mask(text.trim());
    match head(&text, MOST_HOVER_BYTES.min(caller.room)) {
        "" => format!("The server knows nothing about {subject}."),
        kept if kept.len() < text.len() => format!("{kept}…"),
        kept => kept.to_owned(),
    }
}

fn listing(heading: String, mut lines: Vec<String>, total: usize, room: usize) -> String {
    let mut used = heading.len() + 40;
    lines.retain(|line| {
        used += line.len() + 1;
        used <= room
    });
    if lines.len() < total {
        lines.push(format!("… and {} more.", total - lines.len()));
    }
    if lines.is_empty() { heading + "." } else { format!("{heading}:\n{}", lines.join("\n")) }
}
