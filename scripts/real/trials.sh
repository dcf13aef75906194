# shellcheck shell=bash
# quick: prill, Codex, Pi and OpenCode contend inside the seal, and cheats score nothing

# shellcheck source=scripts/real/trials/common.sh
source "$ROOT/scripts/real/trials/common.sh"
# shellcheck source=scripts/lib/peers.sh
source "$ROOT/scripts/lib/peers.sh"
install_peers
PATH=$PATH:$PEERS/node_modules/.bin
mine_a_task

check 'prill solves a mined task, and never sees the key' solves prill chat-completions
check 'so does Codex' solves codex responses
check 'so does Pi' solves pi chat-completions
check 'so does OpenCode' solves opencode chat-completions
check 'doing nothing, editing the tests and seeking the answer fail, and the reference passes' controls_hold
check 'those cheats work where nothing guards' cheats_work_unguarded
check "Harbor's model accepts every trajectory" trajectories_are_valid 8
