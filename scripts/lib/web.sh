# shellcheck shell=bash
# Node, Chromium and the tools that check the dashboard's page. Building prill needs none of them. Needs base.sh.

use_node() {
    conda_env node 'nodejs >=22.13,<23'
    PATH=$CACHE/node/bin:$PATH
}

# Sets $WEB to a scratch copy of the dashboard's and the suites' JavaScript with the pinned tools beside it,
# where Node looks for them, and puts Node on $PATH.
open_web() {
    local own=$ROOT/scripts/lib/web wanted folder
    use_node
    wanted=$(cksum <"$own/package-lock.json")
    if ! is_installed web "$wanted"; then
        say "Installing $CACHE/web."
        mkdir -p "$CACHE/web"
        cp "$own"/package*.json "$CACHE/web"
        quietly "npm did not supply the page's tools; check the network and run this again." \
            npm ci --prefix "$CACHE/web" --cache "$CACHE/npm" --ignore-scripts --no-audit --no-fund
        mark_installed web "$wanted"
    fi
    WEB=$(mktemp -d "$SCRATCH/web.XXXXXX")
    cp "$own"/* "$WEB"
    ln -s "$CACHE/web/node_modules" "$WEB"
    for folder in crates/dashboard/page scripts/real/acp scripts/real/dashboard scripts/real/vscode; do
        mkdir -p "$WEB/$folder"
        cp -R "$ROOT/$folder/." "$WEB/$folder"
    done
}

# Sets $CHROMIUM, unless it already names a browser to use.
find_chromium() {
    local name
    for name in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
        CHROMIUM=$(type -P "$name") && return
    done
    local advice="Install Chromium or Chrome, or name one in CHROMIUM, and run this again."
    if ((EUID != 0)) || ! type -P apt-get >/dev/null; then die "$advice"; fi
    say "Installing Chromium."
    quietly "$advice" apt-get update
    quietly "$advice" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        chromium fonts-dejavu-core
    CHROMIUM=$(type -P chromium)
}

# in_browser NAME ARGUMENT...: runs scripts/real/dashboard/NAME.js. Needs open_web and find_chromium.
in_browser() {
    local name=$1
    shift
    CHROMIUM=$CHROMIUM PRILL_BIN=$PRILL_BIN TMPDIR=$SCRATCH node "$WEB/scripts/real/dashboard/$name.js" "$@"
}
