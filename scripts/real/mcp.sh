# shellcheck shell=bash
# quick: The MCP project's own test server, over stdio and streamable HTTP

PACKAGE=@modelcontextprotocol/server-everything
VERSION=2026.8.31
EVERYTHING=$CACHE/mcp/node_modules/$PACKAGE/dist/index.js
# The server has no option for its address, and would listen on every interface.
ON_LOOPBACK='const { prototype } = require("node:net").Server, { listen } = prototype;
prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
};
import(process.argv[1]);'

conda_env node 'nodejs >=22.13,<23'
need python3 "install Python 3.11 or later and run this again"
PYTHON=$(python3 -c 'import sys; print(sys.executable)')
PATH=$CACHE/node/bin:$PATH
if ! is_installed mcp "$VERSION"; then
    say "Installing $CACHE/mcp."
    mkdir -p "$CACHE/mcp"
    quietly "npm did not supply $PACKAGE; check the network and run this again." \
        npm install --prefix "$CACHE/mcp" --cache "$CACHE/npm" --ignore-scripts --no-audit --no-fund "$PACKAGE@$VERSION"
    mark_installed mcp "$VERSION"
fi

start_http() {
    local tries=600
    : >"$SCRATCH/http.log"
    env -i PATH="$PATH" node -e "$ON_LOOPBACK" "$EVERYTHING" streamableHttp </dev/null >>"$SCRATCH/http.log" 2>&1 &
    until PORT=$(sed -n 's/^port //p' "$SCRATCH/http.log") && [[ -n $PORT ]]; do
        ((tries-- > 0)) || die "The server did not start: $(<"$SCRATCH/http.log")"
        sleep 0.1
    done
}

clean() { env -i HOME="$PWD/home" PATH="$PATH" EVERYTHING="$EVERYTHING" PORT="$PORT" "$@"; }
prill() { clean "$PRILL_BIN" --set 'discovery.ports=[]' "$@"; }
holds() { grep -qF -- "$2" "$1" || die "$1 does not hold '$2': $(<"$1")"; }

# over TRANSPORT COMMAND: runs it in a trusted project whose server is `all`.
# shellcheck disable=SC2016
over() {
    case $1 in
    stdio) say '{"mcpServers": {"all": {"command": "node", "args": ["${EVERYTHING}", "stdio", "${PRILL_PROJECT_DIR}"]}}}' ;;
    http) say '{"mcpServers": {"all": {"type": "http", "url": "http://127.0.0.1:${PORT}/mcp"}}}' ;;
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

start_http
for transport in stdio http; do
    check "$transport: tools, a picture and resources, in a one-shot turn" over "$transport" uses_tools
    check "$transport: a prompt is a slash command" over "$transport" sends_a_prompt
done
