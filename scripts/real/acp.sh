# shellcheck shell=bash
# quick: The official ACP TypeScript SDK as the client of `prill acp`

# shellcheck source=scripts/lib/web.sh
source "$ROOT/scripts/lib/web.sh"
# shellcheck source=scripts/lib/mcp.sh
source "$ROOT/scripts/lib/mcp.sh"
open_web
start_http sse
SSE_PORT=$PORT
start_http streamableHttp

sdk() {
    env -i PATH="$PATH" PRILL_BIN="$PRILL_BIN" EVERYTHING="$EVERYTHING" PORT="$PORT" SSE_PORT="$SSE_PORT" \
        node "$WEB/scripts/real/acp/checks.js" "$1"
    ! pgrep -f -- "stdio $PWD" || die 'A server is left running.'
}

check 'a turn with an approval, a cancel, and a reload in a new process' sdk conversation
check 'modes, models, commands and usage' sdk menus
check "the client's MCP servers, over stdio, HTTP and SSE" sdk servers
