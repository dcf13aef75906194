use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use prill_text::{LineBreaks, TextEncoding};
use tokio_util::sync::CancellationToken;

use super::{Abandonable, Opened};
use crate::local::paths::read_error;
use crate::{HostError, Limits, Page, View, ViewRequest, Viewed};

/// Each is an offset and the bytes found there.
const IMAGE_SIGNATURES: [(usize, &[u8]); 5] =
    [(0, b"\x89PNG"), (0, b"\xff\xd8\xff"), (0, b"GIF8"), (8, b"WEBP"), (0, b"BM")];
const OTHER_SIGNATURES: [(&[u8], &str); 7] = [
    (b"\x7fELF", "an ELF binary"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O binary"),
    (b"\0asm", "a WebAssembly module"),
    (b"%PDF", "a PDF document"),
    (b"PK\x03\x04", "a zip archive"),
    (b"\x1f\x8b", "a gzip archive"),
    (b"SQLite format 3", "an SQLite database"),
];

pub fn view(request: &ViewRequest, dropped: &CancellationToken) -> Result<Viewed, HostError> {
    let opened = Opened::new(&request.file)?;
    let version = opened.version();
    let view = match TextEncoding::sniff(&opened.start, opened.is_whole) {
        Some(form) => text(&opened, form, request, dropped).map(View::Text),
        None => binary(opened, request.max_image_bytes),
    };
    Ok(Viewed { version, view: view.map_err(|error| read_error(&request.file, &error))? })
}

fn binary(opened: Opened, max_image_bytes: u64) -> io::Result<View> {
    let Opened { rest, metadata, start: mut bytes, .. } = opened;
    let size = metadata.len();
    let has = |at: usize, signature: &[u8]| bytes.get(at..).is_some_and(|rest| rest.starts_with(signature));
    if !IMAGE_SIGNATURES.iter().any(|(at, signature)| has(*at, signature)) {
        let known = OTHER_SIGNATURES.iter().find(|(signature, _)| has(0, signature));
        return Ok(View::Binary { kind: known.map_or("a binary file", |(_, kind)| kind).into(), size });
    }
    if size > max_image_bytes {
        return Ok(View::ImageTooLarge { size });
    }
    rest.take(max_image_bytes).read_to_end(&mut bytes)?;
    Ok(View::Image(bytes))
}

fn text(
    opened: &Opened,
    form: TextEncoding,
    request: &ViewRequest,
    dropped: &CancellationToken,
) -> io::Result<Page> {
    let start = form.decode(&opened.start);
    let ending = if LineBreaks::of(&start) == LineBreaks::Return { b'\r' } else { b'\n' };
    if opened.is_whole {
        let total = skip_lines(&mut start.as_bytes(), ending, u64::MAX)?;
        let page = read_page(start.as_bytes(), ending, request.first_line, request.limits)?;
        return Ok(Page { total_lines: Some(total), ..page });
    }
    let bytes = Abandonable(opened.start[form.bom_len..].chain(&opened.rest), dropped);
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(form.encoding))
        .build_with_buffer(bytes, vec![0; 1 << 16])?;
    read_page(BufReader::with_capacity(1 << 16, decoded), ending, request.first_line, request.limits)
}

fn read_page(mut text: impl BufRead, ending: u8, first_line: u64, limits: Limits) -> io::Result<Page> {
    let skipped = skip_lines(&mut text, ending, first_line.saturating_sub(1))?;
    let mut page = Page::default();
    let mut room = limits.bytes;
    while !text.fill_buf()?.is_empty() {
        if page.lines.len() >= limits.lines {
            return Ok(page);
        }
        let mut bytes = Vec::new();
        // Reading a little too much shows whether the line fits, and completes its last character.
        text.by_ref().take((room as u64).saturating_add(4)).read_until(ending, &mut bytes)?;
        let line = String::from_utf8_lossy(&bytes);
        let line =
            line.strip_suffix("\r\n").or_else(|| line.strip_suffix(char::from(ending))).unwrap_or(&line);
        if line.len() > room {
            if page.lines.is_empty() {
                page.lines.push(prill_text::head(line, room).into());
                page.is_cut = true;
            }
            return Ok(page);
        }
        room = room.saturating_sub(line.len() + 1);
        page.lines.push(line.into());
    }
    page.total_lines = Some(skipped + page.lines.len() as u64);
    Ok(page)
}

/// Returns how many there were, if fewer than `wanted`.
fn skip_lines(text: &mut impl BufRead, ending: u8, wanted: u64) -> io::Result<u64> {
    let mut skipped = 0;
    while skipped < wanted && text.skip_until(ending)? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}
