# shellcheck shell=bash
# slow: 5,000 trials within Temporal's limits

# shellcheck source=scripts/lib/fleet.sh
source "$ROOT/scripts/lib/fleet.sh"
fleet_env
check "5,000 trials finish within Temporal's limits" fleet_check thousands
cat "$SCRATCH/figures"
