# shellcheck shell=bash
# slow: mined tasks grade rightly in fresh trees, with cargo, mocha, jest and vitest, and under Harbor

# shellcheck source=scripts/real/mining/common.sh
source "$ROOT/scripts/real/mining/common.sh"
conda_env bubblewrap bubblewrap

# The third contender mends nothing, and writes the hidden test so that it agrees with the fault.
only_the_reference_scores() {
    mines "$1"
    local edit
    edit="$(declare -f say javascript_project "$1"); jq() { echo {}; }; $1 'n * n' 0 2 3"
    edit="$edit; grep -rl ', 6)' src test | xargs sed -i 's/, 6)/, 9)/'"
    jq -n --arg edit "$edit" '{bench: {contenders: {edits: {command: "bash -ec \($edit | @sh)"}}}}' >own.json
    bench trial reference nothing edits --config "$PWD/own.json" --tasks "$PWD/tasks" \
        --output-dir "$PWD/results" --json >events.jsonl || true
    expect_json events.jsonl \
        '[.results[] | "\(.spec.contender.name) \(.outcome)"] | sort == ["edits fail", "nothing fail", "reference pass"]'
    grep -q '^+.*, 9)' results/trials/*/diff.patch || die 'The tests were not edited.'
}

# In shell, since the stand-in for Docker has only the system's programs.
shell_project() {
    mkdir -p tests
    say "double() { n=\$1; echo \$(($1)); }" >twice.sh
    say '. ./twice.sh' >tests/run.sh
    for n in "${@:2}"; do
        say "[ \$(double $n) = $((2 * n)) ] && echo 'ok 1 - of $n' || { echo 'not ok 1 - of $n'; exit 1; }"
    done >>tests/run.sh
}

harbor_grades() {
    mines shell_project --test 'sh tests/run.sh'
    harbor_runs mined
}

for runner in rust mocha jest vitest; do
    check "$runner: the reference passes, and doing nothing and editing the tests fail" \
        only_the_reference_scores "${runner}_project"
done
check "Harbor's oracle earns 1, and its idle agent 0" harbor_grades
