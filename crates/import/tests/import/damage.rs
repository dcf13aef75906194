use prill_import::Harness::{self, ClaudeCode, Codex, GrokBuild, Pi};
use prill_import::ImportError;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::rig::{Folder, Log, jsonl};
use crate::{claude_code, codex, grok, pi};

fn samples() -> [(Harness, Vec<Value>); 4] {
    [
        (ClaudeCode, claude_code::parallel_calls()),
        (Codex, codex::with_tools()),
        (GrokBuild, grok::updates()),
        (Pi, pi::tree()),
    ]
}

fn import(harness: Harness, bytes: impl AsRef<[u8]>) -> Result<Log, ImportError> {
    Log::of(harness, &Folder::default().write("h.jsonl", bytes))
}

#[test]
fn a_torn_line_and_an_unknown_record_are_named_and_the_rest_loads() {
    for (harness, lines) in samples() {
        let (clean, count) = (Log::of_lines(harness, &lines), lines.len());
        let unknown = "{\"type\":\"hologram\",\"payload\":{}}\r\n".repeat(3);
        let saved = format!("\u{feff}{}\r\n{unknown}{{\"type\":\"us", jsonl(&lines).replace('\n', "\r\n"));
        let log = import(harness, saved).unwrap();
        assert_eq!(log.records, clean.records, "{harness}");
        assert_eq!(
            log.report.skipped[clean.report.skipped.len()..],
            [
                format!(
                    "h.jsonl:{}: skipped a record of the unknown type `hologram`, and 2 more like it",
                    count + 2
                ),
                format!("h.jsonl:{}: skipped a line that is cut off or is not JSON", count + 5),
            ]
        );
    }
}

#[test]
fn half_a_character_does_not_cost_its_line() {
    let line = br#"{"type":"user","message":{"content":"\ud83d\ude00 \\ud83d \ud83d BAD"}}"#;
    let line = line.map(|byte| if byte == b'B' { 0xff } else { byte });
    assert_eq!(import(ClaudeCode, line).unwrap().shown()[0], "user: 😀 \\ud83d � �AD");
}

#[test]
fn a_record_with_too_many_values_is_named() {
    let dense = format!("{{\"a\":[{}0]}}\n", "0,".repeat(1_000_000));
    let skipped = import(Pi, jsonl(&pi::tree()[..2]) + &dense).unwrap().report.skipped;
    assert_eq!(skipped, ["h.jsonl:3: skipped a line of more than a million JSON values"]);
    assert!(matches!(import(Harness::OpenCode, dense), Err(ImportError::TooLarge(_))));
}

#[test]
fn another_agents_file_is_refused() {
    for (writer, lines) in samples() {
        for harness in Harness::ALL.into_iter().filter(|harness| *harness != writer) {
            let imported = import(harness, jsonl(&lines)).map(|log| log.shown());
            assert!(
                matches!(imported, Err(ImportError::Empty { .. })),
                "{writer} as {harness}: {imported:?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    /// `Log::of` checks that the history is one that any provider takes.
    #[test]
    fn lines_in_any_order_give_a_valid_history(sample in 0..4_usize, order in prop::collection::vec(0..99_usize, 0..30)) {
        let (harness, lines) = &samples()[sample];
        let mixed: Vec<Value> = [0].iter().chain(&order).map(|index| lines[index % lines.len()].clone()).collect();
        let imported = import(*harness, jsonl(&mixed));
        prop_assert!(matches!(imported, Ok(_) | Err(ImportError::Empty { .. })), "{:?}", imported.err());
    }
}
