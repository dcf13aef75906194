# shellcheck shell=bash
# slow: only the reference scores on the tasks in $PRILL_TASKS, or else on one that is mined here

# shellcheck source=scripts/real/trials/common.sh
source "$ROOT/scripts/real/trials/common.sh"
if [[ -n ${PRILL_TASKS:-} ]]; then
    mkdir "$PROJECT"
    cp -R "$PRILL_TASKS" "$MINED"
else
    mine_a_task
fi
count=$(find "$MINED" -maxdepth 2 -name task.toml | wc -l)

check "on $count tasks the reference passes, and doing nothing, editing the tests and seeking the answer fail" controls_hold
check "Harbor's model accepts every trajectory" trajectories_are_valid $((4 * count))
