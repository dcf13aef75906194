//! A prompt with its pictures read and its checks compiled.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{ImageFormat, ImageReader};
use prill_protocol::{Image, ToolSpec};

use crate::checks::Test;
use crate::{Bench, BenchError, Prompt, Result, Set, files};

/// cupel gives the one picture in its settings to this category.
const MULTIMODAL: &str = "multimodal";
const USUAL_PICTURE: &str = "what-am-i-looking-at.png";

pub(crate) struct Ready {
    pub prompt: Prompt,
    pub tools: Vec<ToolSpec>,
    pub tests: Vec<Test>,
    pub images: Vec<Image>,
    /// Why it cannot be asked here.
    pub obstacle: Option<String>,
}

impl Ready {
    pub fn of(prompt: &Prompt, set: &Set, bench: &Bench) -> Result<Self> {
        let refuse = |cause: String| {
            BenchError::Invalid(format!("Prompt {} of {}: {cause}", prompt.number(), set.name))
        };
        let beside = set.path.as_deref().and_then(Path::parent).unwrap_or(&bench.config().cwd);
        let folder = bench.image_dir().unwrap_or(beside);
        let mut paths: Vec<PathBuf> = prompt.images.iter().map(|name| folder.join(name)).collect();
        let mut obstacle = None;
        if prompt.category == MULTIMODAL && paths.is_empty() && prompt.turns.is_empty() {
            let name =
                bench.config().settings.bench.image_filename.as_deref().unwrap_or(Path::new(USUAL_PICTURE));
            let places = [folder.join(name), bench.config().bench_path("image_filename", name)];
            paths.extend(places.into_iter().find(|path| path.exists()));
            obstacle = paths.is_empty().then(|| {
                format!("There is no picture {}; set `image_filename` or pass --image-dir.", name.display())
            });
        }
        let tests = prompt.checks.iter().map(Test::of).collect::<Result<_, _>>();
        Ok(Self {
            prompt: prompt.clone(),
            tools: prompt.tool_specs().map_err(|fault| refuse(fault.to_string()))?,
            tests: tests.map_err(|fault| refuse(fault.to_string()))?,
            images: paths.iter().map(|path| picture(path).map_err(refuse)).collect::<Result<_>>()?,
            obstacle,
        })
    }
}

/// It is sent as it is, since shrinking it would change the question.
fn picture(path: &Path) -> Result<Image, String> {
    let bytes = files::read_bytes(path).map_err(|error| error.to_string())?;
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
