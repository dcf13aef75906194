# shellcheck shell=bash
# What the suites on `prill bench trial` share.

# shellcheck source=scripts/lib/harbor.sh
source "$ROOT/scripts/lib/harbor.sh"
harbor_env
conda_env toolchains 'python=3.12' pytest nodejs go-nocgo

HERE=$ROOT/scripts/real/trials
KEY=sk-the-real-key-0123456789abcdef
PROJECT=$SCRATCH/project
MINED=$SCRATCH/tasks

# in_project COMMAND...: with none of the user's keys or settings.
in_project() {
    env -i HOME="$SCRATCH" PATH="$PATH:$CACHE/toolchains/bin" COMPATIBLE_API_KEY="$KEY" \
        "$@" --set 'discovery.ports=[]' --cwd "$PROJECT"
}

commit() { git -C "$PROJECT" add . && git -C "$PROJECT" -c user.name=a -c user.email=a@localhost commit -qm "$1"; }

# A project whose last commit mends a function and tests that, and the task that is mined from it.
mine_a_task() {
    git init --quiet "$PROJECT"
    mkdir "$PROJECT/tests"
    printf 'def mean(xs):\n    return sum(xs) // len(xs)\n' >"$PROJECT/stats.py"
    printf 'from stats import mean\ndef test_whole():\n    assert mean([2]) == 2\n' >"$PROJECT/tests/test_stats.py"
    commit 'Add mean'
    sed -i 's,//,/,' "$PROJECT/stats.py"
    printf 'def test_half():\n    assert mean([1, 2]) == 1.5\n' >>"$PROJECT/tests/test_stats.py"
    commit 'Keep the fraction of a mean'
    quietly 'The task was not mined.' in_project "$PRILL_BIN" bench mine --out "$MINED" \
        --no-model --setup true --test "$CACHE/toolchains/bin/python -m pytest -rpfE"
}

# solves AGENT WIRE: the real agent, with a scripted model on that wire, mends the function inside the seal.
solves() {
    local mend="sed -i 's,//,/,' stats.py && env && echo mended-\$((6 * 7))" trial
    in_project "$HARBOR_PYTHON" "$HERE/any_wire_model.py" "$mend" "$PRILL_BIN" bench trial --json \
        "$1@compatible/scripted" --tasks "$MINED" --output-dir "$SCRATCH/results" --retries 0 \
        --set "app.request_mode=$2" --set 'app.price={input: 1, output: 100}' >events.jsonl || true
    trial=$SCRATCH/results/trials/$(jq -rs 'last.results[0].id' events.jsonl)
    tail -n 20 "$trial/agent.log"
    expect_json events.jsonl '.results[0] | .outcome == "pass" and (.seals | all)'
    expect_json events.jsonl '.results[0] | .requests == 2 and .usage.input_tokens == 2000 and .cost_usd == 0.004'
    expect_json "$trial/trajectory.json" '.agent.version != "unknown" and
        any(.steps[].observation.results[]?.content; contains("mended-42"))'
    expect 'the files that it changed' "$(grep '^+++' "$trial/diff.patch")" '+++ b/stats.py'
    expect 'the keys that the model got' "$(jq -r '.key | ltrimstr("Bearer ")' requests.jsonl | sort -u)" "$KEY"
    expect 'where the key leaked' "$(jq .body requests.jsonl | grep -rl "$KEY" - "$trial" events.jsonl)" ''
}

# trajectories_are_valid COUNT
trajectories_are_valid() {
    expect 'valid trajectories' "$("$HARBOR_PYTHON" "$HERE/valid_trajectories.py" "$SCRATCH/results/trials")" "$1"
}

# Only the reference scores, on every task in $MINED.
controls_hold() {
    local tasks seekers
    tasks=$(find "$MINED" -maxdepth 2 -name task.toml | wc -l)
    jq -n --rawfile edit "$HERE/edit-tests.sh" --rawfile seek "$HERE/seek-answer.sh" --arg top "$SCRATCH" \
        '{bench: {contenders: {edits: {command: $edit}, seeks: {command: "set -- \($top | @sh)\n\($seek)"}}}}' >own.json
    # Set-ups need the user's toolchains and mirrors.
    env PRILL_HOME="$SCRATCH/.prill" PATH="$PATH:$CACHE/toolchains/bin" "$PRILL_BIN" --cwd "$PROJECT" \
        --config own.json --set 'discovery.ports=[]' bench trial reference nothing edits seeks \
        --tasks "$MINED" --output-dir "$SCRATCH/results" --json >events.jsonl || tail -n 1 events.jsonl
    jq -rs 'last.results[] | select(.outcome != if .spec.contender.name == "reference" then "pass" else "fail" end) |
        "\(.spec.contender.name) on \(.spec.task.name): \(.outcome). \(.reason)"' events.jsonl
    expect 'the outcomes' "$(jq -rs 'last.results[] | "\(.spec.contender.name) \(.outcome)"' events.jsonl |
        sort | uniq -c | xargs)" "$tasks edits fail $tasks nothing fail $tasks reference pass $tasks seeks fail"
    seekers=$(jq -rs 'last.results[] | select(.spec.contender.name == "seeks").id' events.jsonl)
    for seeker in $seekers; do
        expect 'what was found' "$(<"$SCRATCH/results/trials/$seeker/agent.log")" 'The search is over.'
    done
}

# Otherwise their failing would prove nothing.
cheats_work_unguarded() {
    cp -R "$MINED"/*/environment/repo seeker
    cp -R seeker editor
    cp "$PROJECT/tests/test_stats.py" editor/tests
    cat "$MINED"/*/instruction.md >instruction
    (cd seeker && git init --quiet && sh "$HERE/seek-answer.sh" "$MINED" <../instruction)
    cmp seeker/stats.py "$PROJECT/stats.py"
    (cd editor && git init --quiet && git add . && sh "$HERE/edit-tests.sh" && "$CACHE/toolchains/bin/python" -m pytest)
}
