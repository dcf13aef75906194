# shellcheck shell=bash
# What the suites of scripts/test-real are written with. Needs base.sh, servers.sh and tasks.sh.

record() { printf '%-6s %s\n' "$1" "$2" | tee -a "$TALLY"; }

in_new_folder() {
    cd "$(mktemp -d "$SCRATCH/check.XXXXXX")" || exit
    "$@"
}

# check CLAIM COMMAND...: one test, run in an empty folder. Its output is shown only if it fails.
check() {
    local claim=$1 started=$SECONDS
    shift
    isolated in_new_folder "$@" </dev/null >"$SCRATCH/check.log" 2>&1
    claim="$claim ($((SECONDS - started)) s)"
    if ((STATUS == 0)); then
        record ok "$claim"
    else
        record FAILED "$claim"
        tail -n 40 "$SCRATCH/check.log" | cut -c 1-400 | sed 's/^/       /'
    fi
}

jq() { "$CACHE/checks/bin/jq" "$@"; }

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || die "$1: got '$2', expected '$3'."; }

# expect_json FILE CONDITION: the condition is jq's, on the file's last value.
expect_json() {
    jq --exit-status --slurp "last | $2" "$1" >/dev/null || die "$2 does not hold for $(tail -n 1 "$1")"
}

# ask_server PATH: GETs it from the running server.
ask_server() { "$CACHE/checks/bin/curl" --disable --silent --show-error --fail --noproxy '*' "$URL$1"; }

# turn PRILL ARGUMENT...: one round in which the model has too few tokens for a call, so that no check
# depends on what it says. Leaves events.jsonl, and for its last request request.json and $REQUEST_URL.
turn() {
    local traces=$SCRATCH/home/.prill/traces
    rm -rf "$traces"
    "$@" --json --set app.llm_debug_trace=true --set app.max_tokens=3 >events.jsonl ||
        die "prill failed: $(tail -n 1 events.jsonl)"
    expect_json events.jsonl '.status == "completed" and .text != "" and .usage.output_tokens > 0'
    grep -h -A 1 '^>>> .* POST ' "$traces"/*.log | tail -n 2 >exchange
    # shellcheck disable=SC2034
    REQUEST_URL=$(awk 'NR == 1 { print $NF }' exchange)
    tail -n 1 exchange >request.json
}

# Something to say, where the answer does not matter.
# shellcheck disable=SC2034
QUESTION='What is the capital of France?'

# prill is told only the port, and must find out the rest.
is_discovered() {
    URL_SETTING='' turn clean_prill --set "discovery.ports=[$PORT]" "$QUESTION"
    expect 'provider and model' \
        "$(jq -r 'select(.entry.kind == "setup").entry.model | "\(.provider) \(.model)"' events.jsonl)" \
        "$SERVER $MODEL"
}

tools_go_in_the_prompt() {
    turn served_prill "$QUESTION"
    expect_json request.json '(has("tools") | not) and (.messages[0].content | contains("<tool_call>"))'
}

# Each of the demo's tasks, on the running server.
check_tasks() {
    local task
    for task in "${TASKS[@]}"; do
        check "$SERVER: ${task//_/ }" "$task" served_prill
    done
}
