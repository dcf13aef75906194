# shellcheck shell=bash
# quick: Discovery, the native wire and the window, on Ollama with SmolLM2-135M

uses_the_native_wire() {
    turn served_prill "$QUESTION"
    expect 'endpoint' "$REQUEST_URL" "$URL/api/chat"
    expect_json events.jsonl '.cost_usd == 0 and .usage.input_tokens > 0'
}

# loads_with_window TOKENS OPTION...
loads_with_window() {
    turn served_prill "${@:2}" "$QUESTION"
    expect 'num_ctx' "$(jq .options.num_ctx request.json)" "$1"
    expect 'the loaded window' "$(ask_server /api/ps | jq '.models[0].context_length')" "$1"
}

# Ollama's own default window is 4,096 tokens, and it cuts a longer prompt without a word.
reads_a_long_prompt() {
    # " apple" is one token.
    turn served_prill "$(printf ' apple%.0s' $(seq 6000)). $QUESTION"
    local reply='first(inputs | select(.entry.kind == "assistant")).entry.usage'
    jq -nc "$reply" events.jsonl >usage.json
    expect_json usage.json '.input_tokens > 6000'
}

explains_an_unknown_model() {
    local status=0
    clean_prill --provider ollama --model no-such-model "$QUESTION" >out 2>err || status=$?
    cat out err
    expect 'exit code' "$status" 1
    expect 'stdout' "$(<out)" ''
    expect 'lines on stderr' "$(grep -c '' err)" 1
    grep -q "no-such-model.*$MODEL" err
}

serve ollama 135M
check 'ollama: is found on a port in discovery.ports' is_discovered
check 'ollama: a turn completes on the native wire' uses_the_native_wire
check 'ollama: text calls switch on' tools_go_in_the_prompt
check "ollama: the model is loaded with its whole window" loads_with_window "$WINDOW"
check 'ollama: max_context_tokens sets the window' loads_with_window 2048 --set app.max_context_tokens=2048
check 'ollama: a 6,000-token prompt is not cut' reads_a_long_prompt
check 'ollama: an unknown model gets one sentence' explains_an_unknown_model
