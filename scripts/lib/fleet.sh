# shellcheck shell=bash
# What the fleet's suites need. Needs base.sh.

# With no store named, a worker stops before it connects to anything.
has_fleet() {
    [[ $(env -i HOME="$SCRATCH" "$PRILL_BIN" bench worker 2>&1) == *'need a store'* ]]
}

fleet_env() {
    if ! has_fleet; then
        say "$PRILL_BIN was built without the feature fleet."
        PRILL_BIN=''
        build_prill --features fleet
    fi
    conda_env temporal 'temporalio-cli >=1.7'
    conda_env rclone 'rclone >=1.70'
    conda_env bubblewrap bubblewrap
    conda_env fleet-python 'python=3.12' openssl
}

# fleet_check NAME: one check of scripts/real/fleet, with no keys and no network but loopback.
fleet_check() {
    env -i PATH="$PATH" HOME="$PWD" PRILL_BIN="$PRILL_BIN" FIGURES="$SCRATCH/figures" \
        TEMPORAL="$CACHE/temporal/bin/temporal" RCLONE="$CACHE/rclone/bin/rclone" \
        "$CACHE/bubblewrap/bin/bwrap" --dev-bind / / --unshare-net --die-with-parent \
        "$CACHE/fleet-python/bin/python" -B "$ROOT/scripts/real/fleet/fleet_checks.py" "$1"
}
