# shellcheck shell=bash
# quick: tasks are mined with the real pytest, cargo, node and go, and Harbor accepts them

# shellcheck source=scripts/real/mining/common.sh
source "$ROOT/scripts/real/mining/common.sh"
mkdir "$SCRATCH/mined"

mines_and_keeps() {
    mines "$1_project"
    mv tasks/* "$SCRATCH/mined/$1"
}

# Neither a moved test nor a crate that the command does not test may make a task.
new_rust_files() {
    make_history rust_project
    (
        cd project || exit
        say 'pub mod half;' >>src/lib.rs
        printf 'pub fn half(n: u8) -> u8 { n / 2 }\n#[test]\nfn halves() { assert_eq!(half(4), 2); }\n' >src/half.rs
        commit 'Halve numbers'
        mv src/half.rs src/halving.rs
        sed 's/mod half;/mod halving;/' src/lib.rs >../lib.rs && mv ../lib.rs src
        commit 'Rename a module'
        say '[workspace]' >>Cargo.toml
        say 'members = ["other"]' >>Cargo.toml
        mkdir -p other/src
        printf '[package]\nname = "other"\nedition = "2021"\n' >other/Cargo.toml
        printf 'pub fn other() {}\n#[test]\nfn runs() { other() }\n' >other/src/lib.rs
        commit 'Add a crate'
    )
    bench mine --no-model --json --last 3 --test 'cargo test -p twice --lib' --out "$PWD/tasks" >events.jsonl || true
    expect_json events.jsonl '[.decisions[].reason] == ["nothing_fails", "nothing_fails", null]'
    expect_json events.jsonl '.decisions[0].detail | contains("old configuration")'
}

harbor_accepts() {
    expect 'valid tasks' "$("$HARBOR_PYTHON" "$ROOT/scripts/real/mining/valid_tasks.py" "$SCRATCH/mined")" 4
}

check 'pytest, with the package installed from src' mines_and_keeps python
check 'cargo, with inline tests' mines_and_keeps rust
check 'cargo, with a new module, a renamed one and an untested crate' new_rust_files
check 'node --test, behind a linter' mines_and_keeps node
check 'go test' mines_and_keeps go
check "Harbor's models accept the four tasks" harbor_accepts
