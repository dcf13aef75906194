//! A server's content blocks, as text and pictures of a bounded size.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use prill_protocol::Image;
use prill_text::byte_size;
use prill_tools::{ImageLimits, prepare_image};
use serde_json::Value;

use crate::server::Server;

const MOST_IMAGES: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct ResultLimits {
    pub max_bytes: usize,
    pub images: ImageLimits,
}

#[derive(Default)]
pub(crate) struct Content {
    pub text: String,
    pub images: Vec<Image>,
}

impl Content {
    pub(crate) async fn of(blocks: Vec<Value>, server: &Server, limits: ResultLimits) -> Self {
        let read = tokio::task::spawn_blocking(move || {
            let mut content = Self::default();
            let texts: Vec<_> = blocks.iter().filter_map(|it| content.read(it, &limits.images)).collect();
            Self { text: texts.join("\n"), ..content }
        });
        let undecodable =
            |_| Self { text: "[An image in the result cannot be decoded.]".into(), images: vec![] };
        let content = read.await.unwrap_or_else(undecodable);
        // Masked first, since a cut could leave half of a secret.
        let text = server.masker().mask(&content.text).into_owned();
        Self { text: clipped(text, server, limits.max_bytes).await, ..content }
    }

    /// The block's text. A picture goes into `images`.
    fn read(&mut self, block: &Value, limits: &ImageLimits) -> Option<String> {
        let block = block.get("resource").unwrap_or(block);
        let field = |name: &str| block[name].as_str();
        if let Some(text) = field("text") {
            return Some(
                field("uri").map_or_else(|| text.to_owned(), |uri| format!("[Resource {uri}]\n{text}")),
            );
        }
        let Some(encoded) = field("data").or(field("blob")) else {
            return Some(
                field("uri").map_or_else(|| block.to_string(), |_| format!("[Resource] {}", line(block))),
            );
        };
        let (kind, name) = (field("mimeType").unwrap_or("data"), field("uri").unwrap_or("the result"));
        let encoded = encoded.split_once(";base64,").map_or(encoded, |(_, data)| data);
        let Ok(bytes) =
            BASE64_STANDARD_NO_PAD.decode(encoded.replace(|c: char| c.is_whitespace() || c == '=', ""))
        else {
            return Some(format!("[The {kind} in {name} is not valid base64.]"));
        };
        let is_picture = field("type") == Some("image") || kind.starts_with("image/");
        match str::from_utf8(&bytes) {
            _ if is_picture && self.images.len() == MOST_IMAGES => {
                Some(format!("[An image was left out: a result shows at most {MOST_IMAGES}.]"))
            }
            _ if is_picture && !kind.contains("svg") => {
                let label =
                    field("uri").map_or_else(|| format!("image {}", self.images.len() + 1), str::to_owned);
                let image = prepare_image(&prill_text::one_line(&label, 100), &bytes, limits);
                image.map(|image| self.images.push(image)).err().map(|error| format!("[{error}]"))
            }
            Ok(text) if !text.contains('\0') && !kind.starts_with("audio/") => {
                Some(format!("[Resource {name}]\n{text}"))
            }
            _ => Some(format!("[{} of {kind} in {name} cannot be shown.]", byte_size(bytes.len() as u64))),
        }
    }
}

/// A resource, a link to one, or a template.
pub(crate) fn line(resource: &Value) -> String {
    let fields = ["uri", "uriTemplate", "name", "mimeType", "description"];
    let fields = fields.iter().filter_map(|name| resource[name].as_str());
    fields.map(|text| prill_text::one_line(text, 500)).collect::<Vec<_>>().join(" | ")
}

async fn clipped(text: String, server: &Server, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text;
    }
    let saved = match server.options.saved_output.clone() {
        Some(folder) => prill_host::save_output(folder, &text, server.masker().stream()).await,
        None => None,
    };
    let place = match saved {
        Some(saved) if saved.is_complete => format!("The whole result is in {}", saved.path.display()),
        Some(saved) => format!("More of the result is in {}", saved.path.display()),
        None => "Ask for less".to_owned(),
    };
    let room = max_bytes.saturating_sub(place.len() + 40);
    let (head, tail) = (prill_text::head(&text, room - room / 4), prill_text::tail(&text, room / 4));
    let omitted = byte_size((text.len() - head.len() - tail.len()) as u64);
    format!("{head}\n[{omitted} left out. {place}]\n{tail}")
}
