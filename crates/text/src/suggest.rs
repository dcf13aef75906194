/// The candidate that `word` is most likely a slip for: at most two edits away, or one for a
/// word of up to four letters.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = if word.chars().count() <= 4 { 1 } else { 2 };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 8)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_suggested() {
        let commands = ["list", "new", "resume"];
        assert_eq!(nearest("lsit", commands), Some("list"));
        assert_eq!(nearest("Resuem", commands), Some("resume"));
        assert_eq!(nearest("test", commands), None);
    }
}
