//! What the fleet's commands say before any server is involved. The rest is in `scripts/real/fleet`.

use crate::harness::{Project, assert_has};

fn refusal(arguments: &[&str]) -> String {
    Project::new([]).run(&[&["bench"], arguments].concat()).exited(2).stderr
}

#[test]
fn flags_for_workers_never_start_a_local_run() {
    for flags in [["--artifacts", "shared"], ["--queue", "gpu"], ["--lost-after", "9"]] {
        assert_has(&refusal(&[&["trial", "nothing"], &flags[..]].concat()), &["add --engine temporal"]);
    }
}

#[cfg(not(feature = "fleet"))]
#[test]
fn a_build_without_temporal_says_how_to_get_it() {
    assert_has(&refusal(&["worker"]), &["--features fleet"]);
    assert_has(&refusal(&["trial", "--engine", "temporal", "nothing"]), &["--features fleet"]);
}

#[cfg(feature = "fleet")]
#[test]
fn a_worker_needs_a_store() {
    assert_has(&refusal(&["worker"]), &["pass --artifacts"]);
}
