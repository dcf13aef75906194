# shellcheck shell=bash
# Other coding agents, to test prill beside. Needs base.sh.

# Sets $PEERS to a folder whose node_modules has Codex, Pi and OpenCode, and puts Node on $PATH.
install_peers() {
    local wanted=(@openai/codex@0.177.3 @earendil-works/pi-coding-agent@1.10.0 opencode-ai@1.19.5)
    conda_env node 'nodejs >=22.13,<23'
    PATH=$CACHE/node/bin:$PATH
    PEERS=$CACHE/peers
    is_installed peers "${wanted[*]}" && return
    say "Installing $PEERS."
    rm -rf "$PEERS"
    mkdir -p "$PEERS"
    quietly "npm did not supply the other agents; check the network and run this again." \
        npm install --prefix "$PEERS" --cache "$CACHE/npm" --no-audit --no-fund "${wanted[@]}"
    mark_installed peers "${wanted[*]}"
}
