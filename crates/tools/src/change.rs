//! `write_file`, `edit_file` and `delete_file`.

use std::sync::Arc;

use prill_agent::{Action, Preview, ToolError, ToolOutput};
use prill_host::{Content, HostError, Links, Loaded, Location, MAX_LOADED_BYTES, WriteRequest};
use prill_protocol::{Effect, Intent};
use prill_text::{Document, LineBreaks, Splice, TextEncoding, byte_size, counted};
use serde_json::Value;

use crate::arguments::{Args, Names, PATH, invalid};
use crate::edit::{self, MAX_PLACES, Miss};
use crate::toolbox::{Kit, absolute, compute, failed};
use crate::{diff, reach};

const CONTENT: Names = &["content", "contents", "text", "file_text", "data"];
const APPEND: Names = &["append"];
const MODE: Names = &["mode"];
const OLD: Names = &["old_string", "old_text", "old_str", "old", "search", "find"];
const NEW: Names = &["new_string", "new_text", "new_str", "new", "replace", "replacement"];
const REPLACE_ALL: Names = &["replace_all", "all"];

/// Comparing two texts takes about 200 bytes a line, however short the lines are.
const MAX_LINES: usize = 1_000_000;

/// A file's next content, worked out and not yet written.
struct Change {
    bytes: Vec<u8>,
    diff: String,
    summary: String,
}

pub async fn write_file(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let path = args.filled_text(PATH)?;
    if args.flag(APPEND)? || args.value(MODE).is_some_and(|mode| mode == "append" || mode == "a") {
        return Err(invalid(
            APPEND,
            "is not possible, as write_file replaces the whole file; add to it with edit_file",
        ));
    }
    let content = match args.value(CONTENT) {
        // Small models write a JSON file's content as JSON.
        Some(object @ Value::Object(_)) => format!("{object:#}\n"),
        _ => bounded_text(&args, CONTENT)?,
    };
    let loaded = kit.host.load(&path, Links::Follow).await.map_err(failed)?;
    refuse_stale(&kit, &loaded)?;
    // Asked to change one line, a small model may replace the whole file with it.
    let has_content = matches!(&loaded.content, Content::Bytes(bytes) if !bytes.is_empty());
    if kit.options.lean && has_content && !kit.seen.has(&loaded.file) {
        let name = loaded.file.name;
        return Err(ToolError::Failed(format!("{name} exists, so nothing was written; read it first.")));
    }
    prepare_write(kit, loaded, move |name, old| match old {
        Content::Missing { .. } => Ok(created(name, content)),
        old => overwritten(name, bytes_of(name, old)?, content),
    })
    .await
}

pub async fn edit_file(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let path = args.filled_text(PATH)?;
    let (old, new) = (bounded_text(&args, OLD)?, bounded_text(&args, NEW)?);
    let (replace_all, lean) = (args.flag(REPLACE_ALL)?, kit.options.lean);
    let loaded = kit.host.load(&path, Links::Follow).await.map_err(failed)?;
    prepare_write(kit, loaded, move |name, content| {
        if old.is_empty() && matches!(content, Content::Missing { .. }) {
            return Ok(created(name, new));
        }
        let bytes = bytes_of(name, content)?;
        let document = Document::new(bytes).ok_or_else(|| {
            ToolError::Failed(format!("{name} is not a text file; use a command to change it."))
        })?;
        check_lines(name, document.text())?;
        let edit = edit::replace(document.text(), &old, &new, replace_all)
            .map_err(|miss| explain(miss, name, lean))?;
        let summary = match (lean, edit.places) {
            (true, _) => format!("Edited {name}."),
            (false, 1) => format!("Edited {name} at line {}.", edit.first_line),
            (false, places) => format!("Edited {name} in {places} places."),
        };
        let caveat = " old_string matched only with the file's own spacing and punctuation, which were kept.";
        let summary = if edit.is_exact || lean { summary } else { summary + caveat };
        let change = spliced(name, &document, &edit.splices, summary)?;
        if change.bytes == bytes {
            return Err(ToolError::Failed(format!(
                "This edit would leave {name} as it is; new_string must differ by more than line endings."
            )));
        }
        Ok(change)
    })
    .await
}

pub async fn delete_file(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let loaded = kit.host.load(&args.filled_text(PATH)?, Links::Keep).await.map_err(|error| match error {
        HostError::IsFolder(name) => {
            ToolError::Failed(format!("{name} is a folder; use a command to remove it."))
        }
        error => failed(error),
    })?;
    if !matches!(loaded.content, Content::Link) {
        refuse_stale(&kit, &loaded)?;
    }
    let Loaded { file, version, content, permit } = loaded;
    if let Content::Missing { similar } = content {
        return Err(failed(HostError::NotFound { name: file.name, similar }));
    }
    let content = Arc::new(content);
    let preview = preview(&content, None);
    let effect = Effect::Delete { path: absolute(&file) };
    let intent = Intent { title: file.name.clone(), effect, reach: reach::of_change(permit) };
    Ok(Action::new(intent, move |_| async move {
        let name = file.name.clone();
        let output = ToolOutput::text(format!("Deleted {name}."));
        let diff = compute(move || {
            let Content::Bytes(bytes) = &*content else { return Ok(None) };
            let old = Document::new(bytes).filter(|old| !has_too_many_lines(old.text()));
            Ok(old.map(|old| diff::unified(&name, Some(old.text()), None)))
        });
        let diff = diff.await?;
        kit.host.delete(file, version.unwrap_or_default()).await.map_err(failed)?;
        Ok(ToolOutput { diff, ..output })
    })
    .with_preview(preview))
}

fn refuse_stale(kit: &Kit, loaded: &Loaded) -> Result<(), ToolError> {
    if !kit.seen.is_stale(&loaded.file, loaded.version.as_deref()) {
        return Ok(());
    }
    Err(ToolError::Failed(format!(
        "{} has changed since you last read it, so it was left as it is; read it again, to its end, first.",
        loaded.file.name
    )))
}

async fn prepare_write(
    kit: Kit,
    loaded: Loaded,
    work_out: impl FnOnce(&str, &Content) -> Result<Change, ToolError> + Send + 'static,
) -> Result<Action, ToolError> {
    let Loaded { file, version, content, permit } = loaded;
    let name = file.name.clone();
    let (Change { bytes, diff, summary }, content) =
        compute(move || Ok((work_out(&name, &content)?, content))).await?;
    check_size(&file, &bytes)?;
    let bytes = Arc::new(bytes);
    let preview = preview(&Arc::new(content), Some(&bytes));
    let is_stale = kit.seen.is_stale(&file, version.as_deref());
    let effect = Effect::Write { path: absolute(&file), diff: diff.clone() };
    let intent = Intent { title: file.name.clone(), effect, reach: reach::of_change(permit) };
    Ok(Action::new(intent, move |_| async move {
        let request =
            WriteRequest { file: file.clone(), bytes: Arc::unwrap_or_clone(bytes), expected: version };
        let version = kit.host.write(request).await.map_err(failed)?;
        let mut output = ToolOutput { diff: Some(diff), ..ToolOutput::text(summary) };
        if is_stale {
            // The model has still not seen the other changes, so the file must stay stale.
            output.text += " The file has other changes that you have not read.";
        } else {
            output.seen = Some(kit.seen.wrote(&file, version));
        }
        Ok(output)
    })
    .with_preview(preview))
}

/// Nothing is copied or decoded until it is called. `new` is `None` for a deletion.
fn preview(old: &Arc<Content>, new: Option<&Arc<Vec<u8>>>) -> impl Fn() -> Option<Preview> + use<> {
    let (old, new) = (Arc::clone(old), new.cloned());
    move || {
        let old = match &*old {
            Content::Bytes(bytes) => Some(bytes),
            Content::Missing { .. } => None,
            Content::Link | Content::TooLarge { .. } => return None,
        };
        if old.into_iter().chain(new.as_deref()).any(|bytes| bytes.len() > Preview::MAX_BYTES) {
            return None;
        }
        let Some(old) = old else {
            let after = new.as_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            return Some(Preview { before: None, after });
        };
        let form = TextEncoding::sniff(old, true)?;
        let after = new.as_ref().map(|bytes| form.decode(bytes).into_owned());
        Some(Preview { before: Some(form.decode(old).into_owned()), after })
    }
}

fn created(name: &str, content: String) -> Change {
    let summary = format!("Created {name} ({}).", line_count(&content));
    let diff = diff::unified(name, None, Some(&content));
    Change { bytes: content.into_bytes(), diff, summary }
}

fn overwritten(name: &str, old: &[u8], content: String) -> Result<Change, ToolError> {
    let summary = format!("Wrote {name} ({}).", line_count(&content));
    match Document::new(old) {
        Some(document) => {
            check_lines(name, document.text())?;
            let content =
                content.strip_prefix('\u{feff}').filter(|_| document.has_mark()).unwrap_or(&content);
            let mut change =
                spliced(name, &document, &edit::replace_whole(document.text(), content), summary)?;
            if change.bytes == old && content != document.text() {
                change.summary = format!(
                    "{name} is unchanged: write_file keeps a file's line endings. Convert them with a command."
                );
            }
            Ok(change)
        }
        None => {
            let old = format!("[binary data, {}]\n", byte_size(old.len() as u64));
            let diff = diff::unified(name, Some(&old), Some(&content));
            Ok(Change { bytes: content.into_bytes(), diff, summary })
        }
    }
}

fn spliced(
    name: &str,
    document: &Document,
    splices: &[Splice],
    summary: String,
) -> Result<Change, ToolError> {
    let (bytes, text) = document.apply(splices).map_err(|error| {
        ToolError::Failed(format!(
            "{name} was not changed: {error}; write that another way, or convert the file."
        ))
    })?;
    check_lines(name, &text)?;
    Ok(Change { bytes, diff: diff::unified(name, Some(document.text()), Some(&text)), summary })
}

fn bytes_of<'a>(name: &str, content: &'a Content) -> Result<&'a [u8], ToolError> {
    match content {
        Content::Bytes(bytes) => Ok(bytes),
        Content::Missing { similar } => {
            Err(failed(HostError::NotFound { name: name.into(), similar: similar.clone() }))
        }
        Content::Link => Err(failed(HostError::Changed(name.into()))),
        Content::TooLarge { size } => Err(ToolError::Failed(format!(
            "{name} is too large for this tool ({}, over {}); use a command to change it.",
            byte_size(*size),
            byte_size(MAX_LOADED_BYTES)
        ))),
    }
}

fn bounded_text(args: &Args, names: Names) -> Result<String, ToolError> {
    let text = args.text(names)?;
    if text.len() as u64 > MAX_LOADED_BYTES {
        return Err(invalid(names, &format!("is larger than {}", byte_size(MAX_LOADED_BYTES))));
    }
    if has_too_many_lines(&text) {
        return Err(invalid(names, &format!("has more than {MAX_LINES} lines")));
    }
    Ok(text)
}

fn has_too_many_lines(text: &str) -> bool {
    text.len() > MAX_LINES
        && LineBreaks::of(text).split(text).nth(MAX_LINES).is_some_and(|line| line.start < text.len())
}

fn check_lines(name: &str, text: &str) -> Result<(), ToolError> {
    if !has_too_many_lines(text) {
        return Ok(());
    }
    Err(ToolError::Failed(format!(
        "{name} is too long for this tool (over {MAX_LINES} lines); use a command to change it."
    )))
}

fn check_size(file: &Location, bytes: &[u8]) -> Result<(), ToolError> {
    if bytes.len() as u64 > MAX_LOADED_BYTES {
        Err(explain(Miss::TooLarge, &file.name, false))
    } else {
        Ok(())
    }
}

fn line_count(text: &str) -> String {
    let lines = LineBreaks::of(text).split(text).filter(|line| line.start < text.len());
    counted(lines.count(), "line")
}

fn explain(miss: Miss, name: &str, lean: bool) -> ToolError {
    let show = |lines: Vec<(usize, String)>| {
        let shown =
            lines.into_iter().map(|(number, line)| if lean { line } else { format!("{number}\t{line}") });
        shown.collect::<Vec<_>>().join("\n")
    };
    ToolError::Failed(match miss {
        Miss::Empty => format!("old_string is empty; give text from {name} to replace, or use write_file."),
        Miss::TooManyPlaces => {
            format!("old_string matches over {MAX_PLACES} places in {name}; use a command to change it.")
        }
        Miss::TooLarge => {
            format!("{name} would grow past {}; use a command to change it.", byte_size(MAX_LOADED_BYTES))
        }
        Miss::Ambiguous { places, first_lines } => {
            let lines: Vec<String> = first_lines.iter().map(usize::to_string).collect();
            let lines = lines.join(", ") + if places > lines.len() { ", …" } else { "" };
            let or_else = if lean { "" } else { ", or set replace_all" };
            format!(
                "old_string matches {places} places in {name} (lines {lines}), so nothing changed; \
                 include more of the text around it{or_else}."
            )
        }
        Miss::NotFound { nearest } if nearest.is_empty() => {
            format!("old_string is not in {name}; read the file and copy the text from it.")
        }
        Miss::NotFound { nearest } => {
            format!("old_string is not in {name}; copy it exactly. The nearest lines are:\n{}", show(nearest))
        }
        Miss::Unclear { lines } => format!(
            "This edit could break the indentation of {name}, so nothing changed; copy it exactly, in whole lines \
             with their indentation. The nearest lines are:\n{}",
            show(lines)
        ),
    })
}
