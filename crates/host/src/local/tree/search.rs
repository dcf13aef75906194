use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{BinaryDetection, Encoding, Searcher, SearcherBuilder};
use ignore::{DirEntry, WalkState};
use prill_text::{LineBreaks, TextEncoding};
use tokio_util::sync::CancellationToken;

use super::{Filter, First, walk};
use crate::local::files::{Abandonable, open};
use crate::local::paths::Workspace;
use crate::{Found, HostError, Match, SearchRequest};

const MAX_SHOWN_BYTES: usize = 300;
/// Read first, so that a binary file costs no more than this.
const FIRST_BYTES: u64 = 32 << 10;
/// A larger file is streamed, in the encoding of its start.
const IN_MEMORY_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_COMPILED_BYTES: usize = 20 << 20;

pub fn search(
    workspace: &Workspace,
    request: &SearchRequest,
    dropped: &CancellationToken,
) -> Result<Found<Match>, HostError> {
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .size_limit(MAX_COMPILED_BYTES)
        .build(&request.pattern);
    let matcher = matcher.map_err(|error| {
        let message = error.to_string();
        HostError::BadPattern(message.lines().last().unwrap_or_default().trim_start_matches("error: ").into())
    })?;
    let filter = &Filter::new(workspace, &request.root, request.glob.as_deref())?;
    let first = &First::new(request.limit);
    let failed = &AtomicUsize::new(0);
    let unreadable = walk(workspace, &request.root, dropped, || {
        let mut files = FileSearcher {
            matcher: matcher.clone(),
            searcher: searcher().build(),
            start: Vec::new(),
            dropped,
        };
        move |entry: &DirEntry| {
            let path = entry.path();
            if first.is_too_late(&(path.to_owned(), 0)) {
                return WalkState::Skip;
            }
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && filter.admits(path)
                && !workspace.veil.hides(path)
            {
                let searched = files.search(path, |line, text| {
                    let key = (path.to_owned(), line);
                    let wants_more = !first.is_too_late(&key);
                    first.insert(key, Match { name: workspace.name(path), line, text });
                    wants_more
                });
                failed.fetch_add(usize::from(searched.is_err()), Ordering::Relaxed);
            }
            WalkState::Continue
        }
    })?;
    Ok(first.take(unreadable + failed.load(Ordering::Relaxed)))
}

fn searcher() -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder.line_terminator(LineTerminator::crlf()).bom_sniffing(false);
    builder
}

struct FileSearcher<'a> {
    matcher: RegexMatcher,
    searcher: Searcher,
    start: Vec<u8>,
    dropped: &'a CancellationToken,
}

impl FileSearcher<'_> {
    /// `on_match` says whether to go on.
    fn search(&mut self, path: &Path, mut on_match: impl FnMut(u64, String) -> bool) -> io::Result<()> {
        let Self { matcher, start, .. } = self;
        let file = open(path)?;
        start.clear();
        start.reserve(FIRST_BYTES as usize);
        let mut is_whole = ((&file).take(FIRST_BYTES).read_to_end(start)? as u64) < FIRST_BYTES;
        if !is_whole && TextEncoding::sniff(start, false).is_some() {
            is_whole = ((&file).take(IN_MEMORY_BYTES).read_to_end(start)? as u64) < IN_MEMORY_BYTES;
        }
        let Some(form) = TextEncoding::sniff(start, is_whole) else { return Ok(()) };

        let matcher = &*matcher;
        let sink = Bytes(|line, bytes| Ok(on_match(line, excerpt(matcher, bytes))));
        if is_whole {
            let mut text = form.decode(start);
            if LineBreaks::of(&text) == LineBreaks::Return {
                text = text.replace('\r', "\n").into();
            }
            return self.searcher.search_slice(matcher, text.as_bytes(), sink);
        }
        let name = form.encoding.name();
        let encoding =
            (name != "UTF-8").then(|| Encoding::new(name)).transpose().map_err(io::Error::other)?;
        searcher()
            .encoding(encoding)
            .binary_detection(BinaryDetection::convert(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .build()
            .search_reader(matcher, Abandonable(start[form.bom_len..].chain(file), self.dropped), sink)
    }
}

fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let at = String::from_utf8_lossy(&line[..at]).len();
    prill_text::window(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']), at, MAX_SHOWN_BYTES)
}
