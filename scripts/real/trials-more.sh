# shellcheck shell=bash
# slow: Claude Code contends inside the seal, and the other agents on their other wires

# shellcheck source=scripts/real/trials/common.sh
source "$ROOT/scripts/real/trials/common.sh"
# shellcheck source=scripts/lib/peers.sh
source "$ROOT/scripts/lib/peers.sh"
install_peers
CLAUDE_CODE=@anthropic-ai/claude-code@2.1.358
if ! is_installed claude-code "$CLAUDE_CODE"; then
    quietly 'npm did not supply Claude Code; check the network and run this again.' \
        npm install --prefix "$CACHE/claude-code" --cache "$CACHE/npm" --no-audit --no-fund "$CLAUDE_CODE"
    mark_installed claude-code "$CLAUDE_CODE"
fi
PATH=$CACHE/claude-code/node_modules/.bin:$PATH:$PEERS/node_modules/.bin
mine_a_task

# A wire is no part of a contender, so the result on one would stand for the next.
solves_anew() {
    rm -rf "$SCRATCH/results"
    solves "$@"
    trajectories_are_valid 1
}

check 'Claude Code solves a mined task, and never sees the key' solves_anew claude messages
for agent in prill pi opencode; do
    for wire in responses messages; do
        check "so does $agent on the $wire wire" solves_anew "$agent" "$wire"
    done
done
