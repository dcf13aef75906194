# shellcheck shell=bash
# quick: The MCP project's own test server, over stdio, streamable HTTP and SSE

# shellcheck source=scripts/lib/mcp.sh
source "$ROOT/scripts/lib/mcp.sh"
need python3 "install Python 3.11 or later and run this again"
PYTHON=$(python3 -c 'import sys; print(sys.executable)')

clean() { env -i HOME="$PWD/home" PATH="$PATH" EVERYTHING="$EVERYTHING" PORT="$PORT" "$@"; }
prill() { clean "$PRILL_BIN" --set 'discovery.ports=[]' "$@"; }
holds() { grep -qF -- "$2" "$1" || die "$1 does not hold '$2': $(<"$1")"; }

# over TRANSPORT COMMAND: runs it in a trusted project whose server is `all`.
# shellcheck disable=SC2016
over() {
    case $1 in
    stdio) say '{"mcpServers": {"all": {"command": "node", "args": ["${EVERYTHING}", "stdio", "${PRILL_PROJECT_DIR}"]}}}' ;;
    http) say '{"mcpServers": {"all": {"type": "http", "url": "http://127.0.0.1:${PORT}/mcp"}}}' ;;
    sse) say '{"mcpServers": {"all": {"type": "sse", "url": "http://127.0.0.1:${PORT}/sse"}}}' ;;
    esac >.mcp.json
    mkdir home
    prill trust --yes
    "$2"
    ! pgrep -f -- "stdio $PWD" || die 'A server is left running.'
}

uses_tools() {
    clean "$PYTHON" -B "$ROOT/scripts/real/mcp_calls.py" "$PRILL_BIN" --yes --set 'discovery.ports=[]' \
        --set 'app.support_modal=[text, image]'
}

# A message is saved before a model is looked for, so this needs none.
sends_a_prompt() {
    printf '%s\n' '/mcp show all' '/mcp__all__args-prompt "São Paulo" SP' | prill --repl >shown || true
    holds shown 'all: ready'
    holds shown '/mcp__all__args-prompt city [state]'
    prill export latest --json >saved
    holds saved "weather in São Paulo, SP?"
}

start_http streamableHttp
for transport in stdio http sse; do
    [[ $transport != sse ]] || start_http sse
    check "$transport: tools, a picture and resources, in a one-shot turn" over "$transport" uses_tools
    check "$transport: a prompt is a slash command" over "$transport" sends_a_prompt
done
