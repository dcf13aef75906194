//! Comparing texts. `similar` is generic and large, so it is compiled once, here.

use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffableStr, capture_diff_slices_deadline, group_diff_ops};

/// After this a diff is still right, only not the shortest.
pub const DIFF_TIME: Duration = Duration::from_millis(500);
const CONTEXT_LINES: usize = 3;

pub struct Hunk {
    /// Such as `@@ -1,2 +1,3 @@`.
    pub header: String,
    pub ops: Vec<DiffOp>,
}

/// The steps from one list of lines, words or characters to another.
pub fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    diff_until(old, new, Instant::now() + DIFF_TIME)
}

/// For many comparisons that share one time limit.
pub fn diff_until(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

/// A line ends at LF, CRLF or a lone CR.
pub fn diff_lines(old: &str, new: &str) -> Vec<DiffOp> {
    diff(&old.tokenize_lines(), &new.tokenize_lines())
}

/// The changes, with some lines round each.
pub fn hunks(old: &[&str], new: &[&str]) -> impl Iterator<Item = Hunk> + use<> {
    let groups = group_diff_ops(diff(old, new), CONTEXT_LINES).into_iter().filter(|ops| !ops.is_empty());
    groups.map(|ops| Hunk { header: UnifiedHunkHeader::new(&ops).to_string(), ops })
}

/// A unified diff, without the two lines that name the file.
pub fn unified(old: &str, new: &str) -> String {
    let (old, new, mut text) = (old.tokenize_lines(), new.tokenize_lines(), String::new());
    for Hunk { header, ops } in hunks(&old, &new) {
        let _ = writeln!(text, "{header}");
        for change in ops.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            let line: &str = change.value();
            let remark = if line.ends_with(['\n', '\r']) { "" } else { "\n\\ No newline at end of file\n" };
            let _ = write!(text, "{}{line}{remark}", change.tag());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unified_diff_has_context_and_notes_a_missing_newline() {
        assert_eq!(unified("a\n", "a\n"), "");
        assert_eq!(
            unified("1\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive"),
            "@@ -2,4 +2,4 @@\n 2\n 3\n 4\n-5\n+five\n\\ No newline at end of file\n"
        );
    }
}
