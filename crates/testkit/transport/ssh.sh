#!/bin/sh
# Runs ssh's command on this machine, with the peer's home. It is linked to as ROOT/bin/ssh, and
# leaves its id in ROOT. ROOT/login stands for the login's files.
root=${0%/bin/ssh}
echo $$ >"$root/ssh.id"
for command; do :; done
export HOME="$root/peer" PATH="$root/peer/bin:/usr/bin:/bin"
cd "$HOME" || exit
# shellcheck source=/dev/null
[ ! -f "$root/login" ] || . "$root/login"
exec sh -c "$command"
