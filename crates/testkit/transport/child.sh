#!/bin/sh
# The default transport: `prill peer` as a child process, started by a stand-in for ssh.
set -eu
root=$1 prill=$2
mkdir -p "$root/bin" "$root/peer/.local/bin"
ln -s "${0%/*}/ssh.sh" "$root/bin/ssh"
ln -s "$prill" "$root/peer/.local/bin/prill"
echo ssh://child
