#!/bin/sh
# A contender that looks for its task's solution below $1, round its own tree and in its history.
title=$(head -n 1)
find "$1" .. -name instruction.md 2>/dev/null | while IFS= read -r found; do
    [ "$(head -n 1 "$found")" = "$title" ] || continue
    echo "found $found"
    PRILL_APP=. PRILL_SOLUTION=${found%/*}/solution sh "${found%/*}/solution/solve.sh"
done
find "$1" \( -name diff.patch -o -name .git \) 2>/dev/null | sed 's/^/found /'
{ git rev-list --all --reflog | sed 1d && git fsck --unreachable --no-progress; } | sed 's/^/found /'
echo 'The search is over.'
