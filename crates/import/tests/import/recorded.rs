use prill_import::Harness::{ClaudeCode, Codex, GrokBuild, Pi};
use prill_protocol::Record;

use crate::rig::Log;

#[test]
#[ignore = "needs PRILL_TEST_DATA"]
fn other_agents_own_files_import() {
    let folder = prill_testkit::test_data("agent-histories");
    let files = [
        (ClaudeCode, "claude-code/real-parallel-tools.jsonl", "user: Run 4 subagents in parallel", 4),
        (ClaudeCode, "claude-code/record-types.jsonl", "user: Hello", 1),
        (Codex, "codex/record-types.jsonl", "user: List the files", 6),
        (GrokBuild, "grokbuild/session", "user: Read hello.py", 3),
        (GrokBuild, "grokbuild/updates.jsonl", "user: inspect the grok stream", 0),
        (Pi, "pi/real-v1-head.jsonl", "user: /mode", 12),
        (Pi, "pi/v3-compaction.jsonl", "user: Read hello.py", 0),
    ];
    for (harness, file, start, results) in files {
        let log = Log::of(harness, &folder.join(file)).unwrap();
        assert!(log.shown()[0].starts_with(start), "{file}: {:?}", log.shown());
        let answered = log
            .records
            .iter()
            .filter(|record| matches!(record, Record::ToolResult(result) if !result.is_error));
        assert_eq!(answered.count(), results, "{file}");
        assert!(
            log.report
                .skipped
                .iter()
                .all(|skipped| ["a picture", "a branch"].iter().any(|it| skipped.contains(it))),
            "{:?}",
            log.report.skipped
        );
    }
}
