use prill_text::{Hunk, LineBreaks, hunks, window};

const MAX_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 1000;

/// A bounded unified diff. `None` stands for no file.
pub fn unified(name: &str, old: Option<&str>, new: Option<&str>) -> String {
    let label = |side, text: Option<&str>| match text {
        Some(_) => format!("{side}/{}", name.trim_start_matches('/')),
        None => "/dev/null".into(),
    };
    let mut shown = format!("--- {}\n+++ {}\n", label("a", old), label("b", new));
    let (old, new) = (lines(old.unwrap_or_default()), lines(new.unwrap_or_default()));
    let mut left_out = 0;
    for Hunk { header, ops } in hunks(&old, &new) {
        if shown.len() < MAX_BYTES {
            shown += &format!("{header}\n");
        }
        for op in &ops {
            for change in op.iter_changes(&old, &new) {
                if shown.len() >= MAX_BYTES {
                    left_out += 1;
                    continue;
                }
                let (old_start, new_start) = (op.old_range().start, op.new_range().start);
                let counterpart = match (change.old_index(), change.new_index()) {
                    (Some(index), None) => new[op.new_range()].get(index - old_start),
                    (None, Some(index)) => old[op.old_range()].get(index - new_start),
                    _ => None,
                };
                shown +=
                    &format!("{}{}", change.tag(), show_line(change.value(), counterpart.unwrap_or(&"")));
            }
        }
    }
    if left_out > 0 {
        shown += &format!("\\ {left_out} more lines of this diff are not shown\n");
    }
    shown
}

/// With their endings.
fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive(if LineBreaks::of(text) == LineBreaks::Return { '\r' } else { '\n' }).collect()
}

/// A long line is shown where it parts from its counterpart.
fn show_line(line: &str, counterpart: &str) -> String {
    let parting = line.bytes().zip(counterpart.bytes()).take_while(|(a, b)| a == b).count();
    let text = window(line.strip_suffix('\n').unwrap_or(line), parting, MAX_LINE_BYTES);
    let remark = if line.ends_with(['\n', '\r']) { "" } else { "\\ No newline at end of file\n" };
    format!("{text}\n{remark}")
}
