# shellcheck shell=bash
# Runs prill with a real language server. Needs base.sh and checks.sh.

conda_env node 'nodejs >=22.13,<23'
need python3 "install Python 3.11 or later and run this again"
PYTHON=$(python3 -c 'import sys; print(sys.executable)')
SERVER_PATH=$CACHE/node/bin:/usr/bin:/bin

# npm gets the way to its registry, and nothing else of the user's.
SERVER_ENV=(npm_config_cache="$CACHE/npm" ${NODE_EXTRA_CA_CERTS:+"NODE_EXTRA_CA_CERTS=$NODE_EXTRA_CA_CERTS"})
for key in registry https-proxy; do
    value=$(PATH=$SERVER_PATH npm config get "$key")
    [[ $value == null ]] || SERVER_ENV+=("npm_config_${key/-/_}=$value")
done

# serves SAMPLE [VARIABLE=VALUE...]: works on one of scripts/real/lsp_samples.toml. The checks of a suite share
# a home, so that prill installs each server once.
serves() {
    local sample=$1
    shift
    mkdir -p "$SCRATCH/the user"
    env -i HOME="$SCRATCH/the user" PATH="$SERVER_PATH" "${SERVER_ENV[@]}" "$@" \
        "$PYTHON" -B "$ROOT/scripts/real/lsp_runs.py" "$sample" "$PRILL_BIN"
}
