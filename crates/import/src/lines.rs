//! Files of JSON, a record at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use prill_text::{has_too_many_json_values, without_lone_surrogates};
use ruzstd::decoding::StreamingDecoder;
use serde_json::Value;

use crate::ImportError;

/// Room for a message with a dozen photographs in it.
const LONGEST_RECORD: u64 = 128 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// A conversation's first request is well within this many records of its start.
const RECORDS_PEEKED: usize = 200;

/// Yields each line's number, from 1, with its record or with what is wrong with it.
pub(crate) struct Lines {
    /// `None` once it has failed.
    reader: Option<Box<dyn BufRead>>,
    number: usize,
}

impl Lines {
    pub(crate) fn open(path: &Path) -> Result<Self, ImportError> {
        let open = || -> io::Result<Box<dyn BufRead>> {
            let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
            if !file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
                return Ok(Box::new(file));
            }
            Ok(Box::new(BufReader::new(Frames::new(file)?)))
        };
        Ok(Self { reader: Some(open().map_err(|error| ImportError::unreadable(path, error))?), number: 0 })
    }

    /// Those that can be read.
    pub(crate) fn records(self) -> impl Iterator<Item = (usize, Value)> {
        self.filter_map(|(number, record)| Some((number, record.ok()?)))
    }

    pub(crate) fn start_of(path: &Path) -> Result<impl Iterator<Item = Value> + use<>, ImportError> {
        Ok(Self::open(path)?.take(RECORDS_PEEKED).filter_map(|(_, record)| record.ok()))
    }
}

impl Iterator for Lines {
    type Item = (usize, Result<Value, &'static str>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (reader, mut line) = (self.reader.as_mut()?, Vec::new());
            self.number += 1;
            let record = match reader.take(LONGEST_RECORD).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(length) if length as u64 == LONGEST_RECORD => {
                    let _ = reader.skip_until(b'\n');
                    Err("a line of more than 128 MiB")
                }
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(_) => parse(&line).ok_or_else(|| match has_too_many_json_values(&line) {
                    true => "a line of more than a million JSON values",
                    false => "a line that is cut off or is not JSON",
                }),
                Err(_) => {
                    self.reader = None;
                    Err("the rest of the file, which cannot be read")
                }
            };
            return Some((self.number, record));
        }
    }
}

/// A file that is one record.
pub(crate) fn read_whole(path: &Path) -> Option<Value> {
    parse(&bytes_of(path).ok()?)
}

pub(crate) fn bytes_of(path: &Path) -> Result<Vec<u8>, ImportError> {
    let (mut bytes, too_large) = (Vec::new(), || ImportError::TooLarge(path.to_owned()));
    let size = path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
    if size.ok_or_else(|| ImportError::unreadable(path, "it is not a file"))? > LONGEST_RECORD {
        return Err(too_large());
    }
    let read = File::open(path).and_then(|file| file.take(LONGEST_RECORD).read_to_end(&mut bytes));
    read.map_err(|error| ImportError::unreadable(path, error))?;
    if has_too_many_json_values(&bytes) { Err(too_large()) } else { Ok(bytes) }
}

/// An object. Bad bytes, and the halves of characters that JavaScript cuts in two, become `�`.
pub(crate) fn parse(bytes: &[u8]) -> Option<Value> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    if has_too_many_json_values(bytes) {
        return None;
    }
    let mended = || {
        // A crash can leave a run of zeros before the next line.
        serde_json::from_str(&without_lone_surrogates(String::from_utf8_lossy(bytes).trim_matches('\0')))
    };
    serde_json::from_slice(bytes).or_else(|_| mended()).ok().filter(Value::is_object)
}

/// A compressed file that has been added to has several frames.
struct Frames(Option<StreamingDecoder<BufReader<File>, ruzstd::decoding::FrameDecoder>>);

impl Frames {
    fn new(mut file: BufReader<File>) -> io::Result<Self> {
        let has_more = !file.fill_buf()?.is_empty();
        Ok(Self(has_more.then(|| StreamingDecoder::new(file)).transpose().map_err(io::Error::other)?))
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.0.take() {
            match frame.read(buffer)? {
                0 => *self = Self::new(frame.into_inner())?,
                length => {
                    self.0 = Some(frame);
                    return Ok(length);
                }
            }
        }
        Ok(0)
    }
}
