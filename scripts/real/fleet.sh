# shellcheck shell=bash
# slow: Trials on Temporal, with a worker killed, and through S3

# shellcheck source=scripts/lib/fleet.sh
source "$ROOT/scripts/lib/fleet.sh"
fleet_env
check 'With a worker and the submitter killed, each trial has one result, and no key or solution leaks' fleet_check kills
check 'A mined task keeps its scores on a worker' fleet_check mined
check 'No server and no worker are said, and Ctrl+C cancels' fleet_check waiting
check 'Artifacts go through S3, and only errors are tried again' fleet_check bucket
