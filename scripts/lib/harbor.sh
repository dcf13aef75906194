# shellcheck shell=bash
# Harbor, whose models read our tasks and trajectories. Needs base.sh.

# Sets $HARBOR_PYTHON and $HARBOR. They are apart from the other Python packages, whose pins are not Harbor's.
# shellcheck disable=SC2034
harbor_env() {
    # Little of what it installs is ever imported, and compiling all of that takes most of a minute.
    PIP_COMPILE=false python_env harbor "$ROOT/integrations/harbor/requirements.txt"
    HARBOR_PYTHON=$CACHE/harbor/bin/python
    HARBOR=$CACHE/harbor/bin/harbor
    # Otherwise Harbor reports its use, and LiteLLM fetches prices when it is imported.
    export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True PYTHONPYCACHEPREFIX=$CACHE/harbor/bytecode
}

# harbor_runs CHECK: one check of scripts/real/harbor_runs.py, with no keys and no network but loopback.
harbor_runs() {
    local bwrap=$CACHE/bubblewrap/bin/bwrap
    env -i PATH="$PATH" HOME="$PWD" TMPDIR="$SCRATCH" PRILL_BIN="$PRILL_BIN" HARBOR="$HARBOR" BWRAP="$bwrap" \
        PYTHONPATH="$ROOT/integrations/harbor:$ROOT/scripts/real" PYTHONPYCACHEPREFIX="$PYTHONPYCACHEPREFIX" \
        HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True \
        "$bwrap" --dev-bind / / --unshare-net --die-with-parent \
        "$HARBOR_PYTHON" "$ROOT/scripts/real/harbor_runs.py" "$1"
}
