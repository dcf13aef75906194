#!/bin/sh
# Runs ssh's command on this machine, with the peer's home. It is linked to as ROOT/bin/ssh, and
# leaves its arguments, its environment and its id in ROOT. ROOT/login stands for the login's files.
root=${0%/bin/ssh}
printf '%s\n' "$@" >"$root/ssh.arguments"
env >"$root/ssh.environment"
echo $$ >"$root/ssh.id"
for command; do :; done
export HOME="$root/peer" PATH="$root/peer/bin:/usr/bin:/bin"
cd "$HOME" || exit
# shellcheck source=/dev/null
[ ! -f "$root/login" ] || . "$root/login"
exec sh -c "$command"
