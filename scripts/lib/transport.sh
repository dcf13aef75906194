# shellcheck shell=bash
# The tests of `cargo test` over another transport: see crates/testkit/src/transport.rs. Needs base.sh.

# tests_over TRANSPORT TARGET [ARGUMENT...]: the arguments choose among the target's tests.
tests_over() {
    local transport=$1 target=$2 log=$PWD/tests.log
    shift 2
    (cd "$ROOT" && PRILL_TEST_TRANSPORT=$transport "${CARGO:-cargo}" test --locked --test "$target" -- "$@") 2>&1 |
        tee "$log"
    grep -q '^test result: ok. [1-9]' "$log" || die "No test was run."
}

# check_shared_tests TRANSPORT
check_shared_tests() {
    need cargo "install Rust with rustup and run this again"
    check "the tools' own tests pass" tests_over "$1" remote_tools
    check 'the tests of turns, guards, crashes and undo pass' tests_over "$1" e2e --exact remote::the_same_tests_pass_on_a_peer
}
