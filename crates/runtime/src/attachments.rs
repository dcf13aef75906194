//! Turns what the user typed and attached into a message.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use prill_protocol::{Image, Input, Part, UserMessage};
use prill_tools::{ImageLimits, prepare_image};

use crate::gate::Guards;
use crate::mentions;
use crate::workspace::image_limits;

const PASTED: &str = "picture";

/// A message on its way, with the input that goes back to the user if it is not delivered.
pub(crate) struct Letter {
    pub message: UserMessage,
    pub input: Input,
}

impl Letter {
    /// A picture that cannot be used refuses the whole message, before any of it is stored.
    pub(crate) async fn from(input: &Input, guards: &Guards) -> Result<Self, String> {
        Self::saying(&input.text, input, guards).await
    }

    /// The model gets `text`, and people see what was typed.
    pub(crate) async fn saying(text: &str, input: &Input, guards: &Guards) -> Result<Self, String> {
        if text.trim().is_empty() && input.images.is_empty() {
            return Err("the message is empty; say what you want done".to_owned());
        }
        let mut parts = Vec::from_iter((!text.trim().is_empty()).then(|| Part::Text { text: text.into() }));
        parts.extend(mentions::attach(text, guards).await?);
        for name in &input.images {
            if guards.site.has_guest() && !name.starts_with("data:image/") {
                parts.push(mentions::picture(name, guards).await?);
                continue;
            }
            let (path, limits) = (guards.config.cwd.join(name), image_limits(&guards.config));
            let data = name.strip_prefix("data:image/").map(str::to_owned);
            let name = if data.is_some() { PASTED } else { name };
            let loaded = tokio::task::spawn_blocking(move || match data {
                Some(data) => decode(&data, &limits),
                None => load(&path, &limits),
            });
            let image = loaded
                .await
                .unwrap_or_else(|_| Err(format!("{name} cannot be decoded; save it again as PNG or JPEG")))?;
            parts.push(Part::Image(image));
        }
        let mut message = UserMessage { parts, ..UserMessage::default() };
        message.typed = (message.text().trim() != input.text.trim()).then(|| input.text.clone());
        Ok(Self { message, input: input.clone() })
    }
}

/// `data` is a `data:` URL from its subtype on.
fn decode(data: &str, limits: &ImageLimits) -> Result<Image, String> {
    let bytes = data.split_once(";base64,").and_then(|(_, text)| BASE64_STANDARD.decode(text).ok());
    let bytes = bytes.ok_or("the picture is not in base64; attach it again")?;
    prepare_image(PASTED, &bytes, limits).map_err(|error| error.to_string())
}

/// Attachments are on the user's side, so they are not read through the host.
fn load(path: &Path, limits: &ImageLimits) -> Result<Image, String> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(limits.import_max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes =
        read().map_err(|error| format!("cannot attach {}: {error}; check the path", path.display()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    prepare_image(&name, &bytes, limits).map_err(|mut error| {
        // Only its start was read.
        if let (prill_tools::ImageError::TooManyBytes { size, .. }, Ok(file)) =
            (&mut error, fs::metadata(path))
        {
            *size = file.len();
        }
        error.to_string()
    })
}
