# shellcheck shell=bash
# quick: conversations that Codex, Pi and OpenCode write are imported and continued

# shellcheck source=scripts/lib/peers.sh
source "$ROOT/scripts/lib/peers.sh"
install_peers
mkdir "$SCRATCH/histories"
quietly 'The agents could not hold their conversations.' \
    python3 -B "$ROOT/scripts/terminal/histories.py" "$PRILL_BIN" "$PEERS" "$SCRATCH/histories"

is_imported() {
    local files=$SCRATCH/histories/$1
    expect_json "$files.import.json" '.status == "new" and .turns == 2 and .skipped == []'
    expect_json "$files.show.json" '[.entries[].blocks[]?.text] | index("Use cat.")'
    expect 'roles' "$(jq -r '[.messages[].role] | join(" ")' "$files.request.json")" \
        'system user assistant tool assistant user assistant user'
    expect_json "$files.request.json" '.messages | (.[1].content | contains("note.txt? 語"))
        and (.[2].tool_calls[0].function.arguments | contains("cat note.txt"))
        and (.[3].content | contains("plums")) and .[6].content == "You are welcome."'
}

for agent in Codex Pi OpenCode; do
    check "$agent's conversation goes on in prill" is_imported "$agent"
done
