//! A response body as JSON events, whichever way it is framed and however it is split.

use std::borrow::Cow;

use serde_json::Value;

use crate::arguments::Nesting;
use crate::failure::Failure;

const MAX_EVENT_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// The total length, the headers' length, and a checksum of the two.
const PRELUDE_BYTES: usize = 12;

#[derive(Debug, PartialEq)]
pub(crate) struct Event {
    /// Empty where the framing has no names.
    pub name: String,
    /// A string where the payload is not JSON, such as `[DONE]`.
    pub data: Value,
    /// The framing itself calls this an error.
    pub is_error: bool,
}

/// Reads server-sent events, bare JSON values (alone, one to a line, or between events), and
/// AWS's binary event stream.
#[derive(Default)]
pub(crate) struct Framer {
    buffer: Vec<u8>,
    /// Where the unread bytes start.
    start: usize,
    /// How many of them are known not to end the line or value that they begin.
    searched: usize,
    is_binary: Option<bool>,
    nesting: Nesting,
    name: String,
    data: Data,
}

/// The `data` lines of a server-sent event so far.
#[derive(Default)]
struct Data {
    text: String,
    nesting: Nesting,
}

impl Data {
    /// Not every server puts a blank line after an event, so whole JSON ends one.
    fn add(&mut self, line: &str) -> Result<Option<Value>, Failure> {
        if self.text.is_empty() {
            match parse(line.as_bytes())? {
                Ok(data) => return Ok(Some(data)),
                Err(error) if error.is_eof() || line.starts_with('{') => {}
                Err(_) => return Ok(Some(line.into())),
            }
        }
        self.text.push_str(line);
        if self.nesting.find_end(line.as_bytes()).is_none() {
            return Ok(None);
        }
        parse(std::mem::take(self).text.as_bytes())?.map(Some).map_err(|_| garbled())
    }
}

impl Framer {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(bytes);
    }

    /// Lets a last line without a newline be read.
    pub fn close(&mut self) {
        if self.is_binary == Some(false) {
            self.push(b"\n");
        }
    }

    pub fn next(&mut self) -> Result<Option<Event>, Failure> {
        if self.is_binary.is_none() {
            if BYTE_ORDER_MARK.starts_with(&self.buffer) {
                return Ok(None);
            }
            if self.buffer.starts_with(BYTE_ORDER_MARK) {
                self.start = BYTE_ORDER_MARK.len();
            }
            // A binary frame starts with the top byte of its length.
            self.is_binary = Some(self.buffer[0] == 0);
        }
        let event = if self.is_binary == Some(true) { self.next_frame()? } else { self.next_text()? };
        if event.is_none() && self.buffer.len() - self.start + self.data.text.len() > MAX_EVENT_BYTES {
            return Err(Failure::too_large("an event of more than 16 MiB"));
        }
        Ok(event)
    }

    fn next_text(&mut self) -> Result<Option<Event>, Failure> {
        loop {
            let unread = &self.buffer[self.start..];
            let is_bare = matches!(unread.first(), Some(b'{' | b'['));
            let fresh = &unread[self.searched..];
            let found = match is_bare {
                true => self.nesting.find_end(fresh),
                false => fresh.iter().position(|&byte| byte == b'\n').map(|at| at + 1),
            };
            let Some(length) = found.map(|length| self.searched + length) else {
                self.searched = unread.len();
                return Ok(None);
            };
            (self.start, self.searched) = (self.start + length, 0);
            let line = lossy(&unread[..length]);
            if is_bare {
                let data = parse(line.as_bytes())?.map_err(|_| garbled())?;
                return Ok(Some(Event { name: String::new(), data, is_error: false }));
            }
            match line.trim().split_once(':').unwrap_or((line.trim(), "")) {
                ("event", name) => name.trim().clone_into(&mut self.name),
                // llama.cpp's older builds report errors in a field of their own.
                (field @ ("data" | "error"), more) => {
                    if field == "error" {
                        field.clone_into(&mut self.name);
                    }
                    if let Some(data) = self.data.add(more.trim_start())? {
                        let name = std::mem::take(&mut self.name);
                        return Ok(Some(Event { is_error: name == "error", name, data }));
                    }
                }
                ("", _) if line.starts_with(':') => {}
                ("", _) if !self.data.text.is_empty() => return Err(garbled()),
                ("", _) => self.name.clear(),
                _ => {}
            }
        }
    }

    fn next_frame(&mut self) -> Result<Option<Event>, Failure> {
        let unread = &self.buffer[self.start..];
        let Some(prelude) = unread.get(..PRELUDE_BYTES) else { return Ok(None) };
        let lengths = checked(prelude).ok_or_else(garbled)?;
        let (total, header_bytes) = (big_endian(&lengths[..4]), big_endian(&lengths[4..]));
        let Some(frame) = unread.get(..total) else { return Ok(None) };
        let parts =
            checked(frame).and_then(|frame| frame.get(PRELUDE_BYTES..)?.split_at_checked(header_bytes));
        let (headers, payload) = parts.ok_or_else(garbled)?;
        let event = read_frame(headers, parse(payload)?.unwrap_or_default());
        self.start += total;
        event.map(Some).ok_or_else(garbled)
    }
}

pub(crate) fn parse(json: &[u8]) -> Result<serde_json::Result<Value>, Failure> {
    match prill_text::has_too_many_json_values(json) {
        true => Err(Failure::too_large("JSON with more than a million values")),
        false => Ok(serde_json::from_slice(json)),
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn garbled() -> Failure {
    Failure::unavailable("the stream was garbled")
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// The bytes before a closing CRC-32, if it is theirs.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

fn read_frame(mut headers: &[u8], data: Value) -> Option<Event> {
    let mut event = Event { name: String::new(), data, is_error: false };
    while let Some(&name_length) = headers.split_off_first() {
        let name = headers.split_off(..usize::from(name_length))?;
        let value_length = match headers.split_off_first()? {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => big_endian(headers.split_off(..2)?),
            9 => 16,
            _ => return None,
        };
        let value = lossy(headers.split_off(..value_length)?);
        match name {
            b":message-type" => event.is_error = value != "event",
            b":event-type" | b":exception-type" | b":error-code" => event.name = value.into_owned(),
            b":error-message" => event.data = value.into(),
            _ => {}
        }
    }
    Some(event)
}
