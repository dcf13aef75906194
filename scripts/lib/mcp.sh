# shellcheck shell=bash
# The MCP project's test server: $EVERYTHING is its script, and start_http TRANSPORT serves it on $PORT. Needs base.sh.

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
    : >"$SCRATCH/$1.log"
    env -i PATH="$PATH" node -e "$ON_LOOPBACK" "$EVERYTHING" "$1" </dev/null >>"$SCRATCH/$1.log" 2>&1 &
    until PORT=$(sed -n 's/^port //p' "$SCRATCH/$1.log") && [[ -n $PORT ]]; do
        ((tries-- > 0)) || die "The server did not start: $(<"$SCRATCH/$1.log")"
        sleep 0.1
    done
}
