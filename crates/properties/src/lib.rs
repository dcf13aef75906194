//! What must hold of prill's parsers on any input. Each function takes bytes, and panics if a
//! property fails. `fuzz/` runs them under libFuzzer, and `cargo test` runs them on `seeds/`.

#![allow(clippy::unwrap_used, reason = "a panic is how a failure is reported")]

mod edits;
mod imports;
mod mutation;
mod peer;
mod shell;
mod streams;
mod text_calls;

use std::fs;
use std::path::Path;

pub use edits::edits;
pub use imports::{assert_valid_log, imports};
pub use mutation::JsonMutator;
pub use peer::peer;
pub use shell::shell;
pub use streams::streams;
pub use text_calls::text_calls;

/// A target's seeds, in order of name.
fn seeds(target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// An input's first byte chooses among a target's cases. In a seed it is a digit or a small letter.
fn choice(input: &[u8]) -> (usize, &[u8]) {
    let Some((&first, rest)) = input.split_first() else { return (0, input) };
    let number = char::from(first).to_digit(36).unwrap_or(first.into());
    (number as usize, rest.strip_prefix(b"\n").unwrap_or(rest))
}

/// `bytes` in pieces of uneven length, the same for the same bytes.
fn uneven_pieces(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut random = fastrand::Rng::with_seed(crc32fast::hash(bytes).into());
    let longest = 1 << random.u8(1..7);
    let next = || bytes.split_off(..random.usize(1..=longest).min(bytes.len())).filter(|it| !it.is_empty());
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each seed as it is, and with a few changes made to it one after another.
    fn check(target: &str, property: fn(&[u8])) {
        let (seeds, mut random) = (seeds(target), fastrand::Rng::with_seed(1));
        let mutator = JsonMutator::for_target(target);
        assert!(!seeds.is_empty());
        for mut input in seeds {
            for round in 0..10 {
                println!("{}", input.escape_ascii());
                property(&input);
                input = mutator.mutate(&input, round).unwrap_or_else(|| {
                    input.remove(random.usize(..input.len()));
                    input.push(random.u8(..));
                    input.clone()
                });
            }
        }
    }

    macro_rules! targets {
        ($($target:ident),*) => {
            $(#[test]
            fn $target() {
                check(stringify!($target), crate::$target);
            })*

            #[test]
            fn each_fuzz_target_is_one_of_these() {
                let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/fuzz_targets");
                assert_eq!(fs::read_dir(&folder).unwrap().count(), [$(stringify!($target)),*].len());
                $(let source = fs::read_to_string(folder.join(concat!(stringify!($target), ".rs"))).unwrap();
                assert!(source.contains(concat!("prill_properties::", stringify!($target), "(input)")));)*
            }
        };
    }

    targets!(edits, imports, peer, shell, streams, text_calls);
}
