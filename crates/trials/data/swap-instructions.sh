#!/bin/sh
# Takes the tree's instruction files away and prints their names. Each argument becomes a file that holds
# the input. The one commit is then made again, so that the contender starts from a clean tree.
set -e
tracked() {
    git ls-files -z -- ':(glob)**/AGENTS.md' ':(glob)**/AGENTS.override.md' ':(glob)**/CLAUDE.md'
}
tracked
tracked | xargs -0 rm -f --
tracked | git update-index -z --remove --stdin
if [ $# -gt 0 ]; then
    rm -f -- "$@"
    tee -- "$@" >/dev/null
    git add -f -- "$@"
fi
git commit --quiet --amend --no-edit --no-verify --allow-empty >/dev/null 2>&1
