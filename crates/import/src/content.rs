//! The shapes that text, pictures and times have in all these formats.

use jiff::Timestamp;
use serde_json::Value;

/// Anything earlier, as milliseconds, is a count of seconds.
const EARLIEST_MS: i64 = 100_000_000_000;

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    /// In base64, or empty if the record holds only a link to it.
    Picture(String),
    /// A PDF or the like, which prill has no message part for.
    Document,
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list, or else the value as its only item.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

/// Of a string, a block, or a list of those.
pub(crate) fn pieces(content: &Value) -> Vec<Piece> {
    items(content).iter().filter_map(piece).collect()
}

pub(crate) fn piece(block: &Value) -> Option<Piece> {
    let is_picture = matches!(text(&block["type"]), "image" | "input_image" | "image_url")
        || text(&block["mime"]).starts_with("image/");
    if !is_picture {
        let plain = block["source"]["data"].as_str().filter(|_| block["source"]["type"] == "text");
        let words = block.as_str().or(block["text"].as_str()).or(block["tool_name"].as_str()).or(plain);
        let is_document =
            matches!(text(&block["type"]), "document" | "input_file") || block["mime"] == "application/pdf";
        return words.map(|text| Piece::Text(text.to_owned())).or(is_document.then_some(Piece::Document));
    }
    let urls = [&block["image_url"], &block["image_url"]["url"], &block["url"], &block["uri"]];
    let in_url = urls.into_iter().find_map(|url| Some(text(url).strip_prefix("data:")?.split_once(',')?.1));
    let data = block["data"].as_str().or(block["source"]["data"].as_str()).or(in_url);
    Some(Piece::Picture(data.unwrap_or_default().to_owned()))
}

/// The texts, a blank line apart.
pub(crate) fn joined(pieces: &[Piece]) -> String {
    let texts = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) if !text.is_empty() => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn all_text(content: &Value) -> String {
    joined(&pieces(content))
}

/// Changes each text, and drops those of which nothing is left.
pub(crate) fn edited(pieces: Vec<Piece>, edit: impl Fn(&str) -> String) -> Vec<Piece> {
    let edit = |piece| match piece {
        Piece::Text(text) => Some(edit(&text)).filter(|text| !text.trim().is_empty()).map(Piece::Text),
        other => Some(other),
    };
    pieces.into_iter().filter_map(edit).collect()
}

/// What is between `<tag>` and `</tag>`.
pub(crate) fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

/// The text with every `<tag>…</tag>` taken out.
pub(crate) fn without(mut text: &str, tag: &str) -> String {
    let (opening, closing, mut kept) = (format!("<{tag}>"), format!("</{tag}>"), String::new());
    while let Some((before, (_, after))) =
        text.split_once(&opening).and_then(|(before, rest)| Some((before, rest.split_once(&closing)?)))
    {
        kept += before;
        text = after;
    }
    (kept + text).trim().to_owned()
}

/// From a date, or from seconds or milliseconds since the Unix epoch.
pub(crate) fn time_ms(value: &Value) -> Option<i64> {
    let time = match value.as_f64() {
        Some(seconds) if seconds < EARLIEST_MS as f64 => {
            Timestamp::from_millisecond((seconds * 1000.0) as i64)
        }
        Some(milliseconds) => Timestamp::from_millisecond(milliseconds as i64),
        None => text(value).parse(),
    };
    time.ok().map(Timestamp::as_millisecond)
}
