//! The awk programs that go into each task.

use prill_testkit::Scratch;

fn awk(program: &str, input: &str) -> String {
    let scratch = Scratch::default();
    scratch.write("input", input);
    let program = format!("{}/data/task/{program}", env!("CARGO_MANIFEST_DIR"));
    let mut awk = scratch.command("awk");
    let output =
        awk.args(["-f", &program, "input"]).envs([("LC_ALL", "C"), ("STATUS", "1"), ("TREE", "/app")]);
    String::from_utf8(output.output().unwrap().stdout).unwrap()
}

#[track_caller]
fn assert_reads(output: &str, results: &[&str]) {
    let expected = [results, &["fail (exit code 0)"]].concat();
    assert_eq!(Vec::from_iter(awk("results.awk", output).lines()), expected);
}

#[test]
fn cargo_s_tests_are_told_apart_by_their_binary() {
    let output = "     Running unittests src/lib.rs (target/debug/deps/a-0123abcd)\ntest t::one ... ok\n\
                  test t::two - should panic ... FAILED\ntest t::three ... ignored\n\
                  \x20    Running tests/b.rs (target/debug/deps/b-0123abcd)\ntest t::one ... \x1b[32mok\x1b[0m\n\
                  test src/lib.rs - f (line 3) ... ok\n";
    assert_reads(output, &["pass a t::one", "fail a t::two", "pass b t::one"]);
}

#[test]
fn python_s_names_may_hold_dashes_and_a_failed_subtest_fails_its_test() {
    let pytest = "PASSED t.py::a[x - y]\r\nPASSED t.py::b\nFAILED t.py::c[1 - 2] - assert [1] == 2\n\
                  SUBFAILED(i=1) t.py::b - no\nERROR t.py::d - oops\n";
    assert_reads(pytest, &["pass t.py::a[x - y]", "fail t.py::b", "fail t.py::c[1 - 2]", "fail t.py::d"]);
    let unittest = "test_a (m.C.test_a)\nIts docstring. ... ok\ntest_b (m.C.test_b) ... skipped 'x'\n\
                    test_c (m.C.test_c) ... FAIL\nFAIL: test_c (m.C.test_c)\n";
    assert_reads(unittest, &["pass test_a (m.C.test_a)", "fail test_c (m.C.test_c)"]);
}

#[test]
fn go_s_tests_are_told_apart_by_their_package() {
    let output = "--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\nok  \tm/x\t0.1s\n\
                  --- FAIL: TestA (0.00s)\n--- SKIP: TestB (0.00s)\nFAIL\tm/y\t0.1s\n";
    assert_reads(output, &["pass m/x TestA", "pass m/x TestA/b", "fail m/y TestA"]);
}

#[test]
fn javascript_s_tests_lose_their_times_and_namesakes_are_counted() {
    let tape = "# adds\nok 1 equal\nok 2 equal\nok 3 later # SKIP\n# takes\nok 4 equal\nnot ok 5 equal\n";
    assert_reads(tape, &["pass adds: equal", "pass adds: equal #2", "fail takes: equal"]);
    assert_reads("# Subtest: /app/a.js\nok 1 - /app/a.js\n", &["pass a.js"]);
    assert_reads(
        "FAIL a.test.js\n    ✓ adds (3 ms)\n    ✕ takes\n",
        &["pass a.test.js adds", "fail a.test.js takes"],
    );
    assert_reads("  sums\n    ✔ adds (51ms)\n    1) takes\n", &["pass adds", "fail takes"]);
}

#[test]
fn only_top_level_rust_tests_are_switched_off() {
    let code = "const A: &str = r#\"\n#[test] \" {\"#; // {\nfn a<'b>(_: &'b u8) -> char { '{' }\n/* /* */\n#[test] */\n\
                mod inner { #[cfg(test)] fn kept() {} }\n#[cfg(not(test))]\nfn b() {}\n";
    let tests = "#[cfg(test)]\nmod tests { #[test] fn t() {} }\n";
    assert_eq!(awk("without-tests.awk", &format!("{code}{tests}")), format!("{code}#[cfg(any())] {tests}"));
}
