#!/bin/sh
# Puts the tests back, runs them, and gives 1 if every line of required.txt reported a pass.
# The exit code says the same: 0 for a reward of 1. With no required tests it lists every result.

newline='
'

# Passes on the paths that the set-up did not make. An installed package may have files named like tests.
not_installed() {
    LC_ALL=C LIST=$tests/installed.txt awk '
        BEGIN { while ((getline path <ENVIRON["LIST"]) > 0) installed[path] }
        { for (path = $0; !(path in installed); ) if (!sub("/[^/]*$", "", path)) { print; next } }'
}

# Whatever was done to tests and to the runner's configuration is undone, new files included.
restore() {
    find . -name "*$newline*" -prune -exec rm -rf {} +
    find . \( -name .git -o -name node_modules -o -path ./.venv -o -path ./target \) -prune -o ! -type d -print |
        sed 's|^\./||' | LC_ALL=C grep -E -f "$tests/protected.txt" | not_installed >"$log"
    while IFS= read -r path; do rm -f "./$path"; done <"$log"
    # A runner may take each folder for a case, and fail on one that was emptied.
    LC_ALL=C sed -n 's|/[^/]*$||p' "$log" | LC_ALL=C sort -u |
        while IFS= read -r path; do rmdir -p "./$path" 2>/dev/null; done
    [ ! -d "$tests/files" ] || cp -RPf "$tests/files/." . || return
    [ -d "$tests/inline" ] || return 0
    (cd "$tests/inline" && find . -type f) | while IFS= read -r path; do
        [ -f "$path" ] || continue
        { LC_ALL=C awk -f "$tests/without-tests.awk" "$path" && cat "$tests/inline/$path"; } >"$log" || exit
        rm -f "$path" && cat "$log" >"$path" || exit
    done
}

grade() {
    # Read first, since the code under test could rewrite these files.
    reader=$(cat "$tests/results.awk") && required=$(sed 's/^/need /' "$tests/required.txt") || return
    restore || return
    shell=$(command -v bash || echo sh)
    (
        ulimit -f 8000000 2>/dev/null
        unset PRILL_APP PRILL_TESTS PRILL_REWARD
        exec "$shell" "$tests/run.sh"
    ) >"$log" 2>&1 </dev/null
    status=$?
    tail -c 200000 "$log"
    printf '\n== results ==\n'
    {
        tail -c 100000000 "$log" | tr -d '\000' | LC_ALL=C STATUS=$status TREE=$PWD awk "$reader"
        printf '%s\n' "$required"
    } | LC_ALL=C awk '
        /^need / { needed++; if (!(("pass " substr($0, 6)) in seen)) { print "missing " substr($0, 6); missing++ }; next }
        NF { seen[$0]; results[++count] = $0 }
        END { for (at = 1; !needed && at <= count; at++) print results[at]; exit !needed || missing }'
}

main() {
    reward=${PRILL_REWARD:-/logs/verifier/reward.txt}
    tests=$(cd "${PRILL_TESTS:-/tests}" && pwd) && log=$(mktemp) || exit
    score=0
    if (cd "${PRILL_APP:-/app}" && grade); then score=1; fi
    rm -f "$log"
    if [ "$reward" != none ]; then
        # Harbor prefers a reward.json, which only the code under test can have written.
        mkdir -p "$(dirname "$reward")" && rm -rf "$reward" "${reward%.txt}.json" && echo "$score" >"$reward"
    fi
    echo "reward $score"
    exit $((1 - score))
}

main
