//! Words as a POSIX shell takes them.

/// `word` as one argument, quoted only if it has to be.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:,+@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The line that a model means when it gives a command as a list.
pub fn shell_line(words: &[&str]) -> String {
    match *words {
        [line] | ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", line] => line.to_owned(),
        _ => words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
    }
}
