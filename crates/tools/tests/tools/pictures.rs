use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use prill_protocol::Image;
use prill_tools::{ImageError, ImageLimits, prepare_image};
use serde_json::json;

use crate::rig::{IMAGE_LIMITS, Rig};

fn saved(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn bytes(image: &Image) -> Vec<u8> {
    BASE64_STANDARD.decode(&image.base64).unwrap()
}

fn shape(image: &Image) -> (&str, u32, u32) {
    let decoded = image::load_from_memory(&bytes(image)).unwrap();
    assert_eq!((decoded.width(), decoded.height()), (image.width, image.height));
    (&image.media_type, image.width, image.height)
}

fn noise(alpha: u8) -> Vec<u8> {
    let mut state = 1u32;
    let pixel = |_, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let [red, green, blue, _] = state.to_be_bytes();
        Rgba([red, green, blue, alpha])
    };
    saved(RgbaImage::from_fn(120, 120, pixel), ImageFormat::Png)
}

#[tokio::test]
async fn pictures_are_known_by_content_and_not_by_name() {
    let rig = Rig::with("shot.png", "just text");
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp]
    {
        rig.put("notes.txt", saved(RgbImage::new(8, 4), format));
        let output = rig.call("read_file", json!({"path": "notes.txt"})).await.unwrap();
        let media_type = if format == ImageFormat::Jpeg { "image/jpeg" } else { "image/png" };
        assert_eq!((&*output.text, shape(&output.images[0])), ("[image notes.txt, 8x4]", (media_type, 8, 4)));
    }
    let output = rig.call("read_file", json!({"path": "shot.png"})).await.unwrap();
    assert_eq!((&*output.text, output.images), ("1\tjust text", vec![]));
    let refused = prepare_image("shot.png", b"just text", &IMAGE_LIMITS);
    assert_eq!(refused, Err(ImageError::NotAnImage { name: "shot.png".into() }));
}

#[test]
fn a_large_picture_is_shrunk_to_fit() {
    let prepare = |bytes: &[u8]| prepare_image("p", bytes, &IMAGE_LIMITS).unwrap();
    assert_eq!(shape(&prepare(&saved(RgbImage::new(9000, 45), ImageFormat::Png))), ("image/png", 200, 1));
    assert_eq!(shape(&prepare(&saved(RgbImage::new(1, 9000), ImageFormat::Png))), ("image/png", 1, 200));
    let (opaque, see_through) = (prepare(&noise(255)), prepare(&noise(128)));
    assert_eq!((shape(&opaque), shape(&see_through)), (("image/jpeg", 120, 120), ("image/png", 66, 66)));
    assert!(bytes(&opaque).len().max(bytes(&see_through).len()) <= IMAGE_LIMITS.max_bytes);
}

#[test]
fn a_photograph_is_turned_upright_and_loses_its_metadata() {
    let quarter_turn = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0secret";
    let white_on_the_left = RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]));
    let mut photograph = Vec::new();
    let mut encoder = JpegEncoder::new(&mut photograph);
    encoder.set_exif_metadata(quarter_turn.to_vec()).unwrap();
    encoder.encode_image(&white_on_the_left).unwrap();

    let image = prepare_image("p", &photograph, &IMAGE_LIMITS).unwrap();
    assert_eq!(shape(&image), ("image/jpeg", 16, 32));
    let pixels = image::load_from_memory(&bytes(&image)).unwrap().into_luma8();
    assert!(pixels[(8, 4)][0] > 200 && pixels[(8, 28)][0] < 50);
    assert!(!bytes(&image).windows(6).any(|part| part == b"secret"));
}

#[tokio::test]
async fn bombs_and_damaged_pictures_are_refused() {
    let mut bomb = saved(RgbImage::new(1, 1), ImageFormat::Bmp);
    bomb[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
    let too_many =
        ImageError::TooManyPixels { name: "p".into(), width: 60_000, height: 60_000, limit: 1_000_000 };
    assert_eq!(prepare_image("p", &bomb, &IMAGE_LIMITS), Err(too_many));
    assert!(matches!(prepare_image("p", &noise(255)[..500], &IMAGE_LIMITS), Err(ImageError::Damaged { .. })));
    let tiny = ImageLimits { max_bytes: 10, ..IMAGE_LIMITS };
    assert_eq!(
        prepare_image("p", &noise(9), &tiny),
        Err(ImageError::WillNotFit { name: "p".into(), limit: 10 })
    );

    bomb.resize(2 << 20, 0);
    let refusal = Rig::with("p", &bomb).refusal("read_file", json!({"path": "p"})).await;
    assert_eq!(refusal, "p is 2.0 MiB, over the limit of 1.0 MiB for an image; shrink it first.");
    assert_eq!(prepare_image("p", &bomb, &IMAGE_LIMITS).unwrap_err().to_string(), refusal);
}
