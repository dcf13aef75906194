# shellcheck shell=bash
# Harbor, whose models read our tasks and trajectories. Needs base.sh.

# Sets $HARBOR_PYTHON and $HARBOR. They are apart from the other Python packages, whose pins are not Harbor's.
# shellcheck disable=SC2034
harbor_env() {
    python_env harbor "$ROOT/integrations/harbor/requirements.txt"
    HARBOR_PYTHON=$CACHE/harbor/bin/python
    HARBOR=$CACHE/harbor/bin/harbor
    # Otherwise Harbor reports its use, and LiteLLM fetches prices when it is imported.
    export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True PYTHONDONTWRITEBYTECODE=1
}
