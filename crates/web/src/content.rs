//! What a body is, and its text.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// Browsers look at 1,024 bytes, but many pages declare their charset later.
const DECLARATION_BYTES: usize = 16 << 10;
const BINARY_STARTS: [&str; 9] = [
    "audio/",
    "video/",
    "font/",
    "application/pdf",
    "application/zip",
    "application/gzip",
    "application/x-tar",
    "application/wasm",
    "application/vnd.openxmlformats",
];

/// A `Content-Type` header.
pub struct MediaType {
    /// Such as `text/html`. It may be empty.
    pub name: String,
    charset: Option<&'static Encoding>,
}

impl MediaType {
    pub fn new(header: &str) -> Self {
        let header = header.to_ascii_lowercase();
        let name = prill_text::one_line(header.split([';', ',']).next().unwrap_or_default(), 100);
        Self { name, charset: labelled(&header, "charset") }
    }

    /// There is no need to download it.
    pub fn is_binary(&self) -> bool {
        // Servers take TypeScript's `.ts` for a video stream.
        self.name != "video/mp2t" && BINARY_STARTS.iter().any(|start| self.name.starts_with(start))
    }

    pub fn is_html(&self, text: &str) -> bool {
        let start = prill_text::head(text.trim_start(), 20).to_ascii_lowercase();
        match self.name.as_str() {
            "text/html" | "application/xhtml+xml" => true,
            "" | "application/octet-stream" => {
                ["<!doctype html", "<html"].iter().any(|it| start.starts_with(it))
            }
            _ => false,
        }
    }

    /// By its byte-order mark, the header, its own declaration or its bytes. `None` if it is not text.
    pub fn decode(&self, bytes: &[u8]) -> Option<String> {
        if bytes.starts_with(b"%PDF-") {
            return None;
        }
        let declared = self.charset.or_else(|| self.declared_in(bytes)).filter(|it| {
            // These two are servers' defaults, and often untrue. The bytes tell them apart.
            let is_default = *it == UTF_8 || (*it == WINDOWS_1252 && str::from_utf8(bytes).is_ok());
            !is_default && Encoding::for_bom(bytes).is_none()
        });
        match declared {
            Some(encoding) => Some(encoding.decode_without_bom_handling(bytes).0.into_owned()),
            None if self.name == "text/html" => {
                prill_text::decode(bytes).or_else(|| Some(String::from_utf8_lossy(bytes).into_owned()))
            }
            None => prill_text::decode(bytes),
        }
    }

    fn declared_in(&self, bytes: &[u8]) -> Option<&'static Encoding> {
        let start =
            String::from_utf8_lossy(&bytes[..bytes.len().min(DECLARATION_BYTES)]).to_ascii_lowercase();
        let in_tag = |rest: &str, key| labelled(rest.split('>').next()?, key);
        let in_xml = start.strip_prefix("<?xml").and_then(|rest| in_tag(rest, "encoding"));
        let in_meta = || {
            let uncommented = format!("-->{start}");
            let pieces = uncommented.split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1));
            pieces.flat_map(|piece| piece.split("<meta").skip(1)).find_map(|rest| in_tag(rest, "charset"))
        };
        // What could be read as ASCII is not the UTF-16 that it may claim to be.
        in_xml.or_else(|| self.is_html(&start).then(in_meta)?).map(Encoding::output_encoding)
    }
}

/// The encoding that `key=label` names in `text`.
fn labelled(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/', '?']).next()?.as_bytes())
}
