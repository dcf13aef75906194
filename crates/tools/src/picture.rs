//! Makes a compact copy of a picture that every provider will take.

use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use prill_protocol::Image;
use prill_text::byte_size;

const FORMATS: [ImageFormat; 5] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp];
/// Below these, a smaller picture reads better than a rougher one.
const JPEG_QUALITIES: [u8; 3] = [80, 60, 40];
const SMALLEST_EDGE: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ImageLimits {
    /// For the copy.
    pub max_edge_px: u32,
    /// For the copy, before base64.
    pub max_bytes: usize,
    /// For the original.
    pub import_max_bytes: u64,
    /// For the original.
    pub max_pixels: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("{name} is not a PNG, JPEG, WebP, GIF or BMP image; convert it to one of those.")]
    NotAnImage { name: String },
    #[error("{name} is {}, over the limit of {} for an image; shrink it first.", byte_size(*size), byte_size(*limit))]
    TooManyBytes { name: String, size: u64, limit: u64 },
    #[error("{name} is {width}x{height}, over the limit of {limit} pixels; crop or shrink it first.")]
    TooManyPixels { name: String, width: u32, height: u32, limit: u64 },
    #[error("{name} cannot be decoded ({cause}); save it again as a PNG or JPEG.")]
    Damaged { name: String, cause: String },
    #[error("{name} cannot be shrunk to {limit} bytes; raise attachments.image.normal_max_bytes.")]
    WillNotFit { name: String, limit: usize },
}

/// The copy is upright and has no metadata. Of an animation it is the first frame.
/// This takes a while on a large picture, so call it off the async threads.
pub fn prepare_image(name: &str, bytes: &[u8], limits: &ImageLimits) -> Result<Image, ImageError> {
    let size = bytes.len() as u64;
    if size > limits.import_max_bytes {
        return Err(ImageError::TooManyBytes { name: name.into(), size, limit: limits.import_max_bytes });
    }
    let format = image::guess_format(bytes).ok().filter(|format| FORMATS.contains(format));
    let format = format.ok_or_else(|| ImageError::NotAnImage { name: name.into() })?;
    let damaged = |error: image::ImageError| ImageError::Damaged {
        name: name.into(),
        cause: prill_text::one_line(&error.to_string(), 120),
    };

    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > limits.max_pixels {
        return Err(ImageError::TooManyPixels { name: name.into(), width, height, limit: limits.max_pixels });
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture =
        shrunk(DynamicImage::from_decoder(decoder).map_err(damaged)?, limits.max_edge_px.max(1));
    picture.apply_orientation(orientation);
    picture = in_eight_bits(picture);

    // A photograph seldom fits as a PNG, and finding that out is slow.
    let tries_png = format != ImageFormat::Jpeg;
    loop {
        if let Some((media_type, copy)) = encode(&picture, tries_png, limits.max_bytes).map_err(damaged)? {
            let (width, height, base64) = (picture.width(), picture.height(), BASE64_STANDARD.encode(copy));
            return Ok(Image { name: name.into(), media_type: media_type.into(), width, height, base64 });
        }
        let edge = picture.width().max(picture.height());
        if edge <= SMALLEST_EDGE {
            return Err(ImageError::WillNotFit { name: name.into(), limit: limits.max_bytes });
        }
        picture = shrunk(picture, edge / 4 * 3);
    }
}

fn shrunk(picture: DynamicImage, max_edge: u32) -> DynamicImage {
    match picture.width().max(picture.height()) {
        edge if edge <= max_edge => picture,
        // Averaging blocks is far lighter on memory, and as good once they are large enough.
        edge if edge / 2 >= max_edge => picture.thumbnail(max_edge, max_edge),
        _ => picture.resize(max_edge, max_edge, image::imageops::FilterType::CatmullRom),
    }
}

/// Keeps the alpha channel only if something is see-through.
fn in_eight_bits(picture: DynamicImage) -> DynamicImage {
    if !picture.has_alpha() {
        return picture.into_rgb8().into();
    }
    let pixels = picture.into_rgba8();
    let is_opaque = pixels.pixels().all(|pixel| pixel[3] == u8::MAX);
    let picture = DynamicImage::from(pixels);
    if is_opaque { picture.into_rgb8().into() } else { picture }
}

/// The best form that fits, with its media type.
fn encode(
    picture: &DynamicImage,
    tries_png: bool,
    max_bytes: usize,
) -> image::ImageResult<Option<(&'static str, Vec<u8>)>> {
    let mut copy = Vec::new();
    if tries_png {
        let encoder = PngEncoder::new_with_quality(&mut copy, CompressionType::Default, FilterType::Adaptive);
        picture.write_with_encoder(encoder)?;
        if copy.len() <= max_bytes {
            return Ok(Some(("image/png", copy)));
        }
    }
    for quality in JPEG_QUALITIES.into_iter().filter(|_| !picture.has_alpha()) {
        copy.clear();
        picture.write_with_encoder(JpegEncoder::new_with_quality(&mut copy, quality))?;
        if copy.len() <= max_bytes {
            return Ok(Some(("image/jpeg", copy)));
        }
    }
    Ok(None)
}
