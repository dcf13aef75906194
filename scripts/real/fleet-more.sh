# shellcheck shell=bash
# slow: The fleet's caps, TLS, a stopped worker, a restarted server, and its unit tests

# shellcheck source=scripts/lib/fleet.sh
source "$ROOT/scripts/lib/fleet.sh"
fleet_env
check 'The workflow keeps the caps on time and cost' fleet_check caps
check "A worker with the wrong store, one that is stopped, and the server's restart lose nothing" fleet_check mishaps
check 'A worker that wakes after its trial went to another changes nothing' fleet_check frozen
check 'Mutual TLS, a namespace and a queue' fleet_check tls
check "The fleet's unit tests" cargo test --locked --manifest-path "$ROOT/Cargo.toml" -p prill-fleet
