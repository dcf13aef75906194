# shellcheck shell=bash
# quick: Harbor runs prill through the adapter

# shellcheck source=scripts/lib/harbor.sh
source "$ROOT/scripts/lib/harbor.sh"
harbor_env
conda_env bubblewrap bubblewrap
check 'A solved task has its reward, trajectory, tokens and cost, and a refused key is named' harbor_runs solving
