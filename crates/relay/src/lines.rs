//! JSON messages, one on a line. A bad one is reported and skipped, so the stream goes on.

use std::{io, mem};

use prill_text::{byte_size, one_line};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    is_too_long: bool,
    max_bytes: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        Self { reader: BufReader::new(reader), line: Vec::new(), is_too_long: false, max_bytes }
    }

    /// `None` at the end of the stream. Dropping the call loses nothing.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<Result<T, String>> {
        loop {
            let bytes = self.reader.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
            let end = bytes.iter().position(|byte| *byte == b'\n');
            let part = &bytes[..end.unwrap_or(bytes.len())];
            self.is_too_long |= self.line.len() + part.len() > self.max_bytes;
            if !self.is_too_long {
                self.line.extend_from_slice(part);
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if end.is_some() {
                return Some(self.finish());
            }
        }
    }

    fn finish<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        let line = mem::take(&mut self.line);
        if mem::take(&mut self.is_too_long) {
            let limit = byte_size(self.max_bytes as u64);
            return Err(format!("a message was over {limit}, and was dropped; send less at once"));
        }
        parse(&line)
    }

    /// The rest of the stream, with what was read ahead.
    pub fn into_rest(self) -> BufReader<R> {
        self.reader
    }
}

pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| {
        let cause = one_line(&error.to_string(), 200);
        format!("a message was not understood ({cause}); use the same version of prill on both machines")
    })
}

pub(crate) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub(crate) async fn send(writer: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    writer.write_all(&encode(message)?).await
}
