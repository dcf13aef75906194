# shellcheck shell=bash
# quick: Compaction in the 8,192-token window of SmolLM2-135M on llama.cpp

REPORTS=6

# report NUMBER: about 1,100 tokens that no other report has.
report() {
    local week
    say "Report $1. The keeper of lighthouse $1 is called Keeper$1."
    for week in $(seq 40); do
        say "In week $week, lighthouse $1 burned $((week * 7 + $1)) litres of oil, and $((week % 9)) ships passed it in fog."
    done
}

# chat MAX_TOKENS ARGUMENT...
chat() {
    served_prill --json --set app.max_tokens="$1" --set app.llm_debug_trace=true "${@:2}" >>events.jsonl ||
        die "prill failed: $(tail -n 1 events.jsonl)"
}

outgrows_the_window() {
    local number traces=$SCRATCH/home/.prill/traces
    say 'Never mention the weather.' >AGENTS.md
    chat 3 "$(report 1)"
    for number in $(seq 2 $((REPORTS - 1))); do
        # A summary has the same cap as a reply, and may be due from the fourth report on.
        chat "$((number < 4 ? 3 : 200))" --session latest "$(report "$number")"
    done
    chat 200 --session latest "$(report $REPORTS) $QUESTION"

    jq -sc '[.[].entry | select(.kind == "compacted")]' events.jsonl >compactions.json
    jq -r '.[] | "\(.strategy), \(.tokens_before) to \(.tokens_after) tokens:\n\(.summary)"' compactions.json |
        tee "$SCRATCH/summaries"
    expect_json compactions.json 'any(.strategy == "summarize" and .summary != "")'
    expect_json compactions.json 'all(.tokens_after < .tokens_before * 0.7) and (last.opening | contains("[done] Report 1."))'

    jq -sc '[.[].entry | select(.usage).usage | .input_tokens + .output_tokens]' events.jsonl | tee -a "$SCRATCH/summaries" >sizes.json
    expect_json sizes.json "max < $WINDOW and max > $WINDOW / 2"
    expect 'requests that overflowed' "$(grep -c 'exceeds the available context' "$SERVER_LOG" || true)" 0

    grep -h -A 1 '^>>> .* POST ' "$traces"/*.log | tail -n 1 >request.json
    expect_json request.json "tostring | contains(\"Never mention the weather.\") and contains(\"$QUESTION\")"
}

serve llamacpp 135M
check 'compaction: a conversation larger than the window is summarized, and goes on' outgrows_the_window
[[ ! -f $SCRATCH/summaries ]] || sed 's/^/       /' "$SCRATCH/summaries"
