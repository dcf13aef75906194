use prill_agent::{Action, ToolError, ToolOutput};
use prill_host::{HostError, Limits, Page, View, ViewRequest};
use prill_text::{byte_size, counted};

use crate::arguments::{Args, Names, PATH};
use crate::find::listing;
use crate::toolbox::{Kit, compute, count_fitting, failed, read_intent};
use crate::{ImageError, prepare_image};

const OFFSET: Names = &["offset", "start_line", "line_start", "start", "line"];
const LIMIT: Names = &["limit", "max_lines", "num_lines", "line_count"];
const LAST_LINE: Names = &["end_line", "line_end", "end"];

pub async fn read_file(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let first_line = args.count(OFFSET)?.unwrap_or(1);
    let up_to_last = args.count(LAST_LINE)?.map(|last| last.saturating_sub(first_line) + 1);
    let wanted = args.count(LIMIT)?.or(up_to_last).unwrap_or(u64::MAX);
    let limits = Limits { lines: wanted.min(kit.limits().lines as u64) as usize, ..kit.limits() };
    let file = kit.host.locate(&args.filled_text(PATH)?).await.map_err(failed)?;

    Ok(Action::new(read_intent(file.name.clone(), &file), move |_| async move {
        let image_limits = kit.options.image_limits;
        let max_image_bytes = image_limits.import_max_bytes;
        let request = ViewRequest { file: file.clone(), first_line, limits, max_image_bytes };
        let viewed = match kit.host.view(request).await {
            // The lean set has no `list_files`, and this is what a small model tries in its place.
            Err(HostError::IsFolder(_)) if kit.options.lean => return listing(&kit, file, None).await,
            viewed => viewed.map_err(failed)?,
        };
        let name = file.name.clone();
        let refused = |error: ImageError| ToolError::Failed(error.to_string());
        let mut reaches_end = true;
        let output = match viewed.view {
            View::Text(page) => {
                let (text, is_last) = show_page(&kit, &name, first_line, page)?;
                reaches_end = is_last;
                ToolOutput::text(text)
            }
            View::Binary { kind, size } => {
                ToolOutput::text(format!("{name} is {kind} of {}, not text.", byte_size(size)))
            }
            View::ImageTooLarge { size } => {
                return Err(refused(ImageError::TooManyBytes { name, size, limit: max_image_bytes }));
            }
            View::Image(bytes) => {
                let image =
                    compute(move || prepare_image(&name, &bytes, &image_limits).map_err(refused)).await?;
                ToolOutput { text: image.label(), images: vec![image], ..ToolOutput::default() }
            }
        };
        Ok(ToolOutput { seen: kit.seen.read(&file, viewed.version, reaches_end), ..output })
    }))
}

/// The text, and whether it is the file's last page.
fn show_page(kit: &Kit, name: &str, first: u64, page: Page) -> Result<(String, bool), ToolError> {
    let Page { mut lines, is_cut, total_lines } = page;
    match (lines.is_empty(), total_lines) {
        (true, None | Some(0)) => return Ok((format!("{name} is empty."), true)),
        (true, Some(total)) => {
            let total = counted(total as usize, "line");
            return Err(ToolError::Failed(format!("{name} has only {total}; give a smaller offset.")));
        }
        (false, _) => {}
    }
    let first_length = lines[0].len();
    if !kit.options.lean {
        lines = (first..).zip(lines).map(|(number, line)| format!("{number}\t{line}")).collect();
    }
    lines.truncate(count_fitting(&lines, kit.limits().bytes));
    let last = first + lines.len() as u64 - 1;
    if is_cut {
        lines.push(format!(
            "[Line {first} is cut after {first_length} bytes. Search in it, or see more with `cut -b`.]"
        ));
    }
    let has_more = total_lines.map_or(!is_cut, |total| last < total);
    if has_more {
        let of_total = total_lines.map(|total| format!(" of {total}")).unwrap_or_default();
        lines.push(format!("[Lines {first}-{last}{of_total}. Read on with offset {}.]", last + 1));
    }
    Ok((lines.join("\n"), !has_more))
}
