# shellcheck shell=bash
# Runs the recipes of bundled skills inside prill's sandbox. Needs base.sh and checks.sh.

conda_env skills 'python=3.12' pip jq tmux
TOOLS=$CACHE/skills/bin
mkdir -p "$SCRATCH/bin"
ln -sf "$PRILL_BIN" "$SCRATCH/bin/prill"

# A home with a space in its path, and a repository in it. GIVEN is for the variables that a recipe reads.
enter_project() {
    FAKE_HOME="$PWD/the user"
    GIVEN=(LANG=C.UTF-8)
    mkdir -p "$FAKE_HOME/project" tmp
    TEMPORARY=$PWD/tmp
    cd "$FAKE_HOME/project" || exit
    plain_git init --quiet
}

# recipes SKILL PATTERN [OPTION...]: runs the blocks that match, and leaves what they said in ../result.
recipes() {
    local skill=$1 pattern=$2
    shift 2
    env -i HOME="$FAKE_HOME" PATH="$SCRATCH/bin:$TOOLS:$PATH" TMPDIR="$TEMPORARY" "${GIVEN[@]}" \
        "$TOOLS/python" -B "$ROOT/scripts/real/skill_recipes.py" "$skill" "$pattern" \
        "$PRILL_BIN" --set 'discovery.ports=[]' --set 'app.support_modal=[text, image]' "$@" | tee ../result
}

# has FILE TEXT...
has() {
    local file=$1 text
    shift
    for text; do grep -qF -- "$text" "$file" || die "$file does not have '$text'."; done
}

said() { has ../result "$@"; }

# fails COMMAND...
fails() { if ("$@"); then die "This should have failed: $*"; fi; }
