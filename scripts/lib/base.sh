# shellcheck shell=bash
# What every script needs: the cache, a scratch folder, installers and clean-up. Runs on bash 3.2.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${PRILL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/prill}
[[ $CACHE == /* ]] || CACHE=$PWD/$CACHE

say() { printf '%s\n' "$*"; }

die() {
    say "$*" >&2
    exit 1
}

need() { command -v "$1" >/dev/null || die "$1 is missing; $2."; }

# Ends this shell's background jobs, by force after ten seconds.
stop_jobs() {
    local job tries=50
    for job in $(jobs -rp); do kill "$job" || true; done
    while [[ -n $(jobs -rp) ]] && ((tries-- > 0)); do sleep 0.2; done
    for job in $(jobs -rp); do kill -9 "$job" || true; done
    wait
} 2>/dev/null

clean_up() {
    trap '' INT TERM HUP PIPE
    stop_jobs
    rm -rf "$SCRATCH"
}

# Makes $SCRATCH. It goes when this shell ends, however it does, and so do the background jobs.
open_scratch() {
    SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/prill.XXXXXX")
    trap clean_up EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 141' PIPE
    trap 'exit 143' TERM
}

# quietly ADVICE COMMAND...: shows the command's output only if it fails, and then stops.
quietly() {
    local advice=$1
    shift
    "$@" </dev/null >"$SCRATCH/step.log" 2>&1 && return
    tail -n 20 "$SCRATCH/step.log" >&2
    die "$advice"
}

# isolated COMMAND...: runs it in a subshell that ends at its first failure, and sets $STATUS.
# Inside `if` or before `||`, bash would ignore the failures of all but the last command.
# shellcheck disable=SC2034
isolated() {
    set +e
    (
        set -e
        "$@"
    )
    STATUS=$?
    set -e
    # A command that Ctrl+C ended is not one more failure to carry on from.
    ((STATUS != 130)) || exit 130
}

# build_prill [CARGO_OPTION...]: sets $PRILL_BIN, unless it already names a binary to use.
# shellcheck disable=SC2120
build_prill() {
    if [[ -z ${PRILL_BIN:-} ]]; then
        need cargo "install Rust with rustup and run this again"
        say "Building prill."
        PRILL_BIN=$(cd "$ROOT" && cargo build --locked --bin prill "$@" --message-format json-render-diagnostics |
            sed -n 's/.*"executable":"\([^"]*\/prill\)".*/\1/p')
    fi
    [[ $PRILL_BIN == /* ]] || PRILL_BIN=$PWD/$PRILL_BIN
    [[ -f $PRILL_BIN && -x $PRILL_BIN ]] || die "$PRILL_BIN is not a program; mend PRILL_BIN or unset it."
}

# Sets $CONDA to a program that installs from conda-forge.
find_conda() {
    local name own=$CACHE/micromamba
    for name in micromamba mamba conda; do
        CONDA=$(type -P "$name") && return
    done
    CONDA=$own/bin/micromamba
    is_installed micromamba micromamba && return
    local advice="Install micromamba, mamba or conda, and run this again."
    say "Installing micromamba in $own."
    rm -rf "$own"
    quietly "$advice" python3 -m venv "$SCRATCH/rattler"
    quietly "$advice" "$SCRATCH/rattler/bin/python" -m pip install --no-cache-dir \
        -r "$ROOT/scripts/lib/micromamba-requirements.txt"
    quietly "$advice" "$SCRATCH/rattler/bin/python" "$ROOT/scripts/lib/get_micromamba.py" "$own"
    mark_installed micromamba micromamba
}

# A folder in the cache counts only once it holds a record of what was asked for, written last.
is_installed() { [[ -f $CACHE/$1/.installed && $(<"$CACHE/$1/.installed") == "$2" ]]; }
mark_installed() { say "$2" >"$CACHE/$1/.installed"; }

create_env() {
    local name=$1
    shift
    mkdir -p "$CACHE" || die "$CACHE cannot be made; set PRILL_CACHE to a folder that you can write to."
    find_conda
    say "Installing $CACHE/$name."
    rm -rf "${CACHE:?}/$name"
    quietly "conda-forge did not supply $*; check the network and the free space, and run this again." \
        env CONDA_PKGS_DIRS="$CACHE/packages" MAMBA_ROOT_PREFIX="$CACHE/mamba" \
        CONDA_REGISTER_ENVS=false MAMBA_REGISTER_ENVS=false \
        "$CONDA" create --yes --prefix "$CACHE/$name" --override-channels --channel conda-forge "$@"
}

# conda_env NAME SPEC...: puts conda-forge's programs in $CACHE/NAME/bin.
conda_env() {
    is_installed "$1" "$*" && return
    create_env "$@"
    mark_installed "$1" "$*"
}

# python_env NAME REQUIREMENTS_FILE...: puts a Python with those packages in $CACHE/NAME/bin.
python_env() {
    local name=$1 wanted
    shift
    wanted=$(cat "$@")
    is_installed "$name" "$wanted" && return
    create_env "$name" 'python=3.12' pip
    say "$wanted" >"$SCRATCH/requirements.txt"
    quietly "pip did not supply the packages for $name; check the network and run this again." \
        "$CACHE/$name/bin/python" -m pip install --cache-dir "$CACHE/pip" -r "$SCRATCH/requirements.txt"
    mark_installed "$name" "$wanted"
}
