//! The end of what a server has written to stderr.

use std::sync::{Arc, Mutex};

use prill_text::{Masker, OutputCleaner};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;

use crate::lock;

const KEPT_BYTES: usize = 8 << 10;

#[derive(Clone, Default)]
pub(crate) struct Stderr(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    text: String,
    cleaner: OutputCleaner,
    is_cut: bool,
}

impl Stderr {
    /// Reads all the time, since a server blocks once its pipe is full.
    pub(crate) fn follow(&self, mut pipe: impl AsyncRead + Unpin + Send + 'static) -> JoinHandle<()> {
        let kept = self.0.clone();
        tokio::spawn(async move {
            let mut buffer = vec![0; KEPT_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                let mut kept = lock(&kept);
                let lines = kept.cleaner.push(&buffer[..length]);
                kept.text += &lines;
                if kept.text.len() > 2 * KEPT_BYTES {
                    (kept.text, kept.is_cut) = (prill_text::tail(&kept.text, KEPT_BYTES).to_owned(), true);
                }
            }
        })
    }

    pub(crate) fn clear(&self) {
        *lock(&self.0) = Kept::default();
    }

    /// The last of them, fit to print.
    pub(crate) fn lines(&self, most: usize, masker: &Masker) -> Vec<String> {
        let kept = lock(&self.0);
        let text = [&kept.text, kept.cleaner.open_line()].concat();
        let text = masker.mask(&text);
        // A line that was cut may start with the end of a secret.
        let lines = text.lines().skip(kept.is_cut.into()).filter(|line| !line.trim().is_empty());
        let lines: Vec<_> = lines.collect();
        lines[lines.len().saturating_sub(most)..].iter().map(|it| prill_text::one_line(it, 300)).collect()
    }
}
