//! A prompt that can be asked here. Its pictures are read when it is asked, so that a large set fits in memory.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{ImageFormat, ImageReader};
use prill_protocol::Image;

use crate::{Bench, BenchError, Prompt, Result, Set, files, limits};

/// cupel gives the one picture in its settings to this category.
const MULTIMODAL: &str = "multimodal";
const USUAL_PICTURE: &str = "what-am-i-looking-at.png";

pub(crate) struct Ready {
    pub prompt: Prompt,
    pub images: Vec<PathBuf>,
    /// Why it cannot be asked here.
    pub obstacle: Option<String>,
}

impl Ready {
    pub fn of(prompt: &Prompt, set: &Set, bench: &Bench) -> Result<Self> {
        let beside = set.path.as_deref().and_then(Path::parent).unwrap_or(&bench.config().cwd);
        let folder = bench.image_dir().unwrap_or(beside);
        let mut images: Vec<PathBuf> = prompt.images.iter().map(|name| folder.join(name)).collect();
        let mut obstacle = None;
        if prompt.category == MULTIMODAL && images.is_empty() && prompt.turns.is_empty() {
            let name =
                bench.config().settings.bench.image_filename.as_deref().unwrap_or(Path::new(USUAL_PICTURE));
            let places = [folder.join(name), bench.config().bench_path("image_filename", name)];
            images.extend(places.into_iter().find(|path| path.exists()));
            obstacle = images.is_empty().then(|| {
                format!("There is no picture {}; set `image_filename` or pass --image-dir.", name.display())
            });
        }
        let ready = Self { prompt: prompt.clone(), images, obstacle };
        let refuse =
            |cause| BenchError::Invalid(format!("Prompt {} of {}: {cause}", prompt.number(), set.name));
        ready.pictures().map_err(refuse)?;
        Ok(ready)
    }

    pub fn pictures(&self) -> Result<Vec<Image>, String> {
        let sizes = self.images.iter().filter_map(|path| Some(path.metadata().ok()?.len()));
        if sizes.fold(0, u64::saturating_add) > limits::PICTURE_BYTES {
            let limit = prill_text::byte_size(limits::PICTURE_BYTES);
            return Err(format!("Its pictures have over {limit}; shrink them."));
        }
        self.images.iter().map(|path| picture(path)).collect()
    }

    pub fn runs_a_command(&self) -> bool {
        self.prompt.checks.iter().any(|check| check.command.is_some())
    }
}

/// It is sent as it is, since shrinking it would change the question.
fn picture(path: &Path) -> Result<Image, String> {
    let bytes = files::read_bytes(path, limits::PICTURE_BYTES).map_err(|error| error.to_string())?;
    let refusal = || format!("{} is not a PNG or JPEG picture; convert it to one.", path.display());
    let format =
        image::guess_format(&bytes).ok().filter(|it| [ImageFormat::Png, ImageFormat::Jpeg].contains(it));
    let format = format.ok_or_else(refusal)?;
    let (width, height) =
        ImageReader::with_format(Cursor::new(&bytes), format).into_dimensions().map_err(|_| refusal())?;
    Ok(Image {
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        media_type: format.to_mime_type().to_owned(),
        width,
        height,
        base64: BASE64_STANDARD.encode(bytes),
    })
}
