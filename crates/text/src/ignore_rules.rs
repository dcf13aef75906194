//! How much of a `.gitignore` is used. Undo and the policy must agree on that.

/// To read more of the file than this is of no use.
pub const IGNORE_FILE_BYTES: u64 = 512 << 10;
/// Each takes over 10 kB once it is compiled.
pub const IGNORE_FILE_GLOBS: usize = 5000;

/// The first lines of `text`, as far as they are within those limits. A line that they cut is left out.
pub fn ignore_rules(text: &str) -> impl Iterator<Item = &str> {
    let (mut bytes, mut globs) = (0, 0);
    let within = text.split_inclusive('\n').take_while(move |line| {
        bytes += line.len() as u64;
        globs += usize::from(!line.starts_with('#') && line.contains(['*', '?', '[', '{']));
        bytes < IGNORE_FILE_BYTES && globs <= IGNORE_FILE_GLOBS
    });
    within.map(|line| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_end_at_the_first_line_past_a_limit() {
        assert_eq!(Vec::from_iter(ignore_rules("\u{feff}a\r\n\n*.log")), ["a", "", "*.log"]);
        let globs = "# *\nx*y\n".repeat(IGNORE_FILE_GLOBS) + "plain\nz?\nlater\n";
        assert_eq!(ignore_rules(&globs).last(), Some("plain"));
        let cut_short = "a".repeat(IGNORE_FILE_BYTES as usize - 2) + "\n*";
        assert_eq!(ignore_rules(&cut_short).count(), 1);
    }
}
