# shellcheck shell=bash
# quick: Discovery, three wires and the prompt cache, on llama.cpp with SmolLM2-135M

knows_the_window() {
    served_prill <<</model >description
    cat description
    grep -qF '(6,144-token window, tool calls as text, lean prompt)' description
}

# completes_on MODE PATH
completes_on() {
    turn served_prill --set "app.request_mode=$1" "$QUESTION"
    expect 'endpoint' "$REQUEST_URL" "$URL$2"
    expect_json events.jsonl '.usage.input_tokens > 100'
}

# The first message is long and new, so a cached system prompt alone cannot pass.
follow_up_is_cached() {
    turn served_prill --set "app.request_mode=$1" "$1:$(printf ' apple%.0s' $(seq 200)). $QUESTION"
    local usage='first(inputs | select(.entry.kind == "assistant")).entry.usage' first
    first=$(jq -n "$usage.input_tokens" events.jsonl)
    turn served_prill --set "app.request_mode=$1" --session latest 'What is the capital of Italy?'
    jq -nc "$usage" events.jsonl >usage.json
    expect_json usage.json ".cached_tokens >= $first and .input_tokens > .cached_tokens"
}

# Neither the model's own window nor a default, so prill can only have it from the server.
WINDOW=6144 serve llamacpp 135M
check 'llamacpp: is found on a port in discovery.ports' is_discovered
check "llamacpp: the window is the server's" knows_the_window
check 'llamacpp: text calls switch on' tools_go_in_the_prompt
for wire in chat-completions:/v1/chat/completions responses:/v1/responses messages:/v1/messages; do
    check "llamacpp: a turn completes on ${wire#*:}" completes_on "${wire%:*}" "${wire#*:}"
    check "llamacpp: a follow-up on ${wire#*:} hits the prompt cache" follow_up_is_cached "${wire%:*}"
done
