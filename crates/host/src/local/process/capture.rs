//! Keeps a command's output in bounded memory.

use std::path::PathBuf;

use prill_text::{Masker, OutputCleaner, head, tail};

use super::live::Live;
use super::spill::Spill;
use crate::{Limits, Omitted, Output};

pub struct Capture {
    cleaner: OutputCleaner,
    limits: Limits,
    spill_folder: Option<PathBuf>,
    masker: Masker,
    unreported: Unreported,
    live: Live,
}

#[derive(Default)]
struct Unreported {
    /// Set once there is too much. Until then `end` holds everything.
    head: Option<String>,
    end: String,
    bytes: u64,
    lines: u64,
    spill: Option<Spill>,
}

impl Capture {
    pub fn new(limits: Limits, spill_folder: Option<PathBuf>, masker: Masker) -> Self {
        let (cleaner, unreported, live) = Default::default();
        Self { cleaner, limits, spill_folder, masker, unreported, live }
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        let text = self.cleaner.push(bytes);
        self.keep(&text).await;
    }

    pub async fn finish(&mut self) {
        let text = self.cleaner.finish();
        self.keep(&text).await;
    }

    pub fn has_news(&self) -> bool {
        self.unreported.bytes > 0 || !self.cleaner.open_line().is_empty()
    }

    pub fn take_live(&mut self) -> String {
        self.live.take(self.cleaner.open_line())
    }

    pub async fn take(&mut self) -> Output {
        let open_line = self.cleaner.take_open_line();
        self.keep(&open_line).await;
        let Unreported { head, end, bytes, lines, spill } = std::mem::take(&mut self.unreported);
        let Some(head) = head else { return Output { head: end, omitted: None } };
        // The end of a build or a test run says the most.
        let room = Limits {
            bytes: self.limits.bytes - head.len(),
            lines: self.limits.lines - self.limits.lines / 3,
        };
        let tail = last_lines(tail(&end, (bytes - head.len() as u64) as usize), room).to_owned();
        let saved = match spill {
            Some(spill) => Some(spill.finish().await),
            None => None,
        };
        let omitted = Omitted {
            bytes: bytes - (head.len() + tail.len()) as u64,
            lines: lines - newlines(&head) - newlines(&tail),
            tail,
            saved,
        };
        Output { head, omitted: Some(omitted) }
    }

    async fn keep(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.live.push(text);
        let (kept, limits) = (&mut self.unreported, self.limits);
        kept.end.push_str(text);
        kept.bytes += text.len() as u64;
        kept.lines += newlines(text);
        let mut unsaved = text;
        if kept.head.is_none() {
            let lines = kept.lines + u64::from(!text.ends_with('\n'));
            if kept.end.len() <= limits.bytes && lines <= limits.lines as u64 {
                return;
            }
            let third = Limits { bytes: limits.bytes / 3, lines: limits.lines / 3 };
            kept.head = Some(first_lines(&kept.end, third).to_owned());
            if let Some(folder) = &self.spill_folder {
                kept.spill = Spill::create(folder.clone(), self.masker.stream()).await;
            }
            unsaved = &kept.end;
        }
        if let Some(spill) = &mut kept.spill {
            spill.append(unsaved).await;
        }
        kept.end.drain(..kept.end.len() - tail(&kept.end, limits.bytes).len());
    }
}

fn newlines(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}

/// Whole lines, unless that would waste most of the room.
fn first_lines(text: &str, limits: Limits) -> &str {
    let length = text.split_inclusive('\n').take(limits.lines).map(str::len).sum();
    let kept = head(&text[..length], limits.bytes);
    match kept.rfind('\n') {
        Some(last) if kept.len() < length && last >= kept.len() / 2 => &kept[..=last],
        _ => kept,
    }
}

/// Whole lines, unless that would waste most of the room.
pub fn last_lines(text: &str, limits: Limits) -> &str {
    let length = text.split_inclusive('\n').rev().take(limits.lines).map(str::len).sum();
    let kept = tail(text, limits.bytes.min(length));
    match kept.find('\n') {
        Some(first) if kept.len() < length && first < kept.len() / 2 => &kept[first + 1..],
        _ => kept,
    }
}
