# shellcheck shell=bash
# slow: Harbor's time limit, and prill's caps under Harbor

# shellcheck source=scripts/lib/harbor.sh
source "$ROOT/scripts/lib/harbor.sh"
harbor_env
conda_env bubblewrap bubblewrap
check 'An attempt that a cap stops is graded' harbor_runs cap
check 'At the time limit prill is stopped, and its trajectory and usage are kept' harbor_runs timeout
