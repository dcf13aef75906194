#!/bin/sh
# Applies the reference solution.
set -e
solution=$(cd "${PRILL_SOLUTION:-/solution}" && pwd)
cd "${PRILL_APP:-/app}"
while IFS= read -r path; do rm -rf "./$path"; done <"$solution/replaced.txt"
[ ! -d "$solution/files" ] || cp -RPf "$solution/files/." .
