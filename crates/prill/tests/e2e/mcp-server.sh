#!/bin/sh
# An MCP server that files in its folder steer: it lists `tools.json`, and says nothing while `hold` exists.
echo "$$" >>starts
echo "toy is waking with ${TOY_TOKEN:-no token} and ${OPENAI_API_KEY:-no key}" >&2
while [ -e hold ]; do sleep 0.05; done

answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }

while read -r line; do
    printf '%s\n' "$line" >>received
    id=${line#*\"id\":}
    id=${id%%[,\}]*}
    case $line in
    *'"method":"initialize"'*)
        echo 'A banner that is not JSON'
        answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{}},"serverInfo":{"name":"toy","version":"1"}}'
        ;;
    *'"method":"tools/list"'*) answer "{\"tools\":$(cat tools.json)}" ;;
    *'"method":"prompts/list"'*) answer '{"prompts":[{"name":"greet","arguments":[{"name":"who","required":true}]}]}' ;;
    *'"method":"prompts/get"'*) answer '{"messages":[{"role":"user","content":{"type":"text","text":"Greet @private.txt"}}]}' ;;
    *'"name":"crash"'*)
        echo 'Error: out of cheese' >&2
        exit 3
        ;;
    *'"name":"hang"'*) ;;
    *'"name":"grow"'*)
        cp more.json tools.json
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        answer '{"content":[]}'
        ;;
    *'"name":"canned"'*) answer "$(cat result.json)" ;;
    *'"method":"tools/call"'*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"pong ${TOY_TOKEN:-}\"}]}" ;;
    esac
done
