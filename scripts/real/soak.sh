# shellcheck shell=bash
# quick: A goal that outgrows its window, and one that is killed nine times

conda_env soak 'python=3.12'

# A busy machine may be late with a checkpoint, so more loss is allowed than in a full run.
soak() {
    PATH=$CACHE/soak/bin:$PATH TMPDIR=$PWD "$ROOT/scripts/soak" "$PRILL_BIN" --allowed-loss 2 "$@"
}

check 'soak: a goal goes on through its compactions' soak --only long --rounds 100
check 'soak: a goal with sub-agents goes on through nine kills' soak --only kills --rounds 80 --kills 9
check 'soak: each check fails on a run that is sabotaged' soak --only sabotage
