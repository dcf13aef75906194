//! The page's files. A release build holds them; a debug build reads `page/` at each request.

use std::borrow::Cow;

use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use rust_embed::Embed;

use crate::refusal::Refusal;

/// `page/lib/chart.js` names its hash, so the browser runs no other file in its place.
const CHART_JS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/chart.js"));

#[derive(Embed)]
#[folder = "page"]
struct Page;

pub(crate) async fn serve(uri: Uri) -> Result<Response, Refusal> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "There is no such page; go to the front page.");
    let path = Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty());
    let path = path.unwrap_or("index.html");
    let kind = match path.rsplit_once('.').filter(|(stem, _)| !stem.contains('.')) {
        Some((_, "html")) => "text/html; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => return Err(missing()),
    };
    let content = match path {
        "vendor/chart.js" => Cow::Borrowed(CHART_JS),
        _ => Page::get(path).ok_or_else(missing)?.data,
    };
    Ok(([(header::CONTENT_TYPE, kind)], content).into_response())
}

pub(crate) fn locked() -> Response {
    (StatusCode::UNAUTHORIZED, Html(include_str!("../page/locked.html"))).into_response()
}
