# shellcheck shell=bash
# Repositories for `prill bench mine`, one for each test runner.

# shellcheck source=scripts/lib/harbor.sh
source "$ROOT/scripts/lib/harbor.sh"
harbor_env
conda_env toolchains 'python=3.12' pytest nodejs go-nocgo
need cargo "install Rust with rustup and run this again"

# Set-ups need the user's toolchains and mirrors, and prill passes them nothing else of the environment.
bench() {
    PRILL_HOME=$SCRATCH/.prill PATH=$CACHE/toolchains/bin:$PATH \
        "$PRILL_BIN" --cwd project --set 'discovery.ports=[]' bench "$@"
}

commit() { plain_git add . && plain_git commit --quiet --message "$1"; }

# make_history PROJECT: three commits. PROJECT writes the files, given the body of `double` and the cases.
# Only the last commit makes a task: the one before changes code and tests, and mends nothing.
make_history() {
    plain_git init --quiet project
    (
        cd project || exit
        "$1" 'n * n' 0
        commit 'Start'
        "$1" '(n) * n' 0 2
        commit 'Tidy'
        "$1" 'n + n' 0 2 3
        commit 'Double odd numbers too'
    )
}

python_project() {
    mkdir -p src/twice tests
    printf '[project]\nname = "twice"\nversion = "1"\n' >pyproject.toml
    printf 'def double(n):\n    return %s\n' "$1" >src/twice/__init__.py
    say 'from twice import double' >tests/test_twice.py
    for n in "${@:2}"; do
        say "def test_$n(): assert double($n) == $((2 * n))" >>tests/test_twice.py
    done
}

rust_project() {
    mkdir -p src
    printf '[package]\nname = "twice"\nedition = "2021"\n' >Cargo.toml
    printf 'pub fn double(n: u8) -> u8 {\n    %s\n}\n#[cfg(test)]\nmod tests {\n' "$1" >src/lib.rs
    for n in "${@:2}"; do
        say "    #[test] fn of_$n() { assert_eq!(super::double($n), $((2 * n))); }" >>src/lib.rs
    done
    say '}' >>src/lib.rs
}

go_project() {
    printf 'module twice\n\ngo 1.21\n' >go.mod
    printf 'package twice\n\nfunc Double(n int) int {\n\treturn %s\n}\n' "$1" >twice.go
    printf 'package twice\n\nimport "testing"\n' >twice_test.go
    for n in "${@:2}"; do
        say "func Test$n(t *testing.T) { if Double($n) != $((2 * n)) { t.Fail() } }" >>twice_test.go
    done
}

# javascript_project RUNNER DEPENDENCY IMPORT BODY CASE...: the linter is not installed, and must not be run.
javascript_project() {
    mkdir -p test
    jq -n --arg test "eslint . && $1" --arg name "$2" \
        '{scripts: {$test}, devDependencies: (if $name == "" then {} else {($name): "*"} end)}' >package.json
    say "exports.double = (n) => $4;" >twice.js
    say "$3" >test/twice.test.js
    for n in "${@:5}"; do
        say "it('doubles $n', () => require('assert').equal(require('../twice').double($n), $((2 * n))));"
    done >>test/twice.test.js
}

node_project() { javascript_project 'node --test' '' "const { it } = require('node:test');" "$@"; }
mocha_project() { javascript_project mocha mocha '' "$@"; }
jest_project() { javascript_project jest jest '' "$@"; }
vitest_project() { javascript_project vitest vitest "import { it } from 'vitest';" "$@"; }

# mines PROJECT [OPTION...]: leaves one task in ./tasks, which was read test by test.
mines() {
    make_history "$1"
    bench mine --no-model --json --out "$PWD/tasks" "${@:2}" >events.jsonl || true
    expect_json events.jsonl '[.decisions[].reason] == [null, "nothing_fails", "no_parent"]'
    expect 'the tests to mend and to keep' "$(grep -h _to_pass tasks/*/task.toml | xargs)" 'fail_to_pass = 1 pass_to_pass = 2'
    expect 'what changed in the checkout' "$(plain_git -C project status --porcelain --ignored)" ''
}
