//! Charsets, kinds of body, limits and pages.

use std::io::Read;

use encoding_rs::{GBK, KOI8_R, SHIFT_JIS, WINDOWS_1252};
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

use super::*;

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_page_reads_the_same_in_any_charset() {
    let (russian, japanese, french) = ("Съешь ещё", "これは日本語で書かれた文章です。", "Déjà vu à 5 €");
    let page = |head: &str, text: &str| format!("{head}<p>{text}");
    let utf16: Vec<u8> = page("\u{feff}", russian).encode_utf16().flat_map(u16::to_be_bytes).collect();
    let legacy = |encoding: &'static encoding_rs::Encoding, head, text| {
        encoding.encode(&page(head, text)).0.into_owned()
    };
    let equivalent =
        "<!-- <meta charset=big5> --><META http-equiv=content-type content='text/html; charset=koi8-r'>";
    for (parameter, bytes, text) in [
        ("; Charset=\"KOI8-R\"", legacy(KOI8_R, "<meta charset=gbk>", "ёж"), "ёж"),
        ("", legacy(KOI8_R, equivalent, "ёж"), "ёж"),
        ("; charset=nonsense", legacy(GBK, "<meta charset=\"gb2312\"/>", "中"), "中"),
        ("", legacy(KOI8_R, "<?xml version='1.0' encoding='koi8-r'?>", "ёж"), "ёж"),
        ("", legacy(SHIFT_JIS, "", japanese), japanese),
        ("; charset=koi8-r", utf16, russian),
        ("; charset=koi8-r", page("\u{feff}", russian).into(), russian),
        ("", page("<meta charset=utf-16>", russian).into(), russian),
        ("; charset=iso-8859-1", legacy(WINDOWS_1252, "", french), french),
        ("; charset=iso-8859-1", page("", french).into(), french),
        ("; charset=utf-8", legacy(WINDOWS_1252, "", french), french),
    ] {
        assert_eq!(
            content(&fetched(Response::new(200, &format!("text/html{parameter}"), bytes))),
            text,
            "{parameter}"
        );
    }
}

#[test]
fn text_and_json_stay_as_they_are_and_other_files_are_described() {
    let json = r#"{"html": "<b>a_b</b>", "n": 12345678901234567890123.0}"#;
    for kind in ["application/json", "text/plain", "application/octet-stream", "video/mp2t"] {
        assert_eq!(content(&fetched(Response::new(200, kind, json))), json);
    }
    assert_eq!(content(&fetched(Response::new(200, "", "<!DOCTYPE html><b>a</b>"))), "**a**");
    let html = serving(Response::new(200, "text/html", "<b>a</b>"));
    assert_eq!(content(&Rig::new(json!({})).call(0, json!({"url": html.url(), "raw": true}))), "<b>a</b>");
    assert_says(&fetched(plain("")), false, "It is empty.");
    assert_says(
        &fetched(Response::new(200, "application/x-elf", *b"\x7fELF\x02\0\0\0")),
        false,
        "binary file (application/x-elf, 8 bytes)",
    );
    assert_says(
        &fetched(Response::new(200, "application/pdf", "%PDF-1.7").stall()),
        false,
        "binary file (application/pdf)",
    );
}

#[test]
fn an_image_is_shown() {
    let gif = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";
    let output = fetched(Response::new(200, "application/octet-stream", *gif));
    assert_eq!(Vec::from_iter(output.images.iter().map(|it| (it.width, it.height))), [(1, 1)], "{output:?}");
    assert_says(&fetched(Response::new(200, "image/gif", &gif[..12])), true, "cannot be decoded");
    assert_eq!(content(&fetched(plain("BMW makes cars"))), "BMW makes cars");
}

#[test]
fn an_error_comes_with_the_start_of_its_explanation() {
    let output =
        fetched(Response::new(404, "text/html", format!("<p>Moved to the archive.<p>{}", "x".repeat(9000))));
    assert_says(&output, true, "the server answered 404 Not Found.");
    assert!(content(&output).starts_with("Moved to the archive.") && output.text.len() < 2000);
}

#[test]
fn size_is_limited_before_and_after_decompression() {
    let (text, level) = ("packed".as_bytes(), Compression::fast());
    for (encoding, bytes) in [
        ("gzip", packed(GzEncoder::new(text, level))),
        ("deflate", packed(ZlibEncoder::new(text, level))),
        ("Deflate", packed(DeflateEncoder::new(text, level))),
    ] {
        assert_eq!(content(&fetched(plain(bytes).header("content-encoding", encoding))), "packed");
    }
    assert_says(
        &fetched(plain("not packed at all").header("content-encoding", "gzip")),
        true,
        "gzip data is damaged",
    );
    assert_says(&fetched(plain("?").header("content-encoding", "br")), true, "only gzip and deflate");

    let bomb = packed(GzEncoder::new(std::io::repeat(b'a').take(1 << 20), Compression::best()));
    assert!(bomb.len() < 2048);
    for response in [plain(bomb).header("content-encoding", "gzip"), plain("a".repeat(3000)).stall()] {
        let output = Rig::new(json!({"max_bytes": 2048})).fetch(&serving(response).url());
        assert_says(&output, false, "only its start: it is over 2.0 KiB");
        assert_eq!(content(&output), "a".repeat(2048));
    }
}

#[test]
fn a_download_that_stalls_or_breaks_says_so() {
    let stalled = serving(plain("start").stall());
    assert_says(&Rig::new(json!({"timeout_seconds": 0.2})).fetch(&stalled.url()), true, "over 0.2 s");
    assert_says(&fetched(plain("start").hang_up()), false, "only its start: the connection broke");
}

#[test]
fn pages_come_from_one_download_and_the_first_is_fresh() {
    let mut edition = 0;
    let lines =
        |edition: u32| Vec::from_iter((0..500).map(|n| format!("line {n} of edition {edition}"))).join("\n");
    let server = Server::start(move |_| {
        edition += 1;
        plain(lines(edition))
    });
    let rig = Rig::new(json!({}));
    let page = |page: u32| rig.call(0, json!({"url": server.url(), "page": page}));
    let pages = [1, 2, 3, 4].map(page);
    assert_eq!(pages.each_ref().map(content).join("\n"), lines(1));
    assert!(pages.iter().all(|page| page.text.len() <= 4000));
    assert_says(&pages[2], false, "(page 3 of 4)");
    assert_eq!(pages.map(|page| page.text.contains("call again")), [true, true, true, false]);
    assert_says(&page(5), true, "the last is 4");
    assert_eq!((server.requests().len(), rig.asked().len()), (1, 1));
    assert!([1, 2].map(page).iter().all(|page| content(page).ends_with("edition 2")));
}
